import asyncio

import pytest

import sessiontree
from sessiontree import Details, Message, Reasoning, Text, ToolCall, errors
from tests.support import python, said, texts

STREAM_AND_WAIT = """
    import sys, sessiontree
    with sessiontree.open_sync(sys.argv[1]).get(sys.argv[2]).stream() as reply:
        for chunk in "one ", "two ", "three":
            reply.write(chunk)
        print("written")
        input()
"""


async def test_chunks_are_sealed_as_one_entry(session):
    call = ToolCall("c1", "ls", {})
    thinking = [Reasoning("Hm"), Reasoning("m."), Reasoning(signature="s"), Reasoning("More.")]
    async with session.stream(details=Details(model="m")) as reply:
        for chunk in (*thinking, "Hel", "lo", call):
            await reply.write(chunk)
        assert await session.history() == []
        assert [draft.text for draft in await session.drafts()] == ["Hello"]
    parts = Reasoning("Hmm.", signature="s"), Reasoning("More."), Text("Hello"), call
    assert reply.entry.message == Message("assistant", parts, model="m")
    assert (await session.history(), await session.drafts()) == ([reply.entry], [])


async def test_the_providers_final_message_replaces_the_chunks(session):
    final = {"role": "assistant", "content": "Hello", "refusal": None}
    async with session.stream() as reply:
        await reply.write("Hel")
        await reply.finish(final, format="openai-chat")
        with pytest.raises(errors.ClosedError):
            await reply.write("lo")
    assert [entry.data for entry in await session.history()] == [final]


async def test_an_empty_stream_leaves_no_entry(session):
    async with session.stream() as reply:
        pass
    assert (reply.entry, await session.outline()) == (None, [])


async def test_a_reply_becomes_a_branch_if_the_leaf_has_moved(session):
    question = await session.append(Message.user("q"))
    async with session.stream() as reply:
        await reply.write("slow")
        other = await session.append(Message.user("never mind"))
    assert reply.entry.parent_entry_id == question.entry_id
    assert await session.history() == [question, other]
    assert await session.leaves() == [other, reply.entry]


async def test_a_compaction_meanwhile_does_not_make_a_branch(session):
    await session.extend(said("a", "b", "c"))
    async with session.stream() as reply:
        await reply.write("d")
        await session.compact(lambda prompt: "Summary.", keep_last=1)
    context = await session.context()
    assert (context.generation, context.messages[-1].text) == (1, "d")


async def test_a_cancelled_reply_is_kept_as_interrupted(session):
    written = asyncio.Event()

    async def stream():
        async with session.stream() as reply:
            await reply.write("partial")
            written.set()
            await asyncio.sleep(60)

    task = asyncio.create_task(stream())
    await written.wait()
    task.cancel()
    await asyncio.wait([task])
    (entry,) = await session.history()
    assert (entry.message.text, entry.message.interrupted) == ("partial", True)


def test_a_reply_that_ends_in_an_error_is_kept_as_interrupted(sync_session):
    with pytest.raises(ConnectionError), sync_session.stream() as reply:
        reply.write("partial")
        raise ConnectionError
    assert sync_session.history()[0].message.interrupted


@pytest.mark.parametrize("next_step", ["reopen", "read", "write"])
def test_a_killed_writers_reply_is_kept_as_interrupted(path, sync_session, next_step):
    with python(STREAM_AND_WAIT, path, sync_session.id) as child:
        child.stdout.readline()
        assert sync_session.history() == []
        child.kill()
    if next_step == "reopen":
        with sessiontree.open_sync(path) as repo:
            assert repo.sessions()[0].message_count == 1
    if next_step == "write":
        sync_session.append(Message.user("Go on."))
    message = sync_session.history()[0].message
    assert (message.text, message.interrupted) == ("one two three", True)


def test_opening_the_store_leaves_another_processs_stream_alone(path, sync_session):
    with python(STREAM_AND_WAIT, path, sync_session.id) as child:
        child.stdout.readline()
        with sessiontree.open_sync(path) as repo:
            assert [draft.text for draft in repo.get(sync_session.id).drafts()] == ["one two three"]
        child.communicate("\n")
    assert [entry.message.interrupted for entry in sync_session.history()] == [False]


async def test_a_reply_whose_parent_was_deleted_is_refused(session):
    *_, parent = await session.extend(said("a", "b", "c"))
    with pytest.raises(errors.ConflictError, match="parent was deleted"):
        async with session.stream() as reply:
            await reply.write("late")
            await session.delete_branch(parent.entry_id)
    assert texts(await session.history()) == texts(await session.path()) == ["a", "b"]


async def test_a_chunk_must_be_text_or_a_part(session):
    async with session.stream() as reply:
        with pytest.raises(errors.InvalidInputError, match="chunk"):
            await reply.write(None)


async def test_a_reply_cannot_outgrow_the_limit_of_a_message(session):
    async with session.stream() as reply:
        await reply.write("x" * (40 << 20))
        with pytest.raises(errors.LimitError):
            await reply.write("x" * (40 << 20))
    assert len(reply.entry.message.text) == 40 << 20
