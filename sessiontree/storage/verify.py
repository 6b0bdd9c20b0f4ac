"""Checking a whole store. SQLite's own check sees neither a broken tree nor a changed body."""

import sqlite3
from collections.abc import Iterator

from sessiontree.entry import Entry
from sessiontree.errors import DamagedError
from sessiontree.model.records import Problem
from sessiontree.model.state import BODY_TYPES, Compaction
from sessiontree.storage import entries, facets, paths, sessions
from sessiontree.storage.connection import Connection, translate
from sessiontree.storage.head import Head

_ENTRY_RULES = {
    "has a parent that is missing": "p.seq IS NULL AND e.parent_entry_id IS NOT NULL",
    "is older than its parent": "p.seq >= e.seq",
    "has the wrong root": "e.root != coalesce(p.root, e.seq)",
    "has the wrong position": "e.position != coalesce(p.position, 0) + (e.kind = 'message')",
    "is in the wrong window": (
        "e.window_seq != iif(e.kind = 'compaction', e.seq, coalesce(p.window_seq, 0))"
    ),
    "is in the wrong run": """iif(e.run = e.seq,
        (r.position, r.parent_run, r.parent_seq, r.parent_position)
            IS NOT (e.position, p.run, p.seq, p.position),
        e.run IS NOT p.run OR EXISTS (SELECT 1 FROM entries b WHERE b.run = e.run
            AND b.position BETWEEN p.position AND e.position
            AND b.seq > p.seq AND b.seq < e.seq))""",
}


def problems(db: Connection) -> list[Problem]:
    found: list[Problem] = []
    for check in (_pages, _links, _contents, _pointers, _unseen):
        try:
            found.extend(check(db))
        except (sqlite3.DatabaseError, DamagedError) as error:
            typed = translate(error, db.settings)
            if not isinstance(typed, DamagedError):
                raise
            found.append(Problem(str(typed)))
    return list(dict.fromkeys(found))


def _pages(db: Connection) -> Iterator[Problem]:
    yield from (Problem(line) for line in db.column("PRAGMA integrity_check") if line != "ok")
    for table, row, parent, _ in db.execute("PRAGMA foreign_key_check"):
        yield Problem(f"row {row} of {table} refers to a missing row of {parent}")


def _links(db: Connection) -> Iterator[Problem]:
    cases = " ".join(f"WHEN {rule} THEN '{fault}'" for fault, rule in _ENTRY_RULES.items())
    rows = db.execute(
        f"""
        SELECT e.entry_id, CASE {cases} END AS fault FROM entries e
        LEFT JOIN entries p ON p.entry_id = e.parent_entry_id LEFT JOIN runs r ON r.run = e.run
        WHERE fault IS NOT NULL"""
    )
    yield from (Problem(f"entry {id!r} {fault}", entry_id=id) for id, fault in rows)
    empty = db.column(
        "SELECT runs.run FROM runs LEFT JOIN entries ON seq = runs.run WHERE seq IS NULL"
    )
    yield from (Problem(f"run {run} lacks its first entry") for run in empty)


def _contents(db: Connection) -> Iterator[Problem]:
    for *row, checksum in db.execute(f"SELECT {entries.ENTRY}, checksum FROM entries e"):
        entry = Entry(*row)
        try:
            if checksum != entries.checksum(entry.details_json, entry.body or b""):
                raise entry.damaged(ValueError("its checksum does not match"))
            _ = entry.message if entry.kind == "message" else entry.data
            if entry.kind in BODY_TYPES:
                entry.body_as(BODY_TYPES[entry.kind])
            if entry.kind == "compaction":
                _check_compaction(db, entry)
        except DamagedError as error:
            yield Problem(str(error), entry_id=entry.entry_id)


def _check_compaction(db: Connection, entry: Entry) -> None:
    compaction, place = entry.body_as(Compaction), paths.at(db, entry.seq)
    kept_ids = (compaction.first_kept_id, *compaction.kept_ids, *compaction.instruction_ids)
    for entry_id in filter(None, (*kept_ids, *(pin.entry_id for pin in compaction.pins))):
        if not paths.find_on_path(db, entry_id, place):
            raise entry.damaged(ValueError(f"it keeps {entry_id!r}, which is not on its path"))


def _pointers(db: Connection) -> Iterator[Problem]:
    rows = db.execute(
        """
        SELECT id, 'leaf' FROM sessions s LEFT JOIN entries e ON e.seq = leaf_seq
        WHERE (e.seq, e.run) IS NOT (leaf_seq, leaf_run)
        UNION ALL
        SELECT session_id, 'branch' FROM tips t LEFT JOIN entries e USING (seq)
        WHERE e.run IS NOT t.run"""
    )
    broken = dict(rows)
    for id, pointer in broken.items():
        yield Problem(f"session {id!r} has a {pointer} that is missing", session_id=id)
    for id in db.column("SELECT DISTINCT session_id FROM tips JOIN sessions ON id = session_id"):
        if id not in broken and Head(db, id, expire=False).inner_tips():
            yield Problem(f"session {id!r} has a branch that ends inside another", session_id=id)
    for info in sessions.select(db, sessions.Filter()):
        if any(facets.differences(db, info.id)):
            yield Problem(f"session {info.id!r} is filed under wrong facets", session_id=info.id)


def _unseen(db: Connection) -> Iterator[Problem]:
    ids = db.column(
        """
        SELECT entry_id FROM runs r CROSS JOIN entries e ON e.seq = (
            SELECT seq FROM entries WHERE run = r.run ORDER BY position DESC, seq DESC LIMIT 1)
        WHERE NOT EXISTS (SELECT 1 FROM runs WHERE parent_run = r.run AND parent_seq = e.seq)
        AND NOT EXISTS (SELECT 1 FROM tips WHERE run = r.run AND seq = e.seq)
        AND NOT EXISTS (SELECT 1 FROM sessions WHERE leaf_run = r.run AND leaf_seq = e.seq)"""
    )
    return (Problem(f"no session sees entry {id!r}", entry_id=id) for id in ids)
