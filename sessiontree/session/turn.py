"""One turn at a time for a session, across processes."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import timedelta

from sessiontree.errors import InvalidInputError, SessionTreeError, TurnCancelledError
from sessiontree.model import ids
from sessiontree.model.records import Status
from sessiontree.model.values import clean_text, seconds, whole_number
from sessiontree.modes import Handle, M, operation, scope
from sessiontree.session.base import SessionBase
from sessiontree.storage import owners, turns

_POLL_SECONDS = 0.1


class Turn(Handle[M]):
    """A held turn. A thread renews its lease, so a busy event loop does not lose it."""

    def __init__(self, session: SessionBase[M], lease: float) -> None:
        self._runner = session._runner
        self._session_id = session.id
        self._id = ids.new_id()
        self._lease = lease
        self._cancelled = False
        self._ended = threading.Event()
        self._task = None if self._runner.blocking else asyncio.current_task()
        self._interrupted = False

    @property
    def cancelled(self) -> bool:
        """Whether someone has cancelled the turn, or its lease has passed to another."""
        return self._cancelled

    def check(self) -> None:
        """Raise `TurnCancelledError` if `cancelled`. Async code is interrupted without asking."""
        if self._cancelled:
            raise TurnCancelledError("the turn was cancelled", session_id=self._session_id)

    @operation
    async def retrying(self, attempt: int, reason: str, delay: float) -> None:
        """Show the status "retrying", with the next attempt in `delay` seconds."""
        await self._update(
            attempt=whole_number(attempt, "attempt"),
            reason=clean_text(reason, "reason"),
            next_us=ids.now() + int(seconds(delay, "delay") * 1e6),
        )

    @operation
    async def resume(self) -> None:
        """Show the status "busy" again."""
        await self._update(attempt=None, reason=None, next_us=None)

    async def _update(self, **columns: object) -> None:
        await self._runner.write(lambda db: turns.update(db, self._session_id, self._id, **columns))

    def _keep_alive(self) -> None:
        database, key = self._runner.database, (self._session_id, self._id)
        renewed = time.monotonic()
        while not self._ended.wait(min(_POLL_SECONDS, self._lease / 4)) and not database.closed:
            with suppress(SessionTreeError):  # A lock held elsewhere: try again next time.
                if not self._cancelled and not database.read(lambda db: turns.is_held(db, *key)):
                    self._cancel()
                if time.monotonic() - renewed > self._lease / 4:
                    database.write(lambda db: turns.update(db, *key, expires_us=self._expiry()))
                    renewed = time.monotonic()

    def _expiry(self) -> int:
        return ids.now() + int(self._lease * 1e6)

    def _cancel(self) -> None:
        self._cancelled = True
        if self._task:
            with suppress(RuntimeError):  # The loop has closed.
                self._task.get_loop().call_soon_threadsafe(self._interrupt)

    def _interrupt(self) -> None:
        if self._task and not self._ended.is_set():
            self._interrupted = self._task.cancel()

    def _owns_cancellation(self) -> bool:
        """Withdraw this turn's request to cancel the task. True if nobody else has made one."""
        interrupted, self._interrupted = self._interrupted, False
        return bool(interrupted and self._task and self._task.uncancel() == 0)


class Turns(SessionBase[M]):
    @scope
    async def turn(self, *, lease: float | timedelta = 30.0) -> AsyncIterator[Turn[M]]:
        """Hold the session's turn, or raise `TurnBusyError`. It does not block others' writes.

        A holder that has died loses it at once; one that is frozen, after `lease` seconds.
        """
        lease = seconds(lease, "lease")
        if not lease or self._runner.nested:
            raise InvalidInputError("a turn needs a lease above 0, outside any transaction")
        turn, must_release = Turn(self, lease), True
        owners.held[turn._id] = self._runner.database
        try:
            try:
                await self._write(lambda head: turns.take(head, turn._id, turn._expiry()))
            except SessionTreeError:
                must_release = False  # After a cancellation, it may have been taken all the same.
                raise
            threading.Thread(target=turn._keep_alive, name="sessiontree-turn", daemon=True).start()
            yield turn
        except GeneratorExit:
            must_release = False  # Its event loop is gone, so nothing can be awaited.
            raise
        except asyncio.CancelledError:
            if turn._owns_cancellation():
                turn.check()
            raise
        finally:
            turn._ended.set()
            turn._owns_cancellation()
            del owners.held[turn._id]
            if must_release:
                with suppress(SessionTreeError):  # The lease runs out by itself.
                    await self._runner.write(
                        lambda db: turns.release(db, self._id, turn._id), firm=True
                    )

    @operation
    async def status(self) -> Status:
        """Idle, busy, or retrying with its attempt, reason and next time."""
        return await self._read(turns.status)

    @operation
    async def cancel_turn(self) -> bool:
        """Ask whoever holds the turn to stop. Return False if nobody does."""
        return await self._write(turns.cancel)
