"""What a redacted entry looks like. It keeps its place, and stays fit to send."""

import json
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from sessiontree import formats
from sessiontree.entry import Entry
from sessiontree.errors import DamagedError, InvalidInputError
from sessiontree.model import state
from sessiontree.model.details import Details
from sessiontree.model.message import Message, Role
from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.parts import File, Image, Part, Reasoning, Text, ToolCall, ToolResult
from sessiontree.model.values import Value, decode, encode

V = TypeVar("V", bound=Value)

MARK = "[redacted]"

_PROSE_KEYS = ("text", "summary", "placeholder")
# Fields of the package's own values that hold one of its own words, or the ids of entries.
_STRUCTURAL_FIELD = re.compile(
    "role|outcome|strategy|format|provider|(entry|previous|first_kept|kept|instruction|group)_ids?"
)
# Base64 holds any short string sooner or later, by chance. An image must not be lost for that.
_SHORTEST_TELLING_SECRET = 8
_BASE64_KEY = re.compile(r"data|file_data|signature|encrypted\w*|url|image_url|result")
_BASE64 = re.compile(r"(data:[\w/+.-]*;base64,)?[\w+/=-]{100,}", re.ASCII)


def blank(entry: Entry, role: Role | None) -> NewEntry:
    """Keep only what holds the conversation together: calls still get their results."""
    if entry.kind != "message":
        data = MARK if entry.kind == "custom" else _without_prose(entry.data)
        return _rewritten(entry.kind, entry.format, data, Details())
    old = Message(role or "user")
    with suppress(DamagedError):
        old = entry.message
    parts: list[Part] = [ToolResult(r.call_id, (Text(MARK),), r.outcome) for r in old.tool_results]
    parts += [] if parts else [Text(MARK)]
    parts += [ToolCall(call.id, call.name, {}) for call in old.tool_calls]
    kept = {name: getattr(old, name) for name in ("kind", "message_id", "time", "model", "usage")}
    return _rewritten(entry.kind, NEUTRAL, Message(old.role, tuple(parts)), Details(**kept))


def without_copies(compaction: Entry, original: Entry) -> NewEntry | None:
    """A compaction's new form, or None if its replacement holds no copy of the `original`."""
    with suppress(DamagedError):
        body, message = compaction.body_as(state.Compaction), _content(original.message)
        blanked = state.Inline(NEUTRAL, decode(blank(original, message.role).body))
        items = tuple(
            blanked if _content(formats.read(item.format, item.data)) == message else item
            for item in body.replacement
        )
        if items != body.replacement:
            body = replace(body, replacement=items)
            return _rewritten(compaction.kind, compaction.format, body, compaction.details)
    return None


class Redactor:
    """Replaces one string, also where it stands escaped in JSON text such as tool arguments."""

    def __init__(self, secret: str) -> None:
        # The mark replaces itself, so that redacting "act" twice does not nest it.
        spellings = sorted({MARK, *_escaped(_escaped({secret}))}, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, spellings)))
        self._is_short = len(secret) < _SHORTEST_TELLING_SECRET
        self.clue: str = max(re.findall("[A-Za-z0-9]*", secret), key=len)
        """A piece that no escaping changes, by which SQL can find the candidates."""
        self.plain_clue: str = max(re.split(r'["\\/\x00-\x1f]', secret), key=len)
        """A longer piece, for JSON that has no \\u escape."""

    def text(self, text: str) -> str:
        return self._pattern.sub(MARK, text)

    def value(self, value: Any, spare_structure: bool = False) -> Any:
        """Redact JSON. With `spare_structure`, its keys and the names of its types stay."""
        if isinstance(value, Value):
            return self.typed(value)
        if isinstance(value, (list, tuple)):
            return type(value)(self.value(item, spare_structure) for item in value)
        if isinstance(value, dict):
            return {
                key if spare_structure else self.text(key): item
                if self._is_spared(key, item, spare_structure)
                else self.value(item, spare_structure)
                for key, item in value.items()
            }
        if type(value) in (str, int, float) and (text := self.text(str(value))) != str(value):
            return text
        return value

    def typed(self, old: V) -> V:
        """Redact one of the package's own values, so that it is still valid."""
        if isinstance(old, state.Inline):
            return type(old)(*self._message(old.format, old.data))
        fields = {
            name: self.value(item)
            for name, item in asdict(old).items()
            if not (
                isinstance(item, int)
                or _STRUCTURAL_FIELD.fullmatch(name)
                or (name == "kind" and isinstance(old, Details))
                or self._is_spared(name, item)
            )
        }
        new = replace(old, **fields)
        if isinstance(new, File) and new.data and (new.mime_type or "").startswith("text/"):
            with suppress(ValueError):
                text = b64decode(new.data).decode(errors="surrogateescape")
                if (cleaned := self.text(text)) != text:
                    data = b64encode(cleaned.encode(errors="surrogateescape"))
                    new = replace(new, data=data.decode())
        return old if new == old else _fit_to_send(new)  # type: ignore[return-value]

    def entry(self, entry: Entry, role: Role | None) -> NewEntry | None:
        """The entry's new form, or None if the secret is not in it."""
        format, shape = entry.format, state.BODY_TYPES.get(entry.kind)
        try:
            old_details, old = entry.details, entry.body_as(shape) if shape else entry.data
            if entry.kind == "message":
                known = entry.message
                format, new = self._message(format, old)
                if format != entry.format:  # Keep what only the old format told, such as the kind.
                    old_details = Details(**{f: getattr(known, f) for f in asdict(old_details)})
            else:
                new = self.value(old)
        except DamagedError:
            stored = (entry.body + (entry.details_json or b"")).decode(errors="replace")
            return None if self.text(stored) == stored else blank(entry, role)
        details = self.typed(old_details)
        if (new, details) == (old, old_details):
            return None
        return _rewritten(entry.kind, format, new, details)

    def _message(self, format: str, data: Any) -> tuple[str, Any]:
        """Stay in `format` if that reads as it should afterwards. Otherwise become neutral."""
        wanted = self.typed(_content(formats.read(format, data)))
        for spare_structure in (False, True):
            redacted = self.value(data, spare_structure)
            with suppress(InvalidInputError):
                if _content(formats.read(format, redacted)) == wanted:
                    return format, redacted
        return NEUTRAL, decode(msgspec.json.encode(wanted))

    def _is_spared(self, key: str, item: object, spare_structure: bool = False) -> bool:
        if not isinstance(item, str):
            return False
        if spare_structure and key in ("type", "role"):
            return True
        return bool(self._is_short and _BASE64_KEY.fullmatch(key) and _BASE64.fullmatch(item))


def _fit_to_send(changed: Value) -> Value:
    """Mend what a provider would refuse now that the mark is in it."""
    if isinstance(changed, Reasoning):  # Its signature no longer fits, and may hold the old text.
        return replace(changed, signature=None, encrypted=None)
    if isinstance(changed, (Image, File)):
        is_broken = MARK in f"{changed.data} {changed.source} {changed.mime_type}"
        return Text(MARK) if is_broken else changed
    if isinstance(changed, (ToolCall, Message)) and changed.name:
        return replace(changed, name=changed.name.replace(MARK, MARK.strip("[]")))
    return changed


def _rewritten(kind: str, format: str, data: Any, details: Details) -> NewEntry:
    marked = encode(replace(details, redacted=True), "details")
    return NewEntry(kind, format, encode(data, "data"), details=marked)


def _content(message: Message) -> Message:
    return Message(message.role, message.parts, message.name)


def _escaped(spellings: set[str]) -> set[str]:
    """Add the ways in which JSON writers spell each of these inside a string."""
    plain = {json.dumps(s, ensure_ascii=ascii)[1:-1] for s in spellings for ascii in (False, True)}
    html_safe = {re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", s) for s in plain}
    return spellings | plain | html_safe | {s.replace("/", "\\/") for s in plain}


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
