"""A sequencer that can be taken back to an earlier moment, at the cost of what has changed since.

Its containers that grow with the path are shared by its copies, and log how to undo each change.
They have just the operations that `Sequencer` uses.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sessiontree.context.atoms import Repair
from sessiontree.context.convert import Neutral
from sessiontree.context.sequencer import Sequencer

UndoLog = list[Callable[[], object]]


def rewind(log: UndoLog, length: int) -> None:
    while len(log) > length:
        log.pop()()


class Rewindable(Sequencer):
    def __init__(self, log: UndoLog) -> None:
        super().__init__(Neutral())
        self.atoms, self._noted = _List(log), _Set(log)
        self.slots, self.stored_ids, self._renames = _Dict(log), _Dict(log), _Dict(log)

    def changes(self, after_seq: int) -> tuple[list[Repair], list[Repair]]:
        """The repairs that were noted, and those withdrawn, since the last call."""
        noted: Any = self._noted
        added, dropped = list[Repair](), list[Repair]()
        for note in noted.touched:
            if note[0] > after_seq:
                (added if note in noted else dropped).append(Repair(*note[1:]))
        noted.touched.clear()
        return added, dropped


class _Logged:
    def __init__(self, log: UndoLog) -> None:
        self._log = log
        self.touched: list[Any] = []


class _List(_Logged, list[Any]):
    def append(self, value: Any) -> None:
        self._log.append(super().pop)
        super().append(value)

    def pop(self, index: Any = -1) -> Any:
        self._log.append(partial(super().append, self[-1]))
        return super().pop()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._log.append(partial(super().__setitem__, index, self[index]))
        super().__setitem__(index, value)

    def __delitem__(self, end: Any) -> None:
        self._log.append(partial(super().extend, self[end]))
        super().__delitem__(end)


class _Dict(_Logged, dict[Any, Any]):
    def __setitem__(self, key: Any, value: Any) -> None:
        if key in self:
            self._log.append(partial(super().__setitem__, key, self[key]))
        else:
            self._log.append(partial(super().__delitem__, key))
        super().__setitem__(key, value)


class _Set(_Logged, set[Any]):
    def add(self, value: Any) -> None:
        if value not in self:
            self._log.append(partial(super().discard, value))
            self.touched.append(value)
            super().add(value)

    def discard(self, value: Any) -> None:
        if value in self:
            self._log.append(partial(super().add, value))
            self.touched.append(value)
            super().discard(value)
