"""A session and its forks, read as one tree."""

from contextlib import suppress
from typing import NamedTuple

from sessiontree import Entry, Message, Repository, Session, SessionInfo, Sync
from sessiontree.errors import EntryNotFoundError


class Place(NamedTuple):
    """An entry. Without one, the start of the tree or the point where a fork sets out."""

    entry: Entry | None
    parent: int
    member: int  # the first session that sees it


class Member(NamedTuple):
    info: SessionInfo
    leaf: int
    excluded_ids: frozenset[str]


class Family:
    """`places` come parents first, and `members` sources first. Build it inside a snapshot."""

    def __init__(self, repo: Repository[Sync], session_id: str) -> None:
        self.places = [Place(None, -1, 0)]
        self.members: list[Member] = []
        self.index: dict[str | None, int] = {None: 0}  # of each entry's place
        self.labels: dict[str, list[str]] = {}
        self._outsets: dict[tuple[int, int], int] = {}
        self._messages: dict[int, Message] = {}
        queue, seen = [session_id], {session_id}
        for member_id in queue:
            session = repo.get(member_id)
            self._add(repo, session)
            # Imported sessions can name each other as their source.
            forks = sorted({fork.id for fork in session.forks()} - seen)
            seen.update(forks)
            queue += forks

    def message(self, index: int) -> Message:
        if index not in self._messages:
            entry = self.places[index].entry
            assert entry is not None
            self._messages[index] = entry.message
        return self._messages[index]

    def excluded_at(self, index: int) -> frozenset[str]:
        return self.members[self.places[index].member].excluded_ids

    def path(self, index: int) -> list[Entry]:
        entries = []
        while index > 0:
            entry, index, _ = self.places[index]
            if entry:
                entries.append(entry)
        return entries[::-1]

    def _add(self, repo: Repository[Sync], session: Session[Sync]) -> None:
        member, info = len(self.members), session.info()
        for entry in self._new_entries(repo, session, info):
            parent = self._own_place(entry.parent_entry_id, member)
            self.index[entry.entry_id] = len(self.places)
            self.places.append(Place(entry, parent, member))
        for entry_id, label in session.labels().items():
            self.labels.setdefault(entry_id, []).append(label)
        leaf = self._own_place(info.leaf_id, member)
        self.members.append(Member(info, leaf, session.exclusions()))

    def _new_entries(
        self, repo: Repository[Sync], session: Session[Sync], info: SessionInfo
    ) -> list[Entry]:
        if not self.members:
            return repo.entries(node.entry_id for node in session.outline())
        # A fork costs nothing for what it shares: its path is read in one go, then its tips.
        found: dict[str, Entry] = {}
        if info.leaf_id and info.forked_at and info.forked_at in self.index:
            with suppress(EntryNotFoundError):  # The fork has deleted that branch.
                own = session.diff(info.forked_at, info.leaf_id).right
                found = {e.entry_id: e for e in own if e.entry_id not in self.index}
        for tip in session.leaves():
            entry_id: str | None = tip.entry_id
            while entry_id and entry_id not in self.index and entry_id not in found:
                found[entry_id] = repo.entry(entry_id)
                entry_id = found[entry_id].parent_entry_id
        return sorted(found.values(), key=lambda entry: entry.seq)

    def _own_place(self, entry_id: str | None, member: int) -> int:
        """The place of an entry, or if an earlier session has it, of this one's outset from it."""
        index = self.index[entry_id]
        if self.places[index].member == member:
            return index
        if (index, member) not in self._outsets:
            self._outsets[index, member] = len(self.places)
            self.places.append(Place(None, index, member))
        return self._outsets[index, member]
