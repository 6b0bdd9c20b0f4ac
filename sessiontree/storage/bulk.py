"""Storing a long chain of entries, without the look-ups and values that each append needs."""

import sqlite3
from typing import Any

from sessiontree.errors import ConflictError
from sessiontree.model import ids
from sessiontree.model.new_entry import NewEntry
from sessiontree.storage import entries
from sessiontree.storage.connection import Connection
from sessiontree.storage.paths import Point

_INSERT = f"INSERT INTO entries VALUES ({'?, ' * 14}CAST(? AS TEXT), CAST(? AS TEXT))"
_MOST_ROWS = 1000
_MOST_BYTES = 2 << 20


class Chain:
    """Continues the run of `last`, which is the store's newest entry.

    End with `flush`. No compaction may be added, since that starts a window.
    """

    def __init__(self, db: Connection, last: Point) -> None:
        self._db, self._start = db, last
        self.last_id = last.entry_id
        self._seq, self._position, self._skipped = last.seq, last.position, last.skipped
        self._rows: list[tuple[Any, ...]] = []
        self._bytes = 0

    def add(self, new: NewEntry) -> None:
        start, body, details = self._start, new.body, new.details
        self._seq += 1
        self._position += new.kind == "message"
        if new.skipped > self._skipped:
            self._skipped = new.skipped
        self._rows.append((
            self._seq, new.entry_id, self.last_id, start.root, start.run, self._position,
            self._skipped, start.window_seq, new.kind, new.role, new.format,
            ids.now() if new.created_us is None else new.created_us,
            entries.checksum(details, body), new.message_id, details, body,
        ))  # fmt: skip
        self.last_id = new.entry_id
        self._bytes += len(body)
        if self._bytes > _MOST_BYTES or len(self._rows) == _MOST_ROWS:
            self.flush()

    def flush(self) -> Point:
        """Store what was added, and return the place of the last."""
        rows, self._rows, self._bytes = self._rows, [], 0
        try:
            self._db.executemany(_INSERT, rows)
        except sqlite3.IntegrityError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_CONSTRAINT_UNIQUE:
                raise
            raise ConflictError(f"an entry id up to {self.last_id!r} is taken") from error
        start = self._start
        return Point(
            self._seq, self.last_id, start.root, start.run, self._position, self._skipped,
            start.window_seq,
        )  # fmt: skip
