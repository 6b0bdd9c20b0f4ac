"""A consistent copy of a store that others may be writing to."""

import os
import tempfile
from pathlib import Path

from sessiontree.errors import InvalidInputError, StoreError
from sessiontree.storage.connection import Connection


def write_copy(db: Connection, target: Path) -> None:
    """An interrupted VACUUM INTO leaves a bad file, so `target` appears only once it is whole."""
    if target.exists() or Path(f"{target}-wal").exists():
        raise InvalidInputError(f"{target} already exists", field="target")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
            copy = Path(folder, "copy")
            copy.touch(mode=0o600)
            _vacuum_into(db, copy)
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


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
