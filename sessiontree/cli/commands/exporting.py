"""`export` and `view`."""

import codecs
import io
import sys
import webbrowser
from pathlib import Path
from typing import IO, Any, cast

import click

from sessiontree import exporters
from sessiontree.cli import naming, options, terminal

_REQUESTS = ("openai-chat", "openai-responses", "anthropic")
_BY_SUFFIX = {".md": "markdown", ".html": "html"}

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True)


@options.command("export")
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("-f", "--format", type=click.Choice(["jsonl", "markdown", "html", *_REQUESTS]),
              help="By default jsonl, or what an --output of .md or .html implies.")  # fmt: skip
@click.option(
    "-o", "--output", type=_FILE, default="-", help="Write this file instead of printing."
)
@options.at_option
def export_command(
    sessions: tuple[str, ...], format: str | None, output: str, at: str | None
) -> None:
    """Write sessions out, to move, read, share or send them.

    jsonl holds whole trees, of every session unless some are named, and `import` reads it back.
    markdown and html hold one branch. The other formats are a provider's next request.
    """
    format = format or _BY_SUFFIX.get(Path(output).suffix.lower(), "jsonl")
    if format == "jsonl" and at is not None:
        raise click.UsageError("jsonl holds whole trees, so --at needs another --format")
    if format != "jsonl" and len(sessions) != 1:
        raise click.UsageError(f"{format} takes exactly one SESSION")
    file = cast(IO[bytes], _Printed()) if output == "-" else output
    with options.open_to_read() as repo:
        found = [naming.find_session(repo, name) for name in sessions]
        if format == "jsonl":
            exporters.export_jsonl(repo, file, found or None)
            return
        end = naming.optional_entry(found[0], at)
        if format == "markdown":
            exporters.export_markdown(found[0], file, at=end)
        elif format == "html":
            from sessiontree.explorer import write_branch

            write_branch(found[0], file, at=end)
        else:
            exporters.export_request(found[0], file, format, at=end)


@options.command("view")
@click.argument("session")
@click.option("-o", "--output", type=_FILE, help="Only write the page, to this file.")
def view_command(session: str, output: str | None) -> None:
    """Explore a session's tree in the browser."""
    from sessiontree.explorer import write_explorer

    with options.open_to_read() as repo:
        found = naming.find_session(repo, session)
        if output is not None:
            write_explorer(repo, found, cast(IO[bytes], _Printed()) if output == "-" else output)
            return
        page = options.viewed_page()
        page.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_explorer(repo, found, page)
    terminal.say(str(page))
    if not webbrowser.open(page.as_uri()):
        terminal.note("No browser could be started: open that file in one.")


class _Printed(io.RawIOBase):
    """Standard output as a file of UTF-8, which may well end up in a terminal."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def write(self, data: Any) -> int:
        sys.stdout.buffer.write(terminal.escape_controls(self._decode(bytes(data))).encode())
        return len(data)

    def flush(self) -> None:
        sys.stdout.buffer.flush()
