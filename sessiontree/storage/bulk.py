"""Storing a long chain of entries, many rows to a statement.

Besides saving calls, that lets SQLite work for long spells without Python's global lock, so that
another thread can parse meanwhile.
"""

import sqlite3
from typing import Any

from sessiontree.errors import ConflictError
from sessiontree.model import ids
from sessiontree.model.new_entry import NewEntry
from sessiontree.storage import entries
from sessiontree.storage.connection import Connection
from sessiontree.storage.paths import Point

_ROW = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))"
_COLUMNS = _ROW.count("?")
_MOST_ROWS = 512
_MOST_BYTES = 2 << 20


class Chain:
    """Continues the run of `last`, which is the store's newest entry. Nothing is stored until
    `flush`, and no compaction may be added, since that starts a window."""

    def __init__(self, db: Connection, last: Point) -> None:
        self._db, self._start = db, last
        self.last_id = last.entry_id
        self._seq, self._position, self._skipped = last.seq, last.position, last.skipped
        self._values: list[Any] = []
        self._bytes = 0

    def add(self, new: NewEntry) -> None:
        start, body, details = self._start, new.body, new.details
        self._seq += 1
        self._position += new.kind == "message"
        if new.skipped > self._skipped:
            self._skipped = new.skipped
        self._values += (
            self._seq, new.entry_id, self.last_id, start.root, start.run, self._position,
            self._skipped, start.window_seq, new.kind, new.role, new.format,
            ids.now() if new.created_us is None else new.created_us,
            entries.checksum(details, body), new.message_id, details, body,
        )  # fmt: skip
        self.last_id = new.entry_id
        self._bytes += len(body)
        if self._bytes > _MOST_BYTES or len(self._values) == _MOST_ROWS * _COLUMNS:
            self.flush()

    def flush(self) -> Point:
        """Store what was added, and return the place of the last."""
        values, self._values, self._bytes = self._values, [], 0
        while values:
            rows = len(values) // _COLUMNS
            if rows > 32:  # Few distinct statements, so that they stay prepared.
                rows = 1 << rows.bit_length() - 1
            try:
                sql = f"INSERT INTO entries VALUES {', '.join([_ROW] * rows)}"
                self._db.execute(sql, values[: rows * _COLUMNS])
            except sqlite3.IntegrityError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_CONSTRAINT_UNIQUE:
                    raise
                raise ConflictError(f"an id before {self.last_id!r} is taken already") from error
            del values[: rows * _COLUMNS]
        start = self._start
        return Point(
            self._seq, self.last_id, start.root, start.run, self._position, self._skipped,
            start.window_seq,
        )  # fmt: skip
