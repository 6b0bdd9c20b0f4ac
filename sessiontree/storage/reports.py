"""Counts and token usage over the whole store."""

from typing import Literal

from sessiontree.model.details import Usage
from sessiontree.model.records import Stats, UsageRow
from sessiontree.storage.connection import Connection

Grouping = Literal["session", "model", "day"]

_COUNTS = Usage.__struct_fields__
_REPLIES = f"""
    SELECT run, seq, created_us, json_extract(details, '$.model') AS model, 1 AS replies,
        {", ".join(f"json_extract(details, '$.usage.{name}') AS {name}" for name in _COUNTS)}
    FROM entries
    WHERE CASE WHEN json_valid(details) THEN json_extract(details, '$.usage') END IS NOT NULL"""
_SUMMED = ("replies", *_COUNTS)
# A session's share of a run is the running total at its last entry there. So forks cost no scan.
_SHARES = f"""
    WITH RECURSIVE reach(owner, run, seq) AS (
        SELECT id, leaf_run, leaf_seq FROM sessions UNION SELECT session_id, run, seq FROM tips
        UNION SELECT owner, parent_run, parent_seq FROM reach CROSS JOIN runs USING (run)
    )
    SELECT owner, {", ".join(f"total({name}) OVER so_far AS {name}" for name in _SUMMED)} FROM (
        SELECT NULL AS owner, run, seq, {", ".join(_SUMMED)} FROM ({_REPLIES})
        UNION ALL
        SELECT owner, run, max(seq){", 0" * len(_SUMMED)} FROM reach GROUP BY owner, run
    ) WINDOW so_far AS (PARTITION BY run ORDER BY seq)"""
_GROUPS = {
    "session": ("owner", f"({_SHARES}) WHERE owner IS NOT NULL AND replies"),
    "model": ("model", f"({_REPLIES})"),
    "day": ("date(created_us / 1000000, 'unixepoch')", f"({_REPLIES})"),
}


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
    key, source = _GROUPS[by]
    sums = ", ".join(f"total({name})" for name in _SUMMED)
    rows = db.execute(f"SELECT {key} AS name, {sums} FROM {source} GROUP BY name ORDER BY name")
    return [UsageRow(name, int(count), Usage(*map(int, tokens))) for name, count, *tokens in rows]
