"""A least-recently-used cache with a budget in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_MOST_SESSIONS, _MOST_REQUESTS = 10_000, 8


class Cache:
    """Each call names the store's count of erasures, so nothing erased is ever served."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._weight = 0
        self._erasures = 0
        self._items: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._requests: dict[str, list[Any]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, erasures: int) -> Any:
        with self._lock:
            if erasures != self._erasures or key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: Hashable, erasures: int, item: object, weight: int) -> None:
        with self._lock:
            if erasures != self._erasures:
                self._items.clear()
                self._erasures, self._weight = erasures, 0
            self._weight -= self._items.pop(key, (None, 0))[1]
            if weight <= self._budget:
                self._items[key] = item, weight
                self._weight += weight
            while self._weight > self._budget:
                self._weight -= self._items.popitem(last=False)[1][1]

    def add_request(self, session_id: str, request: object) -> None:
        """Requests are small and hold no text, so the budget and erasures leave them alone."""
        with self._lock:
            others = [other for other in self._requests.pop(session_id, ()) if other != request]
            self._requests[session_id] = [*others, request][-_MOST_REQUESTS:]
            if len(self._requests) > _MOST_SESSIONS:
                del self._requests[next(iter(self._requests))]

    def requests(self, session_id: str) -> list[Any]:
        """The session's latest requests, oldest first."""
        with self._lock:
            return self._requests.get(session_id, [])

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
            self._weight = 0
