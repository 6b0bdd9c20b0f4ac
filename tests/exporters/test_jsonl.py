import io
import json

import pytest

import sessiontree
from sessiontree import Image, Message, Usage
from sessiontree.errors import SessionNotFoundError
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from sessiontree.model import ids
from tests.importers.samples import snapshot, words


@pytest.fixture
def other(tmp_path):
    with sessiontree.open_sync(tmp_path / "other.db") as repo:
        yield repo
        assert repo.verify() == []


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


@pytest.fixture
def move(file):
    def move(source, target, sessions=None):
        export_jsonl(source, file, sessions)
        return import_paths(target, file)

    return move


def chat(session, *texts):
    roles = (Message.user, Message.assistant)
    return session.extend([roles[number % 2](text) for number, text in enumerate(texts)])


def test_branches_images_and_compactions_survive(sync_repo, other, move):
    session = sync_repo.create("k", title="T\ud800", tags=["x"], metadata={"a": [1]}, model="big")
    first = session.append(
        Message.user("look", Image("aGk=", mime_type="image/png")), message_id="m"
    )
    abandoned = session.append(Message.assistant("no\0", usage=Usage(5, 1)))
    session.branch(first.entry_id)
    session.append({"role": "assistant", "content": "yes", "extra": 1.5}, format="openai-chat")
    for round in "12":
        chat(session, f"question {round} " * 50, f"answer {round} " * 50, "and", "so")
        session.compact(lambda prompt: "so far", keep_last=2)
    session.append_custom({"ui": None})
    session.checkpoint(50, chat(sync_repo.create(), "ahead", "far"))
    session.label(abandoned.entry_id, "wrong")
    session.exclude(first.entry_id)
    session.fork(key="fork").update(archived=True)
    sync_repo.create("empty")
    assert session.context().generation == 2
    assert move(sync_repo, other).errors == []
    assert snapshot(other) == snapshot(sync_repo)


def test_order_survives_a_frozen_clock(sync_repo, other, move, monkeypatch):
    monkeypatch.setattr(ids, "now", lambda: 1_700_000_000_000_000)
    session, entries = sync_repo.create(), []
    for number in range(200):
        parent = entries[number * 7 % len(entries) // 2].entry_id if entries else None
        entries.append(session.append(Message.user(str(number)), parent=parent))
    fork = session.fork(at=entries[150].entry_id)
    move(sync_repo, other)
    for each in (session, fork):
        assert other.get(each.id).outline() == each.outline()


def test_entries_that_forks_share_are_written_once(sync_session, sync_repo):
    chat(sync_session, "shared", "too")
    chat(sync_session.fork(), "own")
    buffer = io.BytesIO()
    assert export_jsonl(sync_repo, buffer) == 2
    types = [json.loads(line)["type"] for line in buffer.getvalue().splitlines()]
    assert types == ["sessiontree", "entry", "entry", "session", "entry", "session", "end"]


def test_a_fork_alone_brings_its_past_and_nothing_else_of_its_source(sync_repo, other, move):
    source = sync_repo.create()
    chat(source, "shared")
    source.fork(key="fork")
    chat(source, "private")
    move(sync_repo, other, ["fork"])
    assert (words(other.get("fork").history()), other.stats().entries) == (["shared"], 1)


def test_work_goes_back_and_forth(sync_repo, sync_session, other, move):
    chat(sync_session, "here")
    move(sync_repo, other)
    chat(other.get(sync_session.id), "there")
    assert move(other, sync_repo).entries_added == 1
    chat(sync_session, "here again")
    move(sync_repo, other)
    assert words(other.get(sync_session.id).history()) == ["here", "there", "here again"]
    assert move(sync_repo, other).unchanged == move(other, sync_repo).unchanged == [sync_session.id]


def test_where_both_went_on_the_others_work_is_a_branch(sync_repo, sync_session, other, move):
    chat(sync_session, "start")
    move(sync_repo, other)
    chat(sync_session, "ours"), chat(other.get(sync_session.id), "theirs")
    move(other, sync_repo)
    assert words(sync_session.history()) == ["start", "ours"]
    assert words(sync_session.leaves()) == ["ours", "theirs"]


def test_later_marks_arrive_and_those_removed_here_stay_removed(
    sync_repo, sync_session, other, move
):
    [entry] = chat(sync_session, "start")
    move(sync_repo, other)
    sync_session.label(entry.entry_id, "good")
    move(sync_repo, other)
    copy = other.get(sync_session.id)
    assert copy.labels() == {entry.entry_id: "good"}
    copy.label(entry.entry_id, None)
    move(sync_repo, other)
    assert copy.labels() == {}


def test_an_export_does_not_undo_a_redaction(sync_repo, sync_session, file):
    chat(sync_session, "a secret")
    export_jsonl(sync_repo, file)
    sync_repo.redact(text="secret")
    assert import_paths(sync_repo, file).unchanged == [sync_session.id]
    assert words(sync_session.history()) == ["a [redacted]"]


def test_an_id_that_means_something_else_here_is_refused(sync_repo, sync_session, other, move):
    sync_session.append(Message.user("one"), entry_id="e1")
    other.create().append(Message.user("another"), entry_id="e1")
    [error] = move(sync_repo, other).errors
    assert "'e1' is stored with other content" in error.message
    assert len(other.sessions()) == 1


@pytest.mark.parametrize(("line", "kept"), [(1, "b"), (2, "b"), (3, "b"), (4, "a"), (5, "a")])
def test_damage_costs_only_its_own_session(sync_repo, other, file, line, kept):
    chat(sync_repo.create("a"), "1", "2"), chat(sync_repo.create("b"), "3", "4")
    export_jsonl(sync_repo, file)
    lines = file.read_bytes().splitlines()
    lines[line] = lines[line][:30]
    file.write_bytes(b"\n".join(lines))
    assert import_paths(other, file).errors[0].line == line + 1
    assert [(info.key, info.message_count) for info in other.sessions()] == [(kept, 2)]
    assert other.stats().entries == 2


def test_an_export_that_is_cut_short_says_so(sync_repo, other, file):
    chat(sync_repo.create("a"), "1"), chat(sync_repo.create("b"), "2", "3")
    export_jsonl(sync_repo, file)
    file.write_bytes(b"\n".join(file.read_bytes().splitlines()[:-3]))
    assert "cut short" in import_paths(other, file).errors[0].message
    assert [info.key for info in other.sessions()] == ["a"]


def test_a_newer_version_is_refused(other, file):
    file.write_text('{"type": "sessiontree", "version": 2}\n{"type": "end", "sessions": 0}')
    assert "version 2" in import_paths(other, file).errors[0].message


def test_an_unknown_session_is_refused_before_a_file_is_made(sync_repo, file):
    with pytest.raises(SessionNotFoundError):
        export_jsonl(sync_repo, file, ["nobody"])
    assert not file.exists()


async def test_an_async_export_is_awaited(repo, session, other, file):
    await session.append(Message.user("hi"))
    assert await export_jsonl(repo, file, session) == 1
    assert import_paths(other, file).created == [session.id]
