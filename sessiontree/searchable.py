"""What search looks at in an entry, how it compares text, and the snippet that it shows."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from sessiontree.entry import Entry
from sessiontree.errors import DamagedError
from sessiontree.model.parts import Instructions, Text, ToolCall, ToolResult

# Thai, Lao, Myanmar, Khmer, Hangul, kana and Han: scripts in which spaces do not delimit words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]"
)
# Latin, Greek and Cyrillic accents, and the vowel points of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u1dc0-\u1dff]")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i"})  # noqa: RUF001
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_WORD = re.compile(r"[^\W_]+")

_SNIPPET_BEFORE, _SNIPPET_LENGTH = 60, 200


def searchable_text(entry: Entry) -> str:
    """The text, tool calls and tool results of a message, or the summary of a compaction."""
    try:
        parts = entry.message.parts
    except DamagedError:
        return ""  # One damaged entry must not stop every search. `verify` names it.
    pieces: list[str] = []
    for part in parts:
        if isinstance(part, (Text, Instructions, ToolResult)):
            pieces.append(part.text)
        elif isinstance(part, ToolCall):
            pieces += (part.name, *_scalars(part.arguments))
    return "\n".join(pieces)


def fold(text: str) -> str:
    """Drop the accents, and make each character of an unspaced script a word of its own.

    ASCII is left as it is: the tokenizer lowers its case.
    """
    return text if text.isascii() else _NON_ASCII.sub(lambda run: _fold_run(run[0]), text)


def terms(query: str) -> list[str]:
    """The folded pieces of a query, each of which must occur as a phrase."""
    folded = (fold(term) for term in query.replace("\0", " ").split())
    return list(dict.fromkeys(term for term in folded if _WORD.search(term)))


def snippet(text: str, query: str) -> str:
    """One line of `text` around the first place where a term of `query` occurs."""
    folded = fold(text)
    phrases = (r"[\W_]*".join(_WORD.findall(term)) for term in terms(query))
    match = re.search(rf"(?<![^\W_])(?:{'|'.join(phrases)})(?![^\W_])", folded, re.IGNORECASE)
    start = max(_unfolded_offset(text, match.start()) - _SNIPPET_BEFORE, 0) if match else 0
    end = start + _SNIPPET_LENGTH
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def _unfolded_offset(text: str, offset: int) -> int:
    """Where in `text` the character at `offset` of its folded form comes from."""
    grown = 0
    for run in _NON_ASCII.finditer(text):
        start, length = run.start() + grown, len(_fold_run(run[0]))
        if offset < start:
            break
        if offset < start + length:
            return run.start() + (offset - start) * len(run[0]) // length
        grown += length - len(run[0])
    return offset - grown


def _fold_run(run: str) -> str:
    return _fold_short_run(run) if len(run) <= 8 else _fold_any_run(run)


def _fold_any_run(run: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", run).casefold()).translate(_STROKED)
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", bare))


_fold_short_run = lru_cache(maxsize=4096)(_fold_any_run)


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _scalars(item)
    elif value is not None:
        yield str(value)
