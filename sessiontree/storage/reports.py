"""Counts and token usage over the whole store."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import groupby
from operator import add, itemgetter
from typing import Any, Literal

from sessiontree.model.details import Usage
from sessiontree.model.records import Stats, UsageRow
from sessiontree.storage.connection import Connection

Grouping = Literal["session", "model", "day"]

Tally = tuple[float, ...]  # the number of replies, then the fields of their `Usage`

_KEYS = {
    "model": "json_extract(details, '$.model')",
    "day": "date(created_us / 1000000, 'unixepoch')",
}
_TALLY = ["1", *(f"json_extract(details, '$.usage.{name}')" for name in Usage.__struct_fields__)]
_NOTHING: Tally = (0,) * len(_TALLY)
_REPLIES = (
    "entries WHERE CASE WHEN json_valid(details) THEN json_extract(details, '$.usage') END NOT NULL"
)


def stats(db: Connection) -> Stats:
    entries, messages, compactions = db.one(
        "SELECT count(*), total(kind = 'message'), total(kind = 'compaction') FROM entries"
    )
    branches = db.value(
        """
        SELECT count(*) FROM runs r WHERE NOT EXISTS (
            SELECT 1 FROM runs WHERE parent_run = r.run AND parent_seq = (
                SELECT seq FROM entries WHERE run = r.run ORDER BY position DESC, seq DESC LIMIT 1))
        """
    )
    size = db.value("PRAGMA page_count") * db.value("PRAGMA page_size")
    sessions = db.value("SELECT count(*) FROM sessions")
    return Stats(sessions, entries, int(messages), int(compactions), branches, size)


def usage(db: Connection, by: Grouping) -> list[UsageRow]:
    """By session, a reply that forks share counts for each. Otherwise it counts once."""
    rows = _by_session(db) if by == "session" else _tallies(db, _KEYS[by])
    return [UsageRow(key, int(n), Usage(*map(int, tokens))) for key, n, *tokens in rows if n]


def _tallies(db: Connection, key: str) -> Iterable[Any]:
    sums = ", ".join(f"total({each})" for each in _TALLY)
    return db.execute(f"SELECT {key} AS name, {sums} FROM {_REPLIES} GROUP BY name ORDER BY name")


def _by_session(db: Connection) -> Iterator[Any]:
    """Running totals stand for what sessions share, so each pays only for its own branches."""
    running: dict[int, list[tuple[int, Tally]]] = {}  # for each run, by `seq`
    tally = ", ".join(f"coalesce({each}, 0)" for each in _TALLY)
    for run, seq, *counts in db.execute(f"SELECT run, seq, {tally} FROM {_REPLIES} ORDER BY seq"):
        steps = running.setdefault(run, [(0, _NOTHING)])
        steps.append((seq, _plus(steps[-1][1], tuple(counts))))

    def within(run: int, seq: int) -> Tally:
        steps = running.get(run)
        return steps[bisect(steps, seq, key=itemgetter(0)) - 1][1] if steps else _NOTHING

    parents, above = {}, {0: _NOTHING}
    sql = "SELECT run, coalesce(parent_run, 0), parent_seq FROM runs ORDER BY run"
    for run, parent, seq in db.execute(sql):
        parents[run], above[run] = (parent, seq or 0), _plus(above[parent], within(parent, seq))

    tips = db.execute(
        "SELECT id, leaf_run, leaf_seq FROM sessions WHERE leaf_run"
        " UNION ALL SELECT session_id, run, seq FROM tips ORDER BY 1, 3"
    )
    for session_id, rows in groupby(tips, itemgetter(0)):
        ends, total = {run: seq for _, run, seq in rows}, _NOTHING
        newest_first = sorted(-run for run in ends)  # A run is always newer than its parent.
        while True:
            run = -heappop(newest_first)
            total = _plus(total, within(run, ends[run]))
            if not newest_first:  # The branches have all met.
                break
            parent, seq = parents[run]
            if parent not in ends:
                heappush(newest_first, -parent)
            ends[parent] = max(ends.get(parent, 0), seq)
        yield session_id, *_plus(total, above[run])


def _plus(one: Tally, other: Tally) -> Tally:
    return one if other is _NOTHING else tuple(map(add, one, other))
