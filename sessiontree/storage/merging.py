"""Taking in a session from elsewhere: what is missing is added, and nothing local is lost."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from sessiontree.entry import Entry
from sessiontree.errors import ConflictError, EntryNotFoundError, InvalidInputError
from sessiontree.model import ids
from sessiontree.model.details import says_redacted
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.state import Compaction
from sessiontree.model.transfer import Merged, Transfer
from sessiontree.model.values import clean_text
from sessiontree.storage import changes, entries, marks, paths, sessions
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head
from sessiontree.storage.outgrowing import Outgrowing
from sessiontree.storage.paths import START, Point

_STRETCH_BYTES = 2 << 20


def merge(db: Connection, transfer: Transfer, columns: sessions.Columns) -> Merged:
    known_id = sessions.find(db, "id", transfer.id) or sessions.find(db, "key", columns["key"])
    time = ids.optional_microseconds(transfer.updated_at, "updated_at")
    if known_id:
        return _update(Head(db, known_id, expire=False), transfer, columns, time)
    return _create(db, transfer, columns, time)


def _create(
    db: Connection, transfer: Transfer, columns: sessions.Columns, time: int | None
) -> Merged:
    ends, rows = _store_entries(db, transfer)
    place_of = partial(_place_of, db, ends)
    leaf = place_of(transfer.leaf_id)
    columns = columns | {"merged_leaf_id": leaf.entry_id}
    if columns["forked_from"] and (origin_id := sessions.lookup(db, columns["forked_from"])):
        columns["forked_from"] = origin_id
        if transfer.hashed_ids and transfer.forked_at is None:
            other = Head(db, origin_id, expire=False).leaf
            columns["forked_at"] = paths.common_ancestor(db, leaf, other).entry_id
    session_id = sessions.create(db, transfer.id or ids.new_id(), columns, leaf)
    tips = {*map(place_of, (*ends, *transfer.tip_ids))} - {leaf, START}
    if tips or transfer.labels or transfer.excluded_ids:
        head = Head(db, session_id, expire=False)
        head.keep(tips)
        _mark(head, transfer, place_of, settled={})
        head.save()
    _date(db, session_id, time)
    return Merged(session_id, True, len(rows), True)


def _update(head: Head, transfer: Transfer, columns: sessions.Columns, time: int | None) -> Merged:
    db, seen = head.db, head.spans()
    merged_leaf_id, our_time, title = db.one(
        "SELECT merged_leaf_id, updated_us, title FROM sessions WHERE id = ?", (head.id,)
    )
    is_newer = time is not None and our_time < time <= ids.now()
    # An import must not undo the user's going back from later entries.
    went_back = bool(seen) if head.leaf is START else head.has_tip_from(head.leaf)
    outgrowing = Outgrowing(head, seen)
    ends, rows = _store_entries(db, transfer, outgrowing)
    outgrowing.hand_over()

    def place_of(entry_id: str | None) -> Point:
        return _place_of(db, ends, outgrowing.latest(entry_id))

    def is_new(point: Point) -> bool:
        return point.seq > seen.get(point.run, 0)

    leaf, merged_leaf_id = place_of(transfer.leaf_id), outgrowing.latest(merged_leaf_id)
    # The leaf follows the other side's, unless this side has gone its own way.
    if head.leaf.entry_id == merged_leaf_id and (head.leaf is not START or not seen):
        follows = is_new(leaf) or is_newer
    else:
        follows = is_new(leaf) and not went_back and paths.is_ancestor(db, head.leaf, leaf)
    if follows:
        head.move_to(leaf)
        head.changed = True  # Its time and model may be all that is new.
        sessions.update(head, {"model": columns["model"]} if columns["model"] else {})
    brought = (leaf, *map(place_of, (*ends, *transfer.tip_ids)))
    if tips := [point for point in brought if is_new(point) and point != head.leaf]:
        head.keep(tips)
    _mark(head, transfer, place_of, settled={} if is_newer else seen)
    if columns["title"] not in (None, "", title) and title in (None, *transfer.former_titles):
        sessions.update(head, {"title": columns["title"]})

    if changed := head.changed:
        sessions.update(head, {"merged_leaf_id": leaf.entry_id if follows else merged_leaf_id})
        head.save()
        _date(db, head.id, time, not_before=our_time)
    added = len(rows)
    if outgrowing.remove():
        added = db.value("SELECT count(*) FROM entries WHERE seq >= ?", (rows.start,))
    return Merged(head.id, False, added, changed)


def _place_of(db: Connection, known: dict[str | None, Point], entry_id: str | None) -> Point:
    return START if entry_id is None else known.get(entry_id) or paths.require(db, entry_id)


def _date(db: Connection, session_id: str, time: int | None, not_before: int | None = None) -> None:
    if time is not None:
        time = min(time, ids.now())  # The future would hold back the clock of every later write.
        time = time if not_before is None else max(time, not_before)
        db.execute("UPDATE sessions SET updated_us = ? WHERE id = ?", (time, session_id))
        changes.announce(db, session_id, "updated")


def _store_entries(
    db: Connection, transfer: Transfer, outgrowing: Outgrowing | None = None
) -> tuple[dict[str | None, Point], range]:
    """Return the end of each straight stretch of the entries, by id, and the rows that are new."""
    first_seq = last_seq = db.value(f"SELECT {entries.LAST_SEQ} FROM store")
    point, ends = START, []
    for stretch in _stretches(transfer.entries):
        if (parent_id := stretch[0].parent_entry_id) != point.entry_id:
            ends.append(point)
            point = START if parent_id is None else paths.require(db, parent_id)
        if outgrowing and transfer.hashed_ids and (end := outgrowing.seen_place(stretch[-1])):
            point = end  # Its id vouches for those before it.
            continue
        stored = _stored_start(db, stretch)
        for known, new in zip(stored, stretch, strict=False) if not transfer.hashed_ids else ():
            _require_same(entries.get(db, known.seq), new)
        missing = outgrowing.match(stretch, stored) if outgrowing else stretch[len(stored) :]
        point = stored[-1] if stored else point
        if missing:
            point, added = entries.insert(db, last_seq, point, missing)
            last_seq = point.seq
            for compaction in (entry for entry in added if entry.kind == "compaction"):
                _require_kept_on_path(db, compaction, paths.at(db, compaction.seq))
    return {end.entry_id: end for end in (*ends, point)}, range(first_seq + 1, last_seq + 1)


def _stored_start(db: Connection, chain: list[NewEntry]) -> list[Point]:
    """A new entry has no stored children to look for."""
    stored = []
    for new in chain:
        if not (known := paths.find(db, str(new.entry_id))):
            break
        stored.append(known)
    return stored


def _stretches(news: Iterable[NewEntry]) -> Iterator[list[NewEntry]]:
    """Chains in which each entry is the parent of the next, cut to a size that memory can hold."""
    stretch: list[NewEntry] = []
    last_id, size = None, 0
    for new in news:
        if new.entry_id is None:
            raise InvalidInputError("each entry of a transfer needs an id", field="entry_id")
        is_full = size > _STRETCH_BYTES or len(stretch) == entries.MOST_ROWS
        if stretch and (is_full or new.parent_entry_id != last_id):
            yield stretch
            stretch, size = [], 0
        stretch.append(new)
        last_id, size = new.entry_id, size + len(new.body)
    if stretch:
        yield stretch


def _require_same(entry: Entry, new: NewEntry) -> None:
    if entry.parent_entry_id != new.parent_entry_id:
        fault = "under another parent"
    elif entries.same_content(entry, new) or entry.details.redacted or says_redacted(new.details):
        return
    else:
        fault = "with other content"
    raise ConflictError(f"entry {entry.entry_id!r} is stored {fault}", entry_id=entry.entry_id)


def _require_kept_on_path(db: Connection, entry: Entry, point: Point) -> None:
    compaction = entry.body_as(Compaction)
    for kept_id in filter(None, (compaction.first_kept_id, *compaction.kept_ids)):
        if not paths.find_on_path(db, kept_id, point):
            raise InvalidInputError(
                f"compaction {entry.entry_id!r} keeps {kept_id!r}, which is not on its path",
                entry_id=entry.entry_id,
            )


def _mark(
    head: Head, transfer: Transfer, place_of: Callable[[str], Point], settled: dict[int, int]
) -> None:
    """Add labels and exclusions, except in the `settled` spans, where ours are the later word."""
    if not (transfer.labels or transfer.excluded_ids):
        return
    visible, labelled = head.spans(), marks.labels(head)

    def open_place(entry_id: str) -> Point | None:
        point = place_of(entry_id)
        if point.seq > visible.get(point.run, 0):
            raise EntryNotFoundError(f"{entry_id!r} is marked, but not seen", entry_id=entry_id)
        return None if point.seq <= settled.get(point.run, 0) else point

    for entry_id, label in transfer.labels.items():
        if label and (point := open_place(entry_id)) and point.entry_id not in labelled:
            marks.set_label(head, point, clean_text(label, "label"))
    excluded = marks.excluded_ids(head)
    for entry_id in transfer.excluded_ids:
        if (point := open_place(entry_id)) and point.entry_id not in excluded:
            marks.set_excluded(head, point, True)
