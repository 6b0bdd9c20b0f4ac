"""Telling a file's format from its first records."""

import json
from collections.abc import Iterator
from itertools import islice
from types import ModuleType
from typing import Any

from sessiontree.errors import InvalidInputError
from sessiontree.importers import chatgpt, claude_code, codex, native, pi, plain
from sessiontree.importers.reading import ANY, CutShortError, NotJsonError, Reader, parse
from sessiontree.importers.sources import Source

_LINE_FORMATS = (native, codex, claude_code, pi, chatgpt, plain)
_VALUE_FORMATS = (chatgpt, plain)
_RECORDS_LOOKED_AT = 20
_KNOWN_FORMATS = "Claude Code, Codex, pi, ChatGPT, plain messages or a sessiontree export"


def recognise(reader: Reader, source: Source) -> ModuleType | None:
    """The module that reads the file, or None for a file that is to be passed over.

    Its name says nothing of its format, but does tell damaged JSON from a file of another kind.
    """
    try:
        format = _format(reader)
    except InvalidInputError as error:
        if isinstance(error, CutShortError) and reader.line == 1 and source.path.endswith(".jsonl"):
            reader.report.notes.append("its first line is half written")
        elif source.is_named or source.path.endswith((".json", ".jsonl", ".jsonl.zst")):
            raise
        return None
    if format is None and source.is_named and reader.head().strip() not in (b"", b"[]"):
        reader.line = 0
        raise InvalidInputError(f"this is not a transcript of {_KNOWN_FORMATS}")
    return format


def _format(reader: Reader) -> ModuleType | None:
    head = reader.head()
    text = head.decode(json.detect_encoding(head), "replace").lstrip()
    if not text.startswith(("{", "[")):
        return _by_lines(reader) if "\n{" in text else None
    if not json.detect_encoding(head).startswith("utf-8"):
        raise InvalidInputError(f"it is in {json.detect_encoding(head)}: save it as UTF-8")
    if (
        text.startswith("{")
        and text[1:].lstrip(" \t").startswith('"')
        and (found := _by_lines(reader))
    ):
        return found
    values = (parse(text, ANY) for text in islice(reader.values(), _RECORDS_LOOKED_AT))
    return _first_match(values, _VALUE_FORMATS)


def _by_lines(reader: Reader) -> ModuleType | None:
    found = _first_match(_whole_lines(reader), _LINE_FORMATS)
    reader.has_lines = found is not None
    return found


def _whole_lines(reader: Reader) -> Iterator[Any]:
    """Damage is passed over here. The format's reader reports it."""
    for line in islice(reader.lines(), _RECORDS_LOOKED_AT):
        try:
            yield parse(line, ANY)
        except NotJsonError:
            if reader.line == 1 and line.rstrip().endswith((b",", b"[", b"{")):
                return  # One value over many lines, some of which may be values themselves.


def _first_match(records: Iterator[Any], formats: tuple[ModuleType, ...]) -> ModuleType | None:
    for record in records:
        if isinstance(record, list):
            record = {"messages": record}
        for format in formats if isinstance(record, dict) else ():
            if format.recognises(record):
                return format
    return None
