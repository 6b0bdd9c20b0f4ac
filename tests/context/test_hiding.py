"""Excluding what is not a message, and blanking what other items depend on."""

import pytest

from sessiontree import Instructions, Message
from tests.support import said

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "ls", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "a.txt"}


def shown(session):
    return [message.text for message in session.context().messages]


def test_an_excluded_summary_reaches_neither_the_model_nor_the_summariser(sync_session):
    sync_session.extend(said("a", "b", "c", "d"))
    window_id = sync_session.compact(lambda prompt: "A secret.", keep_last=2).window_id
    sync_session.exclude(window_id)
    assert shown(sync_session) == ["c", "d"]

    fork = sync_session.fork()
    assert "secret" not in fork.compact(lambda prompt: prompt, keep_last=1).summary

    sync_session.exclude(window_id, False)
    assert shown(sync_session) == ["A secret.", "c", "d"]


def test_excluded_facts_are_not_sent(sync_session):
    sync_session.add_facts("A secret.")
    secret = sync_session.leaf()
    sync_session.add_facts("Use metres.")
    sync_session.exclude(secret.entry_id)
    assert shown(sync_session) == ["Facts to keep in mind:\n- Use metres."]


@pytest.mark.parametrize("then", ["nothing", "exclude", "compact"])
def test_a_call_loses_its_item_id_when_its_reasoning_is_blanked(sync_session, then):
    sync_session.extend(said("a", "b", "c"))
    reasoning, *_ = sync_session.extend([REASONING, CALL, OUTPUT], format="openai-responses")
    sync_session.repository.redact(reasoning.entry_id)
    if then == "exclude":
        sync_session.exclude(reasoning.entry_id)
    if then == "compact":
        assert sync_session.compact(lambda prompt: "Summary.", keep_last=2)
    without_id = {key: value for key, value in CALL.items() if key != "id"}
    assert sync_session.render("openai-responses")["input"][-2:] == [without_id, OUTPUT]


@pytest.mark.parametrize(
    "rules", [Message.system("Be brief."), Message.user(Instructions("Be brief."), "Hello.")]
)
def test_a_system_message_that_was_excluded_during_compactions_comes_back(sync_session, rules):
    hidden = sync_session.append(rules).entry_id
    sync_session.exclude(hidden)
    for _ in range(2):
        sync_session.extend(said("a", "b", "c"))
        assert "brief" not in sync_session.compact(lambda prompt: prompt, keep_last=1).summary
    assert "system" not in sync_session.render("anthropic")

    sync_session.exclude(hidden, False)
    assert sync_session.render("anthropic")["system"] == "Be brief."


def test_an_excluded_system_message_does_not_take_the_place_of_its_repeat(sync_session):
    *_, repeat = sync_session.extend([Message.system("Be brief.")] * 2)
    sync_session.exclude(repeat.entry_id)
    sync_session.extend(said("a", "b", "c"))
    sync_session.keep_last(1)
    assert shown(sync_session) == ["Be brief.", "c"]


@pytest.mark.parametrize("how", ["exclude", "redact"])
def test_a_pinned_call_behind_a_compaction_still_knows_that_its_reasoning_is_gone(
    sync_session, how
):
    reasoning, call, _ = sync_session.extend([REASONING, CALL, OUTPUT], format="openai-responses")
    hide = sync_session.exclude if how == "exclude" else sync_session.repository.redact
    hide(reasoning.entry_id)
    sync_session.pin(call.entry_id)
    sync_session.extend(said("a", "b", "c"))
    sync_session.keep_last(1)
    items = sync_session.render("openai-responses")["input"]
    assert [item.get("id") for item in items if item.get("type") == "function_call"] == [None]
