"""What a redacted entry looks like. It keeps its place, and stays valid in its format."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from sessiontree import formats
from sessiontree.entry import Entry
from sessiontree.errors import DamagedError, InvalidInputError
from sessiontree.model.details import Details
from sessiontree.model.message import Message, Role
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.parts import Part, Text, ToolCall, ToolResult
from sessiontree.model.values import decode, encode

MARK = "[redacted]"

_STRUCTURAL_KEY = re.compile(r"type|role|kind|format|outcome|strategy|status|time|\w*_ids?")
_PROSE_KEYS = ("text", "summary", "placeholder")


def blank(entry: Entry, role: Role | None) -> NewEntry:
    """Keep only what holds the conversation together: calls still get their results."""
    if entry.kind == "custom":
        return NewEntry(entry.kind, entry.format, encode(MARK, "data"))
    if entry.kind != "message":
        return NewEntry(entry.kind, entry.format, encode(_without_prose(entry.data), "data"))
    old = Message(role or "user")
    with suppress(DamagedError):
        old = entry.message
    parts: list[Part] = [ToolResult(r.call_id, (Text(MARK),), r.outcome) for r in old.tool_results]
    parts += [] if parts else [Text(MARK)]
    parts += [ToolCall(call.id, call.name, {}) for call in old.tool_calls]
    kept = {name: getattr(old, name) for name in ("kind", "message_id", "model", "usage")}
    return formats.ingest(Message(old.role, tuple(parts), redacted=True, **kept))[0]


class Redactor:
    """Replaces one string, also where it stands escaped in JSON text such as tool arguments."""

    def __init__(self, secret: str) -> None:
        spellings = {secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
        self._pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len)[::-1])))
        self.clue: str = max(re.findall("[A-Za-z0-9]*", secret), key=len)
        """A piece that no escaping changes, by which SQL can find the candidates."""

    def text(self, text: str) -> str:
        return self._pattern.sub(MARK, text)

    def value(self, value: Any, spare_structure: bool = False) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item, spare_structure) for item in value]
        if isinstance(value, dict) and spare_structure:
            return {
                key: item if _STRUCTURAL_KEY.fullmatch(key) else self.value(item, True)
                for key, item in value.items()
            }
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if type(value) in (int, float) and not spare_structure and self._pattern.search(str(value)):
            return self.text(str(value))
        return value

    def typed(self, json: bytes | str, shape: Any) -> Any:
        """Redact stored JSON so that it is still a `shape`, even if the secret names a field."""
        value = decode(json)
        with suppress(msgspec.ValidationError):
            thorough = self.value(value)
            if msgspec.to_builtins(msgspec.convert(thorough, shape)).keys() == value.keys():
                return msgspec.convert(thorough, shape)
        return msgspec.convert(self.value(value, spare_structure=True), shape)

    def entry(self, entry: Entry, role: Role | None) -> NewEntry | None:
        """The entry's new form, or None if the secret is not in it."""
        try:
            if entry.kind == "message":
                return self._message(entry, role)
            data = self.value(entry.data, spare_structure=entry.kind != "custom")
        except DamagedError:
            if not self._pattern.search(entry.body.decode(errors="replace")):
                return None
            return blank(entry, role)
        return (
            None if data == entry.data else NewEntry(entry.kind, entry.format, encode(data, "data"))
        )

    def _message(self, entry: Entry, role: Role | None) -> NewEntry | None:
        data, outline = entry.data, _outline(entry.message)
        details = self.typed(entry.details_json or "{}", Details)
        for spare_structure in (False, True):
            redacted = self.value(data, spare_structure)
            if redacted == data and details == entry.details:
                return None
            with suppress(InvalidInputError):
                if _outline(formats.read(entry.format, redacted)) == outline:
                    marked = msgspec.structs.replace(details, redacted=True)
                    return formats.ingest(redacted, entry.format, marked)[0]
        return blank(entry, role)


def _outline(message: Message) -> tuple[object, ...]:
    return message.role, *map(type, message.parts)


def _without_prose(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_prose, value))
    if not isinstance(value, dict):
        return value
    return {
        key: MARK if key in _PROSE_KEYS else _without_prose(item)
        for key, item in value.items()
        if key != "replacement"
    }
