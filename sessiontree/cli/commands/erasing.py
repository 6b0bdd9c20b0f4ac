"""`delete` and `redact`: the commands that cannot be undone, and so ask first."""

import sys
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import click
from msgspec.structs import asdict
from rich.filesize import decimal

from sessiontree import Repository, Session, Sync
from sessiontree.cli import naming, options, terminal, wording
from sessiontree.cli.wording import count
from sessiontree.results import Redaction

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")


@options.command("delete")
@click.argument("sessions", metavar="SESSION...", nargs=-1, required=True)
@click.option("--branch", metavar="ENTRY", help="Erase only the branch that holds this entry.")
@yes_option
@options.json_option
def delete_command(sessions: tuple[str, ...], branch: str | None, yes: bool, as_json: bool) -> None:
    """Erase sessions, or one branch, for good.

    What a fork still needs stays for that fork.
    """
    if branch is not None and len(sessions) > 1:
        raise click.UsageError("--branch takes one session")
    with options.open_to_change() as repo:
        found = {each.id: each for each in (naming.find_session(repo, name) for name in sessions)}
        size = _bytes_on_disk(repo)
        if branch is None:
            erased = _delete_sessions(repo, list(found.values()), yes)
        else:
            erased = _delete_branch(found.popitem()[1], branch, yes)
        freed = max(size - _bytes_on_disk(repo), 0)
    if as_json:
        terminal.print_json({"session_ids": list(found), "entries": erased, "freed_bytes": freed})
    else:
        what = count(len(found), "session") if branch is None else "the branch"
        terminal.say(f"Erased {what} and {count(erased, 'entry')}, which freed {decimal(freed)}.")


def _delete_sessions(repo: Repository[Sync], sessions: list[Session[Sync]], yes: bool) -> int:
    if not yes:
        for info in (session.info() for session in sessions):
            name, size = wording.session_name(repo, info), count(info.message_count, "message")
            terminal.note((naming.short(info.id), wording.ID_STYLE), f"  {name} ({size})")
        terminal.confirm(f"Erase {count(len(sessions), 'session')} for good?")
    with _erasing():
        return repo.delete(*(session.id for session in sessions))


def _delete_branch(session: Session[Sync], name: str, yes: bool) -> int:
    entry_id = naming.find_entry(session, name)
    if not yes:
        entry, leaf_id = session.entry(entry_id), session.info().leaf_id
        terminal.note(wording.preview(entry))
        on_path = leaf_id and session.common_ancestor(entry_id, leaf_id) == entry
        what = (
            "this entry and all below it" if on_path else "the whole branch that holds this entry"
        )
        terminal.confirm(f"Erase {what} for good?")
    with _erasing():
        return session.delete_branch(entry_id)


@options.command("redact")
@click.argument("names", metavar="[[SESSION] ENTRY]", nargs=-1)
@click.option("--text", metavar="TEXT",
              help="Replace this everywhere instead. With -, type or pipe it.")  # fmt: skip
@yes_option
@options.json_option
def redact_command(names: tuple[str, ...], text: str | None, yes: bool, as_json: bool) -> None:
    """Blank one entry, or a string everywhere, for good.

    Without SESSION, ENTRY must be a full id.
    """
    if len(names) not in ((1, 2) if text is None else (0,)):
        raise click.UsageError("give SESSION ENTRY or --text, but not both")
    with options.open_to_change() as repo:
        entry_id = names[0] if names else None
        if len(names) == 2:
            entry_id = naming.find_entry(naming.find_session(repo, names[0]), names[1])
        if text == "-":
            text = _read_secret()
        if not yes:
            if entry_id is not None:
                terminal.note(wording.preview(repo.entry(entry_id)))
            terminal.confirm(f"Redact {_extent(_rehearse(repo, entry_id, text))} for good?")
        with _erasing():
            done = repo.redact(entry_id, text=text)
    if as_json:
        terminal.print_json(asdict(done))
        return
    terminal.say(f"Redacted {_extent(done)}." if done.session_ids else "The text was not found.")
    for session_id in done.session_ids:
        terminal.say("  session ", (session_id, wording.ID_STYLE))
    if entry_id is not None and done.summary_ids:
        terminal.say("These later summaries may repeat it, and can be redacted too:")
        for summary_id in done.summary_ids:
            terminal.say("  ", (summary_id, wording.ID_STYLE))


def _bytes_on_disk(repo: Repository[Sync]) -> int:
    files = Path(f"{repo.path}"), Path(f"{repo.path}-wal")
    return sum(file.stat().st_size for file in files if file.exists())


def _erasing() -> AbstractContextManager[object]:
    with suppress(OSError):
        options.viewed_page().unlink()  # It may hold a copy of what is about to go.
    return terminal.spinner("Erasing, and rewriting the file")


class _Rehearsed(Exception):
    """Rolls a trial back."""


def _rehearse(repo: Repository[Sync], entry_id: str | None, text: str | None) -> Redaction:
    def trial(transaction: Repository[Sync]) -> Redaction:
        raise _Rehearsed(transaction.redact(entry_id, text=text))

    try:
        return repo.atomic(trial)
    except _Rehearsed as rehearsed:
        outcome: Redaction = rehearsed.args[0]
        return outcome


def _extent(redaction: Redaction) -> str:
    entries, sessions = len(redaction.entry_ids), len(redaction.session_ids)
    return f"{count(entries, 'entry')} in {count(sessions, 'session')}"


def _read_secret() -> str:
    """An argument would stay in the shell's history."""
    if sys.stdin.isatty():
        return str(click.prompt("Text to redact", hide_input=True, err=True))
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip("\r\n")
