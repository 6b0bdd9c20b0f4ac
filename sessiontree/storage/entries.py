"""Writing and reading entry rows."""

import sqlite3
import zlib
from collections.abc import Collection, Sequence
from functools import cache
from itertools import starmap

from msgspec.structs import astuple

from sessiontree.entry import Entry
from sessiontree.errors import ConflictError, DamagedError
from sessiontree.model import ids
from sessiontree.model.message import Role
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.values import same_json
from sessiontree.storage import paths
from sessiontree.storage.connection import Connection
from sessiontree.storage.paths import START, Point

# JSON is stored as text, for plain SQL, and moved as bytes, which saves decoding it twice.
ENTRY = (
    "e.seq, e.entry_id, e.parent_entry_id, e.kind, e.format, e.created_us,"
    " CAST(e.details AS BLOB), CAST(e.body AS BLOB)"
)
LAST_SEQ = "max(store.retired_seq, coalesce((SELECT max(seq) FROM entries), 0))"

_ROW = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))"
_COLUMNS = _ROW.count("?")
MOST_ROWS = 512  # in one statement


def insert(
    db: Connection, last_seq: int, parent: Point, news: Sequence[NewEntry], ends_run: bool = False
) -> tuple[Point, list[Entry]]:
    """Store a chain under `parent`, in the rows after `last_seq`. Return the place of its end.

    `ends_run` spares a query where `parent` is known to be the last entry of its run.
    """
    seq, now = last_seq, ids.now()
    _, parent_id, root, run, position, skipped, window_seq = astuple(parent)
    ends_run = ends_run or parent.seq == last_seq
    if parent is START or (not ends_run and paths.next_in_run(db, parent)):
        run = _start_run(db, seq + 1, position + (news[0].kind == "message"), parent)
        root = root or run
    values: list[object] = []
    stored = []
    for new in news:
        kind, body, details = new.kind, new.body, new.details
        seq += 1
        if kind == "message":
            position += 1
        elif kind == "compaction":
            window_seq = seq
        if new.skipped > skipped:
            skipped = new.skipped
        entry_id = ids.new_id() if new.entry_id is None else new.entry_id
        created_us = now if new.created_us is None else new.created_us
        values += (
            seq, entry_id, parent_id, root, run, position, skipped, window_seq, kind, new.role,
            new.format, created_us, checksum(details, body), new.message_id, details, body,
        )  # fmt: skip
        stored.append(Entry(seq, entry_id, parent_id, kind, new.format, created_us, details, body))
        parent_id = entry_id
    try:
        _insert_rows(db, values)
    except sqlite3.IntegrityError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CONSTRAINT_UNIQUE:
            raise
        raise _taken(db, stored, last_seq) from error
    return Point(seq, parent_id, root, run, position, skipped, window_seq), stored


def _insert_rows(db: Connection, values: list[object]) -> None:
    """Many rows to a statement save calls, and let SQLite work long spells without the GIL."""
    start = 0
    while rows := min((len(values) - start) // _COLUMNS, MOST_ROWS):
        if rows > 8:  # Few distinct statements, so that they stay prepared.
            rows = 1 << rows.bit_length() - 1
        db.execute(_statement(rows), values[start : (start := start + rows * _COLUMNS)])


@cache
def _statement(rows: int) -> str:
    return "INSERT INTO entries VALUES " + ", ".join([_ROW] * rows)


def _taken(db: Connection, chain: list[Entry], last_seq: int) -> ConflictError:
    seen = set()
    for entry in chain:
        found = paths.find(db, entry.entry_id)
        if entry.entry_id in seen or (found and found.seq <= last_seq):
            break
        seen.add(entry.entry_id)
    return ConflictError(f"the entry id {entry.entry_id!r} is taken", entry_id=entry.entry_id)


def checksum(details: bytes | None, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(details) if details else 0)


def same_content(entry: Entry, new: NewEntry) -> bool:
    return entry.kind == new.kind and entry.format == new.format and same_json(entry.body, new.body)


def get(db: Connection, seq: int) -> Entry:
    return Entry(*db.one(f"SELECT {ENTRY} FROM entries e WHERE seq = ?", (seq,)))


def role(db: Connection, seq: int) -> Role | None:
    found: Role | None = db.value("SELECT role FROM entries WHERE seq = ?", (seq,))
    return found


def by_ids(db: Connection, entry_ids: Collection[str]) -> list[Entry]:
    """Those that exist, in the order they were written."""
    rows = (db.one(f"SELECT {ENTRY} FROM entries e WHERE entry_id = ?", (i,)) for i in {*entry_ids})
    return list(starmap(Entry, sorted(filter(None, rows))))


def between(db: Connection, after: Point, leaf: Point, messages_only: bool = False) -> list[Entry]:
    rows = paths.between(db, ENTRY, after, leaf, messages_only=messages_only)
    found = list(starmap(Entry, rows))
    if messages_only:
        is_whole = len(found) >= leaf.position - after.position
    else:
        is_whole = not found or found[0].parent_entry_id == after.entry_id
    if not is_whole:
        raise DamagedError(
            f"{db.settings.path} is damaged: a path has a gap", entry_id=leaf.entry_id
        )
    return found


def newest_messages(db: Connection, leaf: Point, limit: int | None) -> list[Entry]:
    after = START if limit is None else paths.prefix(db, leaf, leaf.position - limit)
    return between(db, after, leaf, messages_only=True)


def with_message_id(db: Connection, leaf: Point, message_id: str) -> Entry | None:
    """The entry on the path to `leaf` that has this id."""
    rows = db.execute(
        f"SELECT {paths.POINT} FROM entries e WHERE message_id = ? AND root = ? ORDER BY seq DESC",
        (message_id, leaf.root),
    )
    for point in starmap(Point, rows.fetchall()):
        if paths.is_ancestor(db, point, leaf):
            return get(db, point.seq)
    return None


def _start_run(db: Connection, run: int, position: int, parent: Point) -> int:
    if parent is START:
        db.execute("INSERT INTO runs VALUES (?, ?, NULL, NULL, NULL, 0, ?)", (run, position, run))
        return run
    # Skew-binary jump pointers (Myers, 1983): two equal jumps in a row merge into one.
    db.execute(
        """
        INSERT INTO runs
        SELECT ?, ?, near.run, ?, ?, near.level + 1,
            CASE WHEN near.level - far.level = far.level - farther.level
            THEN farther.run ELSE near.run END
        FROM runs near JOIN runs far ON far.run = near.jump
        JOIN runs farther ON farther.run = far.jump WHERE near.run = ?
        """,
        (run, position, parent.seq, parent.position, parent.run),
    )
    return run
