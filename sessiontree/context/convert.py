"""The way from any stored format to a provider's: through the neutral `Message`."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from sessiontree.context.atoms import (
    OTHER,
    REPLY,
    RESULT,
    SYSTEM,
    THOUGHT,
    USER,
    Atom,
    Dialect,
    Note,
)
from sessiontree.context.items import Item, has_part, is_system
from sessiontree.entry import Entry
from sessiontree.errors import InvalidMessageError
from sessiontree.formats import READERS, openai_responses, read
from sessiontree.formats.fields import Json
from sessiontree.formats.writers import WRITERS, is_foreign, pieces
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import Opaque, Part, Reasoning, ToolCall, ToolResult

SUMMARY_HEADING = "Summary of the conversation so far:"
OUTCOME_UNKNOWN = (
    "Outcome unknown: no result was recorded for this call. It may or may not have run."
)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
_PROVIDERS_OWN = frozenset({Reasoning, Opaque})


class Neutral(Dialect):
    """Pairs calls with results for the package's own use. Its atoms hold pieces of messages."""

    format = NEUTRAL
    max_id_length = 2**31

    def split(self, data: Any, entry: Entry, note: Note) -> Sequence[Atom]:
        if data.role == "tool":
            return (Atom(RESULT, data, entry, (data.parts[0].call_id,)),)
        if data.role != "assistant":
            return (Atom(SYSTEM if is_system(data) else USER, data, entry),)
        if ids := [part.id for part in data.parts if type(part) is ToolCall]:
            return (Atom(REPLY, data, entry, ids),)
        kinds = set(map(type, data.parts))
        kind = THOUGHT if kinds == {Reasoning} else OTHER if kinds == {Opaque} else REPLY
        return (Atom(kind, data, entry),)


def unknown_outcome(call_id: str) -> Message:
    return Message.tool(call_id, OUTCOME_UNKNOWN, outcome="error")


def contents_for(format: str, items: Sequence[Entry], stored: Sequence[Any]) -> list[Any]:
    """The `stored` JSON of each item that is in `format`, and the message of each other."""
    try:
        return [
            data if item.format == format else READERS[item.format](data)
            for item, data in zip(items, stored, strict=True)
        ]
    except _MALFORMED:
        return [item.message for item in items]  # Says which is damaged.


def atoms_of(
    items: Sequence[Entry], contents: Sequence[Any], dialect: Dialect, note: Note
) -> list[Sequence[Atom]]:
    """The atoms of each item. JSON that its own provider would refuse is written anew."""
    found: list[Sequence[Atom]] = []
    for item, content in zip(items, contents, strict=True):
        if type(content) is Message:
            found.append(convert(content, item, dialect, note))
            continue
        try:
            atoms = dialect.split(content, item, note)
        except _MALFORMED:
            atoms = None  # Reading it as a message says what is damaged.
        if atoms is None:
            note("rewritten", item)
            atoms = convert(item.message, item, dialect, note)
        found.append(atoms)
    return found


def convert(
    message: Message, entry: Entry, dialect: Dialect, note: Note, with_opaque: bool = True
) -> list[Atom]:
    """The atoms of `message`, written in the dialect's format."""
    if not message.parts:
        note("blank_content", entry)
    format = dialect.format
    written = (
        pieces(message) if format == NEUTRAL else write(message, entry, format, note, with_opaque)
    )
    atoms: list[Atom] = []
    for data in written:
        found = dialect.split(data, entry, note)
        if found:
            atoms += found
        elif found is None and with_opaque:  # Nothing else can be out of place in a writer's work.
            return convert(message, entry, dialect, note, with_opaque=False)
    return atoms


def write(
    message: Message, entry: Entry, format: str, note: Note, with_opaque: bool = True
) -> list[Json]:
    """`message` in `format`, without what only other providers can read."""
    if type(entry) is Item and entry.origin == "summary":
        message = Message.user(f"{SUMMARY_HEADING}\n\n{message.text}")
    if has_part(message.parts, _PROVIDERS_OWN):
        if not (parts := _sendable(message.parts, entry, format, note, with_opaque)):
            return []
        message = replace(message, parts=parts)
    written = []
    for piece in pieces(message):
        written += WRITERS[format](piece)
    return written


def _sendable(
    parts: tuple[Part, ...], entry: Entry, format: str, note: Note, with_opaque: bool
) -> tuple[Any, ...]:
    kept: list[Part] = []
    for part in parts:
        if type(part) is Reasoning and is_foreign(part, format):
            note("foreign_reasoning", entry)
        elif type(part) is Opaque and not (with_opaque and _is_block_of(format, part)):
            note("foreign_block", entry)
        elif type(part) is ToolResult:
            content = _sendable(part.content, entry, format, note, with_opaque)
            kept.append(replace(part, content=content))
        else:
            kept.append(part)
    return tuple(kept)


def _is_block_of(format: str, part: Opaque) -> bool:
    """Whether the format's own reader would make this part: no rule of ours applies to it."""
    if is_foreign(part, format):
        return False
    forms = [{"role": "user", "content": [part.data]}]
    if format == openai_responses.FORMAT:
        forms.append(part.data)
    try:
        return all(read(format, form).parts == (part,) for form in forms)
    except InvalidMessageError:
        return False
