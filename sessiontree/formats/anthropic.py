"""Reads a message of Anthropic's Messages API."""

from base64 import b64encode

from sessiontree.formats.fields import (
    Json,
    arguments_at,
    as_object,
    content_at,
    malformed,
    optional_text,
    text_at,
)
from sessiontree.model.message import Message
from sessiontree.model.parts import (
    Content,
    File,
    Image,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)

FORMAT = PROVIDER = "anthropic"


def read(data: Json) -> Message:
    """A user message that holds nothing but tool results reads with the role "tool"."""
    role = data.get("role")
    if role not in ("user", "assistant", "system"):
        raise malformed("message.role", "user, assistant or system", role)
    parts = content_at(data, "content", "message", _block)
    if role == "user" and parts and all(type(part) is ToolResult for part in parts):
        return Message("tool", parts)
    return Message(role, parts)


def _block(block: Json, field: str) -> Part:
    kind = block.get("type")
    if kind == "tool_use":
        arguments = arguments_at(block, "input", field)
        return ToolCall(text_at(block, "id", field), text_at(block, "name", field), arguments)
    if kind == "tool_result":
        return ToolResult(
            text_at(block, "tool_use_id", field),
            content_at(block, "content", field, _content, required=False),
            "error" if block.get("is_error") else "success",
        )
    if kind == "thinking":
        signature = optional_text(block, "signature", field)
        return Reasoning(text_at(block, "thinking", field), signature or None, provider=PROVIDER)
    if kind == "redacted_thinking":
        return Reasoning(encrypted=text_at(block, "data", field), provider=PROVIDER)
    return _content(block, field)


def _content(block: Json, field: str) -> Content:
    kind = text_at(block, "type", field)
    if kind == "text":
        return Text(text_at(block, "text", field))
    if kind not in ("image", "document"):
        return Opaque(FORMAT, block)
    shape = Image if kind == "image" else File
    name = optional_text(block, "title", field)
    field += ".source"
    source = as_object(block.get("source"), field)
    origin = source.get("type")
    if origin in ("base64", "text"):
        data = text_at(source, "data", field)
        if origin == "text":
            data = b64encode(data.encode(errors="replace")).decode()
        return shape(data, mime_type=optional_text(source, "media_type", field), name=name)
    if origin in ("url", "file"):
        location = text_at(source, "url" if origin == "url" else "file_id", field)
        return shape(source=location, name=name)
    return Opaque(FORMAT, block)
