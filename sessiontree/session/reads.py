"""Reading a session's tree. Each read sees one snapshot, and holds nothing open afterwards."""

from collections.abc import Iterable

from sessiontree.entry import Entry
from sessiontree.model.arguments import texts
from sessiontree.model.records import Node, SessionInfo
from sessiontree.model.values import Value, clean_text, whole_number
from sessiontree.modes import M, operation
from sessiontree.session.base import SessionBase
from sessiontree.storage import entries, marks, navigation, paths, sessions, views
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START, Point


class Siblings(Value, frozen=True):
    """The entries that share a parent, oldest first. The one asked about is `number` of them."""

    entries: tuple[Entry, ...]
    number: int

    def __str__(self) -> str:
        return f"{self.number} of {len(self.entries)}"


class Diff(Value, frozen=True):
    """Two branches from where they part."""

    ancestor: Entry | None
    left: tuple[Entry, ...]
    right: tuple[Entry, ...]


class TreeReads(SessionBase[M]):
    @operation
    async def info(self) -> SessionInfo:
        """The session's title, tags, metadata, times and counts."""
        return await self._read(sessions.info)

    @operation
    async def history(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        at: str | None = None,
        first: int | None = None,
    ) -> list[Entry]:
        """The path's messages, oldest first, including those behind a compaction.

        `limit` keeps the newest, and `before` is an entry to page back from. `at` reads the path
        to another entry than the leaf, and `first` ends the path after so many messages.
        """
        count = None if limit is None else whole_number(limit, "limit")
        end = None if first is None else whole_number(first, "first")

        def look(head: Head) -> list[Entry]:
            leaf = head.leaf_or(at)
            if before is not None:
                leaf = paths.parent(head.db, head.require(before))
            if end is not None:
                leaf = paths.prefix(head.db, leaf, end)
            if count is None or count >= leaf.position:
                return views.history(head, leaf)
            return entries.newest_messages(head.db, leaf, count)

        return await self._read(look)

    @operation
    async def path(self, *, at: str | None = None) -> list[Entry]:
        """Like `history()`, with the entries of every kind."""
        return await self._read(lambda head: entries.between(head.db, START, head.leaf_or(at)))

    @operation
    async def entry(self, entry_id: str) -> Entry:
        """An entry on any of the session's branches."""
        return await self._read(lambda head: entries.get(head.db, head.require(entry_id).seq))

    @operation
    async def find(self, message_ids: Iterable[str]) -> dict[str, Entry]:
        """For each `message_id` that is on any of the session's branches, its newest entry."""
        wanted = texts(message_ids, "message_ids")

        def look(head: Head) -> dict[str, Entry]:
            found = {each: navigation.with_message_id(head, each) for each in wanted}
            return {message_id: entry for message_id, entry in found.items() if entry}

        return await self._read(look)

    @operation
    async def recent(self, count: int) -> list[Entry]:
        """The context's last `count` messages, pruned and clipped, at a cost that follows `count`.

        A summary or another message that has no entry of its own has the id of its compaction.
        """
        count = whole_number(count, "count")
        return await self._read(lambda head: views.recent(head, count)) if count else []

    @operation
    async def leaf(self) -> Entry | None:
        """The entry that the next one will follow."""
        return await self._read(lambda head: _entry_or_none(head, head.leaf))

    @operation
    async def leaves(self) -> list[Entry]:
        """The tip of each branch, oldest first."""
        return await self._read(navigation.leaves)

    @operation
    async def children(self, entry_id: str | None) -> list[Entry]:
        """The entries directly under one, oldest first. None gives the first entries."""
        return await self._read(
            lambda head: navigation.children(
                head, START if entry_id is None else head.require(entry_id)
            )
        )

    @operation
    async def siblings(self, entry_id: str) -> Siblings:
        """An entry among its alternatives: `str()` of the result reads "2 of 3"."""

        def look(head: Head) -> Siblings:
            point = head.require(entry_id)
            found = navigation.siblings(head, point)
            return Siblings(tuple(found), [entry.seq for entry in found].index(point.seq) + 1)

        return await self._read(look)

    @operation
    async def common_ancestor(self, one: str, other: str) -> Entry | None:
        """The last entry that the paths to two entries share."""
        return await self._read(
            lambda head: _entry_or_none(
                head, paths.common_ancestor(head.db, head.require(one), head.require(other))
            )
        )

    @operation
    async def diff(self, left: str, right: str) -> Diff:
        """What is on the path to one entry and not the other's."""

        def look(head: Head) -> Diff:
            tips = head.require(left), head.require(right)
            fork = paths.common_ancestor(head.db, *tips)
            one, other = (tuple(entries.between(head.db, fork, tip)) for tip in tips)
            return Diff(_entry_or_none(head, fork), one, other)

        return await self._read(look)

    @operation
    async def outline(self, *, id_contains: str = "") -> list[Node]:
        """Every entry that the session sees, parents first, without reading any body."""
        part = clean_text(id_contains, "id_contains")
        return await self._read(lambda head: navigation.outline(head, part))

    @operation
    async def labels(self) -> dict[str, str]:
        """The labels, by entry id."""
        return await self._read(marks.labels)

    @operation
    async def exclusions(self) -> frozenset[str]:
        """The ids of the entries that are kept from the model, on any branch."""
        return await self._read(marks.excluded_ids)

    @operation
    async def forks(self) -> list[SessionInfo]:
        """The sessions that were forked from this one, most recently updated first."""
        wanted = sessions.Filter({"forked_from": self._id})
        return await self._read(lambda head: sessions.select(head.db, wanted))

    @operation
    async def origin(self) -> SessionInfo | None:
        """The session that this one was forked from, if there is one and it still exists."""

        def look(head: Head) -> SessionInfo | None:
            source = sessions.select(head.db, sessions.Filter({"s.id": head.forked_from}))
            return source[0] if source else None

        return await self._read(look)


def _entry_or_none(head: Head, point: Point) -> Entry | None:
    return None if point is START else entries.get(head.db, point.seq)
