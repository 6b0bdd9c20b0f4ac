"""Caps on a whole request. They give up the oldest things first, and never part a group."""

from collections.abc import Callable

from sessiontree.context.clip import clipped
from sessiontree.context.items import is_system, marked, replace_media, showing, without_output
from sessiontree.context.memo import Entries
from sessiontree.context.pairing import Pairing
from sessiontree.entry import Entry
from sessiontree.formats.fields import describe
from sessiontree.model.message import Message
from sessiontree.model.state import Clip

_NO_ROOM = "[Output left out to keep the request small.]"
_SHORTEST_TEXT = 64


def capped(
    pairing: Pairing,
    head: int,
    pinned: frozenset[str],
    max_messages: int | None,
    max_bytes: int | None,
) -> Entries:
    """The items within both caps. The head, system and pinned messages and the last group stay."""
    request, staying = _Request(pairing), pairing.grouped_with(pinned)
    groups = [
        [i for i in group if i >= head and i not in staying and not is_system(pairing.messages[i])]
        for group in pairing.groups()
    ]
    *older, last = [group for group in groups if group] or [[]]
    count = sum(map(len, older)) + len(last)
    for group in older:
        if max_messages is None or count <= max_messages:
            break
        count -= len(group)
        request.drop(group)
    if max_bytes is not None:
        request.shrink(max_bytes, older, last)
    return request.items()


class _Request:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._items: dict[int, Entry] = dict(enumerate(pairing.items))
        self._size = sum(len(item.body) for item in pairing.items)
        self._first_change = len(pairing.items)

    def shrink(self, limit: int, older: list[list[int]], last: list[int]) -> None:
        """Give up media, then tool output, then whole groups, and at last cut what is left."""
        self._edit(limit, list(self._items), lambda m: replace_media(m, describe))
        self._edit(limit, [i for g in older for i in g], lambda m: without_output(m, _NO_ROOM))
        for group in older:
            if self._size > limit:
                self.drop(group)
        cap = limit
        originals = {index: self._items[index] for index in last}
        while self._size > limit and cap > _SHORTEST_TEXT:
            cap = cap * 3 // 4
            for index, item in originals.items():
                if shorter := clipped(item, Clip(max_content_bytes=cap, max_output_bytes=cap)):
                    self._put(index, shorter)

    def drop(self, group: list[int]) -> None:
        for index in group:
            if index in self._items:
                self._size -= len(self._items.pop(index).body)
                self._first_change = min(self._first_change, index)

    def items(self) -> Entries:
        first = self._first_change
        return tuple(e if i < first else marked(e, stale=True) for i, e in self._items.items())

    def _edit(self, limit: int, indexes: list[int], edit: Callable[[Message], Message]) -> None:
        for index in indexes:
            if self._size <= limit:
                return
            if item := self._items.get(index):
                is_as_stored = item is self._pairing.items[index]
                message = self._pairing.messages[index] if is_as_stored else item.message
                if (edited := edit(message)) != message:
                    self._put(index, showing(item, edited))

    def _put(self, index: int, item: Entry) -> None:
        if (saved := len(self._items[index].body) - len(item.body)) > 0:
            self._items[index] = item
            self._size -= saved
            self._first_change = min(self._first_change, index)
