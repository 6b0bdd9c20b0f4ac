"""An index of sessions by their tags, plain metadata values, agent, model and being archived.

A facet is a hash of one of those, so it only narrows a listing down. No append touches one.
"""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from sessiontree.model.values import decode
from sessiontree.storage.connection import Connection

COLUMNS = ("tags_json", "metadata_json", "agent", "model", "archived")


def of(tags: Iterable[str], metadata: Mapping[str, Any], fields: Mapping[str, Any]) -> set[int]:
    facets = [f"#{tag}" for tag in tags]
    facets += [f"{k}={v}" for k, v in metadata.items() if not isinstance(v, (dict, list, float))]
    facets += [f"{name}:{fields[name]}" for name in ("agent", "model") if fields.get(name)]
    facets += ["archived"] if fields.get("archived") else []
    return {zlib.crc32(facet.encode()) for facet in facets}


def add(db: Connection, session_id: str, row: Mapping[str, Any]) -> None:
    """Call with a new session's columns."""
    _insert(db, session_id, _of_row(row))


def refresh(db: Connection, session_id: str) -> None:
    """Call after one of `COLUMNS` has changed."""
    missing, stale = differences(db, session_id)
    _insert(db, session_id, missing)
    for facet in stale:
        db.execute("DELETE FROM facets WHERE session_id = ? AND facet = ?", (session_id, facet))


def differences(db: Connection, session_id: str) -> tuple[set[int], set[int]]:
    """The facets that a session lacks, and those that it should not have."""
    row = db.one(f"SELECT {', '.join(COLUMNS)} FROM sessions WHERE id = ?", (session_id,))
    wanted = _of_row(dict(zip(COLUMNS, row, strict=True)))
    stored = set(db.column("SELECT facet FROM facets WHERE session_id = ?", (session_id,)))
    return wanted - stored, stored - wanted


def _of_row(row: Mapping[str, Any]) -> set[int]:
    return of(decode(row["tags_json"]), decode(row["metadata_json"]), row)


def _insert(db: Connection, session_id: str, facets: set[int]) -> None:
    for facet in facets:
        db.execute("INSERT INTO facets VALUES (?, ?)", (session_id, facet))
