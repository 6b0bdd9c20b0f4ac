"""One implementation for the async API and the sync API.

An operation is written once, and its descriptor gives each kind of handle the form that suits it.
The type parameter of a handle (`Async` or `Sync`) tells type checkers the same.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from copy import copy
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, overload

from typing_extensions import TypeVar

from sessiontree.model.arguments import require_blocking
from sessiontree.runners import Runner


class Async:
    """Marks handles whose operations are awaited."""


class Sync:
    """Marks handles whose operations block."""


M = TypeVar("M", default=Async)
P = ParamSpec("P")
R = TypeVar("R")


class Handle(Generic[M]):
    _runner: Runner

    def _finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """For methods that have a type variable of their own, which `operation` cannot carry."""
        return drive(coroutine) if self._runner.blocking else coroutine

    def _run_blocking(self, work: Callable[[Any], Any]) -> Any:
        require_blocking(work, "work")
        if self._runner.blocking:
            return work(self)
        twin = copy(self)
        twin._runner = Runner(self._runner.database)
        return self._runner.offload(lambda: work(twin))


def drive(coroutine: Coroutine[Any, Any, R]) -> R:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise AssertionError("an operation awaited something other than its runner")


class operation(Generic[P, R]):
    """A method that async handles await and sync handles call."""

    def __init__(self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> None:
        @wraps(method)
        def blocking(handle: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return drive(method(handle, *args, **kwargs))

        self._forms = method, blocking

    @overload
    def __get__(self, handle: Handle[Async], _: Any) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, handle: Handle[Sync], _: Any) -> Callable[P, R]: ...
    def __get__(self, handle: Any, _: Any) -> Any:
        return _bind(self._forms, handle)


class scope(Generic[P, R]):
    """A method that async handles enter with `async with` and sync handles with `with`."""

    def __init__(self, method: Callable[Concatenate[Any, P], AsyncIterator[R]]) -> None:
        awaited = asynccontextmanager(method)

        @contextmanager
        @wraps(method)
        def blocking(handle: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
            manager = awaited(handle, *args, **kwargs)
            value = drive(manager.__aenter__())
            try:
                yield value
            except BaseException as error:
                if not drive(manager.__aexit__(type(error), error, error.__traceback__)):
                    raise
            else:
                drive(manager.__aexit__(None, None, None))

        self._forms = awaited, blocking

    @overload
    def __get__(
        self, handle: Handle[Async], _: Any
    ) -> Callable[P, AbstractAsyncContextManager[R]]: ...
    @overload
    def __get__(self, handle: Handle[Sync], _: Any) -> Callable[P, AbstractContextManager[R]]: ...
    def __get__(self, handle: Any, _: Any) -> Any:
        return _bind(self._forms, handle)


def _bind(forms: tuple[Any, Any], handle: Any) -> Any:
    return forms[0] if handle is None else MethodType(forms[handle._runner.blocking], handle)
