"""What the readers and writers share: checked access to JSON, tool arguments and data URLs."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from sessiontree.errors import InvalidMessageError
from sessiontree.model.parts import Attachment, File, Image, Text
from sessiontree.model.values import MAX_DEPTH, decode, encode

Json = dict[str, Any]
P = TypeVar("P")
M = TypeVar("M", Image, File)


def malformed(field: str, expected: str, value: object) -> InvalidMessageError:
    found = "missing or null" if value is None else f"of type {type(value).__name__}"
    if isinstance(value, str):
        found = repr(value[:40])
    return InvalidMessageError(f"{field} must be {expected}, but is {found}", field=field)


def as_object(value: object, field: str) -> Json:
    if not isinstance(value, dict):
        raise malformed(field, "an object", value)
    return value


def text_at(data: Json, key: str, field: str) -> str:
    value = data.get(key)
    if not isinstance(value, str):
        raise malformed(f"{field}.{key}", "text", value)
    return value


def optional_text(data: Json, key: str, field: str) -> str | None:
    value = data.get(key)
    return value if value is None or type(value) is str else text_at(data, key, field)


def each(data: Json, key: str, field: str, read: Callable[[Json, str], P]) -> tuple[P, ...]:
    """Read each object of a list that may be missing."""
    items = data.get(key)
    if items is None:
        return ()
    if not isinstance(items, list):
        raise malformed(f"{field}.{key}", "a list", items)
    parts = []
    for index, item in enumerate(items):
        where = f"{field}.{key}[{index}]"
        parts.append(read(as_object(item, where), where))
    return tuple(parts)


def content_at(
    data: Json, key: str, field: str, read: Callable[[Json, str], P], *, required: bool = True
) -> tuple[P | Text, ...]:
    """Read content, which every provider takes as text or as a list of blocks."""
    content = data.get(key)
    if isinstance(content, str):
        return (Text(content),)
    if isinstance(content, list) or (content is None and not required):
        return each(data, key, field, read)
    raise malformed(f"{field}.{key}", "text or a list", content)


def arguments_at(data: Json, key: str, field: str) -> Any:
    """Arguments as an object, or as the text given where that is not a JSON object."""
    value = data.get(key)
    if isinstance(value, str):
        return parse_arguments(value)
    return {} if value is None else as_object(value, f"{field}.{key}")


def parse_arguments(text: str) -> Any:
    try:
        parsed = decode(text or "{}")
        if len(text) > MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
            encode(parsed, "arguments")  # Refuses nesting that could not be copied or sent.
    except (ValueError, msgspec.DecodeError, RecursionError):
        return text
    return parsed if isinstance(parsed, dict) else text


def arguments_object(arguments: Any) -> Json:
    """Arguments for a provider that takes only an object. Anything else goes under "input"."""
    if isinstance(arguments, str):
        arguments = parse_arguments(arguments)
    if isinstance(arguments, dict):
        return arguments
    return {} if arguments is None else {"input": arguments}


def json_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def media_from(shape: type[M], location: str, name: str | None = None) -> M:
    """An image or file from a data URL, another URL or a provider's file id."""
    if location.startswith("data:"):
        header, found, data = location.partition(";base64,")
        if found:
            return shape(data=data, mime_type=header[5:].partition(";")[0] or None, name=name)
    return shape(source=location, name=name)


def media_type(part: Image | File) -> str:
    """The declared type, or else the one that the first bytes of the data show."""
    if part.mime_type:
        return part.mime_type.lower().replace("image/jpg", "image/jpeg")
    data = part.data or ""
    known = (mime for start, mime in _BASE64_STARTS.items() if re.match(start, data))
    return next(known, "application/octet-stream")


def describe(part: Image | File | Attachment) -> str:
    """The text that stands in for something that cannot be sent."""
    size = f"{part.size} bytes" if isinstance(part, Attachment) and part.size is not None else None
    about = ", ".join(filter(None, (part.name, part.mime_type, size)))
    return f"[{type(part).__name__.lower()} not shown{about and ': '}{about}]"


IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BASE64_STARTS = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR.{6}XRUJQ": "image/webp",  # A WAV file starts with "RIFF" too.
    "JVBERi": "application/pdf",
}
