"""Between stored entries and Pydantic AI's messages."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_ai import messages as pai
from pydantic_ai.usage import RequestUsage

from sessiontree import (
    Attachment,
    Details,
    Entry,
    File,
    Image,
    Instructions,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from sessiontree.formats.fields import arguments_object, describe, media_type
from sessiontree.formats.pydantic_ai import FORMAT
from sessiontree.transfer import Part

_ADAPTER = pai.ModelMessagesTypeAdapter


def dump(messages: list[pai.ModelMessage]) -> list[tuple[Any, Details | None]]:
    """The JSON of each message, and what to store beside it."""
    stored = _ADAPTER.dump_python(messages, mode="json")
    return list(zip(stored, map(_details, messages), strict=True))


def load(entries: Sequence[Entry]) -> list[pai.ModelMessage]:
    """One message for each entry. Those that were stored in another format are converted."""
    if all(entry.format == FORMAT for entry in entries):
        with suppress(ValidationError):  # Measured faster than `validate_json`.
            return _ADAPTER.validate_python([entry.data for entry in entries])
    tool_names: dict[str, str] = {}
    return [_load_one(entry, tool_names) for entry in entries]


def _details(message: pai.ModelMessage) -> Details | None:
    if not isinstance(message, pai.ModelResponse):
        return None
    used = message.usage
    usage = Usage(
        used.input_tokens,
        used.output_tokens,
        used.output_reasoning_tokens,
        used.cache_read_tokens,
        used.cache_write_tokens,
    )
    return Details(
        model=message.model_name,
        finish_reason=message.finish_reason,
        usage=None if usage == Usage() else usage,
        interrupted=message.state == "interrupted",
    )


def _load_one(entry: Entry, tool_names: dict[str, str]) -> pai.ModelMessage:
    message = entry.message
    tool_names.update((call.id, call.name) for call in message.tool_calls)
    if entry.format == FORMAT:
        try:
            return _ADAPTER.validate_python([entry.data])[0]
        except ValidationError as error:
            if not message.redacted:  # Redaction can break a field that only Pydantic AI checks.
                raise entry.damaged(error) from error
    # Times come from the entry, because a save compares what it loaded with what is stored.
    if message.role != "assistant":
        parts = list(_request_parts(message, entry, tool_names))
        return pai.ModelRequest(parts, timestamp=entry.created_at)
    used = message.usage or Usage()
    return pai.ModelResponse(
        list(_response_parts(message)),
        usage=RequestUsage(input_tokens=used.input, output_tokens=used.output),
        model_name=message.model,
        timestamp=entry.created_at,
    )


def _request_parts(
    message: Message, entry: Entry, tool_names: dict[str, str]
) -> Iterator[pai.ModelRequestPart]:
    time, is_system = entry.created_at, message.role in ("system", "developer")
    for part in message.parts:
        if isinstance(part, Instructions) or (is_system and isinstance(part, Text)):
            yield pai.SystemPromptPart(part.text, timestamp=time)
        elif isinstance(part, ToolResult):
            yield pai.ToolReturnPart(
                tool_names.get(part.call_id, "unknown"),
                _content(part.content) or "",
                part.call_id,
                outcome="failed" if part.outcome == "error" else part.outcome,
                timestamp=time,
            )
    if not is_system and (content := _content(message.parts)):
        yield pai.UserPromptPart(content, timestamp=time)


def _response_parts(message: Message) -> Iterator[pai.ModelResponsePart]:
    for part in message.parts:
        if isinstance(part, ToolCall):
            yield pai.ToolCallPart(part.name, arguments_object(part.arguments), part.id)
        elif isinstance(part, Reasoning) and part.text:
            provider = part.provider if part.signature else None
            signature = part.signature if provider else None
            yield pai.ThinkingPart(part.text, signature=signature, provider_name=provider)
        elif isinstance(part, Text):
            yield pai.TextPart(part.text)
        elif isinstance(part, (Image, File, Attachment)):
            yield pai.TextPart(describe(part))


def _content(parts: Sequence[Part]) -> str | list[pai.UserContent]:
    found = [_item(part) for part in parts if isinstance(part, (Text, Image, File, Attachment))]
    return found[0] if len(found) == 1 and isinstance(found[0], str) else found


def _item(part: Text | Image | File | Attachment) -> pai.UserContent:
    if isinstance(part, Text):
        return part.text
    if not isinstance(part, Attachment):
        if part.data:
            with suppress(ValueError):
                return pai.BinaryContent(b64decode(part.data), media_type=media_type(part))
        elif part.source and part.source.startswith(("https://", "http://")):
            return (pai.ImageUrl if isinstance(part, Image) else pai.DocumentUrl)(part.source)
    return describe(part)
