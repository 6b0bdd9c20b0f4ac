"""Labels and exclusions. They belong to the session, so they hold on all of its branches."""

from sessiontree.storage import paths
from sessiontree.storage.head import Head
from sessiontree.storage.paths import Point


def set_label(head: Head, point: Point, label: str | None) -> None:
    _set(head, point, "label", label)
    head.changed = True


def set_excluded(head: Head, point: Point, excluded: bool) -> None:
    _set(head, point, "excluded", excluded)
    head.context_replaced()


def labels(head: Head) -> dict[str, str]:
    if head.is_expired:
        return {}
    return dict(
        head.db.execute(
            "SELECT entry_id, label FROM marks JOIN entries USING (seq)"
            " WHERE session_id = ? AND label IS NOT NULL ORDER BY seq",
            (head.id,),
        )
    )


def excluded_ids(head: Head) -> frozenset[str]:
    return frozenset(
        head.db.column(
            "SELECT entry_id FROM marks JOIN entries USING (seq) WHERE session_id = ? AND excluded",
            (head.id,),
        )
    )


def pass_exclusions(source: Head, fork_id: str, fork_leaf: Point) -> None:
    source.db.execute(
        "INSERT INTO marks SELECT ?, seq, TRUE, NULL FROM marks"
        " WHERE session_id = ? AND excluded AND seq <= ?",
        (fork_id, source.id, fork_leaf.seq),
    )


def adopt_exclusions(head: Head, point: Point) -> None:
    """Call before the session takes in the path to `point`: what others exclude there, it does."""
    for seq in head.db.column("SELECT DISTINCT seq FROM marks WHERE excluded"):
        marked = paths.at(head.db, seq)
        if paths.is_ancestor(head.db, marked, point) and not head.sees(marked):
            _set(head, marked, "excluded", True)


def drop_unseen(head: Head) -> None:
    spans = head.spans()
    rows = head.db.execute(
        "SELECT seq, run FROM marks JOIN entries USING (seq) WHERE session_id = ?", (head.id,)
    )
    head.db.executemany(
        "DELETE FROM marks WHERE session_id = ? AND seq = ?",
        [(head.id, seq) for seq, run in rows if seq > spans.get(run, 0)],
    )


def _set(head: Head, point: Point, column: str, value: object) -> None:
    db, key = head.db, (head.id, point.seq)
    db.execute("INSERT OR IGNORE INTO marks VALUES (?, ?, FALSE, NULL)", key)
    db.execute(f"UPDATE marks SET {column} = ? WHERE session_id = ? AND seq = ?", (value, *key))
    db.execute(
        "DELETE FROM marks WHERE session_id = ? AND seq = ? AND label IS NULL AND NOT excluded", key
    )
