"""Entries and their parts, as a page shows them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec

import sessiontree
from sessiontree import Entry, Message
from sessiontree.explorer import markup
from sessiontree.explorer.page import Node, Part
from sessiontree.formats.fields import IMAGE_TYPES

UNTITLED = "Untitled session"

_HEADLINES = {
    "clip": "Caps set",
    "custom": "Custom entry",
    "facts": "Facts added",
    "repair": "Repairs adopted",
}


class Content:
    """Presents the entries of one page, which holds each image once.

    A page that is `shared` gets nothing that only the app or a provider was meant to read.
    """

    def __init__(self, *, shared: bool = False) -> None:
        self._shared = shared
        self._images: dict[str, int] = {}
        self._html: dict[str, str | None] = {}

    @property
    def images(self) -> list[str]:
        return list(self._images)

    def node(self, entry: Entry, message: Message, node_id: str, parent: int) -> Node:
        node = Node(node_id, parent, entry.kind, time=entry.created_us // 1_000_000)
        if entry.kind == "message":
            self._fill_message(node, message)
        elif entry.kind == "compaction":
            self._fill_compaction(node, entry.data)
        else:
            data = entry.data
            node.name = _headline(entry.kind, data)
            node.parts = [Part("plain", text=_as_text(data))] if data != {} else []
        return node

    def parts(self, parts: Iterable[Any]) -> list[Part]:
        return [self._part(part) for part in parts]

    def _fill_message(self, node: Node, message: Message) -> None:
        node.role, node.name = message.role, message.name
        is_reply = message.role == "assistant"
        node.parts = self.parts(_rejoined(message.parts) if is_reply else message.parts)
        node.flags = [flag for flag in ("interrupted", "redacted") if getattr(message, flag)]
        if message.kind != "normal":
            node.flags.append(message.kind)
        if message.time:
            node.time = int(message.time.timestamp())
        if message.model:
            node.notes.append(message.model)
        if self._shared:
            return
        if message.usage:
            node.notes.append(f"{message.usage.input:,} in, {message.usage.output:,} out")
        for title, note in (("Activity", message.activity), ("Signal", message.control)):
            if note:
                name = note.label if isinstance(note, sessiontree.Activity) else note.name
                node.parts.append(Part("data", name=f"{title}: {name}", text=_as_text(note)))

    def _fill_compaction(self, node: Node, body: dict[str, Any]) -> None:
        node.generation = body["generation"]
        if summary := body.get("summary"):
            node.parts = [self._prose("text", summary)]
        if not self._shared:
            node.notes = [f"trigger: {body.get('trigger', 'manual')}"]

    def _part(self, part: Any) -> Part:
        match part:
            case sessiontree.Text():
                return self._prose("text", part.text)
            case sessiontree.Reasoning():
                return self._prose("reasoning", part.text)
            case sessiontree.ToolCall():
                named = part.arguments if isinstance(part.arguments, dict) else {"": part.arguments}
                fields = [(name, _as_text(value)) for name, value in named.items()]
                return Part("call", name=part.name, call=part.id, fields=fields)
            case sessiontree.ToolResult():
                output = [self._output(inner) for inner in part.content]
                return Part("result", call=part.call_id, outcome=part.outcome, parts=output)
            case sessiontree.Image() | sessiontree.File():
                return self._media(part)
            case sessiontree.Attachment():
                size = None if part.size is None else f"{part.size:,} bytes"
                return self._file(part.name or "Attachment", part.mime_type, size, part.reference)
            case sessiontree.Instructions():
                return Part("data", name="Instructions", text=part.text)
        kind = part.data.get("type") if isinstance(part.data, dict) else None
        name = kind if isinstance(kind, str) else f"{part.format} block"
        if self._shared:
            return Part("file", name=name, text="not included")
        return Part("data", name=name, text=_as_text(part.data))

    def _output(self, part: Any) -> Part:
        """What a tool prints is not Markdown."""
        is_text = isinstance(part, sessiontree.Text)
        return Part("plain", text=part.text) if is_text else self._part(part)

    def _prose(self, kind: Any, text: str) -> Part:
        if text not in self._html:
            self._html[text] = markup.to_html(text)
        html = self._html[text]
        return Part(kind, text=text) if html is None else Part(kind, html=html)

    def _media(self, part: sessiontree.Image | sessiontree.File) -> Part:
        if part.data and part.mime_type in IMAGE_TYPES:
            url = f"data:{part.mime_type};base64,{part.data}"
            index = self._images.setdefault(url, len(self._images))
            return Part("image", name=part.name, image=index)
        size = f"{len(part.data.rstrip('=')) * 3 // 4:,} bytes" if part.data else None
        return self._file(part.name or type(part).__name__, part.mime_type, size, part.source)

    def _file(self, name: str, mime_type: str | None, size: str | None, place: str | None) -> Part:
        # A reference or URL can be a local path, or be signed.
        facts = mime_type, size, None if self._shared else place
        return Part("file", name=name, text=" · ".join(filter(None, facts)))


def _rejoined(parts: Iterable[Any]) -> Iterator[Any]:
    """A reply with citations comes as many texts, cut in mid-sentence."""
    for is_text, run in groupby(parts, lambda part: isinstance(part, sessiontree.Text)):
        if not is_text:
            yield from run
            continue
        pieces: list[str] = []
        for part in run:
            if pieces and not pieces[-1][-1:].isspace() and part.text[:1] not in " \n.,;:)":
                yield sessiontree.Text("".join(pieces))
                pieces = []
            pieces.append(part.text)
        yield sessiontree.Text("".join(pieces))


def _headline(kind: str, data: Any) -> str:
    if kind == "model":
        return f"Model: {data['name']}"
    if kind == "prune":
        count = len(data["entry_ids"])
        return f"Pruned {count:,} old output{'s' * (count != 1)}"
    if kind == "pin":
        return "Pinned an entry" if data.get("pinned", True) else "Unpinned an entry"
    return _HEADLINES.get(kind, kind)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value)).decode()
