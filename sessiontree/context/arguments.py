"""Checks on the types of a caller's arguments."""

from sessiontree.errors import InvalidInputError


def require(value: object, shape: type, field: str) -> None:
    if not isinstance(value, shape):
        raise InvalidInputError(f"{field} must be a {shape.__name__}, not {value!r}", field=field)


def require_function(value: object, field: str) -> None:
    """None passes: each such argument is optional."""
    if value is not None and not callable(value):
        raise InvalidInputError(f"{field} must be a function, not {value!r}", field=field)
