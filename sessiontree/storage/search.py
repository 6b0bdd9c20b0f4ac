"""Ranked search. A query reaches FTS5 only as quoted phrases, so none of it is syntax."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache, partial
from itertools import islice
from typing import Any

from msgspec.structs import asdict

from sessiontree import searchable
from sessiontree.model.message import Role
from sessiontree.model.records import Hit
from sessiontree.model.values import Value
from sessiontree.storage import entries, paths, search_index, sessions
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head

Ranked = tuple[float, int]  # BM25, where lower is better, and minus `seq`, so that newer is too

_MATCHES = "SELECT bm25(search), -rowid FROM search WHERE search MATCH :match"
_FILTERS = {
    "role": "role = :role",
    "since": "created_us >= :since",
    "until": "created_us < :until",
    "runs": "+run IN (SELECT value FROM json_each(:runs))",
}


class Query(Value, frozen=True):
    text: str
    session_id: str | None
    role: Role | None
    since: int | None  # in microseconds, as `until` is
    until: int | None
    limit: int


def search(db: Connection, query: Query) -> list[Hit]:
    match = " ".join(f'"{" ".join(words)}"' for words in searchable.phrases(query.text))
    spans = None if query.session_id is None else Head(db, query.session_id).spans()
    if not match or spans == {}:
        return []
    values = asdict(query) | {
        "match": match,
        "runs": spans and json.dumps([*spans]),
        "first": min(spans) if spans else 0,
        "last": max(spans.values()) if spans else 2**62,
    }
    filters = "".join(f" AND {sql}" for name, sql in _FILTERS.items() if values[name] is not None)

    readers = cache(partial(_readers, db))  # A session can expire between two looks.

    def is_seen(ranked: Ranked) -> bool:
        seq = -ranked[1]
        run = db.value("SELECT run FROM entries WHERE seq = ?", (seq,))
        return bool(run and (seq <= spans[run] if spans else readers(seq)))

    def best_of(matches: Iterable[Ranked]) -> list[Ranked]:
        return list(islice(filter(is_seen, matches), query.limit))

    with closing(_indexed_matches(db, filters, values)) as indexed:
        best = best_of(indexed)
    for matches in _unindexed_matches(db, filters, values):
        best = sorted(best + best_of(sorted(matches)))[: query.limit]
    return [_hit(db, query, -negated, readers(-negated)) for _, negated in best]


def _indexed_matches(db: Connection, filters: str, values: dict[str, Any]) -> sqlite3.Cursor:
    wanted = filters and f"AND EXISTS (SELECT 1 FROM entries WHERE seq = search.rowid {filters})"
    sql = f"{_MATCHES} AND rowid BETWEEN :first AND :last {wanted} ORDER BY 1, 2"
    return db.execute(sql, values)


def _unindexed_matches(
    db: Connection, filters: str, values: dict[str, Any]
) -> Iterator[list[Ranked]]:
    """Search what the index lacks, which in a read-only store may be everything, in batches."""
    after = max(search_index.indexed_seq(db), values["first"] - 1)
    while after < values["last"] and (batch := search_index.next_batch(db, after)):
        sql = f"SELECT seq FROM entries WHERE seq > :after AND seq <= :end {filters}"
        wanted = set(db.column(sql, values | {"after": after, "end": batch[-1][0]}))
        with closing(sqlite3.connect(":memory:")) as scratch:
            scratch.execute(db.value("SELECT sql FROM sqlite_master WHERE name = 'search'"))
            search_index.insert(scratch, batch)
            yield [row for row in scratch.execute(_MATCHES, values) if -row[1] in wanted]
        after = batch[-1][0]


def _readers(db: Connection, seq: int) -> list[str]:
    """The sessions that see an entry. One that has expired reads as empty."""
    seeing = sessions.seeing(db, paths.at(db, seq))
    if db.settings.ttl_us is None:
        return seeing
    return [session_id for session_id in seeing if not Head(db, session_id).is_expired]


def _hit(db: Connection, query: Query, seq: int, seen_by: list[str]) -> Hit:
    entry = entries.get(db, seq)
    return Hit(
        session_id=query.session_id or seen_by[0],
        entry_id=entry.entry_id,
        snippet=searchable.snippet(searchable.searchable_text(entry), query.text),
        role=entries.role(db, seq),
        created_at=entry.created_at,
        session_ids=tuple(seen_by),
    )
