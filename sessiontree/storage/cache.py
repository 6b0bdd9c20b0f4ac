"""A least-recently-used cache with a budget in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any


class Cache:
    """Each call names the store's count of erasures, so nothing erased is ever served."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._weight = 0
        self._erasures = 0
        self._items: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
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

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
            self._weight = 0
