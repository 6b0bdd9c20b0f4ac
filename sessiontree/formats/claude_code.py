"""Reads a user or assistant line of a Claude Code transcript, which wraps an Anthropic message."""

from typing import Any

from msgspec.structs import replace

from sessiontree.formats import anthropic
from sessiontree.formats.fields import Json, as_object, malformed
from sessiontree.model.message import Message

FORMAT = "claude-code"


def read(line: Json) -> Message:
    """Usage is not read: each line of a reply repeats it, so only the whole log can count it."""
    if line.get("type") not in ("user", "assistant"):
        raise malformed("message.type", "user or assistant", line.get("type"))
    message = anthropic.read(as_object(line.get("message"), "message.message"))
    return replace(message, kind="summary") if line.get("isCompactSummary") else message


def reply_id(line: Any) -> str | None:
    """What the lines of one reply have in common."""
    message = line.get("message") if line.get("type") == "assistant" else None
    found = message.get("id") if isinstance(message, dict) else None
    return found if isinstance(found, str) else None
