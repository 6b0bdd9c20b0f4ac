"""Counts and token usage over the whole store."""

from typing import Literal

from sessiontree.model.details import Usage
from sessiontree.model.records import Stats, UsageRow
from sessiontree.storage.connection import Connection

Grouping = Literal["session", "model", "day"]

_KEYS: dict[str, str] = {
    "session": "owner",
    "model": "json_extract(details, '$.model')",
    "day": "date(created_us / 1000000, 'unixepoch')",
}
_TOKENS = ", ".join(f"total(json_extract(details, '$.usage.{f}'))" for f in Usage.__struct_fields__)
_SEEN = """
    WITH RECURSIVE reach(owner, run, seq) AS (
        SELECT id, leaf_run, leaf_seq FROM sessions UNION SELECT session_id, run, seq FROM tips
        UNION SELECT owner, parent_run, parent_seq FROM reach CROSS JOIN runs USING (run)
    ), span AS (SELECT owner, run, max(seq) AS last_seq FROM reach GROUP BY owner, run)"""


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
    prelude, source = "", "entries"
    if by == "session":
        prelude = _SEEN
        source = "span CROSS JOIN entries e ON e.run = span.run AND +e.seq <= last_seq"
    rows = db.execute(
        f"{prelude} SELECT {_KEYS[by]} AS name, count(*), {_TOKENS} FROM {source}"
        " WHERE CASE WHEN json_valid(details) THEN json_extract(details, '$.usage') END IS NOT NULL"
        " GROUP BY name ORDER BY name"
    )
    return [UsageRow(key, replies, Usage(*map(int, tokens))) for key, replies, *tokens in rows]
