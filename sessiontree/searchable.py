"""What search looks at in an entry, how it compares text, and the snippet that it shows."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from typing import Any

from sessiontree.entry import Entry
from sessiontree.errors import DamagedError
from sessiontree.model.parts import Instructions, Opaque, Text, ToolCall, ToolResult
from sessiontree.model.values import decode

# These two patterns are slow to compile, so that waits for their first use.
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which spaces do not delimit words, and emoji.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003ffff\u2600-\u27bf\U0001f300-\U0001faff]"
)
# Latin, Greek and Cyrillic accents; what Hebrew, Arabic and Hindi writers may leave out; the soft
# hyphen, joiners and variation selectors.
_OPTIONAL = (
    "[\u0300-\u036f\u1dc0-\u1dff\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u093c"
    "\u00ad\u200c\u200d\ufe00-\ufe0f]"
)
_STROKED = str.maketrans("øłđħ\N{LATIN SMALL LETTER DOTLESS I}", "oldhi")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SEPARATORS = r"\x00-/:-@\[-`{-\x7f"  # of folded text, where all that is not ASCII is a letter
_WORD = re.compile(f"[^{_SEPARATORS}]+")

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HUMP = re.compile("[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_IDENTIFIER = re.compile("[0-9A-Za-z]{4,}")
_LONGEST_IDENTIFIER, _MOST_HUMPS = 64, 6  # Anything longer is encoded data.
# Where a provider's own tools, such as web search, keep what a person might look for.
_READABLE_KEYS = frozenset(
    ("arguments", "code", "command", "output", "query", "stderr", "stdout", "text", "title", "url")
)

_SNIPPET_BEFORE, _SNIPPET_LENGTH, _SNIPPET_SLACK = 60, 200, 20


def searchable_text(entry: Entry) -> str:
    """The text, tool calls and tool results of a message, or the summary of a compaction."""
    try:
        parts = entry.message.parts
    except DamagedError:
        return ""  # One damaged entry must not stop every search. `verify` names it.
    pieces: list[str] = []
    for part in parts:
        if isinstance(part, (Text, Instructions)):
            pieces.append(part.text)
        elif isinstance(part, ToolResult):
            pieces.append(_unescaped(part.text))
        elif isinstance(part, ToolCall):
            values = part.arguments
            pieces += _strings([part.name, [*values.values()] if type(values) is dict else values])
        elif isinstance(part, Opaque):
            pieces += _readable(part.data)
    text = "\n".join(pieces)
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def index_words(text: str) -> str:
    """What the index holds of `text`: its words in order, then the parts of camelCase words."""
    folded = fold(text)
    if not _HUMP.search(folded):
        return folded
    words = dict.fromkeys(_IDENTIFIER.findall(folded))
    mixed = (word for word in words if not word.islower() and len(word) <= _LONGEST_IDENTIFIER)
    return " ".join([folded, *map(_inner_words, mixed)])


def fold(text: str) -> str:
    """Leave only what the tokenizer splits as a reader would. It lowers ASCII's case itself."""
    return text if text.isascii() else _NON_ASCII.sub(lambda run: _fold_run(run[0]), text)


def phrases(query: str) -> list[list[str]]:
    """The words of each piece of a query. They must occur next to each other, in this order."""
    pieces = dict.fromkeys(tuple(_WORD.findall(fold(piece).lower())) for piece in query.split())
    return [list(words) for words in pieces if words]


def snippet(text: str, query: str) -> str:
    """One line of `text` around the longest piece of `query`, which says the most."""
    folded = fold(text)
    phrase = f"[{_SEPARATORS}]*".join(max(phrases(query), key=lambda words: len("".join(words))))
    flags = re.IGNORECASE | re.ASCII
    whole = re.search(f"(?<![^{_SEPARATORS}]){phrase}(?![^{_SEPARATORS}])", folded, flags)
    match = whole or re.search(phrase, folded, flags)
    place = _unfolded_offset(text, match.start()) if match else 0
    start = max(place - _SNIPPET_BEFORE, 0)
    if start and (space := re.search(r"\s", text[start:place])):
        start += space.end()
    end = start + _SNIPPET_LENGTH
    if end < len(text):
        end = max(text.rfind(" ", end - _SNIPPET_SLACK, end), 0) or end
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def _unfolded_offset(text: str, offset: int) -> int:
    """About where in `text` the character at `offset` of its folded form comes from."""
    start, step = 0, 4096
    while step > 1:
        piece = text[start : start + step]
        if piece and (length := len(fold(piece))) <= offset:
            start, offset = start + len(piece), offset - length
        else:
            step //= 8
    return start


@lru_cache(maxsize=8192)
def _inner_words(word: str) -> str:
    """For "getUserName": name, username, user, getuser, get. Backwards, they make no phrase."""
    cuts = [0, *(hump.start() for hump in _HUMP.finditer(word)), len(word)]
    if len(cuts) - 2 > _MOST_HUMPS:
        return ""
    inner = [word[start:end] for start, end in combinations(cuts, 2) if end - start < len(word)]
    return " ".join(reversed(inner))


class _Folding(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        bare = re.sub(_OPTIONAL, "", unicodedata.normalize("NFD", chr(code).casefold()))
        letters = unicodedata.normalize("NFC", bare).translate(_STROKED)
        self[code] = "".join(map(_for_tokenizer, letters))
        return self[code]


def _for_tokenizer(character: str) -> str:
    """FTS5 splits words at vowel signs and drops emoji, so private-use letters stand for those."""
    category, unspaced = unicodedata.category(character)[0], re.match(_UNSPACED, character)
    if category not in "LNM" and not unspaced:
        return " "
    letter = character if category in "LN" else chr(0xF0000 + ord(character) % 0xFFFE)
    return f" {letter} " if unspaced else letter


def _fold_run(run: str) -> str:
    return unicodedata.normalize("NFKC", run).translate(_folding)


_folding = _Folding()


def _unescaped(output: str) -> str:
    """Tools often answer in JSON, whose escapes would hide words: "one\\ntwo" has no "two"."""
    if output.startswith(("{", "[")) and "\\" in output:
        with suppress(ValueError, RecursionError):
            return "\n".join(_strings(decode(output)))
    return output


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list, tuple)):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)


def _readable(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(item) if key in _READABLE_KEYS else _readable(item)
