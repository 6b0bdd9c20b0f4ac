"""The lines of a Claude Code transcript. A user or assistant line wraps an Anthropic message."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessiontree.formats import anthropic
from sessiontree.formats.fields import Json, as_object, malformed
from sessiontree.model.message import Message

FORMAT = "claude-code"
SUMMARY = "claude-agent:summary"  # where the adapter caches the SDK's, in a session's metadata
CLEARED = "[Old tool result content cleared]"


class Segment(Struct, rename="camel"):
    """The lines that outlive a compaction: all their `uuids`, or else the first and the last."""

    head_uuid: str = ""
    tail_uuid: str = ""
    anchor_uuid: str = ""  # the line that they follow
    uuids: list[str] = []


class Boundary(Struct, rename="camel"):
    """A line's `compactMetadata` or `microcompactMetadata`."""

    trigger: str | None = None
    pre_tokens: int | None = None
    post_tokens: int | None = None
    preserved_segment: Segment | None = None
    preserved_messages: Segment | None = None
    compacted_tool_ids: list[str] = []

    @property
    def preserved(self) -> Segment:
        return self.preserved_messages or self.preserved_segment or Segment()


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
