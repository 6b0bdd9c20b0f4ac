"""Getting erased text off the disk, in steps that are safe to repeat after a crash.

`secure_delete` is not enough. When SQLite rebalances a page it can leave a copy of a row in the
page's unused middle, where deleting the row later does not reach. Only VACUUM removes those.
"""

from sessiontree.storage.connection import Connection, retry
from sessiontree.storage.database import Database


def is_pending(db: Connection) -> bool:
    return bool(db.value("SELECT scrubbed < erasures FROM store"))


def rewrite(database: Database) -> int:
    """Rewrite the file unless that is done. Return the count of erasures that it covers."""

    def merge_index(db: Connection) -> tuple[int, bool]:
        erasures, rewritten = db.one("SELECT erasures, rewritten FROM store")
        if rewritten < erasures:  # FTS5 keeps deleted words until its segments are merged.
            db.execute("INSERT INTO search (search) VALUES ('optimize')")
        return erasures, rewritten < erasures

    def vacuum(db: Connection) -> None:
        if db.value("SELECT rewritten FROM store") < erasures:  # Another may have, meanwhile.
            db.execute("VACUUM")

    erasures, needed = database.write(merge_index)
    if needed:
        database.maintain(lambda db: retry(lambda: vacuum(db), db.settings.timeout))
        _advance(database, "rewritten", erasures)
    return erasures


def clear_wal(database: Database, erasures: int, patience: float) -> bool:
    """Try once to drop the old pages. A reader that still needs them prevents it."""
    wal = database.wal
    if wal and wal.size() and not database.maintain(lambda db: wal.empty(db, patience)):
        return False
    _advance(database, "scrubbed", erasures)
    return True


def bytes_on_disk(database: Database) -> int:
    path, wal = database.settings.path, database.wal
    return path.stat().st_size + wal.size() if path and wal else 0


def _advance(database: Database, counter: str, erasures: int) -> None:
    sql = f"UPDATE store SET {counter} = max({counter}, ?)"
    database.write(lambda db: db.execute(sql, (erasures,)))
