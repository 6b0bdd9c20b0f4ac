import pytest

from sessiontree.importers import import_paths
from sessiontree.importers.sources import zstd
from tests.importers.samples import CODEX, envelope, event, meta, said, stamp, timed, words, write

HISTORY = ["café?", "call:A", "result:A", "yes", "more", "sure"]
BASE = "019e03b1-6422-7510-b349-b4d4765a28a8"


def test_items_are_stored_as_given_and_events_are_not(load):
    session = load(CODEX)
    items = [record["payload"] for record in CODEX if record["type"] == "response_item"]
    assert session.context().render("openai-responses") == {"input": items}
    assert load.report.files[0].ignored == {"event_msg": 1}


def test_each_reply_gets_its_usage_once(load):
    messages = [entry.message for entry in load(CODEX).history()]
    assert [m.usage and m.usage.input for m in messages] == [None, 10, None, 20, None, None]
    assert [m.model for m in messages[:2]] == [None, "big"]


def test_a_rollback_leaves_a_branch_and_counts_only_real_turns(load):
    injected = said("user", "<turn_aborted>\nstopped</turn_aborted>")
    back = event("thread_rolled_back", num_turns=1)
    session = load([*CODEX, injected, back, said("user", "instead")])
    assert words(session.history()) == [*HISTORY[:4], "instead"]
    assert len(session.leaves()) == 2


def test_a_rollback_at_the_end_of_a_grown_file_moves_the_leaf(load):
    load(CODEX)
    back = event("thread_rolled_back", num_turns=1) | {"timestamp": stamp(99)}
    assert words(load([*CODEX, back]).history()) == HISTORY[:4]


def test_the_same_prompt_after_a_rollback_is_a_branch_of_its_own(load):
    again = [event("thread_rolled_back", num_turns=1), said("user", "more")]
    assert words(load([*CODEX, *again, *again]).leaves()) == ["sure", "more", "more"]


def test_a_replacement_history_becomes_the_context(load):
    sealed = {"type": "compaction", "encrypted_content": "xyz"}
    kept = [said("user", "more")["payload"], {"type": "ghost_snapshot"}, sealed]
    session = load([*CODEX, envelope("compacted", message="", replacement_history=kept)])
    assert session.context().render("openai-responses") == {"input": [kept[0], sealed]}
    assert words(session.history()) == HISTORY


def test_an_older_compaction_keeps_the_prompts_and_its_summary(load):
    session = load([*CODEX, envelope("compacted", message="so far")])
    assert words(session.context().messages) == ["café?", "more", "so far"]


def test_a_fork_shares_its_sources_entries(load):
    source = load(CODEX)
    copied = [record | {"timestamp": stamp(500)} for record in CODEX[:10]]
    fork = load([meta("t2", forked_from_id="t1"), *copied, said("user", "aside")])
    assert load.report.entries_added == 1
    assert words(fork.history()) == [*HISTORY[:4], "aside"]
    assert (fork.origin().id, fork.info().forked_at) == (source.id, source.history()[3].entry_id)


def test_unrelated_threads_that_begin_alike_share_nothing(load):
    load(CODEX)
    load([meta("t2"), *CODEX[1:]])
    assert load.report.entries_added == len(HISTORY)


@pytest.fixture
def page():
    base = {"thread_id": BASE, "end_ordinal_exclusive": 10, "end_byte_offset": 0}
    return timed([meta("t2", history_base=base), said("user", "aside")])


def test_a_paginated_rollout_inherits_from_the_file_beside_it(load, file, page):
    numbered = [record | {"ordinal": number} for number, record in enumerate(CODEX)]
    write(file.with_name(f"rollout-2025-03-01T10-00-00-{BASE}.jsonl"), numbered)
    assert words(load(page).history()) == [*HISTORY[:4], "aside"]


def test_a_paginated_rollout_without_its_base_says_so(load, page):
    assert words(load(page).history()) == ["aside"]
    assert BASE in load.report.files[0].notes[0]


def test_a_rollout_without_envelopes_is_read(load):
    header = {"id": "t0", "timestamp": stamp(0), "instructions": None}
    items = [record["payload"] for record in CODEX if record["type"] == "response_item"]
    assert words(load([header, {"record_type": "state"}, *items]).history()) == HISTORY


def test_a_compressed_rollout_is_read(sync_repo, file):
    file.write_bytes(zstd.compress(write(file, CODEX).read_bytes()))
    import_paths(sync_repo, file)
    assert words(sync_repo.get("codex:t1").history()) == HISTORY


def test_unknown_records_are_counted_and_unknown_items_kept(load):
    session = load([*CODEX, envelope("hologram"), envelope("response_item", type="smell_call")])
    assert load.report.unknown == {"hologram": 1, "response_item:smell_call": 1}
    assert session.history()[-1].data == {"type": "smell_call"}


def test_a_message_from_another_agent_is_sent_and_found(load, sync_repo):
    parties = {"author": "/root", "recipient": "/root/child"}
    session = load([*CODEX, envelope("inter_agent_communication", content="begin", **parties)])
    content = [{"type": "input_text", "text": "begin"}]
    sent = session.context().render("openai-responses")["input"][-1]
    assert sent == {"type": "agent_message", **parties, "content": content}
    assert len(sync_repo.search("begin")) == 1


def test_the_index_gives_a_thread_its_newest_name(sync_repo, file):
    names = [{"id": "t1", "thread_name": name, "updated_at": stamp(1)} for name in ("Old", "New")]
    index = write(file.with_name("session_index.jsonl"), names)
    report = import_paths(sync_repo, [write(file, CODEX), index])
    assert (report.errors, report.unknown) == ([], {})
    assert [info.title for info in sync_repo.sessions()] == ["New"]
