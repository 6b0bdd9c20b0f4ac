"""Following the changes to a store."""

from collections import deque

from sessiontree.errors import ClosedError
from sessiontree.model.records import Change
from sessiontree.modes import Async, Handle, M, Sync, drive
from sessiontree.runners import Runner
from sessiontree.storage import changes


class Watch(Handle[M]):
    """Yields each change made after its creation, by any process, until the repository closes."""

    def __init__(self, runner: Runner, interval: float) -> None:
        self._runner = runner
        self._interval = interval
        self._ready: deque[Change] = deque()
        # Read now, even in async code, so that nothing is missed before the first iteration.
        self._bookmark = runner.database.read(changes.bookmark)

    def __aiter__(self: "Watch[Async]") -> "Watch[Async]":
        return self

    def __iter__(self: "Watch[Sync]") -> "Watch[Sync]":
        if not self._runner.blocking:
            raise TypeError("use `async for` with a repository from sessiontree.open()")
        return self

    async def __anext__(self) -> Change:
        try:
            while not self._ready:
                found, self._bookmark = await self._runner.read(
                    lambda db: changes.since(db, self._bookmark)
                )
                self._ready.extend(found)
                if not found:
                    await self._runner.sleep(self._interval)
        except ClosedError:
            raise StopAsyncIteration from None
        return self._ready.popleft()

    def __next__(self) -> Change:
        try:
            return drive(self.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None
