"""The whole of the main job, in the calls that a first user makes."""

import uuid

import sessiontree
from sessiontree import Message, ToolCall
from tests.support import texts


async def test_a_conversation_is_branched_forked_truncated_and_compacted(path):
    async with sessiontree.open(path) as repo:
        session = await repo.get_or_create("project-x")
        question = await session.append(Message.user("Name a prime."))
        await session.append(Message.assistant("9"))
        await session.branch(question.entry_id)
        await session.extend([{"role": "assistant", "content": "7"}], format="openai-chat")
        other = await session.fork()

        async with other.transaction() as tx:
            tx.truncate(1)
            tx.append(Message.assistant("11"))

        result = await session.compact(lambda prompt: "A prime was asked for.", keep_last=1)
        context = await session.context()

        assert uuid.UUID(other.id).version == 7
        assert texts(await other.history()) == ["Name a prime.", "11"]
        assert texts(await session.history()) == ["Name a prime.", "7"]
        assert texts(await session.leaves()) == ["9", "A prime was asked for."]
        assert (context.generation, context.window_id) == (1, result.window_id)
        assert context.render("anthropic")["messages"][1:] == [
            {"role": "assistant", "content": "7"}
        ]


def test_progress_events_among_calls_and_results_change_no_request(path):
    calls = ToolCall("a", "ls", {}), ToolCall("b", "ls", {})
    messages = [Message.user("Look."), Message.assistant(*calls)]
    messages += [Message.tool(call.id, "a.txt") for call in calls]
    with sessiontree.open_sync(path) as repo:
        repo.create("plain").extend(messages)
        noisy = repo.create("noisy")
        for number, message in enumerate(messages):
            noisy.append(message)
            last = noisy.append_custom({"progress": number})
    with sessiontree.open_sync(path) as repo:
        assert repo.get("noisy").leaf() == last
        assert repo.get("noisy").render("anthropic") == repo.get("plain").render("anthropic")
