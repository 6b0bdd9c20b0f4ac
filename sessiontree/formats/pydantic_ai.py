"""Reads a Pydantic AI request or response, in the JSON of its `ModelMessagesTypeAdapter`.

A request's `instructions` are not read. The agent supplies them anew for each run and every
request repeats them, so they are a setting and not part of the conversation.
"""

from typing import Any

from sessiontree.formats.fields import (
    Json,
    arguments_at,
    each,
    json_text,
    malformed,
    media_from,
    optional_text,
    text_at,
)
from sessiontree.model.message import Message
from sessiontree.model.parts import (
    Content,
    File,
    Image,
    Instructions,
    Opaque,
    Outcome,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)

FORMAT = "pydantic-ai"


def read(data: Json) -> Message:
    """A request reads with the role "tool" or "system" if all that it says is of that kind."""
    kind = data.get("kind")
    if kind not in ("request", "response"):
        raise malformed("message.kind", "request or response", kind)
    parts = tuple(part for group in each(data, "parts", "message", _parts) for part in group)
    if kind == "response":
        return Message("assistant", parts)
    shapes = {type(part) for part in parts} - {Opaque}
    if shapes == {Instructions}:
        return Message("system", tuple(Text(p.text) for p in parts if isinstance(p, Instructions)))
    return Message("tool" if shapes == {ToolResult} else "user", parts)


def _parts(part: Json, field: str) -> tuple[Part, ...]:
    kind = text_at(part, "part_kind", field)
    if kind == "text":
        return (Text(text_at(part, "content", field)),)
    if kind == "system-prompt":
        return (Instructions(text_at(part, "content", field)),)
    if kind == "user-prompt":
        return tuple(map(_block, _listed(part.get("content"))))
    if kind in ("file", "retry-feedback"):
        return _content(part.get("content"))
    if kind == "tool-call":
        call_id, name = text_at(part, "tool_call_id", field), text_at(part, "tool_name", field)
        return (ToolCall(call_id, name, arguments_at(part, "args", field)),)
    if kind in ("tool-return", "retry-prompt"):
        content = _content(part.get("content"))
        if part.get("tool_name") is None:
            return content
        outcome = optional_text(part, "outcome", field) or kind
        call_id = text_at(part, "tool_call_id", field)
        return (ToolResult(call_id, content, _OUTCOMES.get(outcome, "error")),)
    if kind == "thinking":
        return (_reasoning(part, field),)
    text = part.get("transcript" if kind == "speech" else "content")
    if kind in ("speech", "compaction", "capability") and isinstance(text, str):
        return (Text(text),)
    return (Opaque(FORMAT, part),)


def _reasoning(part: Json, field: str) -> Reasoning:
    """Pydantic AI keeps a signature and an encrypted payload in the same field."""
    text, provider = text_at(part, "content", field), optional_text(part, "provider_name", field)
    signature = optional_text(part, "signature", field)
    if provider == "openai" or part.get("id") == "redacted_thinking":
        return Reasoning(text, encrypted=signature, provider=provider)
    return Reasoning(text, signature, provider=provider)


def _content(value: Any) -> tuple[Content, ...]:
    """A tool's own JSON becomes one text, unless it is a list with media in it."""
    if isinstance(value, list) and not any(map(_is_block, value)):
        return (Text(json_text(value)),)
    return tuple(map(_block, _listed(value)))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_block(item: Any) -> bool:
    kind = item.get("kind") if isinstance(item, dict) else None
    return isinstance(kind, str) and isinstance(item.get(_PAYLOAD_KEYS.get(kind)), str)


def _block(item: Any) -> Content:
    if not _is_block(item):
        return Text(item if isinstance(item, str) else json_text(item))
    key = _PAYLOAD_KEYS[item["kind"]]
    if key == "content":
        return Text(item[key])
    if key == "ttl":
        return Opaque(FORMAT, item)
    mime_type = str(item.get("media_type") or "")
    is_image = item["kind"] == "image-url" or mime_type.startswith("image/")
    if key != "data":
        return media_from(Image, item[key]) if is_image else media_from(File, item[key])
    data = item[key].replace("-", "+").replace("_", "/")  # Pydantic's base64 is the URL-safe kind.
    return (Image if is_image else File)(data, mime_type=mime_type or None)


_OUTCOMES: dict[str, Outcome] = {"success": "success", "tool-return": "success", "denied": "denied"}
_PAYLOAD_KEYS = {
    "text-content": "content",
    "structured-content": "content",
    "binary": "data",
    "image-url": "url",
    "audio-url": "url",
    "video-url": "url",
    "document-url": "url",
    "uploaded-file": "file_id",
    "cache-point": "ttl",
}
