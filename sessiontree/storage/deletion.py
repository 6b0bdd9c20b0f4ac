"""Deleting sessions and branches. An entry goes when no session sees it any more."""

import heapq
from collections.abc import Iterable

from sessiontree.storage import changes, entries, heartbeat, marks, paths, search_index
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head
from sessiontree.storage.paths import Point


def delete_session(db: Connection, session_id: str) -> int:
    """Return how many entries went with it."""
    head = Head(db, session_id, expire=False)
    runs = [point.run for point in [head.leaf, *head.tips()]]
    db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
    changes.announce(db, session_id, "deleted")
    record_erasure(db)
    return collect(db, runs)


def delete_branch(head: Head, point: Point) -> int:
    db = head.db
    if head.on_path(point):
        head.move_to(paths.parent(db, point))
    doomed = [tip for tip in head.tips() if paths.is_ancestor(db, point, tip)]
    head.drop_tips(doomed)
    marks.drop_unseen(head)
    drafts = db.execute("SELECT id, parent_seq FROM drafts WHERE session_id = ?", (head.id,))
    db.executemany(
        "DELETE FROM drafts WHERE id = ?",
        [(id,) for id, parent_seq in drafts if not head.sees(paths.at(db, parent_seq))],
    )
    head.changed = True
    head.save()
    record_erasure(db)
    head.erasures += 1
    with heartbeat.beating(db.settings.path):
        return collect(db, [tip.run for tip in doomed])


def record_erasure(db: Connection) -> None:
    """Void every process's cache, and leave a note that the file needs a scrub."""
    db.execute("UPDATE store SET erasures = erasures + 1")


def collect(db: Connection, runs: Iterable[int]) -> int:
    """Delete the entries of these runs, and of those above them, that nothing needs."""
    db.execute(f"UPDATE store SET retired_seq = {entries.LAST_SEQ}")
    seen = {run for run in runs if run}
    newest_first = sorted(-run for run in seen)  # A run is always newer than its parent.
    deleted = 0
    while newest_first:
        run = -heapq.heappop(newest_first)
        needed = db.value(
            """
            SELECT max(
                coalesce((SELECT max(parent_seq) FROM runs WHERE parent_run = :run), 0),
                coalesce((SELECT max(seq) FROM tips WHERE run = :run), 0),
                coalesce((SELECT max(leaf_seq) FROM sessions WHERE leaf_run = :run), 0))
            """,
            {"run": run},
        )
        unneeded = "run = ? AND position >= ? AND +seq > ?"
        bounds = (run, paths.at(db, needed).position, needed)
        search_index.forget(db, db.column(f"SELECT seq FROM entries WHERE {unneeded}", bounds))
        deleted += db.execute(f"DELETE FROM entries WHERE {unneeded}", bounds).rowcount
        if not needed:
            above = db.value("SELECT parent_run FROM runs WHERE run = ?", (run,))
            db.execute("DELETE FROM runs WHERE run = ?", (run,))
            if above and above not in seen:
                seen.add(above)
                heapq.heappush(newest_first, -above)
    return deleted
