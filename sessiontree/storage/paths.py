"""Finding places in the tree without walking it.

`seq` and `position` (the count of messages so far) never fall along a path, and a path is a list of
runs, each a range of one index. Jump pointers between runs find any of them in O(log runs).
A run is newer than those above it. Each walk insists on that, so that damage cannot make it loop.
"""

from typing import Any

from sessiontree.errors import DamagedError, EntryNotFoundError
from sessiontree.model.values import Value, clean_text
from sessiontree.storage.connection import Connection


class Point(Value, frozen=True, gc=False):
    """An entry's place. See `EntryRow` for the fields."""

    seq: int
    entry_id: str | None
    root: int
    run: int
    position: int
    skipped: int
    window_seq: int


START = Point(0, None, 0, 0, 0, 0, 0)
"""The place before every root: the leaf of an empty path."""

POINT = "e.seq, e.entry_id, e.root, e.run, e.position, e.skipped, e.window_seq"

BELOW = """
    WITH RECURSIVE below(run, first_seq) AS (
        VALUES (:run, :seq)
        UNION ALL
        SELECT runs.run, 0 FROM below CROSS JOIN runs
        ON parent_run = below.run AND parent_seq >= below.first_seq AND runs.run > below.run
    )"""
"""The runs that hold an entry and its descendants, each with the first `seq` that counts."""

_SPANS = """
    WITH RECURSIVE span(run, last_position, last_seq) AS (
        VALUES (:run, :position, :seq)
        UNION ALL
        SELECT parent_run, parent_position, parent_seq FROM span CROSS JOIN runs USING (run)
        WHERE parent_seq > :after AND parent_run < run
    )"""
# The usual case. It spares SQLite the temporary table that recursion needs.
_ONE_SPAN = "WITH span(run, last_position, last_seq) AS (SELECT :run, :position, :seq)"


def at(db: Connection, seq: int | None) -> Point:
    if not seq:
        return START
    row = db.one(f"SELECT {POINT} FROM entries e WHERE seq = ?", (seq,))
    if row is None:
        raise DamagedError(f"{db.settings.path} is damaged: entry number {seq} is missing")
    return Point(*row)


def exists(db: Connection, point: Point) -> bool:
    """Whether a place that was remembered from an earlier transaction is still stored."""
    return bool(db.one("SELECT 1 FROM entries WHERE seq = ?", (point.seq,)))


def find(db: Connection, entry_id: str) -> Point | None:
    row = db.one(
        f"SELECT {POINT} FROM entries e WHERE entry_id = ?", (clean_text(entry_id, "entry_id"),)
    )
    return Point(*row) if row else None


def require(db: Connection, entry_id: str) -> Point:
    if point := find(db, entry_id):
        return point
    raise EntryNotFoundError(f"there is no entry {entry_id!r}", entry_id=entry_id)


def parent(db: Connection, point: Point) -> Point:
    parent_id = db.value("SELECT parent_entry_id FROM entries WHERE seq = ?", (point.seq,))
    return START if parent_id is None else require(db, parent_id)


def children(db: Connection, point: Point) -> list[Point]:
    """In the order they were written, whichever sessions see them."""
    branches = db.column(
        "SELECT run FROM runs WHERE parent_run = ? AND parent_seq = ?", (point.run, point.seq)
    )
    following = next_in_run(db, point)
    return [at(db, seq) for seq in sorted([*branches, following] if following else branches)]


def next_in_run(db: Connection, point: Point) -> int | None:
    seq: int | None = db.value(
        "SELECT seq FROM entries WHERE run = ? AND position >= ? AND seq > ?"
        " ORDER BY position, seq LIMIT 1",
        (point.run, point.position, point.seq),
    )
    return seq


def is_ancestor(db: Connection, upper: Point, lower: Point) -> bool:
    """Whether `upper` is on the path to `lower`, which includes being it."""
    if upper is START:
        return True
    if upper.seq > lower.seq or upper.root != lower.root:
        return False
    if upper.run != lower.run:
        lower = _climb(db, lower, "run", upper.run)
    return upper.run == lower.run and upper.seq <= lower.seq


def find_on_path(db: Connection, entry_id: str, leaf: Point) -> Point | None:
    point = find(db, entry_id)
    return point if point and is_ancestor(db, point, leaf) else None


def common_ancestor(db: Connection, one: Point, other: Point) -> Point:
    if one.root != other.root:
        return START
    while one.run != other.run:
        if one.run < other.run:
            one, other = other, one
        one = _climb(db, one, "run", other.run)
    return one if one.seq <= other.seq else other


def prefix(db: Connection, leaf: Point, messages: int) -> Point:
    """The last entry of the path that has at most `messages` messages up to it."""
    if messages < 0:
        return START
    while leaf.position > messages:  # Twice at most, and once if the leaf's own run has it.
        row = db.one(
            f"SELECT {POINT} FROM entries e WHERE run = ? AND position = ?"
            " ORDER BY seq DESC LIMIT 1",
            (leaf.run, messages),
        )
        if row:
            return Point(*row)
        if (higher := _climb(db, leaf, "position", messages)).seq >= leaf.seq:
            raise DamagedError(f"{db.settings.path} is damaged: a path has a gap")
        leaf = higher
    return leaf


def messages_after(db: Connection, after: Point, leaf: Point) -> list[Point]:
    return [Point(*row) for row in between(db, POINT, after, leaf, messages_only=True)]


def last_message(db: Connection, leaf: Point) -> Point:
    if not leaf.position:
        return START
    return messages_after(db, prefix(db, leaf, leaf.position - 1), leaf)[0]


def between(
    db: Connection, columns: str, after: Point, leaf: Point, *, messages_only: bool = False
) -> list[Any]:
    """Rows of the path below `after`, down to `leaf`, in order. The first column is `seq`."""
    is_one_run = leaf.run == (after.run or leaf.root)
    rows = db.execute(
        f"""{_ONE_SPAN if is_one_run else _SPANS}
        SELECT {columns} FROM span CROSS JOIN entries e
        ON e.run = span.run AND e.position BETWEEN :after_position AND last_position
        WHERE +e.seq > :after AND +e.seq <= last_seq
        {"AND kind = 'message'" if messages_only else ""}
        """,
        {
            "run": leaf.run,
            "position": leaf.position,
            "seq": leaf.seq,
            "after": after.seq,
            "after_position": after.position,
        },
    ).fetchall()
    if not is_one_run:
        rows.sort()  # ORDER BY would copy every body through SQLite's sorter.
    return rows


def _climb(db: Connection, point: Point, column: str, limit: int) -> Point:
    """Go up past every run whose `column` is above `limit`, to where the path leaves the rest."""
    row = db.one(
        f"""
        WITH RECURSIVE climb(run) AS (
            SELECT run FROM runs WHERE run = :run AND {column} > :limit
            UNION ALL
            SELECT CASE WHEN far.{column} > :limit THEN far.run ELSE near.run END
            FROM climb CROSS JOIN runs here USING (run)
            CROSS JOIN runs near ON near.run = here.parent_run
            CROSS JOIN runs far ON far.run = here.jump
            WHERE near.{column} > :limit AND max(near.run, far.run) < here.run
        )
        SELECT parent_seq FROM runs WHERE run = (SELECT min(run) FROM climb)
        """,
        {"run": point.run, "limit": limit},
    )
    return at(db, row[0]) if row else point
