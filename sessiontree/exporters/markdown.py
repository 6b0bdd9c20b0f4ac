"""One branch as Markdown.

Stored text stands in fenced blocks, or escaped on a single line, so it can never become markup.
"""

import json
import re
from collections.abc import Iterator

from sessiontree import (
    Attachment,
    Entry,
    File,
    Image,
    Opaque,
    Reasoning,
    SessionInfo,
    ToolCall,
    ToolResult,
)
from sessiontree.formats.titles import title_of
from sessiontree.transfer import Compaction, Part

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"[\\`*_\[\]<>&#!|~$@]|:(?=//)|(?<=www)\.")


def blocks(
    info: SessionInfo, path: list[Entry], labels: dict[str, str], excluded_ids: frozenset[str]
) -> Iterator[str]:
    yield f"# {_inline(title_of(info, (entry.message for entry in path)) or info.id)}"
    for entry in path:
        if entry.kind == "message":
            message = entry.message
            yield _heading(
                message.role.capitalize(),
                message.name,
                message.model,
                f"{entry.created_at:%Y-%m-%d %H:%M} UTC",
                "interrupted" if message.interrupted else None,
                "excluded" if entry.entry_id in excluded_ids else None,
                labels.get(entry.entry_id),
            )
            for part in message.parts:
                yield from _part(part)
        elif entry.kind == "compaction":
            compaction = entry.body_as(Compaction)
            yield _heading(f"Compaction {compaction.generation}", labels.get(entry.entry_id))
            if compaction.summary:
                yield _fenced(compaction.summary)


def _part(part: Part) -> Iterator[str]:
    if isinstance(part, ToolCall):
        yield f"**Call** {_inline(f'{part.name} ({part.id})')}"
        if isinstance(part.arguments, str):
            yield _fenced(part.arguments)
        else:
            yield _fenced(json.dumps(part.arguments, indent=2, ensure_ascii=False), "json")
    elif isinstance(part, ToolResult):
        yield f"**Result** {_inline(f'of {part.call_id} ({part.outcome})')}"
        for inner in part.content:
            yield from _part(inner)
    elif isinstance(part, (Image, File, Attachment)):
        place = part.reference if isinstance(part, Attachment) else part.source
        about = ", ".join(filter(None, (part.name, part.mime_type, place)))
        yield f"**{type(part).__name__}** {_inline(about)}".rstrip()
    elif isinstance(part, Opaque):
        kind = part.data.get("type") if isinstance(part.data, dict) else None
        yield f"**Provider block** {_inline(str(kind or part.format))}"
    elif part.text:
        if isinstance(part, Reasoning):
            yield "**Reasoning**"
        yield _fenced(part.text)


def _heading(*fields: str | None) -> str:
    return "## " + " · ".join(_inline(field) for field in fields if field)


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _printable(" ".join(text.split())))


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return f"{fence}{language}\n{_printable(text)}\n{fence}"


def _printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text.replace("\r\n", "\n"))
