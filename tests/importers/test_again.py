"""Importing a file that was imported before, as it was or since it has grown."""

import pytest

import sessiontree
from sessiontree import Message, ToolCall
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths, spool
from tests.importers.samples import ALL, CLAUDE, CODEX, PI, envelope, said, snapshot, words, write

LOGS = ["claude-code", "codex", "pi", "messages"]


@pytest.mark.parametrize("format", ALL)
def test_importing_again_changes_nothing(load, sync_repo, format):
    session = load(ALL[format])
    before = snapshot(sync_repo), session.info().revision
    load(ALL[format])
    assert (snapshot(sync_repo), session.info().revision) == before
    assert (load.report.unchanged, load.report.files[0].format) == ([session.id], format)


def test_ids_are_the_same_in_every_release(load):
    # If these change, every user's next import stores each conversation a second time.
    assert [load(ALL[format]).leaf().entry_id for format in list(ALL)[:4]] == [
        "ac942930-0000aa66d09d4-0-105806091062",
        "2e47854d-00005cffb6a3c-0-eb319929fb42",
        "070eabdc-00006bc8dc936-0-2f1c8d2dd6b6",
        "4de71739-000013cbec9bf-0-8d0f86c9b737",
    ]


@pytest.mark.parametrize("step", [1, 97, 211, 401])
@pytest.mark.parametrize("format", LOGS)
def test_a_file_imported_while_it_grows_ends_up_whole_and_unbranched(sync_repo, file, format, step):
    content = write(file, ALL[format]).read_bytes()
    line_ends = [at + 1 for at, byte in enumerate(content) if byte == 10]
    for end in line_ends if step == 1 else [*range(9, len(content), step), len(content)]:
        file.write_bytes(content[:end])
        assert import_paths(sync_repo, file).errors == []
    [info] = sync_repo.sessions()
    grown = sync_repo.get(info.id)
    with sessiontree.open_sync(":memory:") as other:
        whole = other.get(import_paths(other, file).created[0])
        assert words(grown.history()) == words(whole.history())
        assert grown.context().generation == whole.context().generation
        assert sync_repo.usage() == other.usage()
    assert len(grown.leaves()) == 1
    assert grown.context().repairs() == []
    assert import_paths(sync_repo, file).unchanged == [info.id]


def test_a_grown_file_adds_only_what_is_new(load):
    session = load(CODEX)
    load([*CODEX, said("user", "new")])
    assert (load.report.updated, load.report.entries_added) == ([session.id], 1)
    assert words(session.history())[-1] == "new"


def test_an_older_copy_does_not_move_the_leaf_back(load):
    load(CODEX)
    assert words(load(CODEX[:5]).history())[-1] == "sure"


def test_local_work_stays_the_leaf_when_the_file_grows(load):
    load(CODEX).append(Message.user("mine"))
    session = load([*CODEX, said("user", "theirs")])
    assert words(session.history())[-1] == "mine"
    assert words(session.leaves()) == ["mine", "theirs"]


@pytest.mark.parametrize("keep", [0, 1])
def test_going_back_locally_is_not_undone(load, keep):
    load(CODEX).truncate(keep)
    assert len(load([*CODEX, said("user", "new")]).history()) == keep


def test_a_local_title_stays(load):
    load(ALL["chatgpt"]).update(title="Mine")
    assert load(ALL["chatgpt"]).info().title == "Mine"


@pytest.mark.parametrize("format", ALL)
def test_importing_again_does_not_undo_a_redaction(load, sync_repo, format):
    session = load(ALL[format])
    sync_repo.redact(text="café")
    sync_repo.redact(session.history()[1].entry_id)
    before = snapshot(sync_repo)
    load(ALL[format])
    assert snapshot(sync_repo) == before
    assert "café" not in repr([entry.data for entry in session.path()])


@pytest.mark.parametrize("format", ALL)
def test_a_session_whose_key_was_redacted_is_still_found(load, sync_repo, format):
    session = load(ALL[format])
    secret = session.info().key.partition(":")[2]
    sync_repo.redact(text=secret)
    load(ALL[format])
    assert [(info.id, secret in info.key) for info in sync_repo.sessions()] == [(session.id, False)]


@pytest.mark.parametrize("records", [CLAUDE, CODEX, PI])
def test_a_conversation_too_large_for_memory_is_stored_the_same(load, file, monkeypatch, records):
    expected = [(entry.body, entry.details) for entry in load(records).path()]
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1)
    with sessiontree.open_sync(":memory:") as other:
        session = other.get(import_paths(other, file).created[0])
        assert [(entry.body, entry.details) for entry in session.path()] == expected


def test_blanking_a_prompt_blanks_its_copy_in_a_compaction(load, sync_repo):
    kept = [record["payload"] for record in CODEX[2:3] + CODEX[-2:-1]]
    session = load([*CODEX, envelope("compacted", replacement_history=kept)])
    sync_repo.redact(session.history()[0].entry_id)
    assert words(session.context().messages) == ["[redacted]", "more"]


def test_a_redaction_that_leaves_no_mark_is_no_conflict(sync_repo, sync_session, file):
    sync_session.append(Message.assistant("Hello.", model="secret-1"))
    sync_session.append(Message.assistant(ToolCall("c", "secret_tool", {})))
    export_jsonl(sync_repo, file)
    sync_repo.redact(text="secret")
    assert import_paths(sync_repo, file).errors == []
