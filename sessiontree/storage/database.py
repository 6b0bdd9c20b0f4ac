"""An open store: a lane for reads, a lane for writes, and the transactions on them.

Everything here blocks, and is safe to call from any thread.
"""

import os
import sqlite3
import time
from contextlib import suppress
from typing import Any, Generic, TypeVar

from sessiontree.errors import ClosedError, InvalidInputError, ReadOnlyError, StoreError
from sessiontree.storage import migrate
from sessiontree.storage.cache import Cache
from sessiontree.storage.connection import (
    Connection,
    Job,
    Settings,
    connect,
    lock_timeout,
    pause,
    prepare_to_write,
    retry,
    translate,
)
from sessiontree.storage.lane import Lane
from sessiontree.storage.wal import Wal

T = TypeVar("T")

_MOST_WRITES_PER_COMMIT = 500


class Write(Generic[T]):
    """A job on its way to a commit. Once `done`, it is on disk or has an `error`."""

    __slots__ = ("abandoned", "done", "error", "job", "queued_at", "value")
    value: T

    def __init__(self, job: Job[T]) -> None:
        self.job = job
        self.queued_at = time.monotonic()
        self.abandoned = self.done = False
        self.error: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.error, self.done = error, True


class Database:
    def __init__(self, settings: Settings, cache_bytes: int) -> None:
        self.settings = settings
        self.cache = Cache(cache_bytes)
        self.closed = False
        self.wal = Wal(settings.path) if settings.path else None
        self._writer = Lane(self._connect_writer)
        # A store in memory exists on one connection only.
        self._reader = Lane(self._connect_reader) if settings.path else self._writer
        self._reading_a_frozen_file = False
        self._tended_at = 0.0

    def read(self, job: Job[T], *, apart: bool = False) -> T:
        """Run `job` on one snapshot. A long one goes `apart`, so as not to hold up other reads."""
        lane = Lane(self._connect_reader) if apart and self.settings.path else self._reader
        with lane.lock:
            try:
                db = self._idle(lane)
                try:
                    db.execute("BEGIN")
                    return job(db)
                finally:
                    db.rollback()
            except sqlite3.Error as error:
                raise translate(error, self.settings) from error
            finally:
                if self.settings.path and (apart or self._reading_a_frozen_file):
                    lane.disconnect()

    def write(self, job: Job[T]) -> T:
        """Run `job` in a transaction, and return once that is on disk."""
        write = self.enqueue(job)
        try:
            self.commit(write)
        finally:
            write.abandoned = True  # After Ctrl-C, no other thread may commit it later.
        if write.error:
            raise write.error
        self.tend()
        return write.value

    def enqueue(self, job: Job[T]) -> Write[T]:
        self._require_writable()
        write = Write(job)
        self._writer.waiting.append(write)
        return write

    def commit(self, write: Write[Any]) -> None:
        """Return when `write` is done. Whatever else is waiting shares its commit."""
        with self._writer.lock:
            try:
                while not write.done:
                    db = self._idle(self._writer)
                    waited = time.monotonic() - write.queued_at
                    if not write.abandoned and self._commit_waiting(db):
                        continue
                    if write.abandoned or waited >= self.settings.timeout:
                        raise lock_timeout(self.settings)
                    pause(waited)
            except Exception as error:
                if not write.done:
                    write.fail(translate(error, self.settings))
                    self._writer.waiting.remove(write)

    def tend(self) -> None:
        """Keep the WAL small. A failure here takes nothing from the commit before it."""
        # Asking for the WAL's size makes the next write to it slower, so not after every commit.
        if self.wal and (now := time.monotonic()) - self._tended_at > 0.01:
            self._tended_at = now
            with self._writer.lock, suppress(sqlite3.Error, OSError, ClosedError):
                self.wal.bound(self._idle(self._writer))

    def maintain(self, job: Job[T]) -> T:
        """Run `job` on the writer outside any transaction, as VACUUM and migrations need."""
        self._require_writable()
        with self._writer.lock:
            try:
                return job(self._idle(self._writer))
            except sqlite3.Error as error:
                raise translate(error, self.settings) from error

    def disconnect(self) -> None:
        """Let go of the file until it is next needed."""
        self._reader.disconnect()
        self._writer.disconnect()

    def close(self) -> None:
        self.closed = True
        self.disconnect()
        self.cache.clear()

    def _commit_waiting(self, db: Connection) -> bool:
        """Commit the waiting writes together, or return False if the lock is taken."""
        batch: list[Write[Any]]
        waiting, batch = self._writer.waiting, []
        try:
            if not db.attempt("BEGIN IMMEDIATE"):
                return False
            db.writing = True
            if (version := db.value("PRAGMA user_version")) > migrate.SCHEMA_VERSION:
                raise migrate.newer_file(db, version)
            while waiting and len(batch) < _MOST_WRITES_PER_COMMIT:
                write = waiting.popleft()
                if write.abandoned:
                    write.fail(StoreError("the write was cancelled"))
                    continue
                batch.append(write)
                if len(batch) == 1 and not waiting:
                    write.value = write.job(db)  # Alone, it needs no savepoint.
                    break
                self._run_in_batch(db, write)
            if not db.attempt("COMMIT"):  # With a rollback journal, readers hold it up.
                retry(lambda: db.execute("COMMIT"), self.settings.timeout)
        except BaseException as error:
            interrupted = StoreError("the commit was interrupted; the write is whole or absent")
            cause = translate(error, self.settings) if isinstance(error, Exception) else interrupted
            for write in batch:
                write.fail(cause)
            if not batch or cause is interrupted:
                raise
        finally:
            db.writing = False
            db.rollback()
        for write in batch:
            write.done = True
        return True

    def _run_in_batch(self, db: Connection, write: Write[Any]) -> None:
        try:
            write.value = run_in_savepoint(db, write.job)
        except Exception as error:
            if not db.in_transaction:  # A full disk, for one, rolls back the whole batch.
                raise
            write.error = translate(error, self.settings)

    def _idle(self, lane: Lane) -> Connection:
        if self.closed:
            raise ClosedError("the repository is closed")
        db = lane.connection()
        if db.in_transaction:
            raise InvalidInputError("inside a transaction, use the repository that it hands you")
        return db

    def _require_writable(self) -> None:
        if self.settings.read_only:
            raise ReadOnlyError(f"{self.settings.path} was opened read-only")

    def _connect_reader(self) -> Connection:
        path = self.settings.path
        assert path and self.wal
        self._reading_a_frozen_file = False
        if os.access(f"{path}-wal", os.F_OK):
            mode = "mode=ro"  # Closing would otherwise checkpoint a file that may not be ours.
        elif os.access(path.parent, os.W_OK) or os.access(f"{path}-journal", os.F_OK):
            mode = "mode=rw"  # Closing then removes the -wal and -shm files that reading makes.
        else:
            # No -shm file can be made here. Each read connects anew, to notice a writer arriving.
            mode, self._reading_a_frozen_file = "immutable=1", True
        db = connect(self.settings, self.cache, mode)
        db.execute("PRAGMA query_only = ON")
        db.execute("PRAGMA fullfsync = ON")  # The last connection to close checkpoints.
        return db

    def _connect_writer(self) -> Connection:
        db = connect(self.settings, self.cache)
        retry(lambda: prepare_to_write(db), self.settings.timeout)
        db.set_patience(0)  # `commit` does the waiting.
        return db


def run_in_savepoint(db: Connection, job: Job[T]) -> T:
    db.execute("SAVEPOINT job")
    try:
        return job(db)
    except BaseException:
        if db.in_transaction:
            db.execute("ROLLBACK TO job")
        raise
    finally:
        if db.in_transaction:
            db.execute("RELEASE job")
