"""One SQLite connection: its settings, the wait for its lock, and the meaning of its errors."""

import random
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sessiontree import errors
from sessiontree.model.values import Value
from sessiontree.storage import heartbeat
from sessiontree.storage.cache import Cache
from sessiontree.storage.streak import Streak

T = TypeVar("T")

WAL_BYTES = 4 * 1024 * 1024
"""The WAL is checkpointed when it grows past this size, and cut back to it."""


class Settings(Value, frozen=True):
    path: Path | None  # None for a store in memory
    read_only: bool
    timeout: float
    ttl_us: int | None


class Connection(sqlite3.Connection):
    settings: Settings
    cache: Cache
    streak: Streak
    writing = False  # while true, reads see rows that may be rolled back and must not be cached
    reusable = True  # if not, its lane replaces it after this transaction
    unlocked_since: int | None = None  # the file's time of change, if it is read without locks

    def one(self, sql: str, parameters: Any = ()) -> Any:
        """The first row, or None."""
        return self.execute(sql, parameters).fetchone()

    def value(self, sql: str, parameters: Any = ()) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def column(self, sql: str, parameters: Any = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, parameters)]

    def attempt(self, sql: str) -> bool:
        """Run `sql`, unless another connection holds a lock that it needs."""
        try:
            self.execute(sql)
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            return False
        return True

    def lock(self) -> None:
        """Begin a write transaction."""
        retry(lambda: self.execute("BEGIN IMMEDIATE"), self.settings)

    def lock_soon(self) -> bool:
        """Like `lock`, but give up after a second, even beside a live erasure."""
        deadline = time.monotonic() + min(self.settings.timeout, 1)
        while not self.attempt("BEGIN IMMEDIATE"):
            if time.monotonic() >= deadline:
                return False
            pause(0)
        return True

    def note_failure(self, error: BaseException) -> None:
        """A job that stops just anywhere can leave a half-read cursor in its traceback.

        That outlasts the rollback, and would hold this connection to an old snapshot.
        """
        foreseen = isinstance(error, errors.SessionTreeError)
        if self.settings.path and (not foreseen or isinstance(error, errors.DamagedError)):
            self.reusable = False

    def set_patience(self, seconds: float) -> None:
        self.execute(f"PRAGMA busy_timeout = {min(int(seconds * 1000), 2**31 - 1)}")


Job = Callable[[Connection], T]


def connect(settings: Settings, cache: Cache, mode: str = "mode=rw") -> Connection:
    target = f"{settings.path.as_uri()}?{mode}" if settings.path else ":memory:"
    db = sqlite3.connect(
        target,
        uri=True,
        factory=Connection,
        isolation_level=None,  # Transactions begin only where this package says so.
        timeout=0,  # `retry` does the waiting: it is fairer, and Ctrl-C can end it.
        check_same_thread=False,  # Its lane's lock keeps it to one thread at a time.
    )
    db.settings, db.cache, db.streak = settings, cache, Streak()
    return db


def prepare_to_write(db: Connection) -> None:
    for pragma in (
        "synchronous = EXTRA",  # FULL, and a rollback journal's removal is synced too.
        "fullfsync = ON",
        "foreign_keys = ON",
        "secure_delete = ON",
        "wal_autocheckpoint = 0",  # An automatic checkpoint can lose commits: see `wal`.
        f"journal_size_limit = {WAL_BYTES}",
        "cache_size = -16384",  # A transaction that outgrows it writes its pages more than once.
    ):
        db.execute(f"PRAGMA {pragma}")


def is_busy(error: sqlite3.Error) -> bool:
    return _primary_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def is_full(error: sqlite3.Error) -> bool:
    return _primary_code(error) == sqlite3.SQLITE_FULL


def pause(waited: float) -> None:
    """Sleep between attempts on a lock.

    SQLite's own handler backs off to 100 ms, so a writer that has waited long loses to every
    newcomer. Short random naps give each an equal chance.
    """
    time.sleep(_jitter.uniform(0.0005, 0.004 if waited < 1 else 0.01))


def retry(action: Callable[[], T], settings: Settings) -> T:
    """Repeat `action` while it finds the file busy. SQLite does not wait for all of its locks."""
    start = time.monotonic()
    while True:
        try:
            return action()
        except (sqlite3.OperationalError, errors.LockTimeoutError) as error:
            is_lasting = isinstance(error, sqlite3.Error) and not is_busy(error)
            if is_lasting or heartbeat.has_waited(settings.path, start, settings.timeout):
                raise
            pause(time.monotonic() - start)


def lock_timeout(settings: Settings) -> errors.LockTimeoutError:
    return errors.LockTimeoutError(
        f"{settings.path} stayed locked by another connection for {settings.timeout:g} s;"
        " nothing was written, so it is safe to try again"
    )


def translate(error: Exception, settings: Settings) -> Exception:
    """Return the package's error for one of SQLite's, with the cause chained. Others pass."""
    if not isinstance(error, sqlite3.Error):
        return error
    typed: errors.SessionTreeError
    if is_busy(error):
        typed = lock_timeout(settings)
    else:
        kind, meaning = _MEANINGS.get(_primary_code(error), (errors.StoreError, "failed"))
        typed = kind(f"{settings.path or 'the store'} {meaning}: {error}")
    typed.__cause__ = error
    return typed


def _primary_code(error: sqlite3.Error) -> int | None:
    code: int | None = getattr(error, "sqlite_errorcode", None)
    if code is None and isinstance(error, sqlite3.OperationalError):
        return sqlite3.SQLITE_CORRUPT  # Python's own complaint about a column that is not UTF-8.
    if code == sqlite3.SQLITE_IOERR_SHMSIZE:  # The -shm file could not grow.
        return sqlite3.SQLITE_FULL
    return code and code & 0xFF


_jitter = random.SystemRandom()  # Leaves the app's seeded generator alone, and differs after fork.
_MEANINGS: dict[int | None, tuple[type[errors.SessionTreeError], str]] = {
    sqlite3.SQLITE_CANTOPEN: (errors.StoreError, "cannot be opened"),
    sqlite3.SQLITE_CORRUPT: (errors.DamagedError, "is damaged"),
    sqlite3.SQLITE_FULL: (errors.DiskFullError, "has no room for the write"),
    sqlite3.SQLITE_IOERR: (errors.StoreError, "could not be read or written"),
    sqlite3.SQLITE_NOTADB: (errors.ForeignFileError, "is not a store, or its header is damaged"),
    sqlite3.SQLITE_PERM: (errors.ReadOnlyError, "cannot be written"),
    sqlite3.SQLITE_READONLY: (errors.ReadOnlyError, "or its folder cannot be written"),
    sqlite3.SQLITE_TOOBIG: (errors.LimitError, "cannot hold a value of this size"),
}
