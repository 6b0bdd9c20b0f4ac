"""Recognising a file as a store, and bringing it to the current schema."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sessiontree.errors import ForeignFileError, NewerFileError, SessionTreeError, StoreError
from sessiontree.storage.connection import Connection, retry, translate

if TYPE_CHECKING:
    import sqlalchemy

APPLICATION_ID = 0x53545245  # "STRE"
SCHEMA_VERSION = 1  # The id of the last Alembic revision, kept in `user_version`.

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package; a checkout has it alongside.
MIGRATIONS = (_PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent) / "migrations"

_alembic_lock = threading.Lock()  # Alembic keeps the running migration in module globals.


def stored_version(db: Connection) -> int:
    """Return the file's schema version, 0 if it is blank, or refuse it. Call in a transaction."""
    application_id, version = db.value("PRAGMA application_id"), db.value("PRAGMA user_version")
    if application_id != APPLICATION_ID:
        if application_id or version or db.value("SELECT count(*) FROM sqlite_master"):
            raise ForeignFileError(f"{db.settings.path} is another program's SQLite database")
    elif version > SCHEMA_VERSION:
        raise NewerFileError(
            f"{db.settings.path} has schema version {version}, and this release of sessiontree"
            f" reads up to {SCHEMA_VERSION}: upgrade sessiontree"
        )
    return int(version)


def refuse_if_newer(db: Connection) -> None:
    """Another process can upgrade the file between any two transactions."""
    if db.execute("PRAGMA user_version").fetchone()[0] > SCHEMA_VERSION:
        stored_version(db)


def upgrade(db: Connection) -> None:
    """Run what is pending in one transaction. The lock comes first, so only one process does."""
    db.execute("PRAGMA foreign_keys = OFF")  # Rebuilding a table must not cascade.
    try:
        db.lock()
        if stored_version(db) < SCHEMA_VERSION:
            _run_alembic(db)
            if db.one("PRAGMA foreign_key_check"):
                raise StoreError(f"upgrading {db.settings.path} would break a foreign key")
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        retry(lambda: db.execute("COMMIT"), db.settings)
    finally:
        db.rollback()
        db.execute("PRAGMA foreign_keys = ON")


def lend_to_sqlalchemy(db: Connection) -> "sqlalchemy.Connection":
    """Wrap `db`, which keeps control of its own transaction."""
    import sqlalchemy

    return sqlalchemy.create_engine("sqlite://", creator=lambda: _Borrowed(db)).connect()


def _run_alembic(db: Connection) -> None:
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with _alembic_lock, lend_to_sqlalchemy(db) as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, str(SCHEMA_VERSION))
    except Exception as error:
        cause = translate(getattr(error, "orig", error), db.settings)
        kind = type(cause) if isinstance(cause, SessionTreeError) else StoreError
        raise kind(f"the schema could not be upgraded, and is as it was: {cause}") from error


class _Borrowed:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def __getattr__(self, name: str) -> Any:
        if name in ("commit", "rollback", "close"):
            return lambda: None
        return getattr(self._db, name)
