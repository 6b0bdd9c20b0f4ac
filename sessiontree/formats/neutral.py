"""Reads the package's own format: a `Message` as JSON."""

import re

import msgspec

from sessiontree.errors import InvalidMessageError
from sessiontree.formats.fields import Json
from sessiontree.model.message import Message, Role
from sessiontree.model.parts import Part
from sessiontree.model.values import Value, encode


class Body(Value, frozen=True):
    """What is stored of a `Message` as its body. Its details are stored beside that."""

    role: Role
    parts: tuple[Part, ...] = ()
    name: str | None = None


def read(data: Json) -> Message:
    try:
        return msgspec.convert(data, Message)
    except msgspec.ValidationError as error:
        raise _invalid(error, "message") from error


def encode_checked(value: Value, field: str) -> bytes:
    """Constructors of values check no types, so this reads the JSON back."""
    body = encode(value, field)
    try:
        msgspec.json.decode(body, type=type(value))
    except msgspec.ValidationError as error:
        raise _invalid(error, field) from error
    return body


def _invalid(error: msgspec.ValidationError, field: str) -> InvalidMessageError:
    if path := re.search(r"at `\$([^`]*)`$", str(error)):
        field += path[1]
    if missing := re.match(r"Object missing required field `(\w+)`", str(error)):
        field += f".{missing[1]}"
    return InvalidMessageError(f"{field} is not valid: {error}", field=field)
