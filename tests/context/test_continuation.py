import pytest

from sessiontree import Message, PrunePolicy, ToolCall, open_sync
from sessiontree.errors import InvalidInputError

RESULT = Message.tool("c", "x" * 99)


@pytest.fixture
def answered(sync_session):
    sync_session.extend([Message.user("Go."), Message.assistant(ToolCall("c", "ls", {}))])
    sync_session.remember_response("resp_1", model="m")
    return sync_session


def test_only_the_new_items_follow_a_remembered_response(answered, sync_repo):
    answered.append(RESULT)
    output = {"type": "function_call_output", "call_id": "c", "output": "x" * 99}
    expected = {"previous_response_id": "resp_1", "input": [output]}
    assert sync_repo.get(answered.id).continuation(model="m") == expected
    assert "previous_response_id" not in answered.continuation(model="other")


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.keep_last(1),
        lambda s: s.prune(PrunePolicy(keep_turns=0, keep_tokens=0, min_freed_tokens=0)),
        lambda s: s.append(Message.tool("stray")),
        lambda s: s.append(Message.assistant("Half", interrupted=True)),
        lambda s: s.truncate(1),
        lambda s: s.exclude(s.history()[0].entry_id),
    ],
    ids=["compaction", "prune", "repair", "interruption", "truncation", "exclusion"],
)
def test_anything_but_plain_growth_forces_a_full_replay(answered, change):
    answered.append(RESULT)
    change(answered)
    assert answered.continuation(model="m") == answered.context().render("openai-responses")


def test_an_unanswered_call_forces_a_full_replay(answered):
    answered.append(Message.user("Never mind."))
    assert "previous_response_id" not in answered.continuation(model="m")


def test_a_response_to_a_context_that_was_compacted_meanwhile_is_not_continued(answered):
    answered.keep_last(1)
    answered.remember_response("resp_1")
    answered.append(RESULT)
    assert "previous_response_id" not in answered.continuation()


def test_a_response_is_forgotten_on_reopening(answered, path):
    answered.append(RESULT)
    with open_sync(path) as repo:
        assert "previous_response_id" not in repo.get(answered.id).continuation(model="m")


def test_an_empty_response_id_is_refused(answered):
    with pytest.raises(InvalidInputError, match="blank"):
        answered.remember_response(" ")
