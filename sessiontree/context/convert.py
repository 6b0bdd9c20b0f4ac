"""The way from any stored format to a provider's: through the neutral `Message`."""

from collections.abc import Sequence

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
from sessiontree.context.items import is_system, origin_of
from sessiontree.entry import Entry
from sessiontree.errors import InvalidMessageError
from sessiontree.formats import read
from sessiontree.formats.fields import Json
from sessiontree.formats.writers import WRITERS, is_foreign, pieces
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import Opaque, Part, Reasoning, ToolResult

SUMMARY_HEADING = "Summary of the conversation so far:"
OUTCOME_UNKNOWN = (
    "Outcome unknown: no result was recorded for this call. It may or may not have run."
)


class Neutral(Dialect):
    """Pairs calls with results for the package's own use. Its atoms hold pieces of messages."""

    format = NEUTRAL
    max_id_length = 2**31

    def split(self, data: Message, entry: Entry, note: Note) -> Sequence[Atom]:
        if data.role == "tool":
            return (Atom(RESULT, data, entry, (data.tool_results[0].call_id,)),)
        if data.role != "assistant":
            return (Atom(SYSTEM if is_system(data) else USER, data, entry),)
        kinds = {type(part) for part in data.parts}
        kind = THOUGHT if kinds == {Reasoning} else OTHER if kinds == {Opaque} else REPLY
        return (Atom(kind, data, entry, [call.id for call in data.tool_calls]),)


def unknown_outcome(call_id: str) -> Message:
    return Message.tool(call_id, OUTCOME_UNKNOWN, outcome="error")


def convert(message: Message, entry: Entry, dialect: Dialect, note: Note) -> list[Atom]:
    """The atoms of `message`, written in the dialect's format."""
    if not message.parts:
        note("blank_content", entry)
    if isinstance(dialect, Neutral):
        return [atom for piece in pieces(message) for atom in dialect.split(piece, entry, note)]
    atoms: list[Atom] = []
    for data in write(message, entry, dialect.format, note):
        atoms += dialect.split(data, entry, note) or ()
    return atoms


def write(message: Message, entry: Entry, format: str, note: Note) -> list[Json]:
    if origin_of(entry) == "summary":
        message = Message.user(f"{SUMMARY_HEADING}\n\n{message.text}")
    parts = _sendable(message.parts, entry, format, note)
    if parts != message.parts:
        message = replace(message, parts=parts)
    return [data for piece in pieces(message) for data in WRITERS[format](piece)]


def _sendable(parts: tuple[Part, ...], entry: Entry, format: str, note: Note) -> tuple[Part, ...]:
    kept = []
    for part in parts:
        if isinstance(part, ToolResult):
            content = _sendable(part.content, entry, format, note)
            kept.append(part if content == part.content else replace(part, content=content))
        elif isinstance(part, Reasoning) and is_foreign(part, format):
            note("foreign_reasoning", entry)
        elif isinstance(part, Opaque) and not _is_opaque_to(format, part):
            note("foreign_block", entry)
        else:
            kept.append(part)  # type: ignore[arg-type]
    return tuple(kept)


def _is_opaque_to(format: str, part: Opaque) -> bool:
    """Whether the block is one of that format, and not a known kind that would dodge its rules."""
    if is_foreign(part, format):
        return False
    candidates = [{"role": "user", "content": [part.data]}]
    try:
        as_block = read(format, candidates[0]).parts
        as_item = read(format, part.data).parts if format == "openai-responses" else as_block
    except InvalidMessageError:
        return False
    return as_block == as_item == (part,)
