import asyncio
import json
import uuid
from datetime import UTC, datetime

import pytest

import sessiontree
from sessiontree import Activity, Attachment, Chip, ControlSignal, Details, Message, Target, errors
from tests.support import output_of, python, said, texts


async def test_entries_link_to_their_parents_and_have_uuid7_ids(session):
    first, second = await session.extend(said("a", "b"))
    assert (first.parent_entry_id, second.parent_entry_id) == (None, first.entry_id)
    assert {uuid.UUID(id).version for id in (session.id, first.entry_id)} == {7}
    assert await session.history() == [first, second]


async def test_appending_under_a_named_parent_starts_a_branch(session):
    first, second = await session.extend(said("a", "b"))
    other = await session.append(Message.assistant("c"), parent=first.entry_id)
    assert await session.history() == [first, other]
    assert await session.leaves() == [second, other]


async def test_an_unknown_parent_is_refused(session):
    with pytest.raises(errors.EntryNotFoundError, match="nowhere") as raised:
        await session.append(Message.user("a"), parent="nowhere")
    assert (raised.value.entry_id, raised.value.session_id) == ("nowhere", session.id)
    assert await session.outline() == []


async def test_a_parent_from_an_unrelated_session_is_refused(repo, session):
    theirs = await (await repo.create()).append(Message.user("theirs"))
    with pytest.raises(errors.EntryNotFoundError):
        await session.append(Message.user("a"), parent=theirs.entry_id)


async def test_a_callers_entry_id_is_unique_in_the_store(repo, session):
    assert (await session.append(Message.user("a"), entry_id="mine")).entry_id == "mine"
    with pytest.raises(errors.ConflictError, match="mine"):
        await (await repo.create()).append(Message.user("b"), entry_id="mine")


async def test_a_repeated_message_id_writes_nothing(session):
    first = await session.append(Message.user("a"), message_id="m")
    await session.append(Message.assistant("b"))
    assert await session.append(Message.user("a", message_id="m")) == first
    assert texts(await session.history()) == ["a", "b"]


async def test_a_message_id_with_other_content_is_a_conflict(session):
    await session.append(Message.user("a"), message_id="m")
    with pytest.raises(errors.ConflictError, match="other content"):
        await session.extend([Message.user("fine"), Message.user("b", message_id="m")])
    assert texts(await session.history()) == ["a"]


async def test_a_message_id_off_the_path_can_be_used_again(session):
    await session.append(Message.user("root"))
    await session.append(Message.user("a"), message_id="m")
    await session.pop()
    await session.append(Message.user("b"), message_id="m")
    assert texts(await session.history()) == ["root", "b"]


async def test_a_provider_id_is_not_a_message_id(session):
    item = {"type": "message", "id": "msg_1", "role": "user", "content": "again"}
    await session.extend([item, item], format="openai-responses")
    assert len(await session.history()) == 2


async def test_order_comes_from_links_and_not_from_times(session):
    late, early = (datetime.fromtimestamp(t, UTC) for t in (101, 100))
    await session.extend([Message.user("call", time=late), Message.user("result", time=early)])
    history = await session.history()
    assert texts(history) == ["call", "result"]
    assert [entry.created_at for entry in history] == [late, early]


async def test_a_stale_expected_leaf_is_a_conflict(session):
    first = await session.append(Message.user("a"), expected_leaf=None)
    second = await session.append(Message.user("b"), expected_leaf=first.entry_id)
    for stale in (None, first.entry_id, "unknown"):
        with pytest.raises(errors.ConflictError) as raised:
            await session.truncate(0, expected_leaf=stale)
        assert raised.value.entry_id == second.entry_id
    assert await session.history() == [first, second]


async def test_a_rename_or_compaction_elsewhere_is_no_conflict(path, session):
    *_, last = await session.extend(said("a", "b", "c", "d"))
    async with sessiontree.open(path) as elsewhere:
        other = await elsewhere.get(session.id)
        await other.update(title="Renamed")
        await other.compact(lambda prompt: "Summary.", keep_last=1)
        await other.append_custom({"note": 1})
    await session.append(Message.user("e"), expected_leaf=last.entry_id)
    assert len(await session.history()) == 5


async def test_of_two_processes_expecting_one_leaf_one_wins(path, session):
    leaf = await session.append(Message.user("H"))
    code = """
        import sys, sessiontree
        session = sessiontree.open_sync(sys.argv[1]).get(sys.argv[2])
        input()
        try:
            session.append(sessiontree.Message.user("mine"), expected_leaf=sys.argv[3])
            print("won")
        except sessiontree.errors.ConflictError:
            print("lost")
    """
    arguments = path, session.id, leaf.entry_id
    with python(code, *arguments) as one, python(code, *arguments) as other:
        print(file=other.stdin, flush=True)
        outcomes = [one.communicate("\n")[0], other.stdout.read()]
    assert sorted(outcomes) == ["lost\n", "won\n"]
    assert texts(await session.history()) == ["H", "mine"]


async def test_tasks_appending_at_once_form_one_chain(session):
    await asyncio.gather(*(session.append(Message.user(str(n))) for n in range(100)))
    assert texts(await session.history()) == [str(n) for n in range(100)]


async def test_custom_entries_are_on_the_path_but_not_in_history_or_context(session):
    await session.append(Message.user("a"))
    await session.append_custom({"progress": 0.5})
    await session.append(Message.assistant("b"))
    assert [entry.kind for entry in await session.path()] == ["message", "custom", "message"]
    assert (await session.path())[1].data == {"progress": 0.5}
    assert texts(await session.history()) == ["a", "b"]
    assert "progress" not in str((await session.context()).render("openai-chat"))


async def test_changing_what_was_passed_or_returned_changes_nothing(session):
    given = {"role": "user", "content": [{"type": "text", "text": "a"}]}
    async with session.transaction() as tx:
        tx.append(given, format="anthropic")
        given["content"].clear()
    history = await session.history()
    history[0].data["content"].clear()
    with pytest.raises(AttributeError):
        history.pop().body = b"{}"
    assert texts(await session.history()) == ["a"]


async def test_annotations_survive_a_reopen_and_are_never_sent(path, session):
    details = Details(
        activity=Activity(
            "Reading",
            chips=(Chip("status", "exit", "0", "good"),),
            targets=(Target("file", path="a.py", line=3),),
            payload={"n": [1]},
        ),
        control=ControlSignal("finish", call_id="c1", disposition="stop"),
    )
    attachment = Attachment("blob:1", "plan.pdf", "application/pdf", 10)
    await session.append({"role": "user", "content": "a"}, format="openai-chat", details=details)
    await session.append(Message.user(attachment))
    with sessiontree.open_sync(path) as repo:
        annotated, attached = (entry.message for entry in repo.get(session.id).history())
        assert "Reading" not in str(repo.get(session.id).context().render("openai-chat"))
    assert (annotated.activity, annotated.control) == (details.activity, details.control)
    assert attached.parts == (attachment,)


async def test_a_real_session_comes_back_equal_in_another_process(path, session, transcripts):
    lines = (transcripts / "codex/v0.118-parent-midturn-compaction.jsonl").read_text("utf-8")
    records = map(json.loads, lines.splitlines())
    items = [record["payload"] for record in records if record["type"] == "response_item"]
    await session.extend(items, format="openai-responses")
    code = """
        import json, sys, sessiontree
        session = sessiontree.open_sync(sys.argv[1]).get(sys.argv[2])
        print(json.dumps([entry.data for entry in session.history()]))
    """
    assert len(items) > 1000
    assert json.loads(output_of(code, path, session.id)) == items
