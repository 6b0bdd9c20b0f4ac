"""Writing and reading entry rows."""

import sqlite3
import zlib
from collections.abc import Collection
from itertools import starmap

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


def insert(
    db: Connection, seq: int, parent: Point, new: NewEntry, skipped: int = 0
) -> tuple[Point, Entry]:
    """Store `new` under `parent` as row `seq`, the next unused number."""
    kind, body, details = new.kind, new.body, new.details
    position = parent.position + (kind == "message")
    if parent is not START and (parent.seq == seq - 1 or not paths.next_in_run(db, parent)):
        run = parent.run
    else:
        run = _start_run(db, seq, position, parent)
    entry_id = ids.new_id() if new.entry_id is None else new.entry_id
    created_us = ids.now() if new.created_us is None else new.created_us
    root = parent.root or seq
    skipped += parent.skipped
    window_seq = seq if kind == "compaction" else parent.window_seq
    try:
        db.execute(
            "INSERT INTO entries VALUES"
            " (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))",
            (seq, entry_id, parent.entry_id, root, run, position, skipped, window_seq, kind,
             new.role, new.format, created_us, checksum(details, body), new.message_id, details,
             body),
        )  # fmt: skip
    except sqlite3.IntegrityError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CONSTRAINT_UNIQUE:
            raise
        raise ConflictError(f"the entry id {entry_id!r} is taken", entry_id=entry_id) from error
    return (
        Point(seq, entry_id, root, run, position, skipped, window_seq),
        Entry(seq, entry_id, parent.entry_id, kind, new.format, created_us, details, body),
    )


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
