"""Opening a store."""

import os
from collections.abc import Generator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TypedDict, Unpack

from sessiontree import erasure
from sessiontree.errors import InvalidInputError, StoreError
from sessiontree.model.values import seconds, whole_number
from sessiontree.modes import Async, Sync, drive
from sessiontree.repository import Repository
from sessiontree.runners import AsyncRunner, Runner
from sessiontree.storage import drafts, heartbeat, scrub, setup
from sessiontree.storage.connection import Connection, Settings
from sessiontree.storage.database import Database


class Options(TypedDict, total=False):
    """The keywords of `open` and `open_sync`."""

    read_only: bool  # default False
    create: bool  # whether a missing file is made; default True
    timeout: float  # seconds to wait for another process's lock; default 30
    journal: setup.Journal  # "rollback" for a network folder; the file remembers the choice
    cache_bytes: int  # default 64 MiB
    ttl: timedelta | float | None  # after which an idle session reads as empty; default never


class Opening:
    """Await it, or enter it with `async with`."""

    def __init__(self, database: Database, options: Options) -> None:
        self._runner = AsyncRunner(database)
        self._options = options

    def __await__(self) -> Generator[Any, None, Repository[Async]]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Repository[Async]:
        try:
            await self._runner.start(lambda: _prepare(self._runner.database, self._options))
        except BaseException:
            self._runner.close_soon()
            raise
        return Repository(self._runner)

    async def __aexit__(self, *_: object) -> None:
        await self._runner.close()


def open(path: str | os.PathLike[str], **options: Unpack[Options]) -> Opening:
    """Open a store for async use, creating or upgrading it as needed. `path` may be ":memory:"."""
    return Opening(_database(path, options), options)


def open_sync(path: str | os.PathLike[str], **options: Unpack[Options]) -> Repository[Sync]:
    """The blocking twin of `open`. Threads can share the repository."""
    database = _database(path, options)
    _prepare(database, options)
    return Repository(Runner(database))


def _database(path: str | os.PathLike[str], options: Options) -> Database:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if not isinstance(path, (str, os.PathLike)) or not str(path) or "\0" in str(path):
        raise InvalidInputError(f"{path!r} is not a path", field="path")
    if options.get("journal", "wal") not in ("wal", "rollback"):
        raise InvalidInputError('journal must be "wal" or "rollback"', field="journal")
    if str(path) == ":memory:" and options.get("read_only"):
        raise InvalidInputError("a store in memory cannot be read_only", field="read_only")
    ttl = options.get("ttl")
    settings = Settings(
        # SQLite puts the WAL beside the real file, not beside a link to it.
        path=None if str(path) == ":memory:" else Path(os.path.realpath(Path(path).expanduser())),
        read_only=options.get("read_only", False),
        timeout=seconds(options.get("timeout", 30), "timeout"),
        ttl_us=None if ttl is None else int(seconds(ttl, "ttl") * 1e6),
    )
    return Database(settings, whole_number(options.get("cache_bytes", 64 << 20), "cache_bytes"))


def _prepare(database: Database, options: Options) -> None:
    try:
        setup.prepare(database, options.get("journal"), options.get("create", True))
        if not database.settings.read_only:
            with suppress(StoreError):  # The store is usable all the same, and both are retried.
                _finish_interrupted_work(database)
    except BaseException:
        database.close()
        raise


def _finish_interrupted_work(database: Database) -> None:
    is_due = database.read(lambda db: drafts.abandoned(db) or scrub.is_pending(db))
    is_due = is_due and not heartbeat.is_beating(database.settings.path)
    # Behind a lock that is held for long, leave it for later rather than keep a reader out.
    if is_due and database.maintain(Connection.lock_soon):
        database.write(drafts.recover)
        drive(erasure.finish(Runner(database), wait=False))
