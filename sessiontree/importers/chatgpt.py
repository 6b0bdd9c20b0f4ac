"""Reads the conversations of a ChatGPT export, as neutral messages."""

import mimetypes
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessiontree import (
    Attachment,
    Details,
    Image,
    Message,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from sessiontree.errors import InvalidInputError
from sessiontree.formats.fields import IMAGE_TYPES, media_type
from sessiontree.importers.job import Job
from sessiontree.importers.reading import parse
from sessiontree.importers.tree import START, Tree, time_of
from sessiontree.transfer import NEUTRAL, Part, Transfer, encode_parsed

NAME = "chatgpt"
MAX_IMAGE_BYTES = 20 << 20

_TEXT_FIELDS = {
    "code": ("text",),
    "execution_output": ("text",),
    "model_editable_context": ("model_set_context",),
    "reasoning_recap": ("content",),
    "sonic_webpage": ("title", "url", "text"),
    "system_error": ("name", "text"),
    "tether_browsing_display": ("result", "summary"),
    "tether_quote": ("title", "url", "text"),
    "user_editable_context": ("user_profile", "user_instructions"),
}


class _Author(Struct, gc=False):
    role: str
    name: str | None = None


class _Metadata(Struct, gc=False):
    model_slug: str | None = None
    finish_details: dict[str, Any] | None = None
    attachments: list[dict[str, Any]] | None = None


class _Message(Struct, gc=False):
    author: _Author
    content: dict[str, Any] | None = None
    create_time: Any = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Struct, gc=False):
    parent: str | None = None
    children: list[str] | None = None
    message: _Message | None = None


class _Conversation(Struct):
    mapping: dict[str, _Node]
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: Any = None
    update_time: Any = None
    current_node: str | None = None
    default_model_slug: str | None = None
    is_archived: bool | None = None


_decoder = msgspec.json.Decoder(_Conversation)


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(record.get("mapping"), dict) and any(
        key in record for key in ("current_node", "title", "conversation_id", "create_time")
    )


def read(job: Job) -> Iterator[Transfer]:
    for number, text in enumerate(job.reader.values(), 1):
        with job.conversation(number):
            yield _Builder(job, parse(text, _decoder)).transfer()


class _Builder:
    def __init__(self, job: Job, conversation: _Conversation) -> None:
        self._job, self._conversation, self._nodes = job, conversation, conversation.mapping
        fallback = f"{conversation.create_time} {next(iter(self._nodes), '')}"
        self._name = conversation.conversation_id or conversation.id or fallback
        self._tree = Tree(NAME, job.spool(), seed=self._name)
        self._places: dict[str, int] = {}
        self._children = _children(self._nodes)

    def transfer(self) -> Transfer:
        tree, conversation = self._tree, self._conversation
        stack: list[tuple[str, int, str | None]] = [
            (root, START, None) for root in reversed(self._children.get(None, ()))
        ]
        while stack:
            last_id, place, call_id = self._add(*stack.pop())
            stack += [(i, place, call_id) for i in reversed(self._children.get(last_id, ()))]
        if len(self._places) < len(self._nodes):
            raise InvalidInputError("the parents of some of its messages form a loop")
        tree.leaf = self._places.get(conversation.current_node or "", tree.leaf)
        return tree.transfer(
            self._name,
            [conversation.title],
            model=tree.model or conversation.default_model_slug,
            archived=bool(conversation.is_archived),
            created_at=time_of(conversation.create_time),
            updated_at=time_of(conversation.update_time),
        )

    def _add(self, node_id: str, place: int, call_id: str | None) -> tuple[str, int, str | None]:
        """Return the last node taken, its place, and the call that then awaits a result."""
        source, taken = self._nodes[node_id].message, [node_id]
        if source:
            role, parts = source.author.role, self._parts(source)
            message, is_open = None, False
            if role == "tool" and call_id:
                while following := self._only_result_after(taken[-1]):
                    taken.append(following[0])
                    parts += self._parts(following[1])
                content = tuple(p for p in parts if isinstance(p, (Text, Attachment, Opaque)))
                failed = (source.content or {}).get("content_type") == "system_error"
                result = ToolResult(call_id, content, "error" if failed else "success")
                message = Message("tool", (result,))
            elif role == "assistant" and source.recipient not in (None, "all"):
                text = "\n".join(part.text for part in parts if isinstance(part, Text))
                call = ToolCall(node_id, str(source.recipient), text)
                others = (part for part in parts if not isinstance(part, Text))
                message, is_open = Message("assistant", (*others, call)), True
            elif not parts:
                self._job.report.ignored["empty message"] += 1
            elif role in ("system", "user", "assistant"):
                message = Message(role, tuple(parts))  # type: ignore[arg-type]
            else:  # Output that no call asked for, such as the text of an uploaded file.
                message = Message("user", tuple(parts), source.author.name or role)
            if message:
                place = self._store(place, node_id, message, source)
                call_id = node_id if is_open else None
        for each in taken:
            self._places[each] = place
        return taken[-1], place, call_id

    def _only_result_after(self, node_id: str) -> tuple[str, _Message] | None:
        """One call can have several tool nodes, and a provider takes one result."""
        children = self._children.get(node_id, [])
        message = self._nodes[children[0]].message if len(children) == 1 else None
        return (children[0], message) if message and message.author.role == "tool" else None

    def _store(self, parent: int, node_id: str, message: Message, source: _Message) -> int:
        model = finish = None
        if message.role == "assistant" and source.metadata:
            model = source.metadata.model_slug
            finish = (source.metadata.finish_details or {}).get("type")
        details = Details(
            time=time_of(source.create_time),
            model=model,
            finish_reason=finish if isinstance(finish, str) else None,
            interrupted=finish == "interrupted",
        )
        body = encode_parsed(message)
        entry_id = self._tree.id_for(parent, node_id, body)  # the same with or without the images
        if b'"attachment"' in body:
            body = encode_parsed(replace(message, parts=tuple(map(self._embed, message.parts))))
        return self._tree.add(parent, entry_id, NEUTRAL, body, message.role, details)

    def _embed(self, part: Any) -> Any:
        """Put an image in the place of its pointer, if the export has the file."""
        if isinstance(part, ToolResult):
            return replace(part, content=tuple(map(self._embed, part.content)))
        if not isinstance(part, Attachment):
            return part
        source = self._job.sources.companion(part.reference.rpartition("/")[2])
        if source is None or source.size > MAX_IMAGE_BYTES:
            return part
        with source.open_raw() as file:
            head = b64encode(file.read(12)).decode()
            mime_type = media_type(Image(head))  # Newer exports name every file ".dat".
            if mime_type not in IMAGE_TYPES:
                mime_type = mimetypes.guess_type(source.path)[0] or ""
            if not mime_type.startswith("image/"):
                return part
            return Image(head + b64encode(file.read(source.size)).decode(), mime_type=mime_type)

    def _parts(self, source: _Message) -> list[Part]:
        content = source.content or {}
        kind, items = str(content.get("content_type")), content.get("parts")
        parts: list[Part]
        if isinstance(items, list):
            parts = [_part(item) for item in items if item]
        elif kind == "thoughts" and isinstance(thoughts := content.get("thoughts"), list):
            found = (_joined(t, ("summary", "content")) for t in thoughts if isinstance(t, dict))
            parts = [Reasoning(text) for text in found if text]
        elif kind in _TEXT_FIELDS:
            text = _joined(content, _TEXT_FIELDS[kind])
            parts = [(Reasoning if kind == "reasoning_recap" else Text)(text)] if text else []
        elif content:
            self._job.report.unknown[f"content:{kind}"] += 1  # It is stored all the same.
            text = _joined(content, ("text", "result"))
            parts = [Text(text) if text else Opaque(NAME, content)]
        else:
            parts = []
        if source.metadata and source.metadata.attachments:
            shown = {p.reference.rpartition("/")[2] for p in parts if isinstance(p, Attachment)}
            for file in source.metadata.attachments:
                if (file_id := _joined(file, ("id",))) not in shown:
                    name, mime_type = _joined(file, ("name",)), _joined(file, ("mime_type",))
                    parts.append(Attachment(file_id, name or None, mime_type or None))
        return parts


def _children(nodes: dict[str, _Node]) -> dict[str | None, list[str]]:
    """From the parents, since not every export lists children. Roots are under None."""
    listed = {i: parent for parent, node in nodes.items() for i in node.children or ()}
    found: dict[str | None, list[str]] = {}
    for node_id, node in nodes.items():
        parent = node.parent if node.parent in nodes else listed.get(node_id)
        found.setdefault(parent, []).append(node_id)
    for parent, children in found.items():
        if len(children) > 1 and parent is not None and (order := nodes[parent].children):
            ranks = {node_id: rank for rank, node_id in enumerate(order)}
            children.sort(key=lambda node_id: ranks.get(node_id, len(ranks)))
    return found


def _part(item: object) -> Part:
    if isinstance(item, str):
        return Text(item)
    if isinstance(item, dict) and isinstance(item.get("asset_pointer"), str):
        size = item.get("size_bytes")
        return Attachment(item["asset_pointer"], size=size if type(size) is int else None)
    if isinstance(item, dict) and isinstance(item.get("text"), str):
        return Text(item["text"])  # such as the transcription of speech
    return Opaque(NAME, item)


def _joined(content: dict[str, Any], keys: tuple[str, ...]) -> str:
    return "\n".join(text for key in keys if (text := content.get(key)) and isinstance(text, str))
