"""Turning what a caller passes as messages into entries that are ready to store."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from sessiontree import formats
from sessiontree.entry import Entry
from sessiontree.errors import InvalidInputError, InvalidMessageError
from sessiontree.model.details import Details
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NewEntry

MessageInput = Message | Entry | Mapping[str, Any] | object
"""A `Message`, a stored `Entry` to copy, provider JSON with its `format`, or an SDK's reply."""


def from_message(
    message: MessageInput,
    format: str | None,
    details: Details | None = None,
    message_id: str | None = None,
) -> list[NewEntry]:
    """One entry, or several for a Responses reply."""
    if message_id is not None and (details is None or isinstance(details, Details)):
        details = replace(details or Details(), message_id=message_id)
    if not (news := _ingest(message, format, details)):
        raise InvalidMessageError("the reply has no output to store", field="output")
    return news


def from_messages(messages: Iterable[MessageInput], format: str | None) -> list[NewEntry]:
    if isinstance(messages, (str, bytes, dict)) or not isinstance(messages, Iterable):
        raise InvalidInputError(
            f"messages must be a list, not {type(messages).__name__}", field="messages"
        )
    news: list[NewEntry] = []
    for index, message in enumerate(messages):
        try:
            news += _ingest(message, format, None)
        except InvalidInputError as error:
            raise type(error)(f"messages[{index}]: {error}", field=error.field) from error
    return news


def _ingest(message: MessageInput, format: str | None, details: Details | None) -> list[NewEntry]:
    if not isinstance(message, Entry):
        return formats.ingest(message, format, details)
    if message.kind != "message":
        raise InvalidMessageError(f"a {message.kind} entry is not a message", field="kind")
    return formats.ingest(message.data, message.format, details or message.details)
