"""`tree`."""

from collections import defaultdict
from collections.abc import Iterator

import click
from msgspec.structs import asdict
from rich.text import Text

from sessiontree import Repository, Sync
from sessiontree.cli import naming, options, terminal, wording
from sessiontree.cli.layout import Row, lay_out
from sessiontree.cli.terminal import Piece, line
from sessiontree.formats.titles import one_line
from sessiontree.results import Node

_BODIES_AT_ONCE = 200


@options.command("tree")
@click.argument("session")
@click.option("-a", "--all", "unfolded", is_flag=True, help="Do not fold long straight runs.")
@options.json_option
def tree_command(session: str, unfolded: bool, as_json: bool) -> None:
    """Draw a session's branches.

    ● is on the current path and ○ is not. ◆ starts a compaction window.
    """
    with options.open_to_read() as repo:
        found = naming.find_session(repo, session)
        info, nodes = found.info(), found.outline()
        if as_json:
            records = list(map(asdict, nodes))
            terminal.print_json({"session": wording.session_record(info), "entries": records})
            return
        badges = _badges(nodes)
        for fork in reversed(found.forks()):
            badges[fork.forked_at or ""].append((f"(fork {naming.short(fork.id)}) ", "magenta"))
        if info.leaf_id:
            badges[info.leaf_id].append(("◀ leaf ", "bold red"))
        rows = list(lay_out(nodes, badges, fold=not unfolded))
        branches = len(nodes) - len({node.parent_entry_id for node in nodes} - {None})
        about = f"{wording.count(len(nodes), 'entry')}, {wording.count(branches, 'branch')}"
        heading = line(
            (f"{naming.short(info.id)} ", wording.ID_STYLE),
            (f"{about}{'' if info.leaf_id else ', empty path'}  ", "dim"),
            (wording.session_name(repo, info), "bold"),
        )
        forms = naming.short_forms(node.entry_id for node in nodes)
        terminal.print_lines([heading])
        terminal.print_lines(_lines(repo, rows, forms, badges))


def _badges(nodes: list[Node]) -> dict[str, list[Piece]]:
    """What to print before an entry's text. An entry that is a key here is never folded."""
    badges: dict[str, list[Piece]] = defaultdict(list)
    for node in nodes:
        if node.kind == "compaction":
            badges[node.entry_id] = []
        if node.label:
            badges[node.entry_id].append((f"[{one_line(node.label)}] ", "bold cyan"))
    return badges


def _lines(
    repo: Repository[Sync], rows: list[Row], forms: dict[str, str], badges: dict[str, list[Piece]]
) -> Iterator[Text]:
    for start in range(0, len(rows), _BODIES_AT_ONCE):
        batch = rows[start : start + _BODIES_AT_ONCE]
        entries = repo.entries(row.node.entry_id for row in batch if row.node)
        previews = {entry.entry_id: wording.preview(entry) for entry in entries}
        for rails, node, folded in batch:
            if node is None:
                yield line((f"{rails}┊ {folded:,} more", "dim"))
                continue
            speaker = node.role or node.kind
            dot = "◆" if node.kind == "compaction" else "●" if node.on_path else "○"
            yield line(
                (rails, "dim"),
                (dot, "" if node.on_path else "dim"),
                (f" {forms[node.entry_id]} ", wording.ID_STYLE),
                (f"{speaker:9} ", wording.ROLE_STYLES.get(speaker, "dim")),
                *badges.get(node.entry_id, ()),
                ("(excluded) " * node.excluded, "red"),
                (previews.get(node.entry_id, ""), "" if node.on_path and node.role else "dim"),
            )
