"""Thinking is sent only behind the prefix that it was written behind."""

from sessiontree import Details, Message
from tests.provider_rules import problems

THINKING = {"type": "thinking", "thinking": "Hmm.", "signature": "signed"}
REPLY = {"role": "assistant", "content": [THINKING, {"type": "text", "text": "Done."}]}


async def test_lifting_an_exclusion_voids_only_the_thinking_written_before(session):
    hidden, _ = await session.extend([Message.user("hidden"), Message.user("Go.")])
    await session.exclude(hidden.entry_id)
    await session.append(REPLY, format="anthropic")
    await session.exclude(hidden.entry_id, False)
    await session.extend([Message.user("Again."), REPLY], format="anthropic")
    sent = (await session.render("anthropic"))["messages"]
    assert [THINKING in m["content"] for m in sent if m["role"] == "assistant"] == [False, True]


async def test_a_late_result_does_not_join_two_replies(session):
    call = {"type": "function_call", "call_id": "c1", "name": "ls", "arguments": "{}"}
    await session.extend([Message.user("Go."), call], format="openai-responses")
    await session.append(REPLY, format="anthropic", details=Details(finish_reason="end_turn"))
    await session.append(Message.tool("c1", "late"))
    request = await session.render("anthropic")
    assert [m["role"] for m in request["messages"]] == ["user", "assistant", "user", "assistant"]
    assert "signed" not in str(request)
    assert problems("anthropic", request) == []


async def test_reasoning_whose_reply_was_popped_is_not_sent_before_the_next(session):
    def reasoning(id):
        return {"type": "reasoning", "id": id, "summary": [], "encrypted_content": "x"}

    answer = {"role": "assistant", "content": "Done."}
    await session.extend([Message.user("Go."), reasoning("old"), answer], format="openai-responses")
    await session.pop()
    again = [reasoning("new"), reasoning("more"), answer]
    for item in again:
        await session.append(item, format="openai-responses")
    assert (await session.render("openai-responses"))["input"][1:] == again
