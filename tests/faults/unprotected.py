"""Each function switches off one protection, to show that a check can fail without it.

They take pytest's `monkeypatch`. In a child process, `switch_off` applies one for good.
"""

import time

import pytest

from sessiontree import errors, runners
from sessiontree.storage import database, scrub, wal
from sessiontree.storage.connection import Connection


def switch_off(protection):
    if protection:
        protection(pytest.MonkeyPatch())


def transactions(patch):
    _rewrite_sql(patch, {"BEGIN IMMEDIATE": "SELECT 1", "COMMIT": "SELECT 1"})
    patch.setattr(runners, "run_in_savepoint", lambda db, job: job(db))
    patch.setattr(Connection, "in_transaction", property(lambda db: db.writing))


def syncing_each_commit(patch):
    _set_synchronous(patch, "NORMAL")


def syncing_the_folder(patch):
    _set_synchronous(patch, "FULL")


def scrubbing(patch):
    patch.setattr(scrub, "is_pending", lambda db: False)
    _rewrite_sql(patch, {"PRAGMA secure_delete = ON": "PRAGMA secure_delete = OFF"})


def locking_for_checkpoints(patch):
    checkpoint = wal._checkpoint_and_unlock

    def unlocked(writer, patience):
        writer.rollback()
        return checkpoint(writer, patience)

    patch.setattr(wal, "_checkpoint_and_unlock", unlocked)


def checkpoints(patch):
    patch.setattr(wal.Wal, "bound", lambda self, db: None)


def pausing_for_readers(patch):
    checkpoint = wal._checkpoint_and_unlock
    patch.setattr(wal, "_checkpoint_and_unlock", lambda writer, patience: checkpoint(writer, 0))


def waiting_for_the_lock(patch):
    def give_up(waited):
        raise errors.LockTimeoutError("the lock is taken")

    patch.setattr(database, "pause", give_up)


def fair_waiting(patch):
    """Wait as SQLite's own handler does: the longer already, the longer the next nap."""
    patch.setattr(database, "pause", lambda waited: time.sleep(min(waited + 0.001, 0.1)))


def typed_errors(patch):
    patch.setattr(database, "translate", lambda error, settings: error)


def _set_synchronous(patch, level):
    _rewrite_sql(patch, {"PRAGMA synchronous = EXTRA": f"PRAGMA synchronous = {level}"})


def _rewrite_sql(patch, replacements):
    execute = Connection.execute
    patch.setattr(
        Connection, "execute", lambda db, sql, *args: execute(db, replacements.get(sql, sql), *args)
    )
