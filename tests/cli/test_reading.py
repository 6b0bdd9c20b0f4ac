"""`list`, `show`, `search`, `stats` and `verify`."""

import pytest

import sessiontree
from sessiontree import Message
from tests.upkeep.probes import holding, indexed_words


def test_list_gives_a_pipe_one_row_for_each_session(run, sync_repo, chat):
    sync_repo.create().extend(map(Message.user, ["<setup>x</setup>", "no\ttitle\nhere"]))
    untitled, primes = (row.split("\t") for row in run("list").lines)
    assert (primes[0], primes[2], primes[4]) == (chat.id[-8:], "4", "On primes")
    assert untitled[4] == "no title here"


def test_list_filters(run, sync_repo, chat):
    sync_repo.create("old").update(archived=True)
    sync_repo.create("other", agent="bot")

    def keys(*options):
        return [record["key"] for record in run("list", "--json", *options).json]

    assert keys() == ["other", "primes"]
    assert keys("--tag", "maths") == keys("--title", "PRIME") == ["primes"]
    assert (keys("--agent", "bot"), keys("--archived")) == (["other"], ["old"])


def test_list_says_when_there_are_more(run, sync_repo):
    sync_repo.atomic(lambda tx: [tx.create() for _ in range(31)])
    first, everything = run("list"), run("list", "--limit", 0)
    assert (len(first.lines), len(everything.lines)) == (30, 31)
    assert ("--limit 0" in first.err, everything.err) == (True, "")


def test_show_prints_the_current_branch(run, chat):
    out = run("show", "primes").out
    assert "→ sieve(up_to: 30)" in out
    assert "2 of 2" in out
    assert "Seven." in out
    assert "Nine." not in out


@pytest.mark.parametrize("options", [(), ("--last", 1)])
def test_show_counts_alternatives_that_have_a_note_before_them(run, sync_repo, options):
    session = sync_repo.create("k")
    first, question = session.extend([Message.user("a"), Message.user("b")])
    session.exclude(first.entry_id)
    for text in ("One.", "Two."):
        session.branch(question.entry_id)
        session.render("anthropic")
        session.append(Message.assistant(text))
    assert "2 of 2" in run("show", "k", *options).out


def test_show_folds_long_tool_output_unless_asked(run, chat):
    assert "… 3 more lines" in run("show", "primes").out
    assert "    17" in run("show", "primes", "--full").lines


def test_show_takes_another_branch_or_the_last_messages(run, chat):
    def texts(*options):
        return [
            entry["text"] for entry in run("show", "primes", "--json", *options).json["entries"]
        ]

    assert texts("--at", "wrong") == ["Name a prime.", "Nine."]
    assert texts("--last", 1) == ["Seven."]


def test_show_has_the_history_and_the_context_of_a_compacted_session(run, chat):
    chat.start_window(summary="They spoke of primes.")
    history, context = run("show", "primes").out, run("show", "primes", "--context").out
    assert "They spoke of primes." in history
    assert "They spoke of primes." in context
    assert ("Seven." in history, "Seven." in context) == (True, False)
    assert run("show", "primes", "--context", "--json").json["generation"] == 1


def test_a_search_hit_names_what_show_takes(run, chat, path):
    (row,) = run("search", "NINE").lines
    session, entry, role, _, title, snippet = row.split("\t")
    assert (role, title, snippet) == ("assistant", "On primes", "Nine.")
    assert "Nine." in run("show", session, "--at", entry).out
    assert "nine" in indexed_words(path)


def test_search_filters(run, sync_repo, chat):
    sync_repo.create().append(Message.assistant("A prime."))

    def hits(*options):
        return len(run("search", "prime", "--json", *options).json)

    assert hits() == hits("--since", "2001-01-01") == hits("--limit", 0) == 2
    assert hits("--session", "primes") == hits("--role", "user") == hits("-n", 1) == 1
    assert hits("--until", "2001-01-01 12:00") == 0


def test_finding_nothing_is_no_error(run, chat):
    assert run("search", "--", '-"AND (') == (0, "", "Nothing found.\n")


def test_stats_gives_counts_and_usage(run, chat):
    assert "1 session, 5 entries, 5 messages, 0 compactions, 2 branches" in run("stats").lines
    assert "small-1\t1\t1200\t30\t0\t0\t0" in run("stats").lines
    (row,) = run("stats", "--by", "session", "--json").json["usage"]
    assert (row["session"], row["input"]) == (chat.id, 1200)


def test_verify_passes_a_sound_store(run, chat):
    assert "is sound" in run("verify").out
    assert run("verify", "--json").json == []


@pytest.mark.parametrize("command", ["show", "tree"])
def test_damage_is_named_and_the_rest_still_shows(run, unchecked_path, command):
    with sessiontree.open_sync(unchecked_path) as repo:
        first, _ = repo.create("k").extend([Message.user("lost"), Message.assistant("intact")])
    with holding(unchecked_path, "UPDATE entries SET body = '{' WHERE seq = 1"):
        assert first.entry_id in run("verify", status=1).out
        assert "damaged" in run(command, "k").out
        assert "intact" in run(command, "k").out


def test_the_last_messages_look_as_they_do_in_the_whole(run, chat):
    whole, page = (run("show", chat.id, *options).out for options in ((), ("--last", 3)))
    last = page.split("\n\n", 1)[1]
    assert "2 of 2" in last
    assert whole.endswith(last)
