"""`stats`, `verify` and `backup`."""

from typing import Literal

import click
from msgspec.structs import asdict, astuple
from rich.filesize import decimal

from sessiontree.cli import naming, options, terminal, wording
from sessiontree.cli.terminal import Failure
from sessiontree.formats.titles import one_line

_TOKEN_HEADINGS = (">REPLIES", ">INPUT", ">OUTPUT", ">REASONING", ">CACHE READ", ">CACHE WRITE")


@options.command("stats")
@click.option("--by", type=click.Choice(["model", "day", "session"]), default="model",
              help="How to group the tokens: by model unless given.")  # fmt: skip
@options.json_option
def stats_command(by: Literal["model", "day", "session"], as_json: bool) -> None:
    """Show the store's size and token usage."""
    with options.open_to_read() as repo:
        path, stats, usage = str(repo.path), repo.stats(), repo.usage(by)
    if as_json:
        rows = [{by: row.key, "replies": row.replies, **asdict(row.usage)} for row in usage]
        terminal.print_json({"path": path, **asdict(stats), "usage": rows})
        return
    terminal.say((path, "bold"), f"  {decimal(stats.file_bytes)}")
    nouns = ("session", "entry", "message", "compaction", "branch")
    terminal.say(", ".join(map(wording.count, astuple(stats), nouns)))
    if usage:
        name = naming.short if by == "session" else one_line
        style = "," if terminal.is_terminal() else ""
        terminal.say()
        terminal.print_table(
            (by.upper(), *_TOKEN_HEADINGS),
            (
                [name(row.key or "unknown")]
                + [format(number, style) for number in (row.replies, *astuple(row.usage))]
                for row in usage
            ),
        )


@options.command("verify")
@options.json_option
def verify_command(as_json: bool) -> None:
    """Check every page, link and message of the store."""
    with options.open_to_read() as repo, terminal.spinner("Checking"):
        path, problems = repo.path, repo.verify()
    if as_json:
        terminal.print_json(list(map(asdict, problems)))
    else:
        for text in [*map(str, problems)] or [f"{path} is sound."]:
            terminal.say(text)
    if problems:
        raise Failure(f"{path} has {wording.count(len(problems), 'problem')}")


@options.command("backup")
@click.argument("file", type=click.Path(readable=False))
@options.json_option
def backup_command(file: str, as_json: bool) -> None:
    """Copy the store to a new FILE, while others go on writing."""
    with options.open_to_read() as repo, terminal.spinner("Copying"):
        repo.backup(file)
    if as_json:
        terminal.print_json({"path": file})
    else:
        terminal.say(f"Copied the store to {file}.")
