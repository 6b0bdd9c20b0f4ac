"""`branch`, `truncate`, `fork`, `delete` and `redact`."""

import shlex

import pytest

from tests.upkeep.probes import on_disk


def texts(session):
    return [entry.message.text for entry in session.history()]


def test_branch_moves_the_leaf(run, chat):
    assert run("branch", "primes", "wrong", "--json").json["leaf_id"] == "entry-wrong"
    assert texts(chat) == ["Name a prime.", "Nine."]


def test_truncate_prints_the_way_back(run, chat):
    way_back = run("truncate", "primes", 1).out.partition("To go back: sessiontree")[2]
    assert texts(chat) == ["Name a prime."]
    run(*shlex.split(way_back))
    assert texts(chat)[-1] == "Seven."


def test_truncating_past_the_end_changes_nothing(run, chat):
    assert run("truncate", "primes", 99).out.startswith("Nothing changed")


def test_fork_prints_only_the_new_id(run, sync_repo, chat):
    (fork_id,) = run("fork", chat.id, "--at", "entry-wrong").lines
    assert texts(sync_repo.get(fork_id)) == ["Name a prime.", "Nine."]
    assert sync_repo.get(fork_id).info().title == "On primes"


def test_fork_before_an_entry_with_a_key_and_title(run, chat):
    fork = run("fork", "primes", "--before", "wrong", "--key", "k", "--title", "T", "--json").json
    assert (fork["key"], fork["title"], fork["message_count"]) == ("k", "T", 1)


@pytest.mark.parametrize("typed", ["", "\n", "n\n"])
@pytest.mark.parametrize(
    "command",
    ["delete primes", "delete primes --branch wrong", "redact primes wrong", "redact --text Nine"],
)
def test_nothing_is_erased_without_a_yes(run, chat, command, typed):
    assert "nothing was erased" in run(*command.split(), typed=typed, status=1).err
    assert chat.entry("entry-wrong").message.text == "Nine."


def test_delete_names_what_it_will_erase(run, sync_repo, chat, path):
    result = run("delete", "primes", chat.id, typed="y\n")
    assert "On primes (4 messages)" in result.err
    assert result.out.startswith("Erased 1 session and 5 entries")
    assert sync_repo.sessions() == on_disk(path, "Seven") == []


def test_one_wrong_name_deletes_nothing(run, sync_repo, chat):
    run("delete", "primes", "nobody", "--yes", status=1)
    assert len(sync_repo.sessions()) == 1


def test_delete_a_branch(run, chat):
    assert run("delete", "primes", "--branch", "wrong", "--yes", "--json").json["entries"] == 1
    assert len(chat.leaves()) == 1


def test_redacting_an_entry_names_later_summaries(run, chat):
    chat.set_summary("Seven it is.")
    assert chat.leaf().entry_id in run("redact", "entry-right", "--yes").out
    assert texts(chat)[-1] == "[redacted]"


def test_redacting_text_says_how_far_it_reaches_before_asking(run, chat):
    assert "Redact 1 entry in 1 session" in run("redact", "--text", "Seven", typed="y\n").err
    assert texts(chat)[-1] == "[redacted]."


def test_a_secret_can_be_piped_in_and_is_never_printed(run, chat, path):
    result = run("redact", "--text", "-", "--yes", typed="\ufeffSeven\r\n")
    assert "Seven" not in result.out + result.err
    assert on_disk(path, "Seven") == []
