"""SQLite's WAL-reset race, with its timing forced.

A checkpoint reads the WAL's header, and then drops its memory map of the file. The shim calls back
at that moment, and a rival commits. If it gets to, it restarts the WAL under the checkpoint.
"""

import sqlite3
from contextlib import closing, suppress
from unittest import mock

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage import connection, wal
from tests.faults import children, shim, unprotected

VERSION = sqlite3.sqlite_version_info
FIXED = VERSION >= (3, 51, 3) or any(v <= VERSION < (3, v[1] + 1) for v in [(3, 44, 6), (3, 50, 7)])


def race(path, occasion, protection):
    """Return the texts that were acknowledged, by session."""
    unprotected.switch_off(protection)
    repo, rival = (sessiontree.open_sync(path, timeout=0) for _ in range(2))
    acknowledged, raced = {}, []

    def append(store, key, size):
        text = f"{len(acknowledged.get(key, []))} {'x' * size}"
        store.get(key).append(Message.user(text))
        acknowledged.setdefault(key, []).append(text)

    def commit_now():
        raced.append(True)
        with suppress(errors.LockTimeoutError):
            append(rival, "raced", 20_000)

    for key in ("raced", "other", "doomed"):
        repo.create(key)
    if occasion == "scrub":
        repo.delete("doomed", scrub=False)
    database = repo._runner.database
    checkpointer = connection.connect(database.settings, database.cache)
    checkpointer.execute("PRAGMA mmap_size = 100000000")
    checkpointer.value("SELECT count(*) FROM entries")
    append(repo, "other", 100_000)

    def connect_after_another_checkpoint(*_):
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        shim.on_unmap(path, commit_now)
        return checkpointer

    connect = _first_then(connect_after_another_checkpoint, connection.connect)
    with mock.patch.object(wal, "connect", connect):
        if occasion == "scrub":
            with suppress(errors.ScrubPendingError):  # After a lost race, it cannot finish.
                repo.scrub()
        else:
            with mock.patch.object(wal, "WAL_BYTES", 1):
                database.maintain(database.wal.bound)
    if not raced:
        raise RuntimeError("the race was not staged")
    append(rival, "other", 500_000)
    rival.close()
    repo.close()
    return acknowledged


def _first_then(first, later):
    functions = [first]
    return lambda *args: (functions.pop() if functions else later)(*args)


def check(path, acknowledged):
    with sessiontree.open_sync(path) as repo:
        for key, texts in acknowledged.items():
            assert [entry.message.text for entry in repo.get(key).history()] == texts


@pytest.mark.parametrize("occasion", ["routine", "scrub"])
def test_a_commit_that_races_a_checkpoint_is_not_lost(path, shim_library, occasion):
    check(path, children.run(race, path, occasion, None, preload=shim_library))


@pytest.mark.skipif(FIXED, reason="this SQLite does not have the bug")
@pytest.mark.parametrize("occasion", ["routine", "scrub"])
def test_it_is_lost_if_the_checkpoint_holds_no_write_lock(unchecked_path, shim_library, occasion):
    off = unprotected.locking_for_checkpoints
    with pytest.raises((AssertionError, errors.DamagedError)):
        check(
            unchecked_path, children.run(race, unchecked_path, occasion, off, preload=shim_library)
        )
