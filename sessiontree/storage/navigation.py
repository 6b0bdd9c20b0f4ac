"""Looking around a session's tree."""

from typing import Any

from sessiontree.entry import Entry
from sessiontree.model.ids import to_datetime
from sessiontree.model.records import Node
from sessiontree.storage import entries, marks, paths
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START, Point

_NODE = "seq, entry_id, parent_entry_id, kind, role, created_us, message_id, skipped"
_NOTES = ("exclusions", "overtaken")
_FEW = 100
_IDS_PER_ROW = 20  # Reading an entry's row takes as long as passing this many in the index of ids.


def leaves(head: Head) -> list[Entry]:
    tips = head.tips()
    if head.leaf is not START and not head.has_tip_from(head.leaf):
        tips.append(head.leaf)
    return [entries.get(head.db, seq) for seq in sorted(tip.seq for tip in tips)]


def children(head: Head, point: Point) -> list[Entry]:
    if point is START:
        sql = "SELECT DISTINCT root FROM tips JOIN entries USING (seq) WHERE session_id = ?"
        others = [] if head.is_expired else head.db.column(sql, (head.id,))
        seqs = sorted({head.leaf.root, *others} - {0})
    else:
        seqs = [child.seq for child in paths.children(head.db, point) if head.sees(child)]
    return [entries.get(head.db, seq) for seq in seqs]


def siblings(head: Head, point: Point) -> list[Entry]:
    """The notes before a reply do not part it from its alternatives."""
    db, parent = head.db, paths.parent(head.db, point)
    while parent is not START and _is_note(db, parent.seq):
        parent = paths.parent(db, parent)
    found, waiting = [], children(head, parent)
    while waiting:
        entry = waiting.pop()
        if entry.kind in _NOTES and entry.seq != point.seq:
            waiting += children(head, paths.at(db, entry.seq))
        else:
            found.append(entry)
    return sorted(found, key=lambda entry: entry.seq)


def _is_note(db: Connection, seq: int) -> bool:
    return db.value("SELECT kind FROM entries WHERE seq = ?", (seq,)) in _NOTES


def with_message_id(head: Head, message_id: str) -> Entry | None:
    rows = head.db.execute(
        f"SELECT {paths.POINT} FROM entries e WHERE message_id = ? ORDER BY seq DESC", (message_id,)
    )
    seen = (row[0] for row in rows.fetchall() if head.sees(Point(*row)))
    return entries.get(head.db, seq) if (seq := next(seen, None)) else None


def outline(head: Head, id_contains: str) -> list[Node]:
    db, labels, excluded = head.db, marks.labels(head), marks.excluded_ids(head)
    rows: list[Any] = []
    if id_contains and (points := _few_from_the_index(head, id_contains)) is not None:
        path = {point.seq for point in points if head.on_path(point)}
        for point in filter(head.sees, points):
            rows += db.execute(f"SELECT {_NODE} FROM entries WHERE seq = ?", (point.seq,))
    else:
        path = {seq for (seq,) in paths.between(db, "e.seq", START, head.leaf)}
        sql = f"SELECT {_NODE} FROM entries WHERE run = ? AND +seq <= ? AND instr(entry_id, ?)"
        for span in head.spans().items():
            rows += db.execute(sql, (*span, id_contains))
    return [
        Node(id, parent, kind, role, to_datetime(time), labels.get(id), id in excluded, seq in path,
             message_id, skipped)
        for seq, id, parent, kind, role, time, message_id, skipped in sorted(rows)
    ]  # fmt: skip


def _few_from_the_index(head: Head, text: str) -> list[Point] | None:
    """The store's entries that have `text` in their id, unless the session is quicker to read."""
    db = head.db
    if head.leaf.position * _IDS_PER_ROW < (db.value("SELECT max(seq) FROM entries") or 0):
        return None
    seqs = db.column("SELECT seq FROM entries WHERE instr(entry_id, ?) LIMIT ?", (text, _FEW))
    return [paths.at(db, seq) for seq in seqs] if len(seqs) < _FEW else None
