"""Reads the package's own format: a `Message` as JSON."""

import msgspec

from sessiontree.errors import InvalidMessageError
from sessiontree.formats.fields import Json
from sessiontree.model.message import Message, Role
from sessiontree.model.parts import Part
from sessiontree.model.values import Value, mistyped


class Body(Value, frozen=True):
    """What is stored of a `Message` as its body. Its details are stored beside that."""

    role: Role
    parts: tuple[Part, ...] = ()
    name: str | None = None


def read(data: Json) -> Message:
    try:
        return msgspec.convert(data, Message)
    except msgspec.ValidationError as error:
        raise mistyped(error, "message", InvalidMessageError) from error
