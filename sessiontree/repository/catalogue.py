"""Creating, finding and listing sessions, and reading entries by id."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from sessiontree.entry import Entry
from sessiontree.model import ids
from sessiontree.model.arguments import require, texts
from sessiontree.model.records import SessionInfo
from sessiontree.model.transfer import Merged, Transfer
from sessiontree.model.values import clean_text, decode, whole_number
from sessiontree.modes import Handle, M, operation
from sessiontree.session import Session
from sessiontree.storage import entries, merging, paths, sessions
from sessiontree.storage.connection import Connection


class Catalogue(Handle[M]):
    @operation
    async def create(
        self,
        key: str | None = None,
        *,
        id: str | UUID | None = None,
        title: str | None = None,
        tags: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
        agent: str | None = None,
        model: str | None = None,
    ) -> Session[M]:
        """Start an empty session. A `key` is any text of your own that is unique in the store."""
        session_id = ids.new_id() if id is None else ids.parse_session_id(id)
        columns = sessions.to_columns(
            key=key,
            title=title,
            tags=tags,
            metadata={} if metadata is None else metadata,
            agent=agent,
            model=model,
        )
        await self._runner.write(lambda db: sessions.create(db, session_id, columns))
        return Session(self._runner, session_id)

    @operation
    async def get(self, id_or_key: str | UUID) -> Session[M]:
        """The session with this id, else this key, or `SessionNotFoundError`."""
        session_id = await self._runner.read(lambda db: sessions.resolve(db, id_or_key))
        return Session(self._runner, session_id)

    @operation
    async def get_or_create(
        self,
        key: str,
        *,
        title: str | None = None,
        tags: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
        agent: str | None = None,
    ) -> Session[M]:
        """The session that `get(key)` finds. If there is none, a new one with these fields."""
        key = clean_text(key, "key")
        columns = sessions.to_columns(
            key=key,
            title=title,
            tags=tags,
            metadata={} if metadata is None else metadata,
            agent=agent,
        )
        session_id = await self._runner.read(
            lambda db: sessions.lookup(db, key)
        ) or await self._runner.write(
            lambda db: sessions.lookup(db, key) or sessions.create(db, ids.new_id(), columns)
        )
        return Session(self._runner, session_id)

    @operation
    async def sessions(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        archived: bool | None = False,
        tags: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
        title: str | None = None,
        key_prefix: str | None = None,
        id_contains: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        updated_before: datetime | None = None,
        updated_after: datetime | None = None,
    ) -> list[SessionInfo]:
        """Session records, most recently updated first. `after` is the `cursor` of the last seen.

        A session must have all of the `tags` and `metadata` values, and `title` within its title.
        `archived=None` lists both kinds.
        """
        count = None if limit is None else whole_number(limit, "limit")
        exact = {"archived": archived, "agent": agent, "model": model}
        wanted = sessions.Filter(
            equal=sessions.to_columns(**{k: v for k, v in exact.items() if v is not None}),
            tags=decode(sessions.to_columns(tags=tags)["tags_json"]),
            metadata=decode(sessions.to_columns(metadata=metadata or {})["metadata_json"]),
            updated_before=ids.optional_microseconds(updated_before, "updated_before"),
            updated_after=ids.optional_microseconds(updated_after, "updated_after"),
            **sessions.to_columns(
                title=title, key_prefix=key_prefix, id_contains=id_contains, after=after
            ),
        )
        return await self._runner.read(lambda db: sessions.select(db, wanted, count))

    @operation
    async def entry(self, entry_id: str) -> Entry:
        """Any stored entry, whichever session sees it."""
        return await self._runner.read(lambda db: entries.get(db, paths.require(db, entry_id).seq))

    @operation
    async def entries(self, entry_ids: Iterable[str]) -> list[Entry]:
        """Those of these entries that exist, parents first."""
        wanted = texts(entry_ids, "entry_ids")
        return await self._runner.read(lambda db: entries.by_ids(db, wanted))

    @operation
    async def history(self, entry_id: str, *, limit: int | None = None) -> list[Entry]:
        """The messages on the path to any stored entry, or the newest `limit` of them."""
        count = None if limit is None else whole_number(limit, "limit")

        def job(db: Connection) -> list[Entry]:
            return entries.newest_messages(db, paths.require(db, entry_id), count)

        return await self._runner.read(job)

    @operation
    async def merge(self, transfer: Transfer) -> Merged:
        """Take in a session from elsewhere, whole or not at all. Doing so again changes nothing.

        Only what is missing is added. The leaf follows the other side's new work, unless this
        side has moved too: then that work becomes a branch.
        """
        require(transfer, Transfer, "transfer")
        if transfer.id is not None:
            transfer = replace(transfer, id=ids.parse_session_id(transfer.id))
        fields = ("key", "title", "tags", "metadata", "agent", "model", "archived")
        columns = sessions.to_columns(
            **{name: getattr(transfer, name) for name in (*fields, "forked_from", "forked_at")}
        )
        if transfer.created_at:
            columns["created_us"] = ids.to_microseconds(transfer.created_at, "created_at")
        return await self._runner.write(lambda db: merging.merge(db, transfer, columns))
