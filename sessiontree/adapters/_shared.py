"""What the adapters have in common."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

from sessiontree import Repository, Session, Sync
from sessiontree.errors import InvalidInputError, MissingExtraError, SessionNotFoundError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"this adapter needs its framework ({error}): pip install 'sessiontree[{extra}]'"
        ) from error


def require_async(handle: object, shape: type, field: str) -> None:
    """Refuse at once what would otherwise fail in the middle of an agent's run."""
    probe = getattr(handle, "info" if shape is Session else "close", None)
    if not (isinstance(handle, shape) and inspect.iscoroutinefunction(probe)):
        raise InvalidInputError(
            f"{field} must be an async {shape.__name__}, by way of `await sessiontree.open(...)`,"
            f" not {handle!r}",
            field=field,
        )


def session_or_none(repo: Repository[Sync], key: str) -> Session[Sync] | None:
    try:
        return repo.get(key)
    except SessionNotFoundError:
        return None
