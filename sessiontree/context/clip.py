"""Shortens long texts and tool results, and reports what was cut."""

from hashlib import sha256
from typing import Literal

from msgspec.structs import replace

from sessiontree.context.items import is_system, showing
from sessiontree.entry import Entry
from sessiontree.model.details import ClipReport
from sessiontree.model.parts import Part, Text, ToolResult
from sessiontree.model.state import Clip

Strategy = Literal["head", "tail", "middle"]


def clip_text(text: str, limit: int, strategy: Strategy) -> tuple[str, ClipReport | None]:
    """At most `limit` UTF-8 bytes, which include a note of the cut where there is room for one."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text, None
    room = limit - len(_note(len(data)))
    has_note = room >= limit // 2
    room = room if has_note else limit
    front = {"head": room, "tail": 0, "middle": (room + 1) // 2}[strategy]
    # "ignore" drops the part of a character at the cut, and nothing else.
    start = data[:front].decode(errors="ignore")
    end = data[len(data) - (room - front) :].decode(errors="ignore")
    visible = len(start.encode()) + len(end.encode())
    report = ClipReport(
        original_bytes=len(data),
        original_lines=_lines(text),
        visible_bytes=visible,
        visible_lines=min(_lines(start) + _lines(end), _lines(text)),
        strategy=strategy,
        sha256=sha256(data).hexdigest(),
    )
    return start + (_note(len(data) - visible) if has_note else "") + end, report


def clipped(entry: Entry, clip: Clip) -> Entry | None:
    """The item that shows `entry` within the caps on text, or None if it already is."""
    if len(entry.body) <= min(filter(None, _text_caps(clip)), default=len(entry.body)):
        return None
    message, reports = entry.message, []

    def shorten(part: Part) -> Part:
        is_result = isinstance(part, ToolResult)
        limit = clip.max_output_bytes if is_result else clip.max_content_bytes
        if limit is None or not isinstance(part, (Text, ToolResult)):
            return part
        text, report = clip_text(part.text, limit, clip.strategy)
        if report is None:
            return part
        call_id = part.call_id if isinstance(part, ToolResult) else None
        reports.append(replace(report, entry_id=entry.entry_id, call_id=call_id))
        if isinstance(part, Text):
            return Text(text)
        others = [item for item in part.content if not isinstance(item, Text)]
        return replace(part, content=(Text(text), *others))

    parts = message.parts if is_system(message) else tuple(map(shorten, message.parts))
    if not reports:
        return None
    return showing(entry, replace(message, parts=parts, clips=(*message.clips, *reports)))


def _text_caps(clip: Clip) -> tuple[int | None, int | None]:
    return clip.max_content_bytes, clip.max_output_bytes


def _note(omitted: int) -> str:
    return f"\n[... {omitted} bytes omitted ...]\n"


def _lines(text: str) -> int:
    return text.count("\n") + (bool(text) and not text.endswith("\n"))
