"""Getting a file ready for use: created privately, recognised, upgraded, in its journal mode."""

import os
from pathlib import Path
from typing import Literal

from sessiontree.errors import DamagedError, ForeignFileError, ReadOnlyError, StoreError
from sessiontree.storage import migrate
from sessiontree.storage.connection import Connection, retry
from sessiontree.storage.database import Database
from sessiontree.storage.lane import fork_lock

Journal = Literal["wal", "rollback"]

_PAGE_BYTES = 2048  # An append rewrites five pages; smaller ones make its sync quicker.


def prepare(database: Database, journal: Journal | None, create: bool) -> None:
    """`journal=None` keeps what the file was last opened with, and is WAL for a new one."""
    path, read_only = database.settings.path, database.settings.read_only
    if path is None:
        database.maintain(migrate.upgrade)
        return
    create = create and not read_only
    _find_or_create(path, create)
    version = database.read(migrate.stored_version)
    if version == 0 and not create:
        raise ForeignFileError(f"{path} is empty, not a store")
    database.recognised = True
    is_wal, prefers_rollback = database.read(_journal) if version else (False, False)
    if read_only:
        if version < migrate.SCHEMA_VERSION:
            raise ReadOnlyError(f"{path} has an older schema: open it for writing to upgrade it")
        return
    rollback = prefers_rollback if journal is None else journal == "rollback"
    if version == 0 or is_wal == rollback:
        _set_journal(database, "delete" if rollback else "wal")
    if version < migrate.SCHEMA_VERSION:
        database.maintain(migrate.upgrade)
    if rollback != prefers_rollback:
        database.write(lambda db: db.execute("UPDATE store SET rollback_journal = ?", (rollback,)))


def _find_or_create(path: Path, create: bool) -> None:
    try:
        # Closing any descriptor of a file drops the process's locks on it, so no thread may
        # connect to a new file until the thread that made it has closed it.
        with fork_lock:
            if create and not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        if not path.is_file():
            raise StoreError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        if path.stat().st_size == 1:  # SQLite would take it for empty, and write over it.
            raise ForeignFileError(f"{path} is not a store")
    except FileNotFoundError as error:
        raise StoreError(f"the folder {path.parent} does not exist") from error
    except OSError as error:
        kind = ReadOnlyError if isinstance(error, PermissionError) else StoreError
        raise kind(f"{path} cannot be opened: {error.strerror}") from error


def _journal(db: Connection) -> tuple[bool | None, bool]:
    """Whether the file is in WAL mode, if that can be told, and whether it asks not to be."""
    is_wal = db.value("PRAGMA journal_mode") == "wal" if db.unlocked_since is None else None
    prefers_rollback = db.value("SELECT rollback_journal FROM store")
    if prefers_rollback is None:
        raise DamagedError(f"{db.settings.path} is damaged: its row of settings is missing")
    return is_wal, bool(prefers_rollback)


def _set_journal(database: Database, mode: str) -> None:
    def switch(db: Connection) -> str:
        db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # Ignored unless the file is blank.
        return str(db.value(f"PRAGMA journal_mode = {mode}"))

    def attempt() -> str:
        try:
            return database.maintain(switch)
        finally:
            database.disconnect()

    # Leaving WAL mode needs the file to itself, so those who try must not wait connected.
    database.disconnect()
    if retry(attempt, database.settings) != mode:
        path = database.settings.path
        raise StoreError(f"{path} cannot use a WAL: open it with journal='rollback'")
