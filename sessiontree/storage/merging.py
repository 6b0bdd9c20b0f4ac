"""Taking in a session from elsewhere: what is missing is added, and nothing local is changed."""

from sessiontree.errors import ConflictError, InvalidInputError
from sessiontree.model import ids
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.records import Merged, Transfer
from sessiontree.model.state import Compaction
from sessiontree.model.values import clean_text
from sessiontree.storage import changes, marks, paths, sessions
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START, Point


def merge(db: Connection, transfer: Transfer, columns: sessions.Columns) -> Merged:
    known_id = sessions.find(db, "id", transfer.id) or sessions.find(db, "key", columns["key"])
    head = Head(
        db, known_id or sessions.create(db, transfer.id or ids.new_id(), columns), expire=False
    )
    last_leaf_id, updated_us = db.one(
        "SELECT merged_leaf_id, updated_us FROM sessions WHERE id = ?", (head.id,)
    )
    points, childless, added = _store_entries(head, transfer)

    def locate(entry_id: str) -> Point:
        return points.get(entry_id) or paths.require(db, entry_id)

    leaf = START if transfer.leaf_id is None else locate(transfer.leaf_id)
    seen = head.spans()

    def is_new(point: Point) -> bool:
        return point.seq > seen.get(point.run, 0)

    if tips := [p for p in (leaf, *childless, *map(locate, transfer.tip_ids)) if is_new(p)]:
        head.keep(tips)
    # The leaf follows the other side's new work, unless this side has gone its own way.
    went_on_there = is_new(leaf) and leaf is not START
    if went_on_there and (
        head.leaf.entry_id == last_leaf_id
        or (paths.is_ancestor(db, head.leaf, leaf) and _is_unbranched(head.leaf, seen, db))
    ):
        head.move_to(leaf)
    for entry_id, label in transfer.labels.items():
        if is_new(point := locate(entry_id)):
            marks.set_label(head, point, clean_text(label, "label"))
    for entry_id in set(transfer.excluded_ids) - marks.excluded_ids(head):
        if is_new(point := locate(entry_id)):
            marks.set_excluded(head, point, True)

    changed = head.changed or not known_id
    if changed:
        head.save()
        _record(head, transfer, updated_us if known_id else None, went_on_there)
    return Merged(head.id, not known_id, added, changed)


def _is_unbranched(leaf: Point, seen: dict[int, int], db: Connection) -> bool:
    """False where the user went back from later entries, which an import must not undo."""
    if leaf is START:
        return not seen
    return all(child.seq > seen.get(child.run, 0) for child in paths.children(db, leaf))


def _store_entries(head: Head, transfer: Transfer) -> tuple[dict[str, Point], list[Point], int]:
    """Return the place of each entry, those that have no children, and how many were new."""
    db = head.db
    points: dict[str, Point] = {}
    childless: dict[int, Point] = {}
    first_new, added = 2**63, 0
    for new in transfer.entries:
        if new.entry_id is None:
            raise InvalidInputError("each entry of a transfer needs an id", field="entry_id")
        parent_id = new.parent_entry_id
        parent = (
            START if parent_id is None else points.get(parent_id) or paths.require(db, parent_id)
        )
        point = points.get(new.entry_id)
        if point is None and parent.seq < first_new:  # A new entry has no stored children.
            point = paths.find(db, new.entry_id)
        if point is None:
            point = _insert(head, parent, new)
            first_new, added = min(first_new, point.seq), added + 1
        elif (
            db.value("SELECT parent_entry_id FROM entries WHERE seq = ?", (point.seq,)) != parent_id
        ):
            raise ConflictError(
                f"entry {new.entry_id!r} is stored under another parent", entry_id=new.entry_id
            )
        points[new.entry_id] = childless[point.seq] = point
        childless.pop(parent.seq, None)
    return points, list(childless.values()), added


def _insert(head: Head, parent: Point, new: NewEntry) -> Point:
    point, entry = head.insert(parent, new, max(new.skipped - parent.skipped, 0))
    if new.kind == "compaction" and (first_id := entry.body_as(Compaction).first_kept_id):
        first = paths.find(head.db, first_id)
        if first is None or not paths.is_ancestor(head.db, first, point):
            raise InvalidInputError(
                f"compaction {new.entry_id!r} keeps {first_id!r}, which is not on its path",
                entry_id=new.entry_id,
            )
    return point


def _record(head: Head, transfer: Transfer, updated_us: int | None, has_new_leaf: bool) -> None:
    """Give the session the other side's times, and remember the leaf that it brought."""
    db = head.db
    if has_new_leaf:
        sql = "UPDATE sessions SET merged_leaf_id = ? WHERE id = ?"
        db.execute(sql, (transfer.leaf_id, head.id))
    if transfer.updated_at:
        # A time in the future would hold back the clock of every later write.
        theirs = min(ids.to_microseconds(transfer.updated_at), ids.now())
        latest = theirs if updated_us is None else max(theirs, updated_us)
        db.execute("UPDATE sessions SET updated_us = ? WHERE id = ?", (latest, head.id))
        changes.announce(db, head.id, "updated")
