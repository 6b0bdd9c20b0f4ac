"""Building the tree of one conversation, with ids that are the same on every import.

An entry's id is a hash of its parent's id, its content and the name that its tool gave it. So a
file that has grown repeats the ids that are stored, and a fork's copy of a history is that history.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from sessiontree import Details, Message, Usage
from sessiontree.importers.spool import Spool
from sessiontree.transfer import (
    NEUTRAL,
    Compaction,
    NewEntry,
    Role,
    Transfer,
    checked_body,
    encode_parsed,
    hashed_id,
    to_microseconds,
)

START = -1
"""The place before the first entry. Every other place is an entry's number in the tree."""

_STEM_LENGTH = 8  # All ids of a tree start alike, which keeps them together in the index.
_LARGEST_COUNT = 10**12


class Tree:
    def __init__(self, tool: str, spool: Spool, seed: str = "") -> None:
        self.seed = seed  # keeps apart the conversations that begin with the same words
        self.leaf = START
        self.ids: list[str] = []
        self.parents = array("i")
        self._depths = array("i")
        self.windows = array("i")  # for each entry, the latest compaction on its path
        self.excluded: list[str] = []
        self.model: str | None = None
        self._tool, self._spool = tool, spool
        self._generations = {START: 0}
        self._twins: Counter[str] = Counter()
        self._first_time: datetime | None = None
        self._last_time = datetime.min.replace(tzinfo=UTC)

    def id_for(self, parent: int, name: str, content: bytes, version: int = 0) -> str:
        above = self.seed if parent == START else self.ids[parent]
        digest = sha256(f"{above}\0{name}\0".encode(errors="replace"))
        digest.update(content)
        own = digest.hexdigest()
        if parent == START:
            return hashed_id(own[-_STEM_LENGTH:], 0, own, version)
        return hashed_id(above[:_STEM_LENGTH], self._depths[parent] + 1, own, version)

    def add_json(
        self, parent: int, name: str, format: str, data: Any, details: Details | None = None
    ) -> int:
        """Add a message in a provider's format under `parent`. It becomes the leaf."""
        body, role = checked_body("message", format, data)
        return self.add(parent, self.id_for(parent, name, body), format, body, role, details)

    def add_message(self, parent: int, name: str, message: Message, details: Details) -> int:
        body = encode_parsed(message)
        entry_id = self.id_for(parent, name, body)
        return self.add(parent, entry_id, NEUTRAL, body, message.role, details)

    def add_state(self, parent: int, name: str, kind: str, data: Any, time: datetime | None) -> int:
        """Add an entry that is not a message."""
        body, _ = checked_body(kind, NEUTRAL, data)
        entry_id = self.id_for(parent, name, body)
        return self.add(parent, entry_id, NEUTRAL, body, None, None, kind, time)

    def add_compaction(self, parent: int, name: str, time: datetime | None, **fields: Any) -> int:
        previous = self.window_of(parent)
        generation = self._generations[previous] + 1
        body = Compaction(generation=generation, previous_id=self.id_of(previous), **fields)
        place = self.add_state(parent, name, "compaction", body, time)
        self.windows[place], self._generations[place] = place, generation
        return place

    def add(
        self,
        parent: int,
        entry_id: str,
        format: str,
        body: bytes,
        role: Role | None,
        details: Details | None,
        kind: str = "message",
        time: datetime | None = None,
    ) -> int:
        ids, place = self.ids, len(self.ids)
        if parent != place - 1:
            entry_id = self._apart_from_twins(parent, entry_id)
        details_json = created_us = None
        if details:
            details_json, time = encode_parsed(details), details.time
            self.model = details.model or self.model
        if time:
            created_us = to_microseconds(time)
            self.note_time(time)
        parent_id, window = (
            (None, START) if parent == START else (ids[parent], self.windows[parent])
        )
        self._spool.append(
            NewEntry(kind, format, body, role, details_json, None, entry_id, parent_id, created_us)
        )
        ids.append(entry_id)
        self.parents.append(parent)
        self._depths.append(0 if parent == START else self._depths[parent] + 1)
        self.windows.append(window)
        self.leaf = place
        return place

    def note_time(self, time: datetime) -> None:
        self._first_time = self._first_time or time
        if time > self._last_time:
            self._last_time = time

    def id_of(self, place: int) -> str | None:
        return None if place == START else self.ids[place]

    def ids_of(self, places: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.ids[place] for place in places)

    def window_of(self, place: int) -> int:
        return START if place == START else self.windows[place]

    def upwards(self, place: int, first: int = 0) -> Iterator[int]:
        """The path from `place` toward the root, as far as the entry numbered `first`."""
        while place >= max(first, 0):
            yield place
            place = self.parents[place]

    def is_on_path(self, upper: int, lower: int) -> bool:
        return upper == START or upper in self.upwards(lower, upper)

    def transfer(self, name: str, titles: Iterable[object] = (), **fields: Any) -> Transfer:
        """The session whose key is the tool's name and `name`. The last of its `titles` holds."""
        if named := [text for text in titles if text and isinstance(text, str)]:
            fields |= {"title": named[-1], "former_titles": tuple(named[:-1])}
        fields = {"model": self.model} | without_none(fields)
        if self._first_time:
            fields = {"created_at": self._first_time, "updated_at": self._last_time} | fields
        key = f"{self._tool}:{name}"
        return Transfer(
            entries=self._spool,
            leaf_id=self.id_of(self.leaf),
            id=_session_id(key, fields.get("created_at")),
            key=key,
            agent=self._tool,
            excluded_ids=tuple(self.excluded),
            hashed_ids=True,
            **fields,
        )

    def _apart_from_twins(self, parent: int, entry_id: str) -> str:
        """The same message sent again from the same place is still a branch of its own."""
        earlier = self._twins[entry_id] + (self.ids[parent + 1] == entry_id)
        self._twins[entry_id] += 1
        return self.id_for(parent, entry_id, b"%d" % earlier) if earlier else entry_id


def _session_id(key: str, created_at: datetime | None) -> str:
    """A UUIDv7 that is the same on every import, and so finds a session whose key was changed."""
    milliseconds = max(to_microseconds(created_at) // 1000, 0) if created_at else 0
    time, bits = f"{milliseconds:012x}", sha256(key.encode(errors="replace")).hexdigest()
    return f"{time[:8]}-{time[8:]}-7{bits[:3]}-8{bits[3:6]}-{bits[6:18]}"


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def time_of(value: object) -> datetime | None:
    """An ISO 8601 text or seconds since 1970. A time that makes no sense costs no message."""
    try:
        if isinstance(value, str) and "-" in value:
            time = datetime.fromisoformat(value)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(value, (int, float, str)):
            return datetime.fromtimestamp(float(value), UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def usage_of(*counts: int | None) -> Usage | None:
    """From the counts in the order of `Usage`. Tools write zeros where they know nothing."""
    if not any(counts):
        return None
    return Usage(*[count if count and 0 < count < _LARGEST_COUNT else 0 for count in counts])
