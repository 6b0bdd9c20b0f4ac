"""Putting records that name their parents in an order in which parents come first."""

import heapq
from collections.abc import Callable, Container
from typing import Generic, Protocol, TypeVar

from sessiontree.errors import InvalidInputError

MOST_WAITING = 2000


class Linked(Protocol):
    line: int

    @property
    def own_id(self) -> str: ...
    @property
    def parent_id(self) -> str | None: ...


T = TypeVar("T", bound=Linked)


class ParentsFirst(Generic[T]):
    """Holds a record back until its parent is `placed`. Otherwise the file's order stays.

    When too many wait, or the file ends, the oldest whose parent is nowhere is placed without it.
    A loop is refused, unless it can be cut above a record that `has_weak_link`.
    """

    def __init__(
        self,
        placed: Container[str],
        place: Callable[[T], None],
        has_weak_link: Callable[[T], bool] = lambda record: False,
    ) -> None:
        self._placed, self._place, self._has_weak_link = placed, place, has_weak_link
        self._waiting: dict[str, T] = {}
        self._children: dict[str, list[str]] = {}

    def offer(self, record: T) -> None:
        parent_id = record.parent_id
        if parent_id is None or parent_id in self._placed:
            if self._waiting:
                self._release(record)
            else:
                self._place(record)
        elif record.own_id not in self._waiting:
            self._waiting[record.own_id] = record
            self._children.setdefault(parent_id, []).append(record.own_id)
            if len(self._waiting) > MOST_WAITING:
                self._release_an_orphan()

    def finish(self) -> None:
        while self._waiting:
            self._release_an_orphan()

    def _release_an_orphan(self) -> None:
        waiting = self._waiting
        orphan = next((r for r in waiting.values() if r.parent_id not in waiting), None)
        orphan = orphan or next(filter(self._has_weak_link, waiting.values()), None)
        if orphan is None:
            raise InvalidInputError(f"the parents of {next(iter(waiting))!r} form a loop")
        self._release(waiting.pop(orphan.own_id))

    def _release(self, record: T) -> None:
        ready = [(record.line, record)]
        while ready:
            _, record = heapq.heappop(ready)
            self._place(record)
            for child_id in self._children.pop(record.own_id, ()):
                if child := self._waiting.pop(child_id, None):
                    heapq.heappush(ready, (child.line, child))
