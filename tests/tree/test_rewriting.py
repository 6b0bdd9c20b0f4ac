import pytest

from sessiontree import Message, ToolCall, Usage, errors
from tests.support import said, texts


@pytest.mark.parametrize(("count", "kept"), [(-5, 0), (0, 0), (2, 2), (3, 3), (10**30, 3)])
async def test_truncate_is_clamped_and_keeps_the_tail_as_a_branch(session, count, kept):
    entries = await session.extend(said("a", "b", "c"))
    await session.update(metadata={"k": 1})
    await session.truncate(count)
    assert await session.history() == entries[:kept]
    assert await session.leaves() == entries[-1:]
    assert (await session.info()).metadata == {"k": 1}


async def test_truncating_to_the_length_changes_nothing(session):
    await session.extend(said("a", "b"))
    await session.append_custom("after the last message")
    before = await session.info()
    await session.truncate(2)
    assert await session.info() == before


async def test_truncate_moves_to_the_parent_of_the_first_dropped_message(session):
    await session.append(Message.user("a"))
    custom = await session.append_custom("between")
    await session.append(Message.user("b"))
    await session.truncate(1)
    assert await session.leaf() == custom


async def test_truncating_below_a_fork_point_leaves_the_relative_alone(session):
    await session.extend(said("a", "b", "c"))
    fork = await session.fork()
    await fork.truncate(1)
    await fork.append(Message.user("x"))
    assert texts(await session.history()) == ["a", "b", "c"]
    assert texts(await fork.history()) == ["a", "x"]


async def test_pop_returns_the_last_message_and_none_when_empty(session):
    entry = await session.append(Message.user("a"))
    assert [await session.pop(), await session.pop()] == [entry, None]


async def test_clear_takes_the_summary_with_it(session):
    await session.extend(said("a", "b", "c"))
    await session.compact(lambda prompt: "Summary.", keep_last=1)
    await session.clear()
    context = await session.context()
    assert (context.generation, list(context.messages), await session.path()) == (0, [], [])


async def test_saving_a_growing_list_stores_each_message_once(repo, session):
    messages = said(*"abcdef")
    for count in range(len(messages) + 1):
        await session.replace(messages[:count], {"count": count})
    assert (await repo.stats()).entries == 6
    assert (await session.info()).metadata == {"count": 6}


async def test_replace_branches_where_the_lists_differ(session):
    old = await session.replace(said("a", "b", "c"))
    new = await session.replace(said("a", "x"))
    assert new[0] == old[0]
    assert await session.history() == new
    assert await session.leaves() == [old[-1], new[-1]]


async def test_replace_ignores_key_order_but_not_types_or_new_details(session):
    async def save(message):
        return (await session.replace([message], format="openai-chat"))[0]

    first = await save({"role": "user", "content": "a", "x": 1})
    assert await save({"x": 1, "content": "a", "role": "user"}) == first
    assert await save({"role": "user", "content": "a", "x": True}) != first
    await save(Message.user("a"))
    assert (await save(Message.user("a", usage=Usage(1)))).message.usage == Usage(1)


async def test_replace_accepts_the_entries_of_history(repo, session):
    await session.append({"role": "user", "content": "a"}, format="openai-chat")
    await session.replace([*await session.history(), Message.assistant("b")])
    assert texts(await session.history()) == ["a", "b"]
    assert (await repo.stats()).entries == 2


async def test_a_checkpoint_ahead_of_the_store_is_safe_to_repeat(session):
    await session.extend(said(*"01234"))
    first = await session.checkpoint(7, said("a", "b"))
    assert await session.checkpoint(7, said("a", "b")) == first
    await session.checkpoint(9, said("a", "b"))
    assert "".join(texts(await session.history())) == "01234abab"


async def test_an_overlapping_checkpoint_adds_only_what_is_new(session):
    await session.checkpoint(0, said("a", "b"))
    await session.checkpoint(1, said("a", "b", "c")[1:])
    assert texts(await session.history()) == ["a", "b", "c"]


@pytest.mark.parametrize(("index", "cause"), [(0, "other content"), (2, "passed over")])
async def test_a_checkpoint_on_a_taken_index_writes_nothing(session, index, cause):
    await session.checkpoint(0, said("a"), {"step": 1})
    await session.checkpoint(5, said("b"))
    with pytest.raises(errors.ConflictError, match=cause):
        await session.checkpoint(index, said("x"), {"step": 2})
    assert (await session.info()).metadata == {"step": 1}


async def test_an_empty_mapping_replaces_metadata_and_none_does_not(session):
    await session.checkpoint(0, [], {"a": 1})
    await session.checkpoint(0, [], None)
    assert (await session.info()).metadata == {"a": 1}
    await session.checkpoint(0, [], {})
    assert (await session.info()).metadata == {}


async def test_edit_puts_a_message_beside_the_old_one(session):
    old, reply = await session.extend(said("a", "b"))
    new = await session.edit(old.entry_id, Message.user("A"))
    assert await session.history() == [new]
    assert await session.leaves() == [reply, new]


async def test_update_last_removes_the_old_entry(repo, session):
    call = ToolCall("c1", "ls", {})
    await session.extend([Message.user("a"), Message.assistant("b", call, model="m")])
    await session.history()
    new = await session.update_last("B")
    assert new.message == Message.assistant("B", call, model="m")
    assert texts(await session.history()) == ["a", "B"]
    assert (await repo.stats()).entries == 2


@pytest.mark.parametrize("reference", ["fork", "label", "child"])
async def test_update_last_keeps_an_entry_that_is_referred_to(repo, session, reference):
    old = await session.append(Message.user("a"))
    if reference == "fork":
        await session.fork()
    elif reference == "label":
        await session.label(old.entry_id, "mine")
    else:
        await session.append_custom("below")
    await session.update_last(Message.user("b"))
    assert texts(await session.history()) == ["b"]
    assert await repo.entry(old.entry_id) == old


async def test_update_last_needs_a_message(session):
    with pytest.raises(errors.EntryNotFoundError, match="no messages"):
        await session.update_last("a")


async def test_update_last_keeps_the_state_that_followed(session):
    *_, last = await session.extend(said("a", "b", "c"))
    await session.pin(last.entry_id)
    await session.compact(lambda prompt: "Summary.", keep_last=1)
    await session.add_facts("A fact.")
    await session.update_last("C")
    context = await session.context()
    assert (context.generation, context.summary, len(context.facts)) == (1, "Summary.", 1)
    assert (context.items[-1].message.text, context.items[-1].pinned) == ("C", True)
