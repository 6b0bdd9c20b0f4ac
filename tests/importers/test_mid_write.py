"""Importing a file that its tool is still writing, and then the rest of it."""

import pytest

import sessiontree
from sessiontree import Message
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from tests.importers.samples import (
    ALL,
    CLAUDE,
    CODEX,
    PI,
    event,
    outcome,
    pi_entry,
    stamp,
    words,
    write,
)
from tests.upkeep.probes import on_disk

CUTS = [(f, end) for f in ("claude-code", "codex", "pi") for end in range(1, len(ALL[f]))]
PARTIAL = CLAUDE[:6]  # Two of the reply's three calls, and one result.
WHOLE_REPLY = "look call:A call:B call:C"


@pytest.fixture
def other():
    with sessiontree.open_sync(":memory:") as repo:
        yield repo
        assert repo.verify() == []


def send(source, target, file):
    export_jsonl(source, file)
    report = import_paths(target, file)
    assert report.errors == []
    return report


@pytest.mark.parametrize(("format", "end"), CUTS)
def test_a_prefix_and_then_the_whole_end_as_the_whole_does(sync_repo, other, file, format, end):
    import_paths(sync_repo, write(file, ALL[format][:end]))
    for repo in (sync_repo, other):
        import_paths(repo, write(file, ALL[format]))
    assert outcome(sync_repo) == outcome(other)


@pytest.mark.parametrize(("format", "end"), CUTS)
def test_syncing_with_a_machine_that_has_the_whole_makes_no_branch(
    sync_repo, other, file, format, end
):
    import_paths(sync_repo, write(file, ALL[format][:end]))
    import_paths(other, write(file, ALL[format]))
    whole = outcome(other)
    report = send(sync_repo, other, file)
    assert (report.updated, report.entries_added) == ([], 0)
    send(other, sync_repo, file)
    assert outcome(sync_repo) == outcome(other) == whole


@pytest.mark.parametrize("records", [PARTIAL, CODEX[:5]])
def test_an_older_copy_does_not_bring_the_partial_reply_back(load, sync_repo, records):
    session = load(CLAUDE if records is PARTIAL else CODEX)
    whole = outcome(sync_repo)
    load(records)
    assert (outcome(sync_repo), load.report.unchanged) == (whole, [session.id])


@pytest.mark.parametrize(
    ("records", "first", "second"),
    [
        (
            CLAUDE,
            {"type": "ai-title", "aiTitle": "A"},
            {"type": "custom-title", "customTitle": "B"},
        ),
        (CODEX, *(event("thread_name_updated", thread_name=name) for name in "AB")),
        (
            PI,
            pi_entry("session_info", "A", "sure", name="A"),
            pi_entry("session_info", "B", "A", name="B"),
        ),
    ],
)
def test_a_title_follows_a_rename_in_the_tool_unless_it_was_changed(load, records, first, second):
    assert load([*records, first]).info().title == "A"
    session = load([*records, first, second])
    assert session.info().title == "B"
    session.update(title="Mine")
    assert load([*records, first, second]).info().title == "Mine"


def test_a_change_of_model_with_no_message_is_taken_in(load):
    load(PI)
    change = pi_entry("model_change", "m2", "sure", modelId="small", timestamp=stamp(99))
    info = load([*PI, change]).info()
    assert (info.model, info.updated_at.second) == ("small", 39)


def test_a_fork_keeps_the_partial_reply(load):
    fork = load(PARTIAL).fork()
    session = load(CLAUDE)
    assert words(fork.history()) == ["ask", "look call:A call:B", "result:B"]
    assert (words(session.history())[1], len(session.leaves())) == (WHOLE_REPLY, 1)


def test_local_work_on_the_partial_reply_stays_the_leaf(load):
    load(PARTIAL).append(Message.user("mine"))
    session = load(CLAUDE)
    assert words(session.history()) == ["ask", "look call:A call:B", "result:B", "mine"]
    assert words(session.leaves()) == ["mine", "end"]


def test_the_whole_reply_does_not_undo_going_back_to_it(load):
    load(PARTIAL).pop()
    session = load(CLAUDE)
    assert words(session.history()) == ["ask", WHOLE_REPLY]
    assert words(session.leaves()) == ["end"]


def test_a_reply_that_is_streaming_keeps_its_parent(load):
    session = load(PARTIAL)
    with session.stream() as reply:
        reply.write("mine")
        load(CLAUDE)
    assert "mine" in words(session.leaves())


def test_labels_and_exclusions_pass_to_the_whole_reply(load):
    session = load(PARTIAL)
    _, reply, result = session.history()
    session.label(reply.entry_id, "here")
    session.exclude(result.entry_id)
    _, reply, result, *_ = load(CLAUDE).history()
    assert session.labels() == {reply.entry_id: "here"}
    assert session.exclusions() == {result.entry_id}


@pytest.mark.parametrize("secret", ["look", "zebra"])
def test_the_whole_reply_does_not_undo_a_redaction(load, sync_repo, path, secret):
    result = {"type": "tool_result", "tool_use_id": "B", "content": "a zebra"}
    records = [*CLAUDE[:5], CLAUDE[5] | {"message": {"content": [result]}}, *CLAUDE[6:]]
    load(records[:6])
    sync_repo.redact(text=secret)
    session = load(records)
    assert [call.id for call in session.history()[1].message.tool_calls] == ["A", "B", "C"]
    assert len(session.leaves()) == 1
    assert on_disk(path, secret) == []
