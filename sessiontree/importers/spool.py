"""The entries of one conversation, from when they are read until they are stored.

Reading all of them first means that damage is found, and parsing done, with no lock held.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec

from sessiontree.transfer import NewEntry

MEMORY_BYTES = 8 << 20

_ENTRY_OVERHEAD = 400


class Spool:
    """A list that moves to a nameless private file in `folder` as it grows."""

    def __init__(self, folder: Path | None) -> None:
        self.size = 0
        self._folder = folder
        self._recent: list[NewEntry] = []
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []
        self._moved_size = 0

    def append(self, entry: NewEntry) -> None:
        self._recent.append(entry)
        self.size += len(entry.body) + _ENTRY_OVERHEAD
        if self.size - self._moved_size > MEMORY_BYTES:
            self._move_to_file()

    def __iter__(self) -> Iterator[NewEntry]:
        if self._file:
            self._file.seek(0)
            for length in self._lengths:
                yield from msgspec.msgpack.decode(self._file.read(length), type=list[NewEntry])
        yield from self._recent

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def _move_to_file(self) -> None:
        if self._file is None:
            folder = self._folder if self._folder and os.access(self._folder, os.W_OK) else None
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lengths.append(self._file.write(msgspec.msgpack.encode(self._recent)))
        self._recent, self._moved_size = [], self.size
