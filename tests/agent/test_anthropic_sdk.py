"""A loop on the official Anthropic SDK, which repairs nothing itself."""

from sessiontree import Reasoning
from tests.support import output_of, python, wait_until

LOOP = """
    import sys, anthropic, sessiontree
    from sessiontree import Message, Reasoning

    path, prompt, tool = sys.argv[1:]
    session = sessiontree.open_sync(path).get("chat")
    session.append(Message.user(prompt))
    client = anthropic.Anthropic(max_retries=0)
    while True:
        request = session.context().render("anthropic")
        with session.stream() as reply:
            with client.messages.stream(model="m", max_tokens=100, **request) as events:
                for event in events:
                    if event.type == "thinking":
                        reply.write(Reasoning(event.thinking, provider="anthropic"))
                    elif event.type == "text":
                        reply.write(event.text)
                message = reply.finish(events.get_final_message()).message
        if not message.tool_calls:
            break
        for call in message.tool_calls:
            session.append(Message.tool(call.id, input() if tool == "slow" else "done"))
    print(message.text, message.usage.output)
"""


def test_killed_in_mid_call_and_in_mid_stream_it_goes_on(provider, path, sync_repo):
    session = sync_repo.create("chat")
    with python(LOOP, path, "First.", "slow") as child:
        wait_until(lambda: session.context().pending_calls)
        child.kill()
    provider.faults = ["hang"]
    with python(LOOP, path, "Second.", "quick") as child:
        wait_until(lambda: [draft.text for draft in session.drafts()] == ["The file "])
        child.kill()
    assert session.history()[-1].message.parts[0] == Reasoning("Hmm.", provider="anthropic")
    assert output_of(LOOP, path, "Third.", "quick") == "The file is fine. 20\n"

    sent = provider.accepted[-1]["messages"]
    assert sent[1]["content"][0] == {"type": "thinking", "thinking": "Hmm.", "signature": "signed"}
    assert sent[2]["content"][0]["is_error"]
    assert sent[-4] == {"role": "assistant", "content": [{"type": "text", "text": "The file "}]}
