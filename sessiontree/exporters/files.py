"""Writing a file that is private, and whole or absent."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sessiontree.errors import InvalidInputError, StoreError

Destination = str | os.PathLike[str] | IO[bytes]


@contextmanager
def writing_to(file: Destination, store: Path | None) -> Iterator[IO[bytes]]:
    """A path is written with mode 0600. If the block raises, what was there before stays.

    `store` is the open store's path, which is refused as a target.
    """
    if not isinstance(file, (str, os.PathLike)):
        yield file
        return
    if is_part_of_store(file, store):
        raise InvalidInputError(f"{file} is the store itself: name another file", field="file")
    path = Path(file)
    try:
        is_special = path.exists() and not path.is_file()  # A pipe or device is not replaced.
        with path.open("wb") if is_special else _replacing(Path(os.path.realpath(path))) as opened:
            yield opened
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror or error}") from error


def is_part_of_store(path: str | os.PathLike[str], store: Path | None) -> bool:
    """Opens nothing: closing any handle on a store's file would drop SQLite's locks on it."""
    for suffix in ("", "-wal", "-shm", "-journal") if store else ():
        own = Path(f"{store}{suffix}")
        with suppress(OSError):
            if own.samefile(path):
                return True
        if Path(path).name == own.name and os.path.realpath(path) == os.path.realpath(own):
            return True
    return False


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    descriptor, draft = tempfile.mkstemp(prefix=".sessiontree-", dir=target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
