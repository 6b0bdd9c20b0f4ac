"""What has changed since a watcher last looked.

Ordinary writes show in `sessions.updated_us` at no extra cost. The rest leave a notice.
"""

from sessiontree.model.records import Change
from sessiontree.storage.connection import Connection

Bookmark = tuple[int, int]


def announce(db: Connection, session_id: str, kind: str) -> None:
    db.execute(
        "REPLACE INTO notices VALUES ((SELECT coalesce(max(number), 0) + 1 FROM notices), ?, ?)",
        (session_id, kind),
    )


def bookmark(db: Connection) -> Bookmark:
    updated = db.value("SELECT max(updated_us) FROM sessions")
    return updated or 0, db.value("SELECT max(number) FROM notices") or 0


def since(db: Connection, mark: Bookmark) -> tuple[list[Change], Bookmark]:
    rows = db.execute(
        "SELECT kind, session_id FROM notices WHERE number > ? ORDER BY number", mark[1:]
    ).fetchall()
    rows += db.execute(
        "SELECT 'updated', id FROM sessions WHERE updated_us > ? ORDER BY updated_us", mark[:1]
    )
    return [Change(*row) for row in dict.fromkeys(rows)], bookmark(db)
