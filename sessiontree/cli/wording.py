"""Entries, times and amounts in a few words."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict

from sessiontree import (
    Attachment,
    Entry,
    File,
    Image,
    Message,
    Opaque,
    Reasoning,
    Repository,
    SessionInfo,
    Sync,
    ToolCall,
    ToolResult,
)
from sessiontree.errors import DamagedError, NotFoundError
from sessiontree.formats.titles import OPENING_MESSAGES, one_line, title_of
from sessiontree.transfer import Compaction, Part

ID_STYLE = "yellow"
ROLE_STYLES = {
    "user": "bold green",
    "assistant": "bold blue",
    "tool": "cyan",
    "compaction": "bold magenta",
}
_NAME_LENGTH = 80
_AGES = (("day", 86_400), ("hour", 3600), ("minute", 60))


def count(number: int, noun: str) -> str:
    plural = re.sub("(?<=r)y$", "ie", noun) + ("es" if noun.endswith("ch") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def clock(moment: datetime) -> str:
    with suppress(ValueError, OverflowError, OSError):  # Some tools write year 1 for "unknown".
        moment = moment.astimezone()
    return f"{moment:%Y-%m-%d %H:%M}"


def age(moment: datetime) -> str:
    """How long ago, or the date if that is over a month."""
    seconds = int((datetime.now(UTC) - moment).total_seconds())
    if not 0 <= seconds < 30 * 86_400:
        return clock(moment).split()[0]
    ages = (f"{count(seconds // length, unit)} ago" for unit, length in _AGES if seconds >= length)
    return next(ages, "just now")


def session_name(repo: Repository[Sync], info: SessionInfo) -> str:
    name = info.title or title_of(info, _first_messages(repo, info))
    return one_line(name or "", _NAME_LENGTH) or "(untitled)"


def session_record(info: SessionInfo) -> dict[str, Any]:
    return {name: value for name, value in asdict(info).items() if name != "cursor"}


def preview(entry: Entry) -> str:
    try:
        if entry.kind == "message":
            return one_line(_gist(entry.message)) or "(empty)"
        if entry.kind == "compaction":
            return _window(entry.body_as(Compaction))
        return one_line(entry.data["name"] if entry.kind == "model" else as_text(entry.data))
    except DamagedError:
        return "(damaged)"


def part_text(part: Part) -> str:
    """All of a part's text, or what it is if it has none."""
    if isinstance(part, ToolCall):
        return f"{part.name}({_arguments(part.arguments)})"
    if isinstance(part, ToolResult):
        return "\n".join(map(part_text, part.content))
    if isinstance(part, (Image, File, Attachment)):
        about = filter(None, (type(part).__name__.lower(), part.name, part.mime_type))
        return f"[{', '.join(about)}]"
    if isinstance(part, Opaque):
        return f"[{(isinstance(part.data, dict) and part.data.get('type')) or part.format}]"
    return part.text or ("[reasoning]" if isinstance(part, Reasoning) else "")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _first_messages(repo: Repository[Sync], info: SessionInfo) -> Iterator[Message]:
    with suppress(DamagedError, NotFoundError):
        yield from (entry.message for entry in repo.get(info.id).history(first=OPENING_MESSAGES))


def _gist(message: Message) -> str:
    spoken = [part for part in message.parts if not isinstance(part, Reasoning)]
    return " ".join(map(part_text, spoken or message.parts))


def _arguments(arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return as_text(arguments)
    return ", ".join(f"{name}: {as_text(value)}" for name, value in arguments.items())


def _window(compaction: Compaction) -> str:
    before, after = compaction.tokens_before, compaction.tokens_after
    tokens = f", {before:,} → {after:,} tokens" if before and after else ""
    return f"window {compaction.generation}{tokens}"
