"""Claude Code repeats a message's text in lines that the model never sees, which its adapter keeps.

A prompt is also in the queue's lines and the "last-prompt" ones, and a tool's output in progress
lines. Some copies are cut short. Blanking an entry has to reach them all.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from sessiontree import redacting
from sessiontree.entry import Entry
from sessiontree.errors import DamagedError
from sessiontree.formats.claude_code import FORMAT, SUMMARY
from sessiontree.model.details import Details
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.values import decode, encode
from sessiontree.storage import entries, facets
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head

_PROSE_KEYS = ("attachment", "content", "data", "lastPrompt", "message", "toolUseResult")
_STRUCTURAL_KEY = re.compile(
    r"(mime_|media_)?type|(tool_)?name|role|outcome|status|provider|format|hook(Event|Name)"
    r"|(.*_)?id|.*(Id|ID|[uU]uid)s?"
)
_SHORTEST_TELLING_PIECE = 20  # A shorter text is a copy only if it is the whole text.


def remove(db: Connection, original: Entry, session_ids: list[str]) -> list[tuple[Entry, NewEntry]]:
    """Drop the cached summaries that may quote `original`, and give the lines to be rewritten."""
    message = Message("user")
    with suppress(DamagedError):
        message = original.message
    copies = _Copies(message)
    for session_id, stored in db.execute(
        "SELECT id, metadata_json FROM sessions WHERE instr(metadata_json, ?)", (SUMMARY,)
    ).fetchall():
        metadata = decode(stored)
        summary = metadata.pop(SUMMARY, None)  # A fork has its source's, whatever it sees.
        if session_id in session_ids or copies.blanked(summary) != summary:
            new = encode(metadata, "metadata").decode()
            db.execute("UPDATE sessions SET metadata_json = ? WHERE id = ?", (new, session_id))
            facets.refresh(db, session_id)
    found = []
    for entry in _lines(db, session_ids):
        with suppress(DamagedError):
            line = entry.data[FORMAT]
            if entry.seq != original.seq and (blanked := copies.blanked_line(line)) != line:
                found.append((entry, _rewritten(entry, {FORMAT: blanked})))
    return found


def _rewritten(entry: Entry, data: object) -> NewEntry:
    details = encode(Details(redacted=True), "details")
    return NewEntry(entry.kind, entry.format, encode(data, "data"), details=details)


def _lines(db: Connection, session_ids: list[str]) -> Iterator[Entry]:
    spans: dict[int, int] = {}
    for session_id in session_ids:
        for run, seq in Head(db, session_id, expire=False).spans().items():
            spans[run] = max(seq, spans.get(run, 0))
    wanted = "run = ? AND +seq <= ? AND kind = 'custom' AND body GLOB ?"
    for span in spans.items():
        for seq in db.column(
            f"SELECT seq FROM entries WHERE {wanted}", (*span, f'{{"{FORMAT}":{{*')
        ):
            yield entries.get(db, seq)


class _Copies:
    def __init__(self, message: Message) -> None:
        self._texts = {text: _words(text) for text in _strings(msgspec.to_builtins(message.parts))}
        self._call_ids = [result.call_id for result in message.tool_results]

    def blanked_line(self, line: dict[str, Any]) -> dict[str, Any]:
        is_its_progress = line.get("parentToolUseID") in self._call_ids
        prose = {key: line[key] for key in _PROSE_KEYS if key in line}
        return {**line, **self.blanked(prose, everything=is_its_progress)}

    def blanked(self, value: Any, everything: bool = False) -> Any:
        if isinstance(value, list):
            return [self.blanked(item, everything) for item in value]
        if isinstance(value, dict):
            return {
                key: item if _is_keyword(key, item) else self.blanked(item, everything)
                for key, item in value.items()
            }
        if not (isinstance(value, str) and (own := _words(value))):
            return value
        if everything or own in self._texts.values():
            return redacting.MARK
        for text, words in self._texts.items():
            if len(own) >= _SHORTEST_TELLING_PIECE and own in words:
                return redacting.MARK
            if len(words) >= _SHORTEST_TELLING_PIECE:
                value = value.replace(text.strip(), redacting.MARK)
        return value


def _is_keyword(key: str, item: object) -> bool:
    """A tool's arguments may have prose under any key."""
    is_prose = isinstance(item, dict) or (isinstance(item, str) and " " in item)
    return not is_prose and bool(_STRUCTURAL_KEY.fullmatch(key))


def _words(text: str) -> str:
    return " ".join(text.removesuffix("…").split())


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([v for key, v in value.items() if not _is_keyword(key, v)])
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _strings(item)
