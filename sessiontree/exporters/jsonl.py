"""Whole trees as JSON Lines, a few entries at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any
from uuid import UUID

import msgspec

from sessiontree import Entry, Repository, Session, SessionInfo, Sync
from sessiontree.errors import ConflictError
from sessiontree.exporters import records
from sessiontree.results import Node

Named = Session[Any] | SessionInfo | str | UUID

_ENTRIES_PER_READ = 32
_encode_lines = msgspec.json.Encoder().encode_lines


def session_ids(repo: Repository[Sync], named: Iterable[Named] | Named | None) -> list[str]:
    """Oldest first, so that a source precedes its forks."""
    if named is None:
        infos = repo.sessions(archived=None)
    else:
        each = [named] if isinstance(named, (Session, SessionInfo, str, UUID)) else named
        infos = [
            repo.get(n.id if isinstance(n, (Session, SessionInfo)) else n).info() for n in each
        ]
    return [session_id for _, session_id in sorted({(info.created_at, info.id) for info in infos})]


def write(repo: Repository[Sync], file: IO[bytes], ids: list[str]) -> None:
    file.write(_encode_lines([records.Header(records.VERSION)]))
    written: set[str] = set()
    for session_id in ids:
        repo.get(session_id).leaf()  # Seals a reply that a crash cut off, as a snapshot cannot.
        info, outline = repo.snapshot(partial(_look, session_id))
        nodes = [node for node in outline if node.entry_id not in written]
        for start in range(0, len(nodes), _ENTRIES_PER_READ):
            file.write(_encode_lines(_entries(repo, nodes[start : start + _ENTRIES_PER_READ])))
        written.update(node.entry_id for node in nodes)
        file.write(_encode_lines([_session(info, outline)]))
    file.write(_encode_lines([records.End(len(ids))]))


def _look(session_id: str, repo: Repository[Sync]) -> tuple[SessionInfo, list[Node]]:
    session = repo.get(session_id)
    return session.info(), session.outline()


def _entries(repo: Repository[Sync], nodes: list[Node]) -> Iterator[records.EntryRecord]:
    entries = repo.entries(node.entry_id for node in nodes)
    if len(entries) != len(nodes):
        raise ConflictError("entries were erased during the export: export again")
    return map(_entry, entries, nodes)


def _entry(entry: Entry, node: Node) -> records.EntryRecord:
    _ = entry.data, entry.details  # Damage is named here, instead of spoiling the file.
    record = records.EntryRecord(
        id=entry.entry_id,
        parent=entry.parent_entry_id,
        kind=entry.kind,
        format=entry.format,
        created_us=entry.created_us,
        message_id=node.message_id,
        skipped=node.skipped,
        data=msgspec.Raw(entry.body),
    )
    if entry.details_json:
        record.details = msgspec.Raw(entry.details_json)
    return record


def _session(info: SessionInfo, outline: list[Node]) -> records.SessionRecord:
    parents = {node.parent_entry_id for node in outline}
    return records.SessionRecord(
        leaf=info.leaf_id,
        tips=tuple(node.entry_id for node in outline if node.entry_id not in parents),
        labels={node.entry_id: node.label for node in outline if node.label},
        excluded=tuple(node.entry_id for node in outline if node.excluded),
        **{name: getattr(info, name) for name in records.SAME_FIELDS},
    )
