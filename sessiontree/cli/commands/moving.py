"""`branch`, `fork` and `truncate`: the commands that move a pointer, and destroy nothing."""

import shlex

import click

from sessiontree import Session, SessionInfo, Sync
from sessiontree.cli import naming, options, terminal, wording


@options.command("branch")
@click.argument("session")
@click.argument("entry")
@options.json_option
def branch_command(session: str, entry: str, as_json: bool) -> None:
    """Move a session's leaf to ENTRY.

    The next message will follow ENTRY. The branch that is left stays.
    """
    with options.open_to_change() as repo:
        found = naming.find_session(repo, session)
        before = found.info()
        found.branch(naming.find_entry(found, entry))
        _report_move(found, before, as_json)


@options.command("truncate")
@click.argument("session")
@click.argument("count", type=click.IntRange(0))
@options.json_option
def truncate_command(session: str, count: int, as_json: bool) -> None:
    """Keep a session's first COUNT messages.

    The others stay, as a branch.
    """
    with options.open_to_change() as repo:
        found = naming.find_session(repo, session)
        before = found.info()
        found.truncate(count)
        _report_move(found, before, as_json)


@options.command("fork")
@click.argument("session")
@options.at_option
@click.option("--before", metavar="ENTRY", help="End just before this entry.")
@click.option("--key", metavar="KEY", help="A unique name for the fork.")
@click.option("--title", metavar="TEXT", help="Its title. By default the source's.")
@options.json_option
def fork_command(
    session: str,
    at: str | None,
    before: str | None,
    key: str | None,
    title: str | None,
    as_json: bool,
) -> None:
    """Start a new session from another's path, and print its id."""
    if at is not None and before is not None:
        raise click.UsageError("give --at or --before, not both")
    with options.open_to_change() as repo:
        source = naming.find_session(repo, session)
        info = source.fork(
            at=naming.optional_entry(source, at),
            before=naming.optional_entry(source, before),
            key=key,
            title=source.info().title if title is None else title,
        ).info()
    if as_json:
        terminal.print_json(wording.session_record(info))
    else:
        terminal.say(info.id)


def _report_move(session: Session[Sync], before: SessionInfo, as_json: bool) -> None:
    after = session.info()
    if as_json:
        terminal.print_json(wording.session_record(after))
        return
    name, messages = naming.short(session.id), wording.count(after.message_count, "message")
    if after.leaf_id == before.leaf_id:
        terminal.say(f"Nothing changed: {name} has {messages}.")
        return
    terminal.say(f"{name} now has {messages}.")
    if before.leaf_id:
        old_leaf = naming.short_forms([before.leaf_id])[before.leaf_id]
        terminal.say((f"To go back: sessiontree branch {name} {shlex.quote(old_leaf)}", "dim"))
