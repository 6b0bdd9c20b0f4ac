"""A reply that was imported while its tool was still writing it gives way to the later version.

Entries never change, so that version is a sibling, with its own copies of the tool results below
it. The earlier ones are removed, unless a fork or local work needs them.
"""

from msgspec.structs import replace

from sessiontree import redacting
from sessiontree.entry import Entry
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.transfer import HASHED_ID
from sessiontree.storage import deletion, entries, marks, paths
from sessiontree.storage.head import Head
from sessiontree.storage.paths import Point


class Outgrowing:
    """Pairs the entries of one transfer with other versions of them that the session has `seen`."""

    def __init__(self, head: Head, seen: dict[int, int]) -> None:
        self._head, self._db, self._seen = head, head.db, seen
        self._twins: dict[str | None, tuple[Point, bool]] = {}  # and whether that is the earlier
        self._later: dict[str | None, str] = {}  # for each outgrown entry

    def latest(self, entry_id: str | None) -> str | None:
        return self._later.get(entry_id, entry_id)

    def seen_place(self, new: NewEntry) -> Point | None:
        point = paths.find(self._db, str(new.entry_id))
        return point if point and self._was_seen(point) else None

    def match(self, chain: list[NewEntry], stored: list[Point]) -> list[NewEntry]:
        """Pair a chain whose start is `stored`, and return the rest with our redactions kept."""
        first = sum(map(self._was_seen, stored))
        for index, new in enumerate(chain[first:], first):
            if not (found := self._twin_below(new) or self._other_version(new)):
                break
            twin, is_earlier = self._twins[new.entry_id] = found
            if is_earlier:
                self._later[twin.entry_id] = str(new.entry_id)
            else:
                self._later[new.entry_id] = str(twin.entry_id)
            if (ours := entries.get(self._db, twin.seq)).details.redacted:
                chain[index] = _redacted_like(ours, new)
        return chain[len(stored) :]

    def hand_over(self) -> None:
        """Once the entries are stored, move the leaf and the marks to the later versions."""
        if not self._later:
            return
        head, db = self._head, self._db
        labels, excluded = marks.labels(head), marks.excluded_ids(head)
        for old_id, later_id in self._later.items():
            later = paths.require(db, later_id)
            if old_id in labels and later_id not in labels:
                marks.set_label(head, later, labels[old_id])
            if old_id in excluded:
                marks.set_excluded(head, later, True)
            if old_id == head.leaf.entry_id:
                head.move_to(later)

    def remove(self) -> int:
        """Call last, when the session is saved. Return how many entries went."""
        if not self._later or self._head.has_drafts:  # A draft may rest on one of them.
            return 0
        outgrown = [paths.require(self._db, str(old_id)) for old_id in self._later]
        self._head.drop_tips(outgrown)
        marks.drop_unseen(self._head)
        return deletion.collect(self._db, [point.run for point in outgrown])

    def _other_version(self, new: NewEntry) -> tuple[Point, bool] | None:
        if not (own := HASHED_ID.fullmatch(str(new.entry_id))):
            return None
        rows = self._db.execute(
            "SELECT entry_id FROM entries WHERE entry_id > ? AND entry_id < ?",
            (own["start"] + "-", own["start"] + "."),
        )
        others = filter(None, (HASHED_ID.fullmatch(entry_id) for (entry_id,) in rows.fetchall()))
        for other in sorted(others, key=lambda other: -int(other["version"])):
            point = paths.require(self._db, other[0])
            if other["end"] == own["end"] and self._was_seen(point):
                return point, int(other["version"]) < int(own["version"])
        return None

    def _twin_below(self, new: NewEntry) -> tuple[Point, bool] | None:
        if new.parent_entry_id not in self._twins or not HASHED_ID.fullmatch(str(new.entry_id)):
            return None
        parent, is_earlier = self._twins[new.parent_entry_id]
        for child in filter(self._was_seen, paths.children(self._db, parent)):
            entry = entries.get(self._db, child.seq)
            is_same = entries.same_content(entry, new) or entry.details.redacted
            if is_same and HASHED_ID.fullmatch(entry.entry_id):
                return child, is_earlier
        return None

    def _was_seen(self, point: Point) -> bool:
        return point.seq <= self._seen.get(point.run, 0)


def _redacted_like(old: Entry, new: NewEntry) -> NewEntry:
    """A copy takes the redacted text. What was erased from the reply is not known, so all goes."""
    if old.parent_entry_id != new.parent_entry_id:
        return replace(new, format=old.format, body=old.body, details=old.details_json)
    whole = replace(old, format=new.format, body=new.body, details_json=new.details)
    blank = redacting.blank(whole, new.role)
    return replace(new, format=blank.format, body=blank.body, details=blank.details)
