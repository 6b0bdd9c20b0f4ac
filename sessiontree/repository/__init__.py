"""A repository: one open store."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from sessiontree import erasure
from sessiontree.errors import InvalidInputError as InvalidInputError
from sessiontree.model.arguments import require_blocking
from sessiontree.model.values import seconds
from sessiontree.modes import Async, M, Sync, drive, operation
from sessiontree.repository.catalogue import Catalogue
from sessiontree.repository.upkeep import Upkeep
from sessiontree.repository.watch import Watch
from sessiontree.runners import NestedRunner, Runner
from sessiontree.storage.connection import Connection

T = TypeVar("T")


class Repository(Catalogue[M], Upkeep[M]):
    """Get one from `sessiontree.open` or `sessiontree.open_sync`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def path(self) -> Path | None:
        """The store's file, or None if it is in memory."""
        return self._runner.database.settings.path

    def watch(self, *, interval: float = 0.05) -> Watch[M]:
        """Iterate over changes, with `async for` or `for`. It looks every `interval` seconds."""
        return Watch(self._runner, seconds(interval, "interval"))

    @overload
    def atomic(
        self: "Repository[Async]", work: "Callable[[Repository[Sync]], T]", *, firm: bool = False
    ) -> Coroutine[Any, Any, T]: ...
    @overload
    def atomic(self: "Repository[Sync]", work: "Callable[[Repository[Sync]], T]") -> T: ...
    def atomic(self, work: "Callable[[Repository[Sync]], T]", *, firm: bool = False) -> Any:
        """Call `work` with a sync repository whose reads and writes are all one transaction.

        It holds the write lock, on the database's thread, so it should be quick. If it raises,
        nothing is written. A `firm` one runs even if the task that awaits it is cancelled.
        """
        return self._finish(self._atomic(work, firm))

    @overload
    def snapshot(
        self: "Repository[Async]", work: "Callable[[Repository[Sync]], T]"
    ) -> Coroutine[Any, Any, T]: ...
    @overload
    def snapshot(self: "Repository[Sync]", work: "Callable[[Repository[Sync]], T]") -> T: ...
    def snapshot(self, work: "Callable[[Repository[Sync]], T]") -> Any:
        """Call `work` with a read-only sync repository that sees the store as of one moment."""
        database = self._runner.database
        return self._finish(self._runner.read(lambda db: _lend(NestedRunner(database, db), work)))

    @overload
    def run(
        self: "Repository[Async]", work: "Callable[[Repository[Sync]], T]"
    ) -> Coroutine[Any, Any, T]: ...
    @overload
    def run(self: "Repository[Sync]", work: "Callable[[Repository[Sync]], T]") -> T: ...
    def run(self, work: "Callable[[Repository[Sync]], T]") -> Any:
        """Call `work` with this repository's blocking twin, off the event loop if there is one."""
        return self._run_blocking(work)

    @operation
    async def close(self) -> None:
        """Finish the writes under way, and release the file. Closing twice is harmless."""
        await self._runner.close()

    def __enter__(self: "Repository[Sync]") -> "Repository[Sync]":
        if not self._runner.blocking:
            raise TypeError("use `async with`, or open the store with sessiontree.open_sync()")
        return self

    def __exit__(self, *_: object) -> None:
        drive(self._runner.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.close()

    def __repr__(self) -> str:
        return f"<Repository {self.path or ':memory:'}>"

    async def _atomic(self, work: "Callable[[Repository[Sync]], T]", firm: bool) -> T:
        def job(db: Connection) -> tuple[T, bool]:
            runner = NestedRunner(self._runner.database, db)
            return _lend(runner, work), runner.owes_scrub

        result, owes_scrub = await self._runner.write(job, firm=firm)
        if owes_scrub:
            await erasure.finish(self._runner)
        return result


def _lend(runner: NestedRunner, work: Callable[[Repository[Sync]], T]) -> T:
    require_blocking(work, "work")
    try:
        return work(Repository(runner))
    finally:
        drive(runner.close())
