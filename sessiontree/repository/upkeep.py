"""Searching, erasing, checking and copying a whole store."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args
from uuid import UUID

from sessiontree import erasure
from sessiontree.errors import (
    DiskFullError,
    InvalidInputError,
    LimitError,
    LockTimeoutError,
    ReadOnlyError,
)
from sessiontree.model import ids
from sessiontree.model.arguments import require_function
from sessiontree.model.message import Role
from sessiontree.model.records import Hit, Problem, Redaction, SessionInfo, Stats, UsageRow
from sessiontree.model.values import clean_text, seconds, whole_number
from sessiontree.modes import Handle, M, operation
from sessiontree.storage import (
    backup,
    deletion,
    heartbeat,
    redaction,
    reports,
    search,
    search_index,
    sessions,
    user_query,
    verify,
)
from sessiontree.storage.connection import Connection, Job

T = TypeVar("T")

_LONGEST_QUERY = 10_000


class Upkeep(Handle[M]):
    @operation
    async def search(
        self,
        text: str,
        *,
        session: str | UUID | None = None,
        role: Role | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = 20,
        progress: Callable[[int, int], object] | None = None,
    ) -> list[Hit]:
        """Find the entries that hold every word of `text`, best first, on any branch.

        `text` is never syntax, and case and accents do not matter. The index first catches up with
        recent writes, calling `progress(done, total)` as it goes.
        """
        text, limit = clean_text(text, "text"), whole_number(limit, "limit")
        if len(text) > _LONGEST_QUERY:
            raise LimitError(f"a query has at most {_LONGEST_QUERY} characters", field="text")
        require_function(progress, "progress")
        _require_one_of((*get_args(Role), None), role, "role")
        times = ids.optional_microseconds(since, "since"), ids.optional_microseconds(until, "until")

        def job(db: Connection, must_be_current: bool = False) -> list[Hit] | None:
            session_id = None if session is None else sessions.resolve(db, session)
            if must_be_current and search_index.backlog(db):
                return None
            return search.search(db, search.Query(text, session_id, role, *times, limit))

        settings = self._runner.database.settings
        is_locked = self._runner.nested or heartbeat.is_beating(settings.path)
        can_index = not (is_locked or settings.read_only)
        hits = await self._runner.read(partial(job, must_be_current=can_index))
        if hits is None:
            # What the index lacks is searched all the same, only more slowly.
            with suppress(ReadOnlyError, DiskFullError, LockTimeoutError):
                await self._catch_up(progress)
            hits = await self._runner.read(job)
        return hits or []

    @operation
    async def delete(self, *ids_or_keys: str | UUID, scrub: bool = True) -> int:
        """Erase sessions, and return how many entries went. Their forks stay whole.

        The scrub that follows rewrites the file, so erase several at once, or pass `scrub=False`
        and call `scrub()` later.
        """

        def job(db: Connection) -> int:
            found = {sessions.resolve(db, name) for name in ids_or_keys}
            return sum(deletion.delete_session(db, session_id) for session_id in found)

        return await self._erase(job, scrub)

    @operation
    async def cleanup(
        self, idle: timedelta | float | None = None, *, dry_run: bool = False
    ) -> list[SessionInfo]:
        """Erase the sessions that have been `idle` this long, by default the store's `ttl`.

        Returns their records. With `dry_run`, it only lists them.
        """
        ttl_us = self._runner.database.settings.ttl_us
        idle_us = ttl_us if idle is None else int(seconds(idle, "idle") * 1e6)
        if idle_us is None:
            raise InvalidInputError("cleanup needs `idle`, as the store has no ttl", field="idle")

        def job(db: Connection) -> list[SessionInfo]:
            stale = sessions.select(db, sessions.Filter(updated_before=ids.now() - idle_us))
            for info in () if dry_run else stale:
                deletion.delete_session(db, info.id)
            return stale

        return await self._runner.read(job) if dry_run else await self._erase(job, True)

    @operation
    async def redact(
        self, entry_id: str | None = None, *, text: str | None = None, scrub: bool = True
    ) -> Redaction:
        """Blank one entry, or replace `text` by "[redacted]" wherever it is stored."""
        if entry_id is not None and text is None:
            return await self._erase(lambda db: redaction.blank_entry(db, entry_id), scrub)
        if entry_id is not None or not text:
            raise InvalidInputError("redact takes an entry id or some text, not both or neither")
        secret = clean_text(text, "text")
        return await self._erase(lambda db: redaction.replace_text(db, secret), scrub)

    @operation
    async def scrub(self) -> int:
        """Finish any erasure whose bytes are still on disk. Return the bytes of space freed."""
        return await erasure.finish(self._runner)

    @operation
    async def verify(self) -> list[Problem]:
        """Check every page, link and body. The list is empty when the file is sound."""
        return await self._read_apart(verify.problems)

    @operation
    async def backup(self, target: str | os.PathLike[str]) -> None:
        """Write a consistent copy to a new file, while others go on writing."""
        if not isinstance(target, (str, os.PathLike)) or "\0" in str(target):
            raise InvalidInputError(f"{target!r} is not a path", field="target")
        path = Path(target).expanduser().absolute()
        await self._read_apart(lambda db: backup.write_copy(db, path))

    @operation
    async def stats(self) -> Stats:
        """How much the store holds."""
        return await self._read_apart(reports.stats)

    @operation
    async def usage(self, by: reports.Grouping = "model") -> list[UsageRow]:
        """Reported tokens by "session", "model" or "day" (in UTC), over all branches."""
        _require_one_of(get_args(reports.Grouping), by, "by")
        return await self._read_apart(lambda db: reports.usage(db, by))

    @operation
    async def query(self, statement: Any) -> list[Any]:
        """Run a SQLModel `select` over the classes of `sessiontree.tables`."""
        return await self._read_apart(lambda db: user_query.run(db, statement))

    async def _erase(self, job: Job[T], scrub: bool) -> T:
        def however_long(db: Connection) -> T:
            with heartbeat.beating(db.settings.path):
                return job(db)

        result = await self._runner.write(however_long)
        if scrub:
            await erasure.finish(self._runner)
        return result

    async def _read_apart(self, job: Job[T]) -> T:
        return await self._runner.offload(lambda: self._runner.database.read(job, apart=True))

    async def _catch_up(self, progress: Callable[[int, int], object] | None) -> None:
        """Words are prepared with no lock held, so that writers get in between the batches."""

        def prepare(db: Connection) -> tuple[tuple[int, int], search_index.Words]:
            state = search_index.state(db)
            return state, search_index.next_batch(db, state[0])

        runner = self._runner
        first, total = await runner.read(
            lambda db: (search_index.indexed_seq(db), search_index.backlog(db))
        )
        done = 0
        while done < total:
            state, batch = await runner.read(prepare)
            await runner.write(partial(search_index.add, batch=batch, prepared_at=state))
            done = min(max(batch[-1][0] - first, 0), total) if batch else total
            if progress:
                progress(done, total)


def _require_one_of(choices: tuple[str | None, ...], value: object, field: str) -> None:
    if value not in choices:
        names = ", ".join(filter(None, choices))
        raise InvalidInputError(f"{field} must be one of {names}, not {value!r}", field=field)
