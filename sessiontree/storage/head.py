"""A session as one transaction sees it: its leaf, its other branches, and moves between them.

A session sees the ancestors of its leaf and of its tips. No tip is an ancestor of the leaf or of
another tip, so appending never has to touch one.
"""

from collections.abc import Iterable, Sequence

from sessiontree.entry import Entry
from sessiontree.errors import ConflictError, EntryNotFoundError, SessionNotFoundError
from sessiontree.model import ids
from sessiontree.model.new_entry import NewEntry
from sessiontree.storage import entries, paths
from sessiontree.storage.connection import Connection
from sessiontree.storage.paths import START, Point

# Always later than every other session's, so that listing and watching survive a clock set back.
NEXT_UPDATE = "max(?, coalesce((SELECT max(updated_us) + 1 FROM sessions), 0))"

_LOAD = f"""
    SELECT s.updated_us, s.revision, s.forked_from, store.erasures,
        EXISTS (SELECT 1 FROM drafts WHERE session_id = s.id),
        {entries.LAST_SEQ}, s.leaf_seq, {paths.POINT}
    FROM sessions s CROSS JOIN store LEFT JOIN entries e ON e.seq = s.leaf_seq WHERE s.id = ?"""
_SAVE = f"UPDATE sessions SET updated_us = {NEXT_UPDATE}, leaf_seq = ?, revision = ? WHERE id = ?"


class Head:
    revision: int
    forked_from: str | None
    erasures: int
    has_drafts: bool
    leaf: Point
    _appended_seq: int | None = None  # of the entry last appended, which nothing follows in its run

    def __init__(self, db: Connection, session_id: str, *, expire: bool = True) -> None:
        self.db, self.id, self.changed = db, session_id, False
        self._changes = db.total_changes  # This follows the count for as long as only appends do.
        self._expired_leaf: Point | None = None
        known = db.writing and db.streak.recall(session_id, self._changes)
        if known and not has_expired(db, known[0]):
            _, self.revision, self.forked_from, self.erasures, self.has_drafts = known[:5]
            self.leaf, self._appended_seq = known[5:]
            self._last_seq, self._saved_run = db.streak.last_seq, self.leaf.run
        else:
            self._load(expire)

    @property
    def is_expired(self) -> bool:
        return self._expired_leaf is not None

    def start_afresh_if_expired(self) -> None:
        """Turn the empty look of an expired session into fact. Its old path becomes a branch."""
        if self._expired_leaf:
            self.leaf, self._expired_leaf = self._expired_leaf, None
            self.move_to(START)
            self.changed = True

    def save(self) -> None:
        if not self.changed:
            return
        db, leaf, now = self.db, self.leaf, ids.now()
        db.execute(_SAVE, (now, leaf.seq or None, self.revision, self.id))
        if leaf.run != self._saved_run:  # Apart, because setting it rewrites an index page.
            db.execute("UPDATE sessions SET leaf_run = ? WHERE id = ?", (leaf.run or None, self.id))
        elif db.total_changes == self._changes + 1:
            self._remember(now)
        self.changed, self._saved_run = False, leaf.run

    def context_replaced(self) -> None:
        """Record that the context is no longer an extension of what it was."""
        self.revision += 1
        self.changed = True

    def append(self, new: NewEntry) -> Entry:
        return self.extend((new,))[0]

    def extend(self, news: Sequence[NewEntry]) -> list[Entry]:
        if not news:
            return []
        ends_run = self.leaf.seq == self._appended_seq
        self.leaf, stored = entries.insert(self.db, self._last_seq, self.leaf, news, ends_run)
        self._last_seq = self._appended_seq = self.leaf.seq
        self._changes += len(news)
        self.changed = True
        return stored

    def add_branch(self, parent: Point, news: Sequence[NewEntry]) -> list[Entry]:
        """Store entries under one that the session sees, and leave the leaf where it is."""
        tip, stored = entries.insert(self.db, self._last_seq, parent, news)
        self._last_seq, self._appended_seq = tip.seq, None
        self.keep([tip])
        return stored

    def move_to(self, point: Point) -> None:
        """Make an entry that the session sees its leaf. The branch that is left stays."""
        old = self.leaf
        if point.seq == old.seq:
            return
        self.drop_tips([point])
        if not paths.is_ancestor(self.db, old, point) and not self.has_tip_from(old):
            self.db.execute("INSERT INTO tips VALUES (?, ?, ?)", (self.id, old.run, old.seq))
        self.leaf = point
        self.context_replaced()

    def keep(self, points: Iterable[Point]) -> None:
        """Let the session see these entries, wherever they are, as branches."""
        self.db.executemany(
            "INSERT INTO tips VALUES (?, ?, ?)"
            " ON CONFLICT (session_id, run) DO UPDATE SET seq = max(seq, excluded.seq)",
            [(self.id, point.run, point.seq) for point in points if point is not START],
        )
        self.drop_tips(self.inner_tips())
        self.changed = True

    def inner_tips(self) -> list[Point]:
        """Tips that lie on the way to the leaf or to another tip. None is ever committed."""
        passed = self._passed()
        return [tip for tip in self.tips() if tip.seq <= passed.get(tip.run, 0)]

    def drop_tips(self, points: Iterable[Point]) -> None:
        self.db.executemany(
            "DELETE FROM tips WHERE session_id = ? AND run = ? AND seq = ?",
            [(self.id, point.run, point.seq) for point in points],
        )

    def tips(self) -> list[Point]:
        if self.is_expired:
            return []
        rows = self.db.execute(
            f"SELECT {paths.POINT} FROM tips JOIN entries e USING (seq) WHERE session_id = ?",
            (self.id,),
        )
        return [Point(*row) for row in rows]

    def has_tip_from(self, point: Point) -> bool:
        """Whether a tip is at or below `point`."""
        return not self.is_expired and bool(
            self.db.one(
                f"{paths.BELOW} SELECT 1 FROM below CROSS JOIN tips"
                " ON session_id = :id AND tips.run = below.run WHERE seq >= first_seq LIMIT 1",
                {"id": self.id, "run": point.run, "seq": point.seq},
            )
        )

    def on_path(self, point: Point) -> bool:
        return paths.is_ancestor(self.db, point, self.leaf)

    def sees(self, point: Point) -> bool:
        return self.on_path(point) or self.has_tip_from(point)

    def spans(self) -> dict[int, int]:
        """Everything the session sees: for each run, the last `seq` of it."""
        if self.is_expired:
            return {}
        spans = self._passed()
        spans.update((tip.run, tip.seq) for tip in self.tips())
        return spans

    def require(self, entry_id: str) -> Point:
        point = paths.find(self.db, entry_id)
        if point is None or not self.sees(point):
            raise EntryNotFoundError(
                f"session {self.id!r} has no entry {entry_id!r}",
                session_id=self.id,
                entry_id=entry_id,
            )
        return point

    def leaf_or(self, entry_id: str | None) -> Point:
        return self.leaf if entry_id is None else self.require(entry_id)

    def expect(self, entry_id: str | None) -> None:
        """Raise unless the path's last message is the last one as of `entry_id`."""
        if entry_id == self.leaf.entry_id:
            return
        expected = START if entry_id is None else paths.find(self.db, entry_id)
        actual = paths.last_message(self.db, self.leaf)
        if expected is None or paths.last_message(self.db, expected) != actual:
            raise ConflictError(
                f"expected the last message to be {entry_id!r}, but it is {actual.entry_id!r}",
                session_id=self.id,
                entry_id=actual.entry_id,
            )

    def _load(self, expire: bool) -> None:
        db = self.db
        row = db.one(_LOAD, (self.id,))
        if row is None:
            raise SessionNotFoundError(f"there is no session {self.id!r}", session_id=self.id)
        updated_us, self.revision, self.forked_from, self.erasures, self.has_drafts = row[:5]
        self._last_seq = row[5]
        self.leaf = Point(*row[7:]) if row[7] else paths.at(db, row[6])
        self._saved_run = self.leaf.run
        if db.writing:
            self._remember(updated_us)
        if expire and has_expired(db, updated_us):
            self._expired_leaf, self.leaf = self.leaf, START

    def _remember(self, updated_us: int) -> None:
        known = (
            updated_us, self.revision, self.forked_from, self.erasures, self.has_drafts,
            self.leaf, self._appended_seq,
        )  # fmt: skip
        self.db.streak.remember(self.id, known, self._last_seq, self.db.total_changes)

    def _passed(self) -> dict[int, int]:
        """For each run, the last `seq` that is the leaf or leads on to another of its runs."""
        rows = self.db.execute(
            """
            WITH RECURSIVE seen(run) AS (
                SELECT run FROM tips WHERE session_id = ? UNION VALUES (?)
                UNION SELECT parent_run FROM seen CROSS JOIN runs USING (run)
            )
            SELECT parent_run, max(parent_seq) FROM seen CROSS JOIN runs USING (run)
            WHERE parent_run IS NOT NULL GROUP BY parent_run
            """,
            (self.id, self.leaf.run),
        )
        passed = dict(rows)
        if self.leaf is not START:
            passed[self.leaf.run] = max(self.leaf.seq, passed.get(self.leaf.run, 0))
        return passed


def has_expired(db: Connection, updated_us: int) -> bool:
    return db.settings.ttl_us is not None and ids.now() - updated_us > db.settings.ttl_us
