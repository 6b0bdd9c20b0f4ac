"""Work on a list, kept so that the next, longer list costs only what is new."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from sessiontree.entry import Entry
from sessiontree.model.values import decode

S = TypeVar("S")
Entries = tuple[Entry, ...]

_KEPT_PER_TOPIC = 2


class Memos:
    """Shared by a window and those that grow from it.

    A result is never changed once it is kept, and is checked against its input before use. So
    threads need no lock: at worst they do the same work twice.
    """

    def __init__(self) -> None:
        self._topics: dict[str, dict[Hashable, tuple[Entries, Any]]] = {}
        self.used_before = False
        self.clipped: tuple[Any, Any, Memos] | None = None  # see `Window.clipped`
        self._ahead: dict[int, tuple[Entries, list[Any]]] = {}  # by count; `pop` gives one taker
        self._ahead_end = 0

    def decode_ahead(self, items: Entries) -> int:
        """Do the work of `decoded` now for the items new since the last call, and count them."""
        if new := items[self._ahead_end :]:
            self._ahead_end = len(items)
            self._ahead = {len(new): (new, self.decoded(new))}
        return len(new)

    def decoded(self, items: Entries) -> list[Any]:
        """The `data` of each item, as the caller's own."""
        ahead, found = self._ahead.pop(len(items), ((), []))
        if ahead == items:
            return found
        try:
            return [*map(decode, map(attrgetter("body"), items))]
        except (msgspec.DecodeError, UnicodeDecodeError):
            return [item.data for item in items]  # Says which is damaged.

    def advance(
        self,
        topic: str,
        variant: Hashable,
        source: Entries,
        step: Callable[[S | None, Entries], S],
    ) -> S:
        """Fold `source`: `step` takes the result so far (or None) and the entries after it."""
        variants = self._topics.get(topic, {})
        done, known = variants.get(variant, ((), None))
        result: S
        if known is None or source[: len(done)] != done:
            result = step(None, source)
        elif len(done) < len(source):
            result = step(known, source[len(done) :])
        else:
            result = known
        others = [pair for pair in variants.items() if pair[0] != variant]
        self._topics[topic] = dict([*others, (variant, (source, result))][-_KEPT_PER_TOPIC:])
        return result
