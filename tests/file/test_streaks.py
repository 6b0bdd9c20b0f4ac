"""A writer that has only appended skips reading its sessions again. Anything else must end that."""

import time
from contextlib import suppress

import pytest

import sessiontree
from sessiontree import Message, errors
from tests.file.files import texts


def say(session, words):
    return [session.append(Message.user(word)) for word in words]


def test_appends_to_sessions_in_turn_read_nothing_back(sync_repo):
    sessions, statements = [sync_repo.create(), sync_repo.create()], []
    for session in sessions * 3:
        say(session, "a")
    database = sync_repo._runner.database
    database.maintain(lambda db: db.set_trace_callback(statements.append))
    for session in sessions:
        say(session, "b")
    assert sum(sql.startswith("INSERT") for sql in statements) == 2
    assert not [sql for sql in statements if sql.strip().startswith("SELECT")]
    assert [texts(session.history()) for session in sessions] == [list("aaab")] * 2


def test_another_connection_s_write_is_noticed(sync_repo, sync_session):
    say(sync_session, "abc")
    with sessiontree.open_sync(sync_repo.path) as other:
        say(other.get(sync_session.id), "d")
    say(sync_session, "e")
    assert texts(sync_session.history()) == list("abcde")


def test_a_deletion_by_the_same_writer_is_noticed(sync_repo, sync_session):
    say(sync_session, "abc")
    with pytest.raises(errors.SessionNotFoundError):
        sync_repo.atomic(lambda repo: _delete_then_append(repo, sync_session.id))


def _delete_then_append(repo, session_id):
    session = repo.get(session_id)
    say(session, "d")
    repo.delete(session_id)
    say(session, "e")


def test_a_fork_that_carries_the_run_on_is_noticed(sync_repo, sync_session):
    say(sync_session, "abc")
    fork = sync_session.fork()
    say(fork, "x")
    say(sync_session, "de")
    say(fork, "y")
    assert texts(sync_session.history()) == list("abcde")
    assert texts(fork.history()) == list("abcxy")


def test_appends_that_were_rolled_back_are_forgotten(sync_repo, sync_session):
    def append_then_fail(repo):
        say(repo.get(sync_session.id), "xy")
        raise KeyError

    def carry_on(repo):
        with suppress(KeyError):
            repo.atomic(append_then_fail)
        say(repo.get(sync_session.id), "e")

    say(sync_session, "abc")
    with suppress(KeyError):
        sync_repo.atomic(append_then_fail)
    say(sync_session, "d")
    sync_repo.atomic(carry_on)
    assert texts(sync_session.history()) == list("abcde")


def test_a_session_expires_between_two_appends(path):
    with sessiontree.open_sync(path, ttl=0.3) as repo:
        session = repo.create()
        say(session, "abc")
        time.sleep(0.4)
        say(session, "d")
        assert texts(session.history()) == ["d"]
