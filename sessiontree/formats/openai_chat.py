"""Reads a message of OpenAI's Chat Completions API."""

from sessiontree.formats.fields import (
    Json,
    arguments_at,
    as_object,
    content_at,
    each,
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
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)

FORMAT = "openai-chat"


def read(data: Json) -> Message:
    role, name = data.get("role"), optional_text(data, "name", "message")
    if role in ("user", "system", "developer"):
        return Message(role, content_at(data, "content", "message", _block), name)
    if role not in ("assistant", "tool", "function"):
        raise malformed("message.role", "system, developer, user, assistant or tool", role)
    content = content_at(data, "content", "message", _block, required=False)
    if role == "tool":
        result = ToolResult(text_at(data, "tool_call_id", "message"), content)
        return Message("tool", (result,), name)
    if role == "function":  # The older calls have no ids, and pair by name.
        return Message("tool", (ToolResult(text_at(data, "name", "message"), content),), name)
    parts: list[Part] = [*content]
    # Compatible servers return their reasoning under one of these names.
    thought = data.get("reasoning_content") or data.get("reasoning")
    if isinstance(thought, str):
        parts.insert(0, Reasoning(thought))
    if refusal := optional_text(data, "refusal", "message"):
        parts.append(Text(refusal))
    parts += each(data, "tool_calls", "message", _call)
    if data.get("function_call") is not None:
        parts.append(_function(None, data["function_call"], "message.function_call"))
    return Message("assistant", tuple(parts), name)


def _call(call: Json, field: str) -> Part:
    call_id = text_at(call, "id", field)
    kind = optional_text(call, "type", field) or "function"
    if kind == "function":
        return _function(call_id, call.get("function"), f"{field}.function")
    if kind == "custom":
        field += ".custom"
        custom = as_object(call.get("custom"), field)
        return ToolCall(call_id, text_at(custom, "name", field), text_at(custom, "input", field))
    return ToolCall(call_id, kind, call.get(kind))


def _function(call_id: str | None, value: object, field: str) -> ToolCall:
    function = as_object(value, field)
    name = text_at(function, "name", field)
    arguments = arguments_at(function, "arguments", field)
    return ToolCall(name if call_id is None else call_id, name, arguments)


def _block(block: Json, field: str) -> Content:
    kind = text_at(block, "type", field)
    if kind in ("text", "refusal"):
        return Text(text_at(block, kind, field))
    if kind not in ("image_url", "input_audio", "file"):
        return Opaque(FORMAT, block)
    field += f".{kind}"
    if kind == "image_url" and isinstance(block.get(kind), str):
        return media_from(Image, block[kind])
    inner = as_object(block.get(kind), field)
    if kind == "image_url":
        return media_from(Image, text_at(inner, "url", field))
    if kind == "input_audio":
        mime_type = "audio/" + text_at(inner, "format", field)
        return File(text_at(inner, "data", field), mime_type=mime_type)
    return read_file(inner, field)


def read_file(block: Json, field: str) -> File:
    """A file as both of OpenAI's APIs spell it."""
    name = optional_text(block, "filename", field)
    if data := optional_text(block, "file_data", field):
        return media_from(File, data, name) if data.startswith("data:") else File(data, name=name)
    source = optional_text(block, "file_url", field) or optional_text(block, "file_id", field)
    return File(source=source, name=name)
