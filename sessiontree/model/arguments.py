"""Checks on the types of a caller's arguments."""

import inspect
from collections.abc import Iterable

from sessiontree.errors import InvalidInputError
from sessiontree.model.values import clean_text


def require(value: object, shape: type, field: str) -> None:
    if not isinstance(value, shape):
        raise InvalidInputError(f"{field} must be a {shape.__name__}, not {value!r}", field=field)


def require_function(value: object, field: str) -> None:
    """None passes: each such argument is optional."""
    if value is not None and not callable(value):
        raise InvalidInputError(f"{field} must be a function, not {value!r}", field=field)


def require_blocking(value: object, field: str) -> None:
    if not callable(value) or inspect.iscoroutinefunction(value):
        raise InvalidInputError(f"{field} must be a function that is not async", field=field)


def texts(values: object, field: str) -> list[str]:
    """A lone string is refused: it would be taken for its characters."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InvalidInputError(f"{field} must be a list of text, not {values!r}", field=field)
    return [clean_text(value, field) for value in values]
