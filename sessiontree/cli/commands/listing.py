"""`list`."""

from collections.abc import Iterator

import click

from sessiontree import Repository, SessionInfo, Sync
from sessiontree.cli import options, terminal, wording
from sessiontree.cli.naming import short
from sessiontree.cli.terminal import Piece
from sessiontree.formats.titles import one_line


@options.command("list")
@click.option("-n", "--limit", type=click.IntRange(0), default=30, metavar="N",
              help="How many to list: 30 by default, 0 for all.")  # fmt: skip
@click.option("--title", metavar="TEXT", help="Only those with this in their title.")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only those with this tag.")
@click.option("--agent", metavar="NAME", help="Only those of this agent.")
@click.option("--archived", is_flag=True, help="The archived sessions instead.")
@options.json_option
def list_command(
    limit: int,
    title: str | None,
    tags: tuple[str, ...],
    agent: str | None,
    archived: bool,
    as_json: bool,
) -> None:
    """List sessions, most recently updated first."""
    if not (options.named_store() or options.store_path().exists()):
        if as_json:
            terminal.print_json([])
        terminal.note("No sessions yet. `sessiontree import PATH` brings your history in.")
        return
    with options.open_to_read() as repo:
        found = repo.sessions(
            limit=limit + 1 if limit else None,
            title=title,
            tags=tags,
            agent=agent,
            archived=archived,
        )
        listed = found[: limit or None]
        rows = [] if as_json else [list(_cells(repo, info)) for info in listed]
    if as_json:
        terminal.print_json(list(map(wording.session_record, listed)))
    elif rows:
        terminal.print_table(("ID", "UPDATED", ">MESSAGES", "AGENT", "TITLE"), rows)
    else:
        terminal.note("No sessions match." if title or tags or agent else "No sessions.")
    if len(found) > len(listed):
        terminal.note((f"These are the newest {limit:,}. `--limit 0` lists all.", "dim"))


def _cells(repo: Repository[Sync], info: SessionInfo) -> Iterator[Piece]:
    for_people = terminal.is_terminal()
    yield short(info.id), wording.ID_STYLE
    yield wording.age(info.updated_at) if for_people else wording.clock(info.updated_at), "dim"
    yield f"{info.message_count:,}" if for_people else str(info.message_count)
    yield one_line(info.agent or "")[:16], "cyan"
    yield wording.session_name(repo, info) + " (fork)" * bool(info.forked_from)
