"""All that is printed passes through here, so that stored text cannot command the terminal."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import Literal

import click
import msgspec
from rich.console import Console
from rich.text import Text

# C0 but for tab and newline, C1, line separators, and the bidirectional overrides and isolates.
_CONTROL = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_UNSAFE_IN_FILE = re.compile(f"[{_CONTROL}]")
_UNSAFE_IN_LINE = re.compile(f"[{_CONTROL}\t\n\ud800-\udfff]")

_UNBOUNDED = 10_000

Piece = str | tuple[str, str]  # text, or text and its style


class Failure(Exception):
    """Ends the command. The first argument says why, and each other is a further line."""


def line(*pieces: Piece) -> Text:
    """One line, in which markup stays text and control characters show as escapes."""
    text = Text()
    for piece in pieces:
        words, style = (piece, "") if isinstance(piece, str) else piece
        text.append(_UNSAFE_IN_LINE.sub(lambda found: ascii(found[0])[1:-1], words), style)
    return text


def escape_controls(document: str) -> str:
    """For whole exports. JSON means the same afterwards."""
    return _UNSAFE_IN_FILE.sub(lambda found: f"\\u{ord(found[0]):04x}", document)


def console(*, stderr: bool = False) -> Console:
    colours = None if os.environ.get("NO_COLOR") else "auto"
    return Console(stderr=stderr, color_system=colours, highlight=False)  # type: ignore[arg-type]


def is_terminal() -> bool:
    return sys.stdout.isatty()


def print_lines(lines: Iterable[Text], *, wrap: bool = False) -> None:
    """In a terminal, long lines wrap under their own indent or are cut. A pipe gets them whole."""
    out = console()
    if is_terminal():
        width = out.width
        lines = (fitted for text in lines for fitted in _fit(text, out, width, wrap))
    remaining = iter(lines)
    while batch := list(islice(remaining, 200)):
        if out.color_system:
            out.print(*batch, sep="\n", soft_wrap=True)
        else:
            click.echo("\n".join(text.plain for text in batch))


def _fit(text: Text, out: Console, width: int, wrap: bool) -> Sequence[Text]:
    if not wrap or text.cell_len <= width:
        text.truncate(width, overflow="ellipsis")
        return [text]
    indent = min(len(text) - len(text.plain.lstrip(" ")), width // 2)
    return [Text(" " * indent) + part for part in text[indent:].wrap(out, width - indent)]


def say(*pieces: Piece) -> None:
    print_lines([line(*pieces)], wrap=True)


def note(*pieces: Piece) -> None:
    """A remark that is not part of the output."""
    console(stderr=True).print(line(*pieces), soft_wrap=True)


def complain(reason: str, *more: str) -> None:
    note(("error: ", "bold red"), reason)
    for text in more:
        note(text)


def print_json(value: object) -> None:
    """Only ASCII is printed, so no character can be a control."""
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2 if is_terminal() else None))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Piece]]) -> None:
    """A heading that starts with ">" is of numbers. A pipe gets bare rows, parted by tabs."""
    cells = [[line(piece) for piece in row] for row in rows]
    if not is_terminal():
        click.echo("".join("\t".join(c.plain for c in row) + "\n" for row in cells), nl=False)
        return
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold dim")
    for heading, column in zip(headings, zip(*cells, strict=True), strict=True):
        name = heading.lstrip(">")
        width = max(len(name), *(cell.cell_len for cell in column))  # rich measures slowly.
        justify: Literal["left", "right"] = "left" if name == heading else "right"
        table.add_column(Text(name), justify=justify, width=width, no_wrap=True)
    for row in cells:
        table.add_row(*row)
    out = console()
    if headings[-1].startswith(">"):
        out.width = _UNBOUNDED  # Better that lines wrap than that numbers are cut.
    else:
        last = table.columns[-1]
        table.expand, last.ratio, last.width = True, 1, None  # It gives way on a narrow screen.
    out.print(table)


def confirm(question: str) -> None:
    try:
        agreed = click.confirm(line(question).plain, err=True)
    except click.Abort:
        agreed = False
        note()
    if not agreed:
        raise Failure("nothing was erased: answer y, or pass --yes")


def spinner(title: str) -> AbstractContextManager[object]:
    return console(stderr=True).status(title) if sys.stderr.isatty() else nullcontext()


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a callback for `done, total`. The bar shows only in a terminal, once there is work."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.progress import Progress

    bar = Progress(console=console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(title)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if done < total:
            bar.start()

    try:
        yield advance
    finally:
        bar.live.stop()
