"""A connection that is opened on demand, used by one thread at a time, and never forked.

SQLite keeps each file's lock state in process memory. A child that inherited it would believe that
it holds its parent's locks, even on a connection of its own, and could lose its commits when the
parent closes. So every connection to a file is closed just before a fork.
"""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from sessiontree.storage.connection import Connection


class Lane:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self.lock = threading.RLock()
        self.waiting: deque[Any] = deque()  # work that belongs to this process alone
        self._connect = connect
        self._db: Connection | None = None
        with fork_lock:
            _lanes.add(self)

    def connection(self) -> Connection:
        """Call with `lock` held."""
        if self._db and not self._db.reusable and not self._db.in_transaction:
            self.disconnect()
        if self._db is None:
            self._db = self._connect()
        return self._db

    def disconnect(self) -> None:
        with self.lock:
            db, self._db = self._db, None
            if db is not None:
                db.close()

    def _before_fork(self) -> None:
        if self._db and self._db.settings.path and not self._db.in_transaction:
            self.disconnect()


def _before_fork() -> None:
    # A thread may hold one lane while it waits for another, so let go of all rather than deadlock.
    while True:
        fork_lock.acquire()
        for lane in list(_lanes):
            if not lane.lock.acquire(timeout=1):
                _after_fork()
                break
            _held.append(lane)
        else:
            break
    for lane in _held:
        lane._before_fork()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    fork_lock.release()


def _after_fork_in_child() -> None:
    for lane in _held:
        lane.waiting.clear()
    _after_fork()


_lanes: weakref.WeakSet[Lane] = weakref.WeakSet()
_held: list[Lane] = []
fork_lock = threading.RLock()  # No fork happens while another thread holds it.

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
