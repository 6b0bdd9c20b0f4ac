"""An erasure can hold the lock for longer than any timeout."""

import os
import time
from pathlib import Path

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage import heartbeat
from sessiontree.storage.connection import Connection
from tests.faults import children
from tests.upkeep.probes import holding

TIMEOUT = 0.6


def erase_slowly(path, slow_sql):
    """Stall in the middle of a statement, as a large file would."""
    execute, stalled = Connection.execute, []

    def stall(_):
        if not stalled:
            stalled.append(children.report())
            time.sleep(3 * TIMEOUT)

    def traced(db, sql, *parameters):
        # VACUUM has the lock by the time that it runs statements of its own.
        steps = iter(range(1 << 30))
        if sql == "VACUUM" == slow_sql:
            db.set_progress_handler(lambda: next(steps) == 5 and stall(sql), 100)
        cursor = execute(db, sql, *parameters)
        db.set_progress_handler(None, 0)
        if slow_sql in sql:
            stall(sql)
        return cursor

    with sessiontree.open_sync(path) as repo:
        repo.create("doomed").append(Message.user("secret"))
        children.start_together()
        Connection.execute = traced
        repo.delete("doomed")


@pytest.mark.parametrize(
    ("journal", "slow_sql"),
    [
        ("wal", "DELETE FROM entries"),
        ("wal", "optimize"),
        ("wal", "VACUUM"),
        ("wal", "wal_checkpoint"),
        ("rollback", "VACUUM"),
    ],
)
def test_others_wait_out_a_live_erasure(path, journal, slow_sql):
    with sessiontree.open_sync(path, journal=journal, timeout=TIMEOUT) as repo:
        session = repo.create()
        with children.crowd(erase_slowly, [(path, slow_sql)]) as (eraser,):
            eraser.receive()
            start = time.monotonic()
            assert session.history() == []  # With a rollback journal, this waits too.
            session.append(Message.user("hello"))
            assert time.monotonic() - start > TIMEOUT
            eraser.receive()
    assert not Path(f"{path}-heartbeat").exists()


def test_opening_does_not_wait_for_an_erasure_that_has_only_just_begun(path, monkeypatch):
    with sessiontree.open_sync(path) as repo:
        repo.delete(repo.create().id, scrub=False)
    beats = iter([False, *[True] * 2000])
    monkeypatch.setattr(heartbeat, "is_beating", lambda store: next(beats))
    with holding(path, "BEGIN IMMEDIATE"), sessiontree.open_sync(path, timeout=0.05) as repo:
        assert repo.sessions() == []


def test_the_heartbeat_of_a_killed_erasure_keeps_nobody_waiting(path):
    left_behind = Path(f"{path}-heartbeat")
    left_behind.touch()
    os.utime(left_behind, (time.time() - 1.8,) * 2)
    with (
        sessiontree.open_sync(path, timeout=0.05) as repo,
        holding(path, "BEGIN IMMEDIATE"),
        pytest.raises(errors.LockTimeoutError),
    ):
        repo.create()
