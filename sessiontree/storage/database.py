"""An open store: a lane for reads, a lane for writes, and the transactions on them.

Everything here blocks, and is safe to call from any thread.
"""

import os
import sqlite3
import time
import traceback
from contextlib import suppress
from typing import Any, Generic, TypeVar

from sessiontree.errors import (
    ClosedError,
    DamagedError,
    InvalidInputError,
    ReadOnlyError,
    SessionTreeError,
    StoreError,
)
from sessiontree.storage import heartbeat, migrate, reader, verify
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
_INTERRUPTED = "the commit was interrupted; the write is whole or absent"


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
        self.recognised = False  # as a store, and not another program's file
        self.wal = Wal(settings.path) if settings.path else None
        self._writer = Lane(self._connect_writer)
        # A store in memory exists on one connection only.
        self._reader = Lane(self._connect_reader) if settings.path else self._writer
        self._tended_at = 0.0

    def read(self, job: Job[T], *, apart: bool = False) -> T:
        """Run `job` on one snapshot. A long one goes `apart`, so as not to hold up other reads."""
        try:
            return self._read(job, apart)
        except Exception as error:
            if (explained := self.explain(error)) is error:
                raise
            raise explained from error

    def write(self, job: Job[T]) -> T:
        """Run `job` in a transaction, and return once that is on disk."""
        write = Write(job)
        try:
            self.enqueue(write)
            self.commit(write)
        finally:
            write.abandoned = True  # After Ctrl-C, no other thread may commit it later.
        if write.error:
            raise self.explain(write.error)
        self.tend()
        return write.value

    def enqueue(self, write: Write[Any]) -> None:
        self._require_writable()
        self._writer.waiting.append(write)

    def commit(self, write: Write[Any]) -> None:
        """Return when `write` is done. Whatever else is waiting shares its commit."""
        waiting = self._writer.waiting
        with self._writer.lock:
            try:
                while not write.done:
                    if write not in waiting:  # Ctrl-C stopped the thread that had taken it up.
                        raise StoreError(_INTERRUPTED)
                    if not write.abandoned and self._commit_waiting(self._idle(self._writer)):
                        continue
                    path, timeout = self.settings.path, self.settings.timeout
                    if write.abandoned or heartbeat.has_waited(path, write.queued_at, timeout):
                        raise lock_timeout(self.settings)
                    pause(time.monotonic() - write.queued_at)
            except Exception as error:
                if not write.done:
                    write.fail(translate(error, self.settings))
                    with suppress(ValueError):
                        waiting.remove(write)

    def tend(self) -> None:
        """Keep the WAL small. A failure here takes nothing from the commit before it."""
        # Asking for the WAL's size makes the next write to it slower, so not after every commit.
        if self.wal and (now := time.monotonic()) - self._tended_at > 0.01:
            self._tended_at = now
            with suppress(SessionTreeError, OSError):
                self.maintain(self.wal.bound)

    def maintain(self, job: Job[T]) -> T:
        """Run `job` on the writer outside any transaction, as VACUUM and migrations need."""
        self._require_writable()
        with self._writer.lock:
            try:
                db = self._idle(self._writer)
                try:
                    return job(db)
                finally:
                    db.rollback()
            except sqlite3.Error as error:
                raise translate(error, self.settings) from error

    def explain(self, error: Exception) -> Exception:
        """Return the package's error for a job's failure, or `error` if it is not the store's.

        SQLite does not notice all damage: a wrong row can trip any line of this package instead.
        """
        if isinstance(error, (SessionTreeError, sqlite3.Error)):
            return translate(error, self.settings)
        modules = [
            f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)
        ]
        if not (self.settings.path and modules and modules[-1].startswith("sessiontree.")):
            return error
        try:
            problems: list[Any] = self._read(verify.problems, apart=True)
        except SessionTreeError:
            return error
        except Exception as failure:
            problems = [repr(failure)]
        if not problems:
            return error
        damaged = DamagedError(f"{self.settings.path} is damaged: {problems[0]}")
        damaged.__cause__ = error
        return damaged

    def disconnect(self) -> None:
        """Let go of the file until it is next needed."""
        self._reader.disconnect()
        self._writer.disconnect()

    def close(self) -> None:
        self.closed = True
        self.disconnect()
        self.cache.clear()

    def _read(self, job: Job[T], apart: bool) -> T:
        lane = Lane(self._connect_reader) if apart and self.settings.path else self._reader
        with lane.lock:
            db = self._idle(lane)
            try:
                db.execute("BEGIN")
                retry(lambda: migrate.refuse_if_newer(db), self.settings)
                if lane is not self._reader:
                    db.reusable = False
                    db.set_patience(self.settings.timeout)  # A backup takes its own snapshot.
                return job(db)
            except BaseException as error:
                db.note_failure(error)
                raise
            finally:
                db.rollback()
                if not db.reusable:
                    lane.disconnect()
                    if db.unlocked_since is not None:
                        reader.require_unchanged(db)

    def _commit_waiting(self, db: Connection) -> bool:
        """Commit the waiting writes together, or return False if the lock is taken."""
        batch: list[Write[Any]]
        waiting, batch = self._writer.waiting, []
        try:
            if not db.attempt("BEGIN IMMEDIATE"):
                return False
            db.writing = True
            (version,) = db.execute("PRAGMA data_version").fetchone()
            if not db.streak.resume(version):
                migrate.refuse_if_newer(db)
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
                retry(lambda: db.execute("COMMIT"), self.settings)
            db.streak.committed_at = version
        except BaseException as error:
            db.note_failure(error)
            if not batch or not isinstance(error, Exception):
                raise  # `commit` tells the others of the batch.
            for write in batch:
                write.fail(translate(error, self.settings))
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
            db.note_failure(error)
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
        return reader.connect_reader(self.settings, self.cache, recognised=self.recognised)

    def _connect_writer(self) -> Connection:
        path = self.settings.path
        if path and os.access(path, os.R_OK) and not os.access(path, os.W_OK):
            raise ReadOnlyError(f"{path} cannot be written")  # SQLite would leave files behind.
        db = connect(self.settings, self.cache)
        try:
            retry(lambda: prepare_to_write(db), self.settings)
        except BaseException:
            db.close()
            raise
        return db


def run_in_savepoint(db: Connection, job: Job[T]) -> T:
    db.execute("SAVEPOINT job")
    try:
        return job(db)
    except BaseException:
        db.streak.end()
        if db.in_transaction:
            db.execute("ROLLBACK TO job")
        raise
    finally:
        if db.in_transaction:
            db.execute("RELEASE job")
