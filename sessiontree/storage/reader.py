"""Connections that only read, also where nothing can be written.

Reading in WAL mode needs a -shm file. In a read-only folder or on a full disk there can be none,
and beside a read-only file it would be read-only too, and lock out the next writer. If no WAL or
journal holds a commit, the file is then read without locks, and must not change meanwhile.
"""

import os
import sqlite3
from pathlib import Path

from sessiontree.errors import LockTimeoutError
from sessiontree.storage import migrate
from sessiontree.storage.cache import Cache
from sessiontree.storage.connection import Connection, Settings, connect, is_full, retry


def connect_reader(settings: Settings, cache: Cache, *, recognised: bool) -> Connection:
    path = settings.path
    assert path
    has_wal = os.access(f"{path}-wal", os.F_OK)
    can_share = has_wal or (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
    if not can_share and (unlocked := _connect_unlocked(settings, cache)):
        return unlocked
    # The last connection to close folds the WAL into the file, unless it has "mode=ro".
    # But then it cannot undo a journal, which a crash while changing modes leaves beside a WAL.
    leave_wal = has_wal and (settings.read_only or not recognised)
    leave_wal = leave_wal and not os.access(f"{path}-journal", os.F_OK)
    db = connect(settings, cache, "mode=ro" if leave_wal else "mode=rw")
    db.reusable = settings.read_only or not leave_wal
    try:
        db.execute("PRAGMA query_only = ON")
        db.execute("PRAGMA fullfsync = ON")
        # The first read of the file, at which a full disk shows.
        version = retry(lambda: db.value("PRAGMA user_version"), settings)
        # Every commit empties a reader's page cache, and filling a large one costs page faults.
        # Sizing it parses the schema, which in a newer file may be beyond this SQLite.
        if db.reusable and version <= migrate.SCHEMA_VERSION:
            retry(lambda: db.execute("PRAGMA cache_size = -256"), settings)
    except sqlite3.Error as error:
        db.close()
        if is_full(error) and (unlocked := _connect_unlocked(settings, cache)):
            return unlocked
        raise
    return db


def require_unchanged(db: Connection) -> None:
    """Call after a read without locks."""
    if _quiet_since(db.settings.path) != db.unlocked_since:
        raise LockTimeoutError(f"{db.settings.path} changed while it was being read: try again")


def _connect_unlocked(settings: Settings, cache: Cache) -> Connection | None:
    if (since := _quiet_since(settings.path)) is None:
        return None
    db = connect(settings, cache, "immutable=1")
    db.unlocked_since, db.reusable = since, False  # Each read looks for a writer again.
    return db


def _quiet_since(path: Path | None) -> int | None:
    """When the file last changed, or None if it is not complete by itself."""
    try:
        changed = Path(str(path)).stat().st_mtime_ns
        sidecars = Path(f"{path}-wal"), Path(f"{path}-journal")
        return None if any(file.exists() and file.stat().st_size for file in sidecars) else changed
    except OSError:
        return None
