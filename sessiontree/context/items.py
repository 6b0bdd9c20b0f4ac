"""The items of a context: stored entries, some of them changed or marked for the model's view."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from sessiontree.entry import Entry
from sessiontree.model.details import Details
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import (
    Attachment,
    File,
    Image,
    Opaque,
    Part,
    Text,
    ToolCall,
    ToolResult,
)

Origin = Literal["entry", "summary", "facts", "replacement"]
Media = Image | File | Attachment
SYSTEM_ROLES = ("system", "developer")
_HOLDING_JSON = frozenset({ToolCall, Opaque})


class Item(Entry, frozen=True):
    """An entry that is not sent just as it was stored. All others stand for themselves.

    Whatever affects rendering is part of an item's value, so work done on a list of items holds
    for every list that starts with equal ones.
    """

    origin: Origin = "entry"
    position: int = 0  # among the items of a replacement, which may otherwise be equal
    stale: bool = False  # what precedes it is no longer what the model saw when it was written
    gap: Literal["message", "reasoning"] | None = None  # what was left out just before it


def marked(entry: Entry, **changes: Any) -> Item:
    return Item(**asdict(entry) | changes)


def origin_of(entry: Entry) -> Origin:
    return entry.origin if isinstance(entry, Item) else "entry"


def is_stale(entry: Entry) -> bool:
    return isinstance(entry, Item) and entry.stale


def showing(entry: Entry, message: Message, **changes: Any) -> Item:
    """An item in the place of `entry` that shows `message`."""
    body = msgspec.json.encode(Message(message.role, message.parts, message.name))
    details = Details(**{name: getattr(message, name) for name in Details.__struct_fields__})
    details_json = msgspec.json.encode(details)
    return marked(
        entry, kind="message", format=NEUTRAL, body=body, details_json=details_json, **changes
    )


def own_copy(message: Message) -> Message:
    """A message that shares no list or dict with `message`."""
    if message.activity or message.control:
        activity, control = deepcopy((message.activity, message.control))
        message = replace(message, activity=activity, control=control)
    if has_part(message.parts, _HOLDING_JSON):
        return replace(message, parts=tuple(map(own_part, message.parts)))
    return message


def own_part(part: Any) -> Any:
    if type(part) is ToolCall:
        return ToolCall(part.id, part.name, msgspec.to_builtins(part.arguments))
    if type(part) is Opaque:
        return Opaque(part.format, msgspec.to_builtins(part.data))
    if type(part) is ToolResult and has_part(part.content, _HOLDING_JSON):
        return replace(part, content=tuple(map(own_part, part.content)))
    return part


def has_part(parts: tuple[Part, ...], shapes: frozenset[type]) -> bool:
    """Whether a part has one of these types, inside a tool result too."""
    for part in parts:
        if type(part) in shapes or (type(part) is ToolResult and has_part(part.content, shapes)):
            return True
    return False


def is_system(message: Message) -> bool:
    return message.role in SYSTEM_ROLES


def replace_media(message: Message, stand_in: Callable[[Media], Any]) -> Message:
    """Swap each image, file and attachment, those inside tool results too."""

    def swap(part: Part) -> Any:
        if isinstance(part, ToolResult):
            return replace(part, content=tuple(map(swap, part.content)))
        if not isinstance(part, Media):
            return part
        other = stand_in(part)
        return Text(other) if isinstance(other, str) else other

    return replace(message, parts=tuple(map(swap, message.parts)))


def without_output(message: Message, placeholder: str, spared: tuple[str, ...] = ()) -> Message:
    """The message with `placeholder` for its media, and for results other than the `spared`."""
    text = Text(placeholder)

    def swap(part: Part) -> Part:
        if isinstance(part, ToolResult) and part.call_id not in spared:
            return replace(part, content=(text,))
        return text if isinstance(part, Media) else part

    return replace(message, parts=tuple(map(swap, message.parts)))
