"""A reply's thinking is sent again only behind what the model saw when it wrote it."""

import pytest

import sessiontree
from sessiontree import Details, Message, Usage
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from tests.live.test_streaming_meanwhile import CHANGES, signatures, thought
from tests.support import said

WRITES = {
    "append": lambda session, reply: session.append(reply),
    "message_id": lambda session, reply: session.append(reply, details=Details(message_id="r")),
    "checkpoint": lambda session, reply: session.checkpoint(3, [reply]),
    "replace": lambda session, reply: session.replace([*session.history(), reply]),
}


@pytest.fixture
def asked(sync_session):
    sync_session.extend(said("a" * 4000, "b", "c"))
    return sync_session


def answer(session, signature):
    session.render("anthropic")
    session.append(thought(signature))
    return session.append(Message.user("More."))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_reply_to_a_request_from_before_a_change_is_overtaken(asked, path, change, write):
    asked.context().render("anthropic")
    with sessiontree.open_sync(path) as elsewhere:
        change(elsewhere.get(asked.id))
    asked.render("anthropic")  # A preview does not show that the first request is over.
    write(asked, thought("old", usage=Usage(input=9000)))
    assert asked.context().tokens < 2000
    asked.append(Message.user("More."))
    answer(asked, "new")
    assert signatures(asked) == ["new"]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_reply_to_a_request_from_after_a_change_keeps_its_thinking(asked, change):
    assert asked.context().tokens
    change(asked)
    answer(asked, "sound")
    assert signatures(asked) == ["sound"]


def test_a_request_is_remembered_with_no_cache_and_through_an_erasure(path):
    with sessiontree.open_sync(path, cache_bytes=0) as repo:
        session = repo.create()
        session.extend(said("a", "b", "c"))
        session.render("anthropic")
        repo.delete(repo.create().id)
        session.keep_last(1)
        session.append(thought("old"))
        assert signatures(session) == []


@pytest.mark.parametrize("is_excluded", [True, False])
def test_a_reply_is_overtaken_by_a_change_of_the_exclusions(asked, is_excluded):
    first = asked.history()[0].entry_id
    asked.exclude(first, not is_excluded)
    asked.render("anthropic")
    asked.exclude(first, is_excluded)
    asked.append(thought("old"))
    assert signatures(asked) == []


def test_thinking_is_sent_while_the_exclusion_that_it_was_written_under_holds(asked):
    answer(asked, "before")
    asked.exclude(asked.history()[0].entry_id)
    answer(asked, "first")
    answer(asked, "second")
    assert signatures(asked) == signatures(asked.fork()) == ["first", "second"]


@pytest.mark.parametrize("is_rendered", [True, False])
def test_lifting_an_exclusion_voids_the_thinking_of_every_branch(asked, tmp_path, is_rendered):
    first, _, question = asked.history()
    asked.exclude(first.entry_id)
    tip = answer(asked, "old") if is_rendered else asked.append(thought("old"))
    asked.branch(question.entry_id)
    asked.exclude(first.entry_id, False)
    asked.branch(tip.entry_id)
    asked.append(Message.user("Again."))
    answer(asked, "new")

    export_jsonl(asked.repository, tmp_path / "out.jsonl")
    with sessiontree.open_sync(":memory:") as other:
        import_paths(other, tmp_path / "out.jsonl")
        assert signatures(asked) == signatures(other.get(asked.id)) == ["new"]


def test_a_stream_that_ends_as_a_branch_knows_its_exclusions(asked):
    first = asked.history()[0].entry_id
    asked.exclude(first)
    asked.render("anthropic")
    with asked.stream() as reply:
        asked.append(Message.user("Wait."))
        reply.finish(thought("old"))
    asked.exclude(first, False)
    asked.branch(reply.entry.entry_id)
    assert signatures(asked) == []


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_reply_stored_above_the_change_that_it_saw_is_overtaken(asked, change):
    question = asked.leaf()
    asked.render("anthropic")
    change(asked)
    asked.render("anthropic")
    asked.append(thought("changed"), parent=question.entry_id)
    assert signatures(asked) == []

    asked.branch(question.entry_id)
    answer(asked, "asked again")
    assert signatures(asked) == ["asked again"]


def test_a_stream_notes_its_exclusions_once(asked):
    asked.exclude(asked.history()[0].entry_id)
    with asked.stream() as reply:
        asked.render("anthropic")
        reply.finish(thought("sound"))
    assert [entry.kind for entry in asked.path()[3:]] == ["exclusions", "message"]
    assert signatures(asked) == ["sound"]


def test_regenerated_replies_are_siblings_whatever_notes_they_have(asked):
    first, _, question = asked.history()
    replies = [asked.append(thought("plain"))]
    asked.exclude(first.entry_id)
    for signature in ("second", "third"):
        asked.branch(question.entry_id)
        asked.render("anthropic")
        replies.append(asked.append(thought(signature)))
    places = [str(asked.siblings(reply.entry_id)) for reply in replies]
    assert places == ["1 of 3", "2 of 3", "3 of 3"]
