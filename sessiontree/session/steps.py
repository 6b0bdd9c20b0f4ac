"""A write is described once, as a step. A session commits it; a transaction collects it."""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from msgspec import UNSET, UnsetType

from sessiontree.errors import ClosedError, InvalidInputError
from sessiontree.modes import Async, Handle, Sync, drive
from sessiontree.storage.head import Head

P = ParamSpec("P")
R = TypeVar("R")

Expected = str | UnsetType | None
"""The id of the entry that the caller takes for the last message, or None for an empty path."""


class Step(Generic[R]):
    """A checked write that has yet to run. `result` is there once it has been committed."""

    __slots__ = ("_apply", "_expected_leaf", "_result")
    _result: R

    def __init__(self, apply: Callable[[Head], R], expected_leaf: Expected = UNSET) -> None:
        self._apply = apply
        self._expected_leaf = expected_leaf

    @property
    def result(self) -> R:
        try:
            return self._result
        except AttributeError:
            raise InvalidInputError("the transaction has not been committed") from None

    def _run(self, head: Head) -> R:
        if self._expected_leaf is not UNSET:
            head.expect(self._expected_leaf)
        return self._apply(head)


class Collector:
    """What collects steps instead of committing them."""

    _steps: list[Step[Any]] | None


class write(Generic[P, R]):
    """A method that checks and encodes its arguments, and returns the `Step` that writes them."""

    def __init__(self, method: Callable[Concatenate[Any, P], Step[R]]) -> None:
        @wraps(method)
        async def awaited(session: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return await session._write(method(session, *args, **kwargs)._run)

        @wraps(method)
        def blocking(session: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return drive(session._write(method(session, *args, **kwargs)._run))

        @wraps(method)
        def collected(collector: Collector, /, *args: P.args, **kwargs: P.kwargs) -> Step[R]:
            if collector._steps is None:
                raise ClosedError("the transaction has ended")
            step = method(collector, *args, **kwargs)
            collector._steps.append(step)
            return step

        self._forms = awaited, blocking
        self._collected = collected

    @overload
    def __get__(self, owner: Collector, _: Any) -> Callable[P, Step[R]]: ...
    @overload
    def __get__(self, owner: Handle[Async], _: Any) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, owner: Handle[Sync], _: Any) -> Callable[P, R]: ...
    def __get__(self, owner: Any, _: Any) -> Any:
        if owner is None:
            return self._forms[0]
        if isinstance(owner, Collector):
            return MethodType(self._collected, owner)
        return MethodType(self._forms[owner._runner.blocking], owner)
