"""Titles that a tool keeps outside the file of their session."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from os.path import dirname
from typing import Any

from sessiontree.errors import InvalidInputError
from sessiontree.importers.reading import ANY, Reader, parse
from sessiontree.importers.report import FileReport
from sessiontree.importers.sources import READ_ERRORS, Source


class Titles:
    """Looks only in the files of one import, and only when asked."""

    def __init__(self, files: list[Source]) -> None:
        self._files = files
        self._summaries: dict[str, dict[str, str]] = {}

    @cached_property
    def of_codex_threads(self) -> dict[str, list[str]]:
        indexes = [file for file in self._files if file.path.endswith("session_index.jsonl")]
        names: dict[str, list[str]] = {}
        for thread_id, name in _pairs(indexes, "id", "thread_name"):
            names.setdefault(thread_id, []).append(name)
        return names

    def of_claude_leaves(self, beside: Source) -> dict[str, str]:
        """Claude Code names an earlier session, by its last line, at the top of a later file."""
        folder = _folder(beside)
        if folder not in self._summaries:
            self._summaries[folder] = dict(_pairs(self._by_folder[folder], "leafUuid", "summary"))
        return self._summaries[folder]

    @cached_property
    def _by_folder(self) -> dict[str, list[Source]]:
        found: dict[str, list[Source]] = {}
        for file in self._files:
            found.setdefault(_folder(file), []).append(file)
        return found


def _folder(file: Source) -> str:
    return dirname(file.path)  # noqa: PTH120 (several times faster, for each of many files)


def _pairs(files: list[Source], key: str, value: str) -> Iterator[tuple[str, str]]:
    """From the lines that open each file. Damage is reported when the file itself is read."""
    mark = f'"{key}"'.encode()
    for file in files:
        if not file.path.endswith(".jsonl"):
            continue
        with suppress(InvalidInputError, *READ_ERRORS), file.open() as (opened, _):
            lines = Reader(opened, FileReport(file.path)).lines()
            for line in takewhile(lambda line: mark in line, lines):
                record: Any = parse(line, ANY)
                pair = (record.get(key), record.get(value)) if isinstance(record, dict) else ()
                if [*map(type, pair)] == [str, str]:
                    yield record[key], record[value]
