"""Provider JSON in and out. A message is stored as it was given, and read as a `Message`."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from sessiontree.errors import InvalidInputError, InvalidMessageError, LimitError
from sessiontree.formats import (
    anthropic,
    claude_code,
    neutral,
    openai_chat,
    openai_responses,
    pydantic_ai,
    sdk,
)
from sessiontree.formats.fields import Json, as_object, malformed
from sessiontree.model.details import Details
from sessiontree.model.ids import to_microseconds
from sessiontree.model.message import Message, Role
from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.values import clean_text, decode, encode, encode_as

__all__ = ["read"]

READERS: dict[str, Callable[[Json], Message]] = {
    NEUTRAL: neutral.read,
    openai_chat.FORMAT: openai_chat.read,
    openai_responses.FORMAT: openai_responses.read,
    anthropic.FORMAT: anthropic.read,
    claude_code.FORMAT: claude_code.read,
    pydantic_ai.FORMAT: pydantic_ai.read,
}

SPLIT_REPLIES = frozenset({openai_responses.FORMAT, "claude-code"})
"""The formats that store one reply as several entries."""


def read(format: str, data: Any, details: Details | None = None) -> Message:
    """The neutral form of stored JSON, with `details` laid over it."""
    message = _reader(format)(as_object(data, "message"))
    return message if details is None else replace(message, **_fields_set(details))


def ingest(
    value: object, format: str | None = None, details: Details | None = None
) -> list[NewEntry]:
    """Check and encode a `Message`, provider JSON in `format`, or a reply object of an SDK."""
    if details is not None and not isinstance(details, Details):
        raise malformed("details", "a Details value", details)
    if isinstance(value, Message):
        stored = neutral.Body(value.role, value.parts, value.name)
        body = encode_as(stored, neutral.Body, "message", InvalidMessageError)
        return [_new_entry(NEUTRAL, body, value.role, _overlay(value, details))]
    if type(value) is not dict and sdk.is_sdk_object(value):
        format, messages, reported = sdk.unpack(value)
        whole = _overlay(reported, details) or _NO_DETAILS
        shares = _share(whole, len(messages))
        return [_entry(data, format, share) for data, share in zip(messages, shares, strict=True)]
    if format is None:
        raise InvalidMessageError(
            f"a {type(value).__name__} is not a Message: pass Message.user(...) or the like, "
            f"or provider JSON with format= one of {', '.join(READERS)}",
            field="format",
        )
    return [_entry(value, format, details)]


def _entry(value: object, format: str, details: Details | None) -> NewEntry:
    reader = _reader(format)
    try:
        body = encode(value, "message")
    except LimitError:
        raise
    except InvalidInputError:
        value = sdk.with_plain_objects(value)
        body = encode(value, "message")
    message = None
    if type(value) is dict and format != NEUTRAL:
        try:
            message = reader(value)
        except InvalidMessageError:
            message = None  # It may only hold tuples or other mappings: the stored form decides.
    message = message or read(format, decode(body))
    if format == NEUTRAL:
        details = _overlay(message, details)
    return _new_entry(format, body, message.role, details and _overlay(details, None))


def _new_entry(format: str, body: bytes, role: Role, details: Details | None) -> NewEntry:
    if details is None:
        return NewEntry("message", format, body, role)
    encoded = encode_as(details, Details, "details", InvalidMessageError)
    message_id = details.message_id and clean_text(details.message_id, "message_id")
    created_us = None if details.time is None else to_microseconds(details.time)
    return NewEntry("message", format, body, role, encoded, message_id, created_us=created_us)


def _reader(format: str) -> Callable[[Json], Message]:
    reader = READERS.get(format) if isinstance(format, str) else None
    if reader is None:
        raise malformed("format", f"one of {', '.join(READERS)}", format)
    return reader


def _share(details: Details, count: int) -> list[Details]:
    """Spread the details of one reply over its entries, so that its usage counts once."""
    earlier = [
        Details(
            model=details.model,
            time=details.time,
            message_id=details.message_id and f"{details.message_id}#{index}",
        )
        for index in range(count - 1)
    ]
    return [*earlier, details][:count]


def _overlay(below: Details, above: Details | None) -> Details | None:
    """The details of both, or None if they have none."""
    fields = _fields_set(below) | (_fields_set(above) if above else {})
    return Details(**fields) if fields else None


def _fields_set(details: Details) -> dict[str, Any]:
    values = _values_of(details)
    if values == _DEFAULTS:
        return {}
    fields = zip(Details.__struct_fields__, values, _DEFAULTS, strict=True)
    return {name: value for name, value, default in fields if value != default}


_NO_DETAILS = Details()
_values_of = attrgetter(*Details.__struct_fields__)
_DEFAULTS = _values_of(_NO_DETAILS)
