"""`search`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import click
from msgspec.structs import asdict
from rich.text import Text

import sessiontree
from sessiontree import Repository, Sync
from sessiontree.cli import naming, options, terminal, wording
from sessiontree.cli.terminal import line
from sessiontree.errors import DiskFullError, LockTimeoutError, ReadOnlyError
from sessiontree.results import Hit

_ROLES = click.Choice(["user", "assistant", "tool", "system", "developer"])
_LOCK_SECONDS = 3  # Past this, searching without the index is the quicker way.


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not a time such as 2025-06-30 14:00") from None


@options.command("search")
@click.argument("words", nargs=-1, required=True)
@click.option("--session", metavar="SESSION", help="Only in this session.")
@click.option("--role", type=_ROLES, metavar="ROLE", help="Only user, assistant, tool, system...")
@click.option("--since", type=_time, metavar="TIME",
              help="Only from this local time on, such as 2025-06-30.")  # fmt: skip
@click.option("--until", type=_time, metavar="TIME", help="Only before this time.")
@click.option("-n", "--limit", type=click.IntRange(0), default=20, metavar="N",
              help="How many hits: 20 by default, 0 for all.")  # fmt: skip
@options.json_option
def search_command(
    words: tuple[str, ...], session: str | None, limit: int, as_json: bool, **filters: Any
) -> None:
    """Find the messages that hold all of WORDS, best first.

    Case and accents do not matter, and no character is syntax.
    """
    query = " ".join(words)
    with _open() as repo:
        session_id = None if session is None else naming.find_session(repo, session).id
        with terminal.progress_bar("Indexing") as advance:
            hits = repo.search(
                query, session=session_id, limit=limit or 2**62, progress=advance, **filters
            )
        infos = {each: repo.get(each).info() for each in {hit.session_id for hit in hits}}
        if as_json:
            terminal.print_json([asdict(h) | {"title": infos[h.session_id].title} for h in hits])
            return
        names = {each: wording.session_name(repo, info) for each, info in infos.items()}
    forms = naming.short_forms({hit.entry_id for hit in hits})
    rows = [(hit, forms[hit.entry_id], names[hit.session_id]) for hit in hits]
    if not hits:
        terminal.note("Nothing found.")
    elif terminal.is_terminal():
        for number, (hit, form, name) in enumerate(rows):
            terminal.print_lines([line()] * bool(number) + [_heading(hit, form, name)])
            terminal.print_lines([_highlighted(hit.snippet, query)], wrap=True)
    else:
        terminal.print_table((), (list(_fields(*row)) for row in rows))


def _open() -> Repository[Sync]:
    """For writing where possible, so that the index is kept."""
    path = options.existing_store()
    if os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK):
        with suppress(ReadOnlyError, DiskFullError, LockTimeoutError):
            return sessiontree.open_sync(path, create=False, timeout=_LOCK_SECONDS)
    return options.open_to_read()


def _heading(hit: Hit, form: str, name: str) -> Text:
    role, others = hit.role or "compaction", len(hit.session_ids) - 1
    shared = f" · also in {wording.count(others, 'other session')}" if others else ""
    return line(
        (f"{naming.short(hit.session_id)} {form} ", wording.ID_STYLE),
        (role, wording.ROLE_STYLES.get(role, "bold")),
        (f" {wording.age(hit.created_at)}{shared}  ", "dim"),
        (name, "bold"),
    )


def _fields(hit: Hit, form: str, name: str) -> Iterator[str]:
    yield from (naming.short(hit.session_id), form, hit.role or "compaction")
    yield from (wording.clock(hit.created_at), name, hit.snippet)


def _highlighted(snippet: str, query: str) -> Text:
    text = line("  ", snippet)
    for word in re.findall(r"[^\W_]+", query):
        # A short word inside another is no match, and would light up everywhere.
        is_short = len(word) < 4 and word.isascii()
        pattern = rf"(?<![a-z0-9]){word}(?![a-z0-9])" if is_short else word
        text.highlight_regex(f"(?i){pattern}", "bold red")
    return text
