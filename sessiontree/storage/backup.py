"""A consistent copy of a store that others may be writing to."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from sessiontree.errors import InvalidInputError, StoreError
from sessiontree.storage import scrub
from sessiontree.storage.connection import Connection


def write_copy(db: Connection, target: Path) -> None:
    """An interrupted VACUUM INTO leaves a bad file, so `target` appears only once it is whole."""
    import tempfile  # Slow to import, and seldom needed.

    try:
        for name in (f"{target}", f"{target}-wal", f"{target}-journal"):
            if os.path.lexists(name):
                raise InvalidInputError(f"{name} already exists", field="target")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
            copy = Path(folder, "copy")
            copy.touch(mode=0o600)
            _vacuum_into(db, copy)
            _drop_erased_words(copy)
            _sync(copy, os.O_RDWR)
            copy.rename(target)
        if os.name == "posix":
            _sync(target.parent, os.O_RDONLY)
    except OSError as error:
        raise StoreError(f"{target} cannot be written: {error.strerror}") from error


def _vacuum_into(db: Connection, copy: Path) -> None:
    db.rollback()  # It takes a snapshot of its own.
    query_only = db.value("PRAGMA query_only")
    db.execute("PRAGMA query_only = OFF")
    try:
        db.execute("VACUUM INTO ?", (copy.as_uri(),))
    finally:
        db.execute(f"PRAGMA query_only = {query_only}")


def _drop_erased_words(copy: Path) -> None:
    """Until a scrub, the index still holds the words of what was erased."""
    with closing(sqlite3.connect(copy, isolation_level=None)) as db:
        if db.execute("SELECT 1 FROM store WHERE rewritten < erasures").fetchone():
            scrub.purge_index(db)
            db.execute("VACUUM")


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
