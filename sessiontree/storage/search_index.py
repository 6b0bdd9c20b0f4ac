"""The full-text index. It lags behind the entries, and catches up when someone searches.

It stores words, not text, so removing an entry means giving FTS5 the same words again. A release
that changes `searchable_text` or `index_words` must therefore empty the index in a migration.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import starmap

from sessiontree.entry import Entry
from sessiontree.searchable import index_words, searchable_text
from sessiontree.storage import entries
from sessiontree.storage.connection import Connection

Words = list[tuple[int, str]]

_BATCH_ENTRIES, _BATCH_BYTES = 10_000, 4 << 20  # Writers wait while one batch is inserted.


def backlog(db: Connection) -> int:
    """About how many entries are not indexed yet; exactly 0 when none is."""
    behind = db.value("SELECT (SELECT max(seq) FROM entries) - indexed_seq FROM store")
    return max(behind or 0, 0)


def indexed_seq(db: Connection) -> int:
    return int(db.value("SELECT indexed_seq FROM store"))


def next_batch(db: Connection, after: int) -> Words:
    """The words of the entries that follow `after`, as many as take a moment to insert."""
    sql = f"SELECT {entries.ENTRY} FROM entries e WHERE seq > ? ORDER BY seq LIMIT ?"
    batch, size = [], 0
    for entry in starmap(Entry, db.execute(sql, (after, _BATCH_ENTRIES))):
        if entry.seq <= after:  # Callers would go round for ever.
            raise entry.damaged(ValueError("it is out of order"))
        batch.append(_words(entry))
        if (size := size + len(entry.body)) > _BATCH_BYTES:
            break
    return batch


def state(db: Connection) -> tuple[int, int]:
    """What a batch was prepared against. If it has changed, the batch may be out of date."""
    return db.one("SELECT indexed_seq, erasures FROM store")  # type: ignore[no-any-return]


def add(db: Connection, batch: Words, prepared_at: tuple[int, int]) -> None:
    if not batch or state(db) != prepared_at:
        return
    present = set(
        db.column("SELECT seq FROM entries WHERE seq BETWEEN ? AND ?", (batch[0][0], batch[-1][0]))
    )
    insert(db, [(seq, words) for seq, words in batch if seq in present])
    db.execute("UPDATE store SET indexed_seq = ?", (batch[-1][0],))


def forget(db: Connection, seqs: Iterable[int]) -> None:
    """Call before these entries are deleted or rewritten."""
    for entry, checksum in _indexed(db, seqs):
        if checksum != entries.checksum(entry.details_json, entry.body):
            # Its words cannot be known, so start over rather than leave them behind.
            start_over(db)
            return
        seq, words = _words(entry)
        if words:
            sql = "INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)"
            db.execute(sql, (seq, words))


def start_over(db: sqlite3.Connection) -> None:
    """Empty the index. The next search fills it again."""
    db.execute("INSERT INTO search (search) VALUES ('delete-all')")
    db.execute("UPDATE store SET indexed_seq = 0")


def restore(db: Connection, seq: int) -> None:
    """Call after an entry is rewritten."""
    insert(db, [_words(entry) for entry, _ in _indexed(db, [seq])])


def _indexed(db: Connection, seqs: Iterable[int]) -> Iterator[tuple[Entry, int]]:
    limit = indexed_seq(db)
    for seq in seqs:
        if seq <= limit:
            *row, checksum = db.one(
                f"SELECT {entries.ENTRY}, checksum FROM entries e WHERE seq = ?", (seq,)
            )
            yield Entry(*row), checksum


def _words(entry: Entry) -> tuple[int, str]:
    return entry.seq, index_words(searchable_text(entry))


def insert(db: sqlite3.Connection, batch: Words) -> None:
    db.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", [w for w in batch if w[1]])
