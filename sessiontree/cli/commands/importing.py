"""`import`."""

from collections import Counter
from typing import Any

import click

import sessiontree
from sessiontree import Repository, Sync
from sessiontree.cli import naming, options, terminal, wording
from sessiontree.cli.terminal import Failure
from sessiontree.cli.wording import count
from sessiontree.importers import ImportReport, import_paths

_MOST_LISTED = 20


@options.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True,
                type=click.Path(exists=True, readable=False))  # fmt: skip
@options.json_option
def import_command(paths: tuple[str, ...], as_json: bool) -> None:
    """Bring in transcripts from files, folders and zips.

    It reads Claude Code, Codex, pi, ChatGPT exports, plain OpenAI or Anthropic messages, and its
    own exports. Importing again adds only what is new.
    """
    store = options.store_path()
    store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with sessiontree.open_sync(store) as repo:
        with terminal.progress_bar("Importing") as advance:
            report = import_paths(repo, paths, progress=advance)
        if as_json:
            terminal.print_json(_record(report))
        else:
            _summarise(repo, report)
    for problem in report.errors:
        terminal.complain(str(problem))
    if report.errors:
        raise click.exceptions.Exit(1)
    if all(file.status == "skipped" for file in report.files):
        raise Failure("no transcript was found there")


def _record(report: ImportReport) -> dict[str, Any]:
    totals = ("created", "updated", "unchanged", "entries_added")
    files = [vars(file) | {"status": file.status} for file in report.files]
    return {name: getattr(report, name) for name in totals} | {"files": files}


def _summarise(repo: Repository[Sync], report: ImportReport) -> None:
    changed = {
        session.session_id: session
        for file in report.files
        for session in file.sessions
        if session.status != "unchanged"
    }
    terminal.print_lines(
        terminal.line(
            (naming.short(session.session_id), wording.ID_STYLE),
            (f" {f'+{session.entries_added:,}':>7}  ", "green"),
            wording.session_name(repo, repo.get(session.session_id).info()),
        )
        for session in list(changed.values())[:_MOST_LISTED]
    )
    if len(changed) > _MOST_LISTED:
        terminal.say((f"and {len(changed) - _MOST_LISTED:,} more", "dim"))
    terminal.say(
        (f"{count(len(report.created), 'new session')}", "bold"),
        f", {len(report.updated):,} updated, {len(report.unchanged):,} unchanged;",
        f" {count(report.entries_added, 'entry')} added.",
    )
    for file in report.files:
        for remark in file.notes:
            terminal.note((f"{file.path}: {remark}", "dim"))
    if skipped := Counter(file.status for file in report.files)["skipped"]:
        terminal.note((f"Skipped {count(skipped, 'file')} of other kinds.", "dim"))
    if unknown := report.unknown.most_common():
        kinds = ", ".join(f"{kind} ({number:,})" for kind, number in unknown)
        terminal.note(f"Records of unknown types: {kinds}")
