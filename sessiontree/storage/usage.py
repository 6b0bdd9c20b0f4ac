"""Sums the usage that is stored beside messages, without reading their bodies."""

from collections.abc import Iterable
from itertools import starmap
from typing import Any

from sessiontree.entry import Entry
from sessiontree.model.details import Usage
from sessiontree.storage import paths
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START, Point

_WITHOUT_BODY = "e.seq, e.entry_id, NULL, e.kind, e.format, 0, CAST(e.details AS BLOB), x''"


def of_branch(head: Head, leaf: Point) -> Usage:
    return _total(paths.between(head.db, _WITHOUT_BODY, START, leaf, messages_only=True))


def of_session(head: Head) -> Usage:
    """Each entry counts once, however many branches share it."""
    query = (
        f"SELECT {_WITHOUT_BODY} FROM entries e WHERE run = ? AND +seq <= ? AND details NOT NULL"
    )
    return _total(row for span in head.spans().items() for row in head.db.execute(query, span))


def _total(rows: Iterable[Any]) -> Usage:
    reported = (entry.details.usage for entry in starmap(Entry, rows) if entry.details_json)
    return sum(filter(None, reported), Usage())
