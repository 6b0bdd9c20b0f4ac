"""JSON from a file of any size, a line or a value at a time."""

import codecs
import json
import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import IO, Any, NoReturn, TypeVar

import msgspec

from sessiontree.errors import InvalidInputError, LimitError
from sessiontree.importers.report import FileReport
from sessiontree.transfer import MAX_BYTES, MAX_DEPTH, clean_text

T = TypeVar("T")

MAX_RECORD_BYTES = 2 * MAX_BYTES  # Claude Code writes a tool's result twice on its line.

ANY = msgspec.json.Decoder()

_CHUNK_BYTES = 1 << 20
_SPACE = re.compile(r"\s*", re.ASCII)
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_TOKEN = re.compile(r"[\w\\.+-]{0,12}")  # the start of a number, a keyword or an escape


class Reader:
    """Reads one file from its start. `line` is where the record last given begins."""

    def __init__(
        self, file: IO[bytes], report: FileReport, on_progress: Callable[[], object] = lambda: None
    ) -> None:
        self.report = report
        self.line = 0
        self.text = b""  # of that line
        self.has_lines = False  # whether the file is known to hold one record a line
        self._file = file
        self._on_progress = on_progress

    def head(self) -> bytes:
        self._file.seek(0)
        return self._file.read(4096)

    def lines(self) -> Iterator[bytes]:
        """The lines that are not blank."""
        self._file.seek(0)
        unreported = 0
        read_line = partial(self._file.readline, MAX_RECORD_BYTES + 1)
        for self.line, line in enumerate(iter(read_line, b""), 1):
            unreported += len(line)
            if unreported > _CHUNK_BYTES:
                if len(line) > MAX_RECORD_BYTES:
                    raise _too_large("line")
                unreported = 0
                self._on_progress()
            if line[0] != 123:  # "{"
                line = line.removeprefix(codecs.BOM_UTF8).strip()
            if line:
                yield line

    def records(
        self, decoder: msgspec.json.Decoder[T], known: Container[str] | None = None
    ) -> Iterator[T]:
        """Each line as the decoder's type. The last may be half written, and is then left out."""
        lines, decode = self.lines(), decoder.decode
        for line in lines:
            self.text = line
            record: T | None
            try:
                record = decode(line)
            except _FAST_ERRORS:
                number = self.line
                try:
                    record = self.record(line, decoder, known)
                except CutShortError:
                    is_last = next(lines, None) is None
                    self.line = number
                    if not is_last:
                        raise
                    self.report.notes.append(f"line {number} is half written, and was left out")
                    return
                if record is None:
                    continue
            yield record

    def record(
        self, line: bytes, decoder: msgspec.json.Decoder[T], known: Container[str] | None
    ) -> T | None:
        """A record of a type that is not `known` may have any shape. It is counted, as None."""
        try:
            return parse(line, decoder)
        except InvalidInputError:
            value = parse(line, ANY)
            kind = value.get("type") if isinstance(value, dict) else None
            if known is None or not isinstance(kind, str) or kind in known:
                raise
            self.report.unknown[kind] += 1
            return None

    def values(self) -> Iterator[bytes]:
        """The text of each item of the array that the file holds, or else of each value in it."""
        self._file.seek(len(codecs.BOM_UTF8) * self.head().startswith(codecs.BOM_UTF8))
        text = _Text(self)
        if text.take("["):
            while not text.take("]"):
                yield text.value()
                if not text.take(",") and text.peek() != "]":
                    text.fail("expected ',' or ']'", text.position)
            if text.peek():
                text.fail("there is more after the array", text.position)
        while text.peek():
            yield text.value()

    def _read(self, size: int) -> bytes:
        self._on_progress()
        return self._file.read(size)


class NotJsonError(InvalidInputError):
    """Text cannot be parsed, whatever shape it was meant to have."""


class CutShortError(NotJsonError):
    """Text is the beginning of a JSON value."""


def parse(text: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(text)
    except _FAST_ERRORS:
        return _parse_slowly(bytes(text), decoder)


def _parse_slowly(line: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Take in the lone surrogates that JavaScript writes and msgspec refuses, or name the fault."""
    try:
        value = _standard.decode(line.rstrip(b"\0 \r\n").decode())  # A crash can leave NULs.
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return decoder.decode(clean_text(text, "record"))
    except LimitError:
        raise
    except RecursionError:
        raise _too_deep() from None
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"the record is not valid: {error}") from error
    except _Syntax as error:
        kind = CutShortError if _is_cut_short(error) else NotJsonError
        raise kind(f"this is not JSON: {error.msg}, column {error.colno}") from error
    except (ValueError, msgspec.DecodeError) as error:
        ends_in_a_character = getattr(error, "reason", "") == "unexpected end of data"
        kind = CutShortError if ends_in_a_character else NotJsonError
        raise kind(f"this is not JSON: {error}") from error


def _is_cut_short(error: json.JSONDecodeError) -> bool:
    if error.msg.startswith("Unterminated"):
        return True
    return error.msg != "Extra data" and bool(_TOKEN.fullmatch(error.doc, error.pos))


def convert(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InvalidInputError(f"the record is not valid: {error}") from error


class _Text:
    """A window on the file's text, which grows until it holds a whole value.

    `_text` has a character for each of the `_bytes`, so that a position holds for both.
    """

    def __init__(self, reader: Reader) -> None:
        self.position = 0
        self._reader = reader
        self._check = codecs.getincrementaldecoder("utf-8")().decode
        self._bytes, self._text = b"", ""
        self._counted, self._line = 0, 1

    def peek(self) -> str:
        while True:
            self.position = _SPACE.match(self._text, self.position).end()  # type: ignore[union-attr]
            if self.position < len(self._text) or not self._extend():
                return self._text[self.position : self.position + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.position += found
        return found

    def value(self) -> bytes:
        self.peek()
        self._move_line_to(self.position)
        end = self._end_by_skipping() or self._end_by_parsing()
        start, self.position = self.position, end
        return self._bytes[start:end]

    def _end_by_skipping(self) -> int | None:
        """Eight times as quick as parsing, but msgspec tells the end in an error's text alone."""
        try:
            _SKIP.decode(memoryview(self._bytes)[self.position :])
        except _FAST_ERRORS as error:
            if found := _TRAILING.search(str(error)):
                return self.position + int(found[1]) - 1
        return None

    def _end_by_parsing(self) -> int:
        while True:
            try:
                return _standard.raw_decode(self._text, self.position)[1]
            except RecursionError:
                raise _too_deep() from None
            except _Syntax as error:
                if not _is_cut_short(error):
                    self.fail(error.msg, error.pos)
                if not self._extend():
                    self.fail(error.msg, error.pos, CutShortError)
            except ValueError as error:
                self.fail(str(error), self.position)

    def fail(self, reason: str, position: int, kind: type[Exception] = NotJsonError) -> NoReturn:
        self._move_line_to(position)
        raise kind(f"this is not JSON: {reason}")

    def _extend(self) -> bool:
        held = len(self._text) - self.position
        if held > MAX_RECORD_BYTES:
            raise _too_large("JSON value")
        data = self._reader._read(min(max(_CHUNK_BYTES, 3 * held), MAX_RECORD_BYTES + 1 - held))
        try:
            self._check(data, not data)
        except UnicodeDecodeError as error:
            self._line += data.count(b"\n", 0, error.start)
            self.fail(f"it is not UTF-8 ({error.reason})", len(self._text))
        if data:
            self._move_line_to(self.position)
            self._bytes = self._bytes[self.position :] + data
            self._text, self.position, self._counted = self._bytes.decode("latin-1"), 0, 0
        return bool(data)

    def _move_line_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._counted, position)
        self._counted, self._reader.line = position, self._line


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _too_large(what: str) -> LimitError:
    return LimitError(f"the {what} is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")


def _too_deep() -> LimitError:
    return LimitError(f"the record is nested more than {MAX_DEPTH} levels deep")


_FAST_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_SKIP = msgspec.json.Decoder(msgspec.Raw)
_Syntax = json.JSONDecodeError
_standard = json.JSONDecoder(parse_constant=_refuse_constant)
