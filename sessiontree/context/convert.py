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
from sessiontree.context.items import is_system, origin_of
from sessiontree.entry import Entry
from sessiontree.errors import InvalidMessageError
from sessiontree.formats import openai_responses, read
from sessiontree.formats.fields import Json
from sessiontree.formats.writers import WRITERS, is_foreign, pieces
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import Opaque, Reasoning, ToolResult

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
    written = write(message, entry, dialect.format, note)
    found = [dialect.split(data, entry, note) for data in written]
    if None in found:  # Only an opaque block can be out of place in what a writer made.
        written = write(message, entry, dialect.format, note, with_opaque=False)
        found = [dialect.split(data, entry, note) for data in written]
    return [atom for atoms in found for atom in atoms or ()]


def write(
    message: Message, entry: Entry, format: str, note: Note, *, with_opaque: bool = True
) -> list[Json]:
    """`message` in `format`, without what only other providers can read."""

    def sendable(parts: tuple[Any, ...]) -> tuple[Any, ...]:
        kept = []
        for part in parts:
            if type(part) is Reasoning and is_foreign(part, format):
                note("foreign_reasoning", entry)
            elif type(part) is Opaque and not (with_opaque and _is_block_of(format, part)):
                note("foreign_block", entry)
            elif type(part) is ToolResult:
                kept.append(replace(part, content=sendable(part.content)))
            else:
                kept.append(part)
        return tuple(kept)

    if origin_of(entry) == "summary":
        message = Message.user(f"{SUMMARY_HEADING}\n\n{message.text}")
    message = Message(message.role, sendable(message.parts), message.name)
    return [data for piece in pieces(message) for data in WRITERS[format](piece)]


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
