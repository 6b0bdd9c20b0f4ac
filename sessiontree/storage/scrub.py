"""Getting erased text off the disk, in steps that are safe to repeat after a crash.

`secure_delete` is not enough. When SQLite rebalances pages, `rebuildPage` in its btree.c packs a
page's rows anew and does not clear where they were, so deleting a row later leaves that copy. No
SQL tells which pages have such copies or clears a given page. Only VACUUM removes them.
"""

import secrets
import sqlite3

from sessiontree.storage import heartbeat, search_index
from sessiontree.storage.connection import Connection, retry
from sessiontree.storage.database import Database


def is_pending(db: Connection) -> bool:
    return bool(db.value("SELECT scrubbed < erasures FROM store"))


def purge_index(db: sqlite3.Connection) -> None:
    """Drop deleted words from the search index, which keeps them until its segments are merged.

    Even a full merge sometimes keeps its notes of what was deleted, and they spell the words. It
    keeps all or none, so a word of our own tells which. Then the next search starts the index over.
    """
    canary = secrets.token_hex(16)
    db.execute("INSERT INTO search (rowid, text) VALUES (0, ?)", (canary,))
    db.execute("INSERT INTO search (search, rowid, text) VALUES ('delete', 0, ?)", (canary,))
    db.execute("INSERT INTO search (search) VALUES ('optimize')")
    tail = canary[16:].encode()  # A word's start is left out where the word before has the same.
    kept = db.execute("SELECT 1 FROM search_data WHERE instr(block, ?)", (tail,)).fetchone()
    # In SQLite 3.40 each merge adds levels to this record, and 1,000 merges make it unreadable.
    (structure,) = db.execute("SELECT block FROM search_data WHERE id = 10").fetchone()
    if kept or len(structure) > 1000:
        search_index.start_over(db)


def rewrite(database: Database) -> int:
    """Rewrite the file unless that is done. Return the count of erasures that it covers."""

    def merge_index(db: Connection) -> tuple[int, bool]:
        erasures, rewritten = db.one("SELECT erasures, rewritten FROM store")
        if rewritten < erasures:
            with heartbeat.beating(db.settings.path):
                purge_index(db)
        return erasures, rewritten < erasures

    def vacuum(db: Connection) -> None:
        # With a rollback journal it needs every reader gone. Only while SQLite itself waits for
        # them does it keep new ones out; so it does, for less time than the first heartbeat takes.
        db.set_patience(0.1)
        try:
            if db.value("SELECT rewritten FROM store") < erasures:  # Another may have, meanwhile.
                with heartbeat.beating(db.settings.path):
                    db.execute("VACUUM")
        finally:
            db.set_patience(0)

    erasures, needed = database.write(merge_index)
    if needed:
        database.maintain(lambda db: retry(lambda: vacuum(db), db.settings))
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
