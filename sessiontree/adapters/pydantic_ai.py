"""A repository as Pydantic AI's `ConversationStore`.

A conversation is the session with the key `tree_key(conversation_id)`, and its entries keep the
ids that Pydantic AI gave them. The rest of its record is in the session's metadata.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from sessiontree import Details, Entry, Repository, Session, SessionInfo, Sync
from sessiontree.adapters._shared import needs_extra, require_async, session_or_none
from sessiontree.errors import ConflictError, EntryNotFoundError, InvalidInputError, NotFoundError
from sessiontree.formats.pydantic_ai import FORMAT
from sessiontree.results import Transaction

with needs_extra("pydantic-ai"):
    from pydantic import ConfigDict, TypeAdapter
    from pydantic_ai.conversation_store import (
        ConversationConflict,
        ConversationDetails,
        ConversationEntry,
        ConversationRecord,
        ConversationStore,
    )

    from sessiontree.adapters import _pydantic_messages as messages

_PREFIX = "pydantic-ai:"
_STATE, _SCOPE = "pydantic-ai:record", "pydantic-ai:scope"  # keys of the session's metadata
_RECORDS = TypeAdapter(  # In a list, because a dataclass by itself cannot be given a config.
    list[ConversationRecord], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


def tree_key(conversation_id: str) -> str:
    """The key of a conversation's session. Any session with such a key is a conversation."""
    return _PREFIX + conversation_id


class TreeConversationStore(ConversationStore):
    """Each write checks its revision and commits in one transaction.

    `delete` erases the entries that no other session needs, and rewrites the file so that their
    text is gone. With `scrub=False`, that rewrite is left for a later `repo.scrub()`.
    """

    def __init__(self, repo: Repository, *, scrub: bool = True) -> None:
        require_async(repo, Repository, "repo")
        self.repo = repo
        self._scrub = scrub

    async def read_record(self, conversation_id: str) -> ConversationRecord | None:
        def read(repo: Repository[Sync]) -> ConversationRecord | None:
            session = session_or_none(repo, tree_key(conversation_id))
            return _record(repo, session.info()) if session else None

        return await self.repo.snapshot(read)

    async def read_records(
        self, *, scope: str | None = None, limit: int | None = None
    ) -> Sequence[ConversationRecord]:
        def read(repo: Repository[Sync]) -> list[ConversationRecord]:
            # A new title moves a session up, but not its record, so the newest may be further on.
            wanted, after = {} if scope is None else {_SCOPE: scope}, None
            records: list[ConversationRecord] = []
            while page := repo.sessions(
                key_prefix=_PREFIX,
                metadata=wanted,
                archived=None,
                limit=None if limit is None else limit + 1,
                after=after,
            ):
                records += [_record(repo, info) for info in page]
                records.sort(key=lambda record: record.updated_at, reverse=True)
                records, after = records[:limit], page[-1].cursor
                if not limit or records[-1].updated_at > page[-1].updated_at:
                    break
            return records

        return await self.repo.snapshot(read)

    async def write_record(
        self,
        record: ConversationRecord,
        *,
        new_entries: Sequence[ConversationEntry] = (),
        expected_revision: str | None,
    ) -> None:
        dumped = messages.dump([entry.message for entry in new_entries])
        fields = _fields(record)

        def write(repo: Repository[Sync]) -> None:
            session, stored = _checked(repo, record.conversation_id, expected_revision)
            session = session or _create(repo, record)
            head_id = stored.head_id if stored else _head_id(session)
            head_id = _append(session, head_id, new_entries, dumped)
            for tip in set(record.branches).difference(stored.branches if stored else ()):
                session.adopt(tip)
                head_id = tip
            if head_id != record.head_id:
                _move(session, record.head_id)
            kept = stored or record  # A save never changes the title or the metadata.
            session.update(
                title=kept.title, metadata=_metadata(session, fields, record.scope, kept)
            )

        try:
            await self.repo.atomic(write)
        except (EntryNotFoundError, ConflictError) as error:
            raise ConversationConflict(record.conversation_id) from error

    async def write_details(
        self,
        conversation_id: str,
        details: ConversationDetails,
        *,
        expected_revision: str,
        expected: ConversationDetails | None = None,
    ) -> ConversationRecord:
        def write(repo: Repository[Sync]) -> ConversationRecord:
            session, stored = _checked(repo, conversation_id, expected_revision)
            if not (session and stored) or replace(stored, **expected or {}) != stored:
                raise ConversationConflict(conversation_id)
            record = replace(stored, **details)
            metadata = _metadata(session, _fields(record), record.scope, record)
            session.update(title=record.title, metadata=metadata)
            return _record(repo, session.info())

        return await self.repo.atomic(write)

    async def delete_record(self, conversation_id: str, *, expected_revision: str) -> None:
        def delete(repo: Repository[Sync]) -> None:
            session, _ = _checked(repo, conversation_id, expected_revision)
            if session is None:
                raise ConversationConflict(conversation_id)
            repo.delete(session.id, scrub=self._scrub)

        await self.repo.atomic(delete)

    async def _history_of(
        self, record: ConversationRecord, *, limit: int | None = None, up_to: str | None = None
    ) -> list[ConversationEntry] | None:
        """A shortcut for `read_history`, which is not told the session and so misses its cache."""

        def read(repo: Repository[Sync]) -> list[Entry]:
            session = session_or_none(repo, tree_key(record.conversation_id))
            return session.history() if session else []

        if limit is None and up_to is None:
            stored = await self.repo.snapshot(read)
            if stored and stored[-1].entry_id == record.head_id:
                return _linked(stored)
        return await super()._history_of(record, limit=limit, up_to=up_to)

    async def read_entry(self, entry_id: str) -> ConversationEntry:
        found = await self.read_history(entry_id, limit=1)
        if not found or found[0].id != entry_id:
            raise EntryNotFoundError(f"entry {entry_id!r} is not a message", entry_id=entry_id)
        return found[0]

    async def read_history(
        self, head_id: str | None, *, limit: int | None = None
    ) -> list[ConversationEntry]:
        if head_id is None or limit == 0:
            return []
        # One more gives the first its parent, which may not be the entry just before it.
        stored = await self.repo.history(head_id, limit=None if limit is None else limit + 1)
        return _linked(stored)[-(limit or 0) :]


def _linked(stored: list[Entry]) -> list[ConversationEntry]:
    parent_ids = [None, *[entry.entry_id for entry in stored]]
    return [
        ConversationEntry(id=entry.entry_id, parent_id=parent_id, message=message)
        for entry, parent_id, message in zip(
            stored, parent_ids, messages.load(stored), strict=False
        )
    ]


def _checked(
    repo: Repository[Sync], conversation_id: str, revision: str | None
) -> tuple[Session[Sync] | None, ConversationRecord | None]:
    session = session_or_none(repo, tree_key(conversation_id))
    stored = _record(repo, session.info()) if session else None
    if (stored.revision if stored else None) != revision:
        raise ConversationConflict(conversation_id)
    return session, stored


def _create(repo: Repository[Sync], record: ConversationRecord) -> Session[Sync]:
    key = tree_key(record.conversation_id)
    if record.forked_from is not None and record.forked_at:
        with suppress(NotFoundError):  # The source may be gone while other forks keep its entries.
            return repo.get(tree_key(record.forked_from)).fork(at=record.forked_at, key=key)
    return repo.create(key)


def _append(
    session: Session[Sync],
    head_id: str | None,
    entries: Sequence[ConversationEntry],
    dumped: list[tuple[Any, Details | None]],
) -> str | None:
    """Store the entries and return the new head. A compaction after the old head stays in force."""
    with session.transaction() as tx:
        for entry, (data, details) in zip(entries, dumped, strict=True):
            if entry.parent_id != head_id:
                _move(tx, entry.parent_id)
            tx.append(data, format=FORMAT, entry_id=entry.id, details=details)
            head_id = entry.id
    return head_id


def _move(session: Session[Sync] | Transaction, entry_id: str | None) -> None:
    if entry_id is None:
        session.clear()
    else:
        session.adopt(entry_id)


def _head_id(session: Session[Sync]) -> str | None:
    return next((entry.entry_id for entry in session.history(limit=1)), None)


def _fields(record: ConversationRecord) -> dict[str, Any]:
    apart = {0: {"title", "metadata", "scope"}}
    fields: dict[str, Any] = _RECORDS.dump_python([record], mode="json", exclude=apart)[0]
    return fields


def _metadata(
    session: Session[Sync], fields: dict[str, Any], scope: str | None, kept: ConversationRecord
) -> dict[str, Any]:
    """The app's own metadata is at the top level, where `repo.sessions` can filter on it."""
    own = kept.metadata or {}
    if reserved := own.keys() & {_STATE, _SCOPE}:
        raise InvalidInputError(f"the metadata key {min(reserved)!r} is reserved", field="metadata")
    state = {"session_id": session.id, "has_metadata": kept.metadata is not None, "fields": fields}
    return own | {_SCOPE: scope, _STATE: state}


def _record(repo: Repository[Sync], info: SessionInfo) -> ConversationRecord:
    """The saved record, brought up to date with whatever was done to the session directly."""
    metadata = info.metadata
    state, scope = metadata.pop(_STATE, {}), metadata.pop(_SCOPE, None)
    fields = {"head_id": None, "updated_at": info.updated_at.isoformat(), **state.get("fields", {})}
    saved_as, saved_head_id = fields.get("conversation_id"), fields["head_id"]
    head_id = info.leaf_id if info.leaf_id == saved_head_id else _head_id(repo.get(info.id))
    if state.get("session_id") != info.id:  # A fork made by `session.fork`, or never saved.
        fields |= {
            "revision": f"{info.id}@{head_id}",
            "updated_at": info.updated_at.isoformat(),
            "forked_from": saved_as,
            "forked_at": head_id if info.forked_at == info.leaf_id else info.forked_at,
            "branches": [],
            "branch_deferred_tool_requests": {},
        }
    if head_id != saved_head_id:  # A copy that was loaded before this must not be saved over it.
        fields |= {
            "revision": f"{fields['revision']}@{head_id}",
            "updated_at": info.updated_at.isoformat(),
            "deferred_tool_requests": None,
        }
    if tips := fields["branches"]:
        alive = {entry.entry_id for entry in repo.entries(tips)}
        fields["branches"] = [tip for tip in tips if tip in alive]
    fields |= {
        "conversation_id": (info.key or "").removeprefix(_PREFIX),
        "head_id": head_id,
        "scope": scope,
        "title": info.title,
        "metadata": metadata if metadata or state.get("has_metadata") else None,
    }
    return _RECORDS.validate_json(msgspec.json.encode([fields]))[0]
