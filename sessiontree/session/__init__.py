"""A session: a pointer into the tree, and everything that can be done through it."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar, overload

from msgspec import UNSET, UnsetType

from sessiontree.errors import InvalidInputError
from sessiontree.model.ids import new_id, parse_session_id
from sessiontree.modes import Async, M, Sync, operation, scope
from sessiontree.session.context import ContextOperations
from sessiontree.session.loops import LoopGuard
from sessiontree.session.reads import TreeReads
from sessiontree.session.shaping import ContextWrites
from sessiontree.session.steps import Collector, Expected, Step
from sessiontree.session.stream import Streaming
from sessiontree.session.turn import Turns
from sessiontree.session.writes import TreeWrites
from sessiontree.storage import paths, sessions
from sessiontree.storage.head import Head

if TYPE_CHECKING:
    from sessiontree.repository import Repository

T = TypeVar("T")


class Transaction(TreeWrites, ContextWrites, Collector):
    """Has a session's writes, but only collects them. Each returns a `Step`."""

    def __init__(self, steps: list[Step[Any]]) -> None:
        self._steps = steps


class Session(
    TreeWrites,
    ContextWrites,
    TreeReads[M],
    ContextOperations[M],
    Streaming[M],
    Turns[M],
    LoopGuard[M],
):
    """A handle that holds only the session's id, so it never goes stale and can be shared."""

    @property
    def repository(self) -> "Repository[M]":
        """The store that the session is in."""
        from sessiontree.repository import Repository  # It imports this module.

        return Repository(self._runner)

    @scope
    async def transaction(
        self, *, expected_leaf: Expected = UNSET, firm: bool = False
    ) -> AsyncIterator[Transaction]:
        """Collect writes, and commit them whole or not at all when the block ends.

        No lock is held while the block runs. If it raises, nothing is written. Once it has ended, a
        `firm` transaction commits even if the task is cancelled.
        """
        steps: list[Step[Any]] = []
        transaction = Transaction(steps)
        try:
            yield transaction
        finally:
            transaction._steps = None
        whole = Step(lambda head: [step._run(head) for step in steps], expected_leaf)
        for step, result in zip(steps, await self._write(whole._run, firm=firm), strict=True):
            step._result = result

    @operation
    async def fork(
        self,
        *,
        at: str | None = None,
        before: str | None = None,
        id: str | None = None,
        key: str | None = None,
        title: str | UnsetType | None = UNSET,
        expected_leaf: Expected = UNSET,
    ) -> "Session[M]":
        """Start a session that shares the path to the leaf, to `at`, or to just `before`.

        It takes the title, tags, metadata and exclusions, and copies no entry.
        """
        if at is not None and before is not None:
            raise InvalidInputError("fork takes `at` or `before`, not both", field="before")
        fork_id = new_id() if id is None else parse_session_id(id)
        columns = sessions.to_columns(key=key, title=title)

        def apply(head: Head) -> str:
            leaf = (
                head.leaf_or(at) if before is None else paths.parent(head.db, head.require(before))
            )
            return sessions.fork(head, leaf, fork_id, columns)

        return Session(self._runner, await self._write(Step(apply, expected_leaf)._run))

    @overload
    def run(
        self: "Session[Async]", work: "Callable[[Session[Sync]], T]"
    ) -> Coroutine[Any, Any, T]: ...
    @overload
    def run(self: "Session[Sync]", work: "Callable[[Session[Sync]], T]") -> T: ...
    def run(self, work: "Callable[[Session[Sync]], T]") -> Any:
        """Call `work` with this session's blocking twin, off the event loop if there is one."""
        return self._run_blocking(work)
