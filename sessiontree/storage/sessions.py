"""Session rows: creating, finding, changing and listing them."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from math import isqrt
from typing import Any
from uuid import UUID

import msgspec

from sessiontree.errors import ConflictError, DamagedError, InvalidInputError, SessionNotFoundError
from sessiontree.model import ids
from sessiontree.model.records import SessionInfo
from sessiontree.model.values import Value, clean_text, decode, encode, encode_as, same_json
from sessiontree.storage import facets, marks, paths
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import NEXT_UPDATE, Head, has_expired
from sessiontree.storage.paths import START, Point

Columns = dict[str, Any]
Condition = tuple[Any, ...]  # SQL, then its parameters

_MOST_FACETS = 8  # that one listing narrows by
_SORTING_COST = 4  # of a session, beside passing over it
_INHERITED = ("title", "agent", "model", "tags_json", "metadata_json")
_INFO = """
    SELECT s.id, key, title, CAST(tags_json AS BLOB), CAST(metadata_json AS BLOB), agent, model,
        archived, s.created_us, updated_us, e.position, e.entry_id, revision, forked_from, forked_at
    FROM sessions s LEFT JOIN entries e ON e.seq = s.leaf_seq"""


def to_columns(**fields: Any) -> Columns:
    """Check and encode the fields of `SessionInfo` that are not `UNSET`."""
    columns: Columns = {}
    for name, value in fields.items():
        if value is msgspec.UNSET:
            continue
        if name == "metadata":
            columns["metadata_json"] = encode_as(value, dict[str, Any], name).decode()
        elif name == "tags":
            is_collection = isinstance(value, Iterable) and not isinstance(value, (str, Mapping))
            tags = list(value) if is_collection else value
            columns["tags_json"] = encode_as(tags, list[str], name).decode()
        elif name == "archived":
            columns[name] = bool(value)
        else:
            columns[name] = None if value is None else clean_text(value, name)
    return columns


def create(db: Connection, session_id: str, columns: Columns, leaf: Point = START) -> str:
    now = ids.now()
    row = {
        "id": session_id,
        "leaf_seq": leaf.seq or None,
        "leaf_run": leaf.run or None,
        "revision": 0,
        "created_us": now,
        "archived": False,
        "tags_json": "[]",
        "metadata_json": "{}",
        **columns,
    }
    try:
        db.execute(
            f"INSERT INTO sessions (updated_us, {', '.join(row)})"
            f" VALUES ({NEXT_UPDATE}{', ?' * len(row)})",
            (now, *row.values()),
        )
    except sqlite3.IntegrityError as error:
        taken = "id" if error.sqlite_errorcode == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY else "key"
        raise _taken(taken, row.get(taken)) from error
    facets.add(db, session_id, row)
    return session_id


def fork(head: Head, leaf: Point, fork_id: str, columns: Columns) -> str:
    db = head.db
    inherited = db.one(f"SELECT {', '.join(_INHERITED)} FROM sessions WHERE id = ?", (head.id,))
    origin = {"forked_from": head.id, "forked_at": leaf.entry_id}
    create(db, fork_id, dict(zip(_INHERITED, inherited, strict=True)) | origin | columns, leaf)
    marks.pass_exclusions(head, fork_id, leaf)
    return fork_id


def update(head: Head, columns: Columns) -> None:
    if not columns:
        return
    assignments = ", ".join(f"{name} = ?" for name in columns)
    try:
        head.db.execute(
            f"UPDATE sessions SET {assignments} WHERE id = ?", (*columns.values(), head.id)
        )
    except sqlite3.IntegrityError as error:
        raise _taken("key", columns.get("key")) from error
    if not columns.keys().isdisjoint(facets.COLUMNS):
        facets.refresh(head.db, head.id)
    head.changed = True


def find(db: Connection, column: str, value: str | None) -> str | None:
    session_id: str | None = db.value(f"SELECT id FROM sessions WHERE {column} = ?", (value,))
    return session_id


def lookup(db: Connection, id_or_key: str) -> str | None:
    return find(db, "id", id_or_key.lower()) or find(db, "key", id_or_key)


def resolve(db: Connection, id_or_key: str | UUID) -> str:
    name = clean_text(str(id_or_key) if isinstance(id_or_key, UUID) else id_or_key, "session")
    session_id = lookup(db, name)
    if session_id is None:
        raise SessionNotFoundError(f"no session has the id or key {name!r}", session_id=name)
    return session_id


def info(head: Head) -> SessionInfo:
    return _to_info(head.db, head.db.one(f"{_INFO} WHERE s.id = ?", (head.id,)))


def seeing(db: Connection, point: Point) -> list[str]:
    """The ids of the sessions that see an entry, oldest first."""
    return db.column(
        f"""{paths.BELOW}
        SELECT id FROM sessions WHERE id IN (
            SELECT session_id FROM below CROSS JOIN tips USING (run) WHERE seq >= first_seq
            UNION
            SELECT id FROM below CROSS JOIN sessions ON leaf_run = run WHERE leaf_seq >= first_seq
        ) ORDER BY created_us, id""",
        {"run": point.run, "seq": point.seq},
    )


class Filter(Value, frozen=True):
    """Conditions on a listing, all of which must hold."""

    equal: Mapping[str, Any] = {}
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = {}
    title: str | None = None
    key_prefix: str | None = None
    id_contains: str | None = None
    updated_before: int | None = None
    updated_after: int | None = None
    after: str | None = None


def select(db: Connection, wanted: Filter, limit: int | None = None) -> list[SessionInfo]:
    """Most recently updated first."""
    conditions = [("TRUE",), *_conditions(wanted), *_indexed_conditions(db, wanted, limit)]
    where = " AND ".join(sql for sql, *_ in conditions)
    rows = db.execute(
        f"{_INFO} WHERE {where} ORDER BY updated_us DESC, s.id DESC",
        [value for _, *values in conditions for value in values],
    )
    title = (wanted.title or "").casefold()
    titled = (_to_info(db, row) for row in rows if title in (row[2] or "").casefold())
    return list(islice((found for found in titled if _has_values(found, wanted)), limit))


def _conditions(wanted: Filter) -> Iterator[Condition]:
    yield from ((f"{name} = ?", value) for name, value in wanted.equal.items())
    if wanted.title:  # SQL knows the case of ASCII only, so it lets all other titles by.
        is_not_ascii = "length(title) != length(CAST(title AS BLOB))"
        yield f"(instr(lower(title), ?) OR {is_not_ascii})", wanted.title.casefold()
    if wanted.id_contains is not None:
        yield "s.id IN (SELECT id FROM sessions WHERE instr(id, ?))", wanted.id_contains
    if wanted.updated_before is not None:
        yield "updated_us < ?", wanted.updated_before
    if wanted.updated_after is not None:
        yield "updated_us > ?", wanted.updated_after
    if wanted.after is not None:
        yield "(updated_us, s.id) < (?, ?)", *_parse(wanted.after)


def _indexed_conditions(db: Connection, wanted: Filter, limit: int | None) -> Iterator[Condition]:
    """Sort the sessions of the narrowest index, unless all are so wide that a page is soon found.

    An index cannot be in the order of recency itself, as every append would have to write to it.
    """
    sources: list[Condition] = []
    for facet in islice(facets.of(wanted.tags, wanted.metadata, wanted.equal), _MOST_FACETS):
        yield "EXISTS (SELECT 1 FROM facets WHERE session_id = s.id AND facet = ?)", facet
        sources.append(("SELECT session_id FROM facets WHERE facet = ?", facet))
    if (prefix := wanted.key_prefix) is not None:
        yield "+key >= ? AND +key < ? || x'ff'", prefix, prefix
        sources.append(
            ("SELECT id FROM sessions WHERE key >= ? AND key < ? || x'ff'", *[prefix] * 2)
        )
    if not sources:
        return
    total = db.value("SELECT max(rowid) FROM sessions") or 0
    wide = total if limit is None else isqrt(total * min(limit, total) // _SORTING_COST)
    size, (sql, *values) = min(
        (db.value(f"SELECT count(*) FROM ({sql} LIMIT ?)", (*values, wide)), (sql, *values))
        for sql, *values in sources
    )
    if size < wide:
        yield f"s.id IN ({sql})", *values


def _has_values(found: SessionInfo, wanted: Filter) -> bool:
    return set(wanted.tags) <= set(found.tags) and all(
        name in found.metadata
        and same_json(encode(found.metadata[name], name), encode(value, name))
        for name, value in wanted.metadata.items()
    )


def _to_info(db: Connection, row: Any) -> SessionInfo:
    id, key, title, tags, metadata, agent, model, archived, created, updated, *rest = row
    count, leaf_id, revision, forked_from, forked_at = rest
    if has_expired(db, updated):
        count = leaf_id = None
    try:
        tags, metadata = tuple(decode(tags)), decode(metadata)
    except (ValueError, TypeError) as error:
        raise DamagedError(f"session {id!r} is damaged: {error}", session_id=id) from error
    return SessionInfo(
        id, key, title, tags, metadata, agent, model, bool(archived), ids.to_datetime(created),
        ids.to_datetime(updated), count or 0, leaf_id, revision, forked_from, forked_at,
        cursor=f"{updated}:{id}",
    )  # fmt: skip


def _parse(cursor: str) -> tuple[int, str]:
    updated, _, session_id = cursor.partition(":")
    if not (session_id and updated.removeprefix("-").isdecimal() and len(updated) < 19):
        raise InvalidInputError(f"{cursor!r} is not the cursor of a session", field="after")
    return int(updated), session_id


def _taken(name: str, value: object) -> ConflictError:
    return ConflictError(f"another session has the {name} {value!r}", field=name)
