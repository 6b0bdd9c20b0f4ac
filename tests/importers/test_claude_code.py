import pytest

from sessiontree import Usage
from sessiontree.importers import import_paths
from tests.importers.samples import CLAUDE, boundary, line, reply, result, user, words, write

CHAT = [user("q1", None), reply("a1", "q1"), user("q2", "a1"), reply("a2", "q2")]


def summary(parent="cut"):
    return user("summary", parent, isCompactSummary=True)


def test_a_split_reply_with_parallel_calls_is_one_message_and_no_branch(load):
    session = load(CLAUDE)
    assert words(session.history())[:6] == [
        "ask", "look call:A call:B call:C", "result:B", "result:C", "result:A", "done",
    ]  # fmt: skip
    assert len(session.leaves()) == 1


def test_usage_model_time_and_folder_carry_over(load):
    session = load(CLAUDE)
    entry, info = session.history()[1], session.info()
    assert entry.message.usage == Usage(input=100, output=30, cache_read=99)
    assert entry.created_at.isoformat() == "2025-03-01T10:00:06+00:00"
    assert (info.model, info.key, info.metadata) == ("big", "claude-code:s1", {"cwd": "/app"})
    assert (info.created_at.second, info.updated_at.second) == (0, 15)


def test_a_rewind_is_a_branch_even_through_a_system_line(load):
    hook = line("system", "hook", "a1", subtype="stop_hook_summary")
    session = load([*CHAT[:2], hook, user("old", "hook"), user("new", "hook")])
    assert words(session.leaves()) == ["old", "new"]
    assert words(session.history()) == ["q1", "a1", "new"]


def test_a_compaction_is_a_window_on_the_whole_history(load):
    session = load(CLAUDE)
    context = session.context()
    assert words(context.messages) == ["café so far", "next", "end"]
    assert (context.compaction.trigger, context.compaction.tokens_before) == ("auto", 900)
    assert words(session.history())[0] == "ask"


@pytest.mark.parametrize("logical_parent", ["elsewhere", None])
def test_a_boundary_with_no_parent_in_the_file_follows_the_line_before(load, logical_parent):
    session = load([*CHAT, boundary("cut", logical_parent), summary(), user("next", "summary")])
    assert words(session.history()) == ["q1", "a1", "q2", "a2", "next"]
    assert words(session.context().messages) == ["summary", "next"]


@pytest.mark.parametrize("parent", ["summary", "a2"])
@pytest.mark.parametrize(
    "kept",
    [
        {"preservedSegment": {"headUuid": "q2", "tailUuid": "a2", "anchorUuid": "summary"}},
        {"preservedMessages": {"uuids": ["q2", "a2"], "anchorUuid": "summary"}},
    ],
)
def test_preserved_messages_follow_the_summary(load, kept, parent):
    session = load([*CHAT, boundary("cut", "a2", **kept), summary(), user("next", parent)])
    assert words(session.context().messages) == ["summary", "q2", "a2", "next"]


def test_a_preserved_start_precedes_the_summary(load):
    kept = {"preservedMessages": {"uuids": ["q1", "a1"], "anchorUuid": "cut"}}
    session = load([*CHAT, boundary("cut", "a2", **kept), summary()])
    assert words(session.context().messages) == ["q1", "a1", "summary"]


def test_lines_repeated_behind_a_compaction_do_not_undo_it(load):
    again = [user("q2", "summary"), reply("a2", "q2")]
    session = load([*CHAT, boundary("cut", "a2"), summary(), *again, user("next", "a2")])
    assert words(session.history()) == ["q1", "a1", "q2", "a2", "next"]
    assert (session.context().generation, len(session.leaves())) == (1, 1)


def test_a_microcompaction_clears_results_from_the_context_only(load):
    about = {
        "subtype": "microcompact_boundary",
        "microcompactMetadata": {"compactedToolIds": ["A"]},
    }
    calls = [user("q", None), reply("a", "q", call="A"), result("ra", "a", "A")]
    session = load([*calls, line("system", "micro", "ra", **about), reply("end", "micro")])
    assert "cleared" in session.context().messages[2].tool_results[0].text
    assert session.history()[2].message.tool_results[0].text == "done"
    assert len(session.leaves()) == 1


def test_children_before_parents_and_a_skipped_line_make_one_tree(load):
    session = load([CHAT[1], CHAT[0], user("q3", "lost"), reply("a3", "q3")])
    assert len(session.children(None)) == 1
    assert words(session.history()) == ["q1", "a1", "q3", "a3"]


def test_a_long_file_whose_first_parent_is_missing_keeps_its_order(load):
    session = load([user(f"m{n}", f"m{n - 1}") for n in range(2500)])
    assert words(session.history()) == [f"m{n}" for n in range(2500)]


def test_a_result_that_comes_after_an_interruption_is_no_branch(load):
    start = [user("q", None), reply("a", "q", call="A"), user("stop", "a")]
    session = load([*start, result("ra", "a", "A"), reply("end", "stop")])
    assert words(session.history()) == ["q", "call:A", "stop", "result:A", "end"]


def test_a_skills_text_among_parallel_results_is_no_branch(load):
    calls = [user("q", None), reply("a", "q", "m", call="A"), reply("b", "a", "m", call="B")]
    answers = [result("ra", "a", "A"), user("skill", "ra", isMeta=True), result("rb", "b", "B")]
    session = load([*calls, *answers, reply("end", "rb")])
    assert words(session.history())[2:] == ["result:A", "skill", "result:B", "end"]


def test_a_prompt_queued_during_a_turn_is_a_message(load):
    queued = line("attachment", "x", "a1", attachment={"type": "queued_command", "prompt": "wait"})
    assert words(load([*CHAT[:2], queued, reply("ok", "x")]).history())[2:] == ["wait", "ok"]


def test_an_api_error_is_kept_but_not_sent(load):
    session = load([*CHAT[:3], reply("overloaded", "q2", isApiErrorMessage=True)])
    assert words(session.history())[-1] == "overloaded"
    assert words(session.context().messages)[-1] == "q2"


@pytest.mark.parametrize(("fields", "name"), [({"agentId": "x"}, "x"), ({}, "task")])
def test_a_subagent_is_a_session_of_its_own(load, sync_repo, fields, name):
    side = {"isSidechain": True, **fields}
    main = load([CHAT[0], user("task", None, **side), CHAT[1], reply("report", "task", **side)])
    agent = sync_repo.get(f"claude-code:s1/{name}")
    assert (words(main.history()), words(agent.history())) == (["q1", "a1"], ["task", "report"])
    assert agent.info().metadata["parent_session"] == "claude-code:s1"


def test_a_summary_is_the_title_only_of_the_session_that_has_its_leaf(load):
    own = {"type": "summary", "summary": "Ours", "leafUuid": "a2"}
    assert load([own, own | {"summary": "Theirs", "leafUuid": "x"}, *CHAT]).info().title == "Ours"


def test_the_users_own_title_outranks_a_generated_one(load):
    titles = [{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "x"}]
    assert load([*CHAT, *titles]).info().title == "Mine"


@pytest.mark.parametrize("fields", [{}, {"message": {"beam": 1}}])
def test_an_unknown_line_is_counted_and_its_children_are_kept(load, fields):
    session = load([CHAT[0], line("hologram", "h", "q1", **fields), reply("a", "h")])
    assert words(session.history()) == ["q1", "a"]
    assert load.report.unknown == {"hologram": 1}


def test_sessions_that_reuse_uuids_do_not_share_other_content(load):
    load(CHAT)
    other = [user("q1", None, "different", sessionId="s2"), reply("a1", "q1", sessionId="s2")]
    assert words(load(other).history()) == ["different", "a1"]


def test_a_summary_in_another_file_names_the_session(sync_repo, file):
    summaries = [{"type": "summary", "summary": leaf, "leafUuid": leaf} for leaf in ("end", "done")]
    write(file.with_name("later.jsonl"), summaries)
    import_paths(sync_repo, write(file, CLAUDE).parent)
    assert [info.title for info in sync_repo.sessions()] == ["end"]


def test_a_boundary_may_name_a_line_that_follows_its_summary(load):
    kept = {"anchorUuid": "summary", "uuids": ["more", "late"]}
    session = load([
        user("ask", None),
        reply("yes", "ask"),
        user("more", "yes"),
        boundary("cut", "late", preservedMessages=kept),
        user("summary", "cut", isCompactSummary=True),
        reply("late", "summary"),
        user("next", "late"),
    ])  # fmt: skip
    assert words(session.history()) == ["ask", "yes", "more", "late", "next"]
    assert words(session.context().messages) == ["summary", "more", "late", "next"]


def test_a_fork_names_its_source(load):
    source = load(CLAUDE)
    copied = {"sessionId": "s2", "forkedFrom": {"sessionId": "s1"}}
    fork = load([record | copied for record in CLAUDE[:10]])
    assert fork.info().forked_from == source.id
