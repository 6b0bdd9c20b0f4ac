"""The three ways in which an operation reaches the database.

Operations are coroutines that await nothing but their runner. `AsyncRunner` hands each job to a
worker thread. The others run it on the spot and never suspend, so no event loop is needed.
"""

import asyncio
import inspect
import os
import sqlite3
import time
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from sessiontree.errors import ClosedError, InvalidInputError, ReadOnlyError
from sessiontree.storage.connection import Connection, Job, translate
from sessiontree.storage.database import Database, Write, run_in_savepoint
from sessiontree.storage.worker import Worker

T = TypeVar("T")
Outcome = tuple["asyncio.Future[Any]", Any, BaseException | None]


class Runner:
    """Runs jobs in the calling thread."""

    blocking = True
    nested = False  # whether it is inside someone else's transaction

    def __init__(self, database: Database) -> None:
        self.database = database

    async def read(self, job: Job[T]) -> T:
        return self.database.read(job)

    async def write(self, job: Job[T], *, firm: bool = False) -> T:
        """A `firm` write goes ahead even if its caller is cancelled, as a clean-up must."""
        return self.database.write(job)

    async def offload(self, work: Callable[[], T]) -> T:
        """Run long blocking `work` that may use `database`."""
        return work()

    async def call(self, callback: Callable[..., T | Awaitable[T]], *args: Any) -> T:
        """Call the user's function, whether it is sync or async."""
        result = callback(*args)
        if not inspect.isawaitable(result):
            return result

        async def wait() -> T:
            return await result

        pool = ThreadPoolExecutor(1)  # This thread may be running an event loop already.
        try:
            return pool.submit(asyncio.run, wait()).result()
        finally:
            pool.shutdown(wait=False)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self.database.close()


class NestedRunner(Runner):
    """Runs jobs inside the open transaction of `repo.atomic` or `repo.snapshot`."""

    nested = True
    owes_scrub = False  # An erasure can be finished only after the transaction commits.

    def __init__(self, database: Database, db: Connection) -> None:
        self.database = database
        self._db: Connection | None = db

    async def read(self, job: Job[T]) -> T:
        if self._db is None or not self._db.in_transaction:
            raise ClosedError("the transaction that this handle belongs to has ended")
        try:
            return job(self._db)
        except sqlite3.Error as error:
            raise translate(error, self.database.settings) from error

    async def write(self, job: Job[T], *, firm: bool = False) -> T:
        if self._db and not self._db.writing:
            raise ReadOnlyError("a snapshot cannot be written to: use repo.atomic")
        return await self.read(lambda db: run_in_savepoint(db, job))

    async def offload(self, work: Callable[[], T]) -> T:
        raise InvalidInputError("this operation cannot be part of a transaction")

    async def close(self) -> None:
        self._db = None


class AsyncRunner(Runner):
    """Runs each transaction as one job on a worker, so that cancelling cannot strand a lock.

    Reads have a worker of their own, and never wait behind a writer that waits for the lock.
    """

    blocking = False

    def __init__(self, database: Database) -> None:
        self.database = database
        self._workers: dict[str, Worker] = {}
        self._pid = os.getpid()
        self._writes: deque[tuple[Write[Any], asyncio.Future[Any]]] = deque()
        self._commit_is_posted = False
        weakref.finalize(self, _finish, self._workers)

    async def read(self, job: Job[T]) -> T:
        return await _post(self._worker("reader"), lambda: self.database.read(job))

    async def write(self, job: Job[T], *, firm: bool = False) -> T:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        worker = self._worker("writer")
        write = Write(job)
        self.database.enqueue(write)
        self._writes.append((write, future))
        if not self._commit_is_posted:
            self._commit_is_posted = True
            worker.post(self._commit)
        try:
            return await future
        finally:
            write.abandoned = not firm

    async def offload(self, work: Callable[[], T]) -> T:
        worker = Worker("sessiontree-task")
        try:
            return await _post(worker, work)
        finally:
            worker.finish()

    async def call(self, callback: Callable[..., T | Awaitable[T]], *args: Any) -> T:
        result: Any
        if inspect.iscoroutinefunction(callback):
            result = callback(*args)
        else:  # It may block, as a model's sync client does.
            result = await asyncio.to_thread(partial(callback, *args))
        return cast(T, await result if inspect.isawaitable(result) else result)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def start(self, prepare: Callable[[], None]) -> None:
        await _post(self._worker("reader"), prepare)

    async def close(self) -> None:
        if (worker := self._post_close()) is None:
            return
        try:
            closed = _post(worker, lambda: None)
        except RuntimeError:  # The task was dropped with its event loop, so it cannot wait.
            return
        finally:
            _finish(self._workers)
        await closed
        worker.join()

    def close_soon(self) -> None:
        self._post_close()
        _finish(self._workers)

    def _post_close(self) -> Worker | None:
        """Close once the work already queued is done, whether or not anyone waits for that."""
        pid, self._pid = self._pid, _CLOSED
        if pid != os.getpid():  # Closed already, or forked and left with no workers.
            if pid != _CLOSED:
                self.database.close()
            return None
        *others, last = self._workers.values()

        def close_after_the_others() -> None:
            for worker in others:
                worker.join()
            self.database.close()

        last.post(close_after_the_others)
        return last

    def _worker(self, name: str) -> Worker:
        if self._pid != os.getpid():
            if self._pid == _CLOSED:
                raise ClosedError("the repository is closed")
            self._pid = os.getpid()  # Threads do not survive a fork.
            self._workers.clear()
            self._writes.clear()
            self._commit_is_posted = False
        if name not in self._workers:
            worker = Worker(f"sessiontree-{name}")
            if self._workers.setdefault(name, worker) is not worker:  # Another thread was first.
                worker.finish()
        return self._workers[name]

    def _commit(self) -> None:
        self._commit_is_posted = False
        writes = self._writes
        while writes:
            with suppress(BaseException):  # A job raised SystemExit: the next round fails it.
                self.database.commit(writes[0][0])
            outcomes: list[Outcome] = []
            while writes and writes[0][0].done:
                write, future = writes.popleft()
                error = write.error and self.database.explain(write.error)
                outcomes.append((future, None if error else write.value, error))
            _deliver(outcomes)
            self.database.tend()


_CLOSED = -1


def _post(worker: Worker, work: Callable[[], T]) -> "asyncio.Future[T]":
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()

    def task() -> None:
        if future.cancelled():
            return
        try:
            outcome: Outcome = future, work(), None
        except BaseException as error:
            outcome = future, None, error
        _deliver([outcome])

    worker.post(task)
    return future


def _deliver(outcomes: list[Outcome]) -> None:
    """Wake each event loop once, however many of its tasks shared the commit."""
    for loop in {future.get_loop() for future, _, _ in outcomes}:
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(_settle, loop, outcomes)


def _settle(loop: asyncio.AbstractEventLoop, outcomes: list[Outcome]) -> None:
    for future, value, error in outcomes:
        if future.get_loop() is not loop or future.done():
            continue
        if error is None:
            future.set_result(value)
        elif isinstance(error, StopIteration):  # A future refuses it, and would never be done.
            future.set_exception(RuntimeError("a callback raised StopIteration"))
        else:
            future.set_exception(error)


def _finish(workers: dict[str, Worker]) -> None:
    while workers:
        workers.popitem()[1].finish()
