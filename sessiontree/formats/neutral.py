"""Reads the package's own format: a `Message` as JSON."""

import re
from typing import Any, TypeVar

import msgspec

from sessiontree.errors import InvalidMessageError
from sessiontree.formats.fields import Json
from sessiontree.model.message import Message

T = TypeVar("T")


def read(data: Json) -> Message:
    return convert(data, Message, "message")


def convert(data: Any, shape: type[T], field: str) -> T:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        if path := re.search(r"at `\$([^`]*)`$", str(error)):
            field += path[1]
        if missing := re.match(r"Object missing required field `(\w+)`", str(error)):
            field += f".{missing[1]}"
        raise InvalidMessageError(f"{field} is not valid: {error}", field=field) from error
