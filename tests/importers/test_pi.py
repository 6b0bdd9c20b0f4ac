import json

from sessiontree import Reasoning, Usage
from tests.importers.samples import PI, pi_entry, pi_header, pi_said, words


def test_a_compaction_keeps_the_entries_from_its_first_kept(load):
    session = load(PI)
    assert words(session.context().messages) == ["so far", "more", "sure"]
    assert words(session.history()) == ["café?", "call:A", "result:A", "yes", "more", "sure"]
    assert session.history()[3].message.usage == Usage(input=10, cache_read=9)


def test_version_1_counts_the_header_and_migrating_it_adds_nothing(load):
    old = [{k: v for k, v in record.items() if k not in ("id", "parentId")} for record in PI[1:]]
    old[6] |= {"firstKeptEntryId": None, "firstKeptEntryIndex": 6}
    assert words(load([PI[0], *old]).context().messages) == ["so far", "more", "sure"]
    load(PI)
    assert load.report.entries_added == 0


def test_a_first_kept_entry_that_is_no_message_keeps_what_follows_it(load):
    cut = pi_entry("compaction", "c2", "x", summary="again", firstKeptEntryId="level")
    level = pi_entry("thinking_level_change", "level", "sure")
    assert words(load([*PI, level, pi_said("x", "level"), cut]).context().messages) == [
        "again",
        "x",
    ]


def test_a_retained_tail_follows_the_summary(load):
    tail = [{"role": "user", "content": "kept"}]
    cut = pi_entry("compaction", "c2", "sure", summary="again", retainedTail=tail)
    assert words(load([*PI, cut]).context().messages) == ["again", "kept"]


def test_the_last_entry_of_any_type_is_the_leaf(load):
    session = load([*PI, pi_entry("label", "l", "yes", targetId="yes", label="good")])
    assert words(session.history())[-1] == "yes"
    assert session.labels() == {session.leaf().entry_id: "good"}


def test_an_empty_label_clears_the_one_before(load):
    label = pi_entry("label", "l", "sure", targetId="yes", label="good")
    assert load([*PI, label, pi_entry("label", "l2", "l", targetId="yes")]).labels() == {}


def test_only_what_pi_would_send_is_in_the_context(load):
    shell = {"command": "ls", "output": "a.txt", "excludeFromContext": True}
    session = load([
        pi_header(),
        pi_entry("custom", "state", None, customType="app", data={"n": 1}),
        pi_entry("custom_message", "note", "state", content="injected"),
        pi_said("private", "note", "bashExecution", **shell),
        pi_said("cut off", "private", "assistant", stopReason="aborted"),
        pi_entry("branch_summary", "back", "cut off", fromId="root", summary="tried A"),
    ])  # fmt: skip
    first, second = words(session.context().messages)
    assert first == "injected" and second.endswith("tried A")
    assert "a.txt" in words(session.history())[1] and session.history()[2].message.interrupted
    assert session.path()[0].data == {"customType": "app", "data": {"n": 1}}


def test_reasoning_keeps_what_its_provider_needs(load):
    def thought(id, parent, provider, signature):
        block = {"type": "thinking", "thinking": "hm", "thinkingSignature": signature}
        return pi_said(id, parent, "assistant", provider=provider, content=[block])

    item = json.dumps({"id": "rs_1", "encrypted_content": "xyz"})
    records = [
        pi_header(),
        thought("a", None, "anthropic", "sig"),
        thought("b", "a", "openai", item),
    ]
    assert [entry.message.parts[0] for entry in load(records).history()] == [
        Reasoning("hm", "sig", provider="anthropic"),
        Reasoning("hm", encrypted="xyz", provider="openai", id="rs_1"),
    ]


def test_a_fork_shares_its_sources_entries_and_has_its_own_name(load):
    source = load(PI)
    header = pi_header("p2", parentSession="/old/2025-03-01_p1.jsonl")
    fork = load([header, *PI[1:6], pi_entry("session_info", "n", "yes", name="Aside")])
    assert load.report.entries_added == 0
    assert (fork.origin().id, fork.info().title) == (source.id, "Aside")


def edit(target, replacement):
    return pi_entry("context_edit", "e", "more", targetId=target, replacement=replacement)


def test_an_edit_without_a_replacement_leaves_its_target_out(load):
    session = load([*PI[:7], edit("yes", None)])
    assert "yes" in words(session.history())
    assert words(session.context().messages) == ["café?", "call:A", "result:A", "more"]


def test_an_edit_of_a_result_replaces_what_is_sent(load):
    session = load([*PI[:7], edit("done", {"content": "cleared"})])
    assert session.context().messages[2].tool_results[0].text == "cleared"
    assert session.history()[2].message.tool_results[0].text == "done"


def test_an_edit_that_cannot_be_applied_is_kept_and_counted(load):
    session = load([*PI[:7], edit("yes", {"content": "no"})])
    assert session.path()[-1].data["replacement"] == {"content": "no"}
    assert load.report.unknown == {"context_edit": 1}


def test_the_sections_of_a_system_message_are_kept(load):
    session = load([*PI, pi_said("s", "sure", "system", content="", sections={"cwd": "/app"})])
    assert session.path()[-1].data["sections"] == {"cwd": "/app"}
    assert not load.report.unknown
