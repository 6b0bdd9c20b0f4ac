"""Ranked search. A query reaches FTS5 only as quoted phrases, so none of it is syntax."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

from sessiontree import searchable
from sessiontree.model.message import Role
from sessiontree.model.records import Hit
from sessiontree.model.values import Value
from sessiontree.storage import entries, paths, search_index, sessions
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head

Ranked = tuple[float, int]  # BM25, where lower is better, and minus `seq`, so that newer is too


class Query(Value, frozen=True):
    text: str
    session_id: str | None
    role: Role | None
    since_us: int | None
    until_us: int | None
    limit: int


def search(db: Connection, query: Query) -> list[Hit]:
    match = " ".join(f'"{" ".join(words)}"' for words in searchable.phrases(query.text))
    spans = None if query.session_id is None else Head(db, query.session_id).spans()
    if not match or spans == {}:
        return []
    best = _best(db, query, spans, _matches(db, match, spans))
    for batch in _unindexed_matches(db, match, min(spans or [0])):
        best = sorted(best + _best(db, query, spans, batch))[: query.limit]
    return [_hit(db, query, -negated_seq) for _, negated_seq in best]


def _matches(db: sqlite3.Connection, match: str, spans: dict[int, int] | None) -> Iterator[Ranked]:
    first, last = (min(spans), max(spans.values())) if spans else (0, 2**62)
    return db.execute(
        "SELECT bm25(search), -rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ?"
        " ORDER BY 1, 2",
        (match, first, last),
    )


def _unindexed_matches(db: Connection, match: str, first_seq: int) -> Iterator[list[Ranked]]:
    """Search what the index lacks, which in a read-only store may be everything, in batches."""
    after = max(search_index.indexed_seq(db), first_seq - 1)
    while batch := search_index.next_batch(db, after):
        with closing(sqlite3.connect(":memory:")) as scratch:
            scratch.execute(db.value("SELECT sql FROM sqlite_master WHERE name = 'search'"))
            search_index.insert(scratch, batch)
            yield list(_matches(scratch, match, None))
        after = batch[-1][0]


def _best(
    db: Connection, query: Query, spans: dict[int, int] | None, matches: Iterable[Ranked]
) -> list[Ranked]:
    def is_wanted(ranked: Ranked) -> bool:
        seq = -ranked[1]
        row = db.one("SELECT run, role, created_us FROM entries WHERE seq = ?", (seq,))
        return bool(row) and (
            (spans is None or seq <= spans.get(row[0], 0))
            and query.role in (None, row[1])
            and (query.since_us is None or row[2] >= query.since_us)
            and (query.until_us is None or row[2] < query.until_us)
        )

    return list(islice(filter(is_wanted, matches), query.limit))


def _hit(db: Connection, query: Query, seq: int) -> Hit:
    entry, seen_by = entries.get(db, seq), sessions.seeing(db, paths.at(db, seq))
    return Hit(
        session_id=query.session_id or seen_by[0],
        entry_id=entry.entry_id,
        snippet=searchable.snippet(searchable.searchable_text(entry), query.text),
        role=entries.role(db, seq),
        created_at=entry.created_at,
        session_ids=tuple(seen_by),
    )
