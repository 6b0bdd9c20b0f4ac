"""Writes a `Message` in each provider's format.

A writer takes one *piece*: a message whose parts all suit its role, and none of which `is_foreign`.
What a provider cannot take becomes a line of text that says so.
"""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import msgspec

from sessiontree.formats import anthropic, openai_chat, openai_responses
from sessiontree.formats.fields import (
    IMAGE_TYPES,
    Json,
    arguments_object,
    describe,
    json_text,
    media_type,
)
from sessiontree.model.message import Message, Role
from sessiontree.model.parts import (
    Attachment,
    File,
    Image,
    Instructions,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)


def pieces(message: Message) -> list[Message]:
    """Split a message by role. Each tool result is a piece of its own."""
    own: Role = "user" if message.role == "tool" else message.role
    if len(message.parts) == 1:
        shape = type(message.parts[0])
        if _ROLE_OF_PART.get(shape, own) == message.role and shape is not Instructions:
            return [message]
    pairs = [(_ROLE_OF_PART.get(type(part), own), part) for part in message.parts]
    if own != "assistant":
        pairs.sort(key=lambda pair: (pair[0] != "tool", pair[0] != "system"))
    found: list[Message] = []
    for role, group in groupby(pairs, key=lambda pair: pair[0]):
        parts = [Text(part.text) if isinstance(part, Instructions) else part for _, part in group]
        if role == "tool":
            found += [Message(role, (part,)) for part in parts]
        else:
            found.append(Message(role, tuple(parts), message.name if role == own else None))
    return found


def is_foreign(part: Part, format: str) -> bool:
    """Whether `part` means something to another provider only."""
    if type(part) is Reasoning:
        return format == openai_chat.FORMAT or part.provider not in (format, _PROVIDERS[format])
    return type(part) is Opaque and (part.format != format or not isinstance(part.data, dict))


@lru_cache(maxsize=1024)
def legal_name(name: str) -> str:
    """The nearest tool or speaker name that all three providers take."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name[:64]) or "unnamed"


def write_chat(piece: Message) -> list[Json]:
    first = piece.parts[0]
    if type(first) is ToolResult:
        content = _CHAT.content(_flagged(first), media=True)
        return [{"role": "tool", "tool_call_id": first.call_id, "content": content}]
    shown, calls = [], []
    for part in piece.parts:
        if type(part) is ToolCall:
            calls.append({"id": part.id, "type": "function", "function": _function(part)})
        else:
            shown.append(part)
    message: Json = {"role": piece.role, "content": None}
    if shown:
        message["content"] = _CHAT.content(shown, media=piece.role == "user")
    if piece.name:
        message["name"] = legal_name(piece.name)
    if calls:
        message["tool_calls"] = calls
    return [message]


def write_responses(piece: Message) -> list[Json]:
    items: list[Json] = []
    for is_item, parts in groupby(piece.parts, key=_is_responses_item):
        if is_item:
            items += map(_responses_item, parts)
        elif piece.role == "assistant":
            blocks = _RESPONSES.blocks(parts, media=False)
            text = "\n".join([b["text"] for b in blocks if b.get("type") == "input_text"])
            items.append({"role": "assistant", "content": text})
        else:
            items.append({"role": piece.role, "content": _RESPONSES.content([*parts], media=True)})
    return items


def write_anthropic(piece: Message) -> list[Json]:
    role = _ANTHROPIC_ROLES.get(piece.role, piece.role)
    blocks: list[Json] = []
    for part in piece.parts:
        if type(part) is ToolCall:
            name, arguments = legal_name(part.name), arguments_object(part.arguments)
            blocks.append({"type": "tool_use", "id": part.id, "name": name, "input": arguments})
        elif type(part) is ToolResult:
            blocks.append(_anthropic_result(part))
        elif type(part) is Reasoning and not is_foreign(part, anthropic.FORMAT):
            thinking = {"type": "thinking", "thinking": part.text, "signature": part.signature}
            redacted = {"type": "redacted_thinking", "data": part.encrypted}
            blocks.append(redacted if part.encrypted else thinking)
        else:
            blocks += _ANTHROPIC.blocks([part], media=role == "user")
    return [{"role": role, "content": _ANTHROPIC.plain(blocks)}] if blocks else []


WRITERS: dict[str, Callable[[Message], list[Json]]] = {
    openai_chat.FORMAT: write_chat,
    openai_responses.FORMAT: write_responses,
    anthropic.FORMAT: write_anthropic,
}


class _Spelling(msgspec.Struct, frozen=True):
    """How a format writes content. `media` says whether the place in question can hold any."""

    format: str
    text_type: str
    spell: Callable[[Image | File], Json | None]

    def content(self, parts: Sequence[Part], *, media: bool) -> str | list[Json]:
        if len(parts) == 1 and type(part := parts[0]) is Text:
            return part.text
        return self.plain(self.blocks(parts, media=media))

    def blocks(self, parts: Iterable[Part], *, media: bool) -> list[Json]:
        blocks: list[Json] = []
        for part in parts:
            if type(part) is Text:
                blocks.append({"type": self.text_type, "text": part.text})
            elif isinstance(part, (Image, File, Attachment)):
                block = self.spell(part) if media and isinstance(part, (Image, File)) else None
                blocks.append(block or {"type": self.text_type, "text": _as_text(part)})
            elif type(part) is Opaque and not is_foreign(part, self.format):
                blocks.append(part.data)
        return blocks

    def plain(self, blocks: list[Json]) -> str | list[Json]:
        """A lone text block as a string, which compatible servers take more widely."""
        if len(blocks) == 1 and blocks[0].get("type") == self.text_type and len(blocks[0]) == 2:
            return str(blocks[0].get("text", ""))
        return blocks or ""


def _as_text(part: Image | File | Attachment) -> str:
    if isinstance(part, File) and part.data and media_type(part).startswith("text/"):
        try:
            text = b64decode(part.data).decode(errors="replace")
        except ValueError:
            return describe(part)
        return f"[file: {part.name}]\n{text}" if part.name else text
    return describe(part)


def _flagged(result: ToolResult) -> tuple[Part, ...]:
    """A result's content for a provider that has no field for this outcome."""
    if result.outcome == "success":
        return result.content
    flag, content = f"[{result.outcome}]", result.content
    if content and isinstance(content[0], Text):
        return (Text(f"{flag} {content[0].text}"), *content[1:])
    return (Text(flag), *content)


def _function(call: ToolCall) -> Json:
    return {"name": legal_name(call.name), "arguments": json_text(arguments_object(call.arguments))}


def _url(part: Image | File) -> str | None:
    """Where a provider can get an image or a PDF, the media that all three take."""
    if not part.data:
        return part.source if (part.source or "").startswith(("https://", "http://")) else None
    return f"data:{media_type(part)};base64,{part.data}" if _is_readable(part) else None


def _is_readable(part: Image | File) -> bool:
    return media_type(part) in (IMAGE_TYPES if isinstance(part, Image) else ("application/pdf",))


def _openai_file(part: Image | File) -> Json | None:
    if (part.source or "").startswith("file-"):
        return {"file_id": part.source}
    if isinstance(part, File) and part.data and (url := _url(part)):
        return {"filename": part.name or "document.pdf", "file_data": url}
    return None


def _chat_media(part: Image | File) -> Json | None:
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": url}} if (url := _url(part)) else None
    if part.data and (audio := _AUDIO_FORMATS.get(media_type(part))):
        return {"type": "input_audio", "input_audio": {"data": part.data, "format": audio}}
    return {"type": "file", "file": file} if (file := _openai_file(part)) else None


def _responses_media(part: Image | File) -> Json | None:
    is_image = isinstance(part, Image)
    fields = _openai_file(part)
    if fields is None and (url := _url(part)):
        fields = {"image_url" if is_image else "file_url": url}
    if fields is None:
        return None
    return {"type": "input_image", "detail": "auto"} | fields if is_image else _INPUT_FILE | fields


def _is_responses_item(part: Part) -> bool:
    """Whether a part stands in the input by itself, instead of inside a message."""
    if type(part) is Opaque:
        return not str(part.data.get("type")).startswith(("input_", "output_", "encrypted_"))
    return isinstance(part, (ToolCall, ToolResult, Reasoning))


def _responses_item(part: Any) -> Any:
    if type(part) is ToolCall:
        return {"type": "function_call", "call_id": part.id, **_function(part)}
    if type(part) is ToolResult:
        output = _RESPONSES.content(_flagged(part), media=True)
        return {"type": "function_call_output", "call_id": part.call_id, "output": output}
    if type(part) is Reasoning:
        # No id: with one, the API asks for the id of the next item too, which no part keeps.
        summary = [{"type": "summary_text", "text": part.text}] if part.text else []
        encrypted = part.encrypted or part.signature
        return {"type": "reasoning", "summary": summary, "encrypted_content": encrypted}
    return part.data


def _anthropic_result(result: ToolResult) -> Json:
    parts = _flagged(result) if result.outcome == "denied" else result.content
    content = _ANTHROPIC.content(parts, media=True)
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
    return block if result.outcome == "success" else block | {"is_error": True}


def _anthropic_media(part: Image | File) -> Json | None:
    if part.data and _is_readable(part):
        source = {"type": "base64", "media_type": media_type(part), "data": part.data}
    elif part.source and part.source.startswith("file_"):
        source = {"type": "file", "file_id": part.source}
    elif url := _url(part):
        source = {"type": "url", "url": url}
    else:
        return None
    if isinstance(part, Image):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source} | ({"title": part.name} if part.name else {})


_CHAT = _Spelling(openai_chat.FORMAT, "text", _chat_media)
_RESPONSES = _Spelling(openai_responses.FORMAT, "input_text", _responses_media)
_ANTHROPIC = _Spelling(anthropic.FORMAT, "text", _anthropic_media)
_ROLE_OF_PART: dict[type, Role] = {
    Instructions: "system",
    Reasoning: "assistant",
    ToolCall: "assistant",
    ToolResult: "tool",
}
_PROVIDERS = {module.FORMAT: module.PROVIDER for module in (anthropic, openai_responses)}
_ANTHROPIC_ROLES = {"developer": "system", "tool": "user"}
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}
_INPUT_FILE: Json = {"type": "input_file"}
