"""How a session's operations reach its `Head`."""

from collections.abc import Callable
from typing import Any, TypeVar

from sessiontree import erasure
from sessiontree.modes import Handle, M
from sessiontree.runners import Runner
from sessiontree.storage import drafts
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head

T = TypeVar("T")

_NEEDS_RECOVERY: Any = object()


class SessionBase(Handle[M]):
    def __init__(self, runner: Runner, session_id: str) -> None:
        self._runner = runner
        self._id = session_id

    @property
    def id(self) -> str:
        """A UUIDv7."""
        return self._id

    def __repr__(self) -> str:
        return f"<Session {self._id}>"

    async def _read(self, look: Callable[[Head], T]) -> T:
        """Run `look` on one snapshot, once any reply cut off by a crash has been sealed."""
        runner = self._runner

        def job(db: Connection) -> T:
            head = Head(db, self._id)
            if head.has_drafts and may_recover and drafts.abandoned(db, self._id):
                return _NEEDS_RECOVERY  # type: ignore[no-any-return]
            return look(head)

        may_recover = not (runner.nested or runner.database.settings.read_only)
        result = await runner.read(job)
        if result is _NEEDS_RECOVERY:
            may_recover = False
            await runner.write(lambda db: drafts.recover(db, self._id))
            result = await runner.read(job)
        return result

    async def _write(self, change: Callable[[Head], T], *, firm: bool = False) -> T:
        """Run `change` in one transaction."""

        def job(db: Connection) -> tuple[T, bool]:
            head = Head(db, self._id)
            if head.has_drafts:
                drafts.recover(db, self._id)
                head = Head(db, self._id)
            head.start_afresh_if_expired()
            erasures = head.erasures
            result = change(head)
            head.save()
            return result, head.erasures != erasures

        result, erased = await self._runner.write(job, firm=firm)
        if erased:
            await erasure.finish(self._runner)
        return result
