"""Looking around a session's tree."""

from typing import Any

from sessiontree.entry import Entry
from sessiontree.model.ids import to_datetime
from sessiontree.model.records import Node
from sessiontree.storage import entries, marks, paths
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START, Point


def leaves(head: Head) -> list[Entry]:
    tips = head.tips()
    if head.leaf is not START and not head.has_tip_from(head.leaf):
        tips.append(head.leaf)
    return [entries.get(head.db, seq) for seq in sorted(tip.seq for tip in tips)]


def children(head: Head, point: Point) -> list[Entry]:
    if point is START:
        seqs = sorted({tip.root for tip in [head.leaf, *head.tips()]} - {0})
    else:
        seqs = [child.seq for child in paths.children(head.db, point) if head.sees(child)]
    return [entries.get(head.db, seq) for seq in seqs]


def with_message_id(head: Head, message_id: str) -> Entry | None:
    rows = head.db.execute(
        f"SELECT {paths.POINT} FROM entries e WHERE message_id = ? ORDER BY seq DESC", (message_id,)
    )
    seen = (row[0] for row in rows.fetchall() if head.sees(Point(*row)))
    return entries.get(head.db, seq) if (seq := next(seen, None)) else None


def outline(head: Head) -> list[Node]:
    db, labels, excluded = head.db, marks.labels(head), marks.excluded_ids(head)
    path = {seq for (seq,) in paths.between(db, "e.seq", START, head.leaf)}
    rows: list[Any] = []
    for span in head.spans().items():
        rows += db.execute(
            "SELECT seq, entry_id, parent_entry_id, kind, role, created_us, message_id, skipped"
            " FROM entries WHERE run = ? AND +seq <= ?",
            span,
        )
    return [
        Node(id, parent, kind, role, to_datetime(time), labels.get(id), id in excluded, seq in path,
             message_id, skipped)
        for seq, id, parent, kind, role, time, message_id, skipped in sorted(rows)
    ]  # fmt: skip
