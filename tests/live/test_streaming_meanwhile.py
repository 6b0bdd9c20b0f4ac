"""Streams that meet a compaction, a redaction, a fork, a retry or the store's TTL."""

import pytest

import sessiontree
from sessiontree import (
    Clip,
    CompactionPolicy,
    Details,
    Message,
    Reasoning,
    ToolCall,
    Usage,
    errors,
)
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from sessiontree.model import ids
from tests.live.test_streaming import STREAM_AND_WAIT
from tests.support import python, said, texts

CHANGES = {
    "compaction": lambda session: session.compact(lambda prompt: "Summary.", keep_last=1),
    "facts": lambda session: session.add_facts("Use metres."),
    "clip": lambda session: session.set_clip(Clip(max_content_bytes=100)),
}


def thought(signature, **details):
    return Message.assistant(Reasoning("Hm.", signature, provider="anthropic"), "Yes.", **details)


def signatures(session):
    contents = [message["content"] for message in session.render("anthropic")["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    return [block["signature"] for block in blocks if block["type"] == "thinking"]


@pytest.fixture
def asked(sync_session):
    sync_session.extend(said("a" * 4000, "b", "c"))
    return sync_session


@pytest.fixture
def wait(monkeypatch):
    def advance(seconds):
        earlier = ids.now
        monkeypatch.setattr(ids, "now", lambda: earlier() + seconds * 10**6)

    return advance


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_overtaken_reply_keeps_its_thinking_and_usage_to_itself(asked, change):
    whole = thought("old", usage=Usage(input=9000))
    with asked.stream() as reply:
        change(asked)
        reply.finish(whole)
    assert asked.history()[-1].message == whole
    assert asked.context().tokens < 2000
    asked.extend([Message.user("More."), thought("new")])
    assert signatures(asked) == signatures(asked.fork()) == ["new"]


def test_a_reply_stays_overtaken_through_an_edit_and_an_export(asked, tmp_path):
    with asked.stream() as reply:
        CHANGES["compaction"](asked)
        reply.finish(thought("old"))
    asked.update_last("No.")
    export_jsonl(asked.repository, tmp_path / "out.jsonl")
    with sessiontree.open_sync(":memory:") as other:
        import_paths(other, tmp_path / "out.jsonl")
        assert signatures(asked) == signatures(other.get(asked.id)) == []


def test_a_change_that_the_model_cannot_see_overtakes_nothing(asked):
    with asked.stream() as reply:
        asked.append_custom({"progress": 1})
        asked.set_model("small-1")
        reply.finish(thought("sound"))
    assert signatures(asked) == ["sound"]


def test_an_overtaken_response_is_not_continued(asked):
    with asked.stream() as reply:
        CHANGES["compaction"](asked)
        reply.write("d")
    asked.remember_response("resp_1")
    asked.append(Message.user("e"))
    assert asked.continuation() == asked.render("openai-responses")


def test_a_continue_message_does_not_push_a_stream_aside(asked):
    asked.extend([Message.assistant(ToolCall("c1", "ls", {})), Message.tool("c1", "a.txt")])
    with asked.stream() as reply:
        reply.write("One file.")
        asked.compact(lambda prompt: "Summary.", policy=CompactionPolicy(continue_message="Go on."))
    assert asked.history()[-1] == reply.entry


def test_thinking_that_was_redacted_before_its_signature_came_is_not_sent(asked):
    with asked.stream() as reply:
        reply.write(Reasoning("It is hunter2.", provider="anthropic"))
        asked.repository.redact(text="hunter2")
        reply.write(Reasoning(signature="of the old text"))
        reply.write("Done.")
    assert reply.entry.message.parts[0].text == "It is [redacted]."
    assert signatures(asked) == []


def test_a_fork_takes_no_part_in_its_sources_stream(asked):
    with asked.stream() as reply:
        reply.write("d")
        fork = asked.fork()
        assert fork.drafts() == []
    assert fork.history() == asked.history()[:-1]


def test_a_chunk_too_deep_to_be_sealed_is_refused_and_the_rest_is_kept(asked):
    arguments = {}
    for _ in range(197):
        arguments = {"in": arguments}
    with asked.stream() as reply:
        reply.write("d")
        with pytest.raises(errors.LimitError):
            reply.write(ToolCall("c1", "ls", arguments))
    assert texts(asked.history(limit=1)) == ["d"]


def test_the_final_message_has_the_details_of_its_stream(asked):
    with asked.stream(details=Details(model="m", message_id="r1")) as reply:
        reply.finish(Message.assistant("d"), details=Details(model="m-2"))
    assert reply.entry.details == Details(model="m-2", message_id="r1")


def test_a_stream_with_a_message_id_can_be_retried(asked):
    details = Details(message_id="r1")
    with pytest.raises(ConnectionError), asked.stream(details=details) as reply:
        reply.write("Ha")
        raise ConnectionError
    for _ in range(2):
        with asked.stream(details=details) as reply:
            reply.write("Hallo")
    assert texts(asked.history()[3:]) == ["Ha", "Hallo"]
    assert asked.find(["r1"]) == {"r1": reply.entry}


def test_a_session_does_not_expire_while_a_reply_arrives(path, wait):
    with sessiontree.open_sync(path, ttl=60) as repo:
        session = repo.create()
        session.append(Message.user("q"))
        wait(50)
        with session.stream() as reply:
            for chunk in "abc":
                wait(50)
                reply.write(chunk)
        assert texts(session.history()) == ["q", "abc"]


def test_sealing_a_dead_writers_reply_does_not_revive_an_expired_session(path, asked, wait):
    with python(STREAM_AND_WAIT, path, asked.id) as child:
        child.stdout.readline()
        child.kill()
    wait(100)
    with sessiontree.open_sync(path, ttl=60) as repo:
        assert repo.get(asked.id).history() == []
    assert texts(asked.history(limit=1)) == ["one two three"]
