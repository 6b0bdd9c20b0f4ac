"""`show`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import click
from rich.text import Text

from sessiontree import Entry, Message, Reasoning, Session, SessionInfo, Sync, ToolCall, ToolResult
from sessiontree.cli import naming, options, terminal, wording
from sessiontree.cli.terminal import Piece, line
from sessiontree.errors import DamagedError
from sessiontree.transfer import Part

Families = dict[str, list[str]]

_FOLDED_LINES, _FOLDED_WIDTH = 4, 200


@options.command("show")
@click.argument("session")
@options.at_option
@click.option("-n", "--last", type=click.IntRange(1), metavar="N", help="Only the last N messages.")
@click.option("--full", is_flag=True, help="Do not shorten tool calls, results and reasoning.")
@click.option("--context", is_flag=True, help="Show what the model sees instead of the history.")
@options.json_option
def show_command(
    session: str, at: str | None, last: int | None, full: bool, context: bool, as_json: bool
) -> None:
    """Print a session's current branch."""
    with options.open_to_read() as repo:
        found = naming.find_session(repo, session)
        info, end = found.info(), naming.optional_entry(found, at)
        name = wording.session_name(repo, info)
        if context:
            seen = found.context(at=end)
            messages = seen.messages[-(last or 0) :]
            about = f"window {seen.generation}, about {seen.tokens:,} tokens"
            record = {"generation": seen.generation, "tokens": seen.tokens, "messages": messages}
            body = _context_lines(messages, full)
        else:
            path = found.path(at=end) if last is None else found.history(at=end, limit=last)
            about = wording.count(info.message_count, "message")
            record = {"entries": [_entry_record(entry) for entry in path if as_json]}
            families = {} if as_json else _families(found, path, is_page=last is not None)
            body = _history_lines(path, families, found.labels(), found.exclusions(), full)
    if as_json:
        terminal.print_json({"session": wording.session_record(info), **record})
    else:
        terminal.print_lines(_heading(info, name, about), wrap=True)
        terminal.print_lines(body, wrap=True)


def _entry_record(entry: Entry) -> dict[str, Any]:
    fields = ("entry_id", "parent_entry_id", "kind", "created_at", "format", "data")
    record = {name: getattr(entry, name) for name in fields}
    if entry.kind == "message":
        message = entry.message
        record |= {"role": message.role, "text": message.text, "details": entry.details}
    return record


def _heading(info: SessionInfo, name: str, about: str) -> Iterator[Text]:
    origin = info.forked_from and f"forked from {naming.short(info.forked_from)}"
    facts = (about, info.agent, info.model, origin, *(f"#{tag}" for tag in info.tags))
    yield line((name, "bold"))
    yield line((info.id, wording.ID_STYLE), ("  " + " · ".join(filter(None, facts)), "dim"))


def _context_lines(messages: list[Message], full: bool) -> Iterator[Text]:
    for message in messages:
        yield line()
        yield line(_speaker("summary" if message.kind == "summary" else message.role))
        yield from _parts(message.parts, full)


def _families(session: Session[Sync], path: list[Entry], is_page: bool) -> Families:
    """Each entry among its alternatives. A page of a long session does not read it all."""
    nodes = [] if is_page else session.outline()
    families = {node.entry_id: [node.entry_id] for node in nodes}
    children = Counter(node.parent_entry_id for node in nodes)
    is_alone = True
    for entry in path:
        is_alone = is_alone and children[entry.parent_entry_id] == 1
        if not is_alone:
            others = session.siblings(entry.entry_id).entries
            families[entry.entry_id] = [other.entry_id for other in others]
        is_alone = entry.kind == "message"  # Alternatives may part above a note.
    return families


def _history_lines(
    path: list[Entry],
    families: Families,
    labels: dict[str, str],
    excluded_ids: frozenset[str],
    full: bool,
) -> Iterator[Text]:
    forms = naming.short_forms({entry_id for ids in families.values() for entry_id in ids})
    for entry in path:
        if entry.kind not in ("message", "compaction") or entry.entry_id not in forms:
            continue
        label, others = labels.get(entry.entry_id), families[entry.entry_id]
        try:
            message = entry.message
        except DamagedError as error:
            message = Message.system(str(error))
        remarks = (
            wording.clock(entry.created_at),
            entry.kind == "compaction" and wording.preview(entry),
            len(others) > 1 and f"{others.index(entry.entry_id) + 1} of {len(others)}",
            message.interrupted and "interrupted",
            entry.entry_id in excluded_ids and "excluded",
        )
        yield line()
        yield line(
            _speaker(message.role if entry.kind == "message" else entry.kind),
            (f"  {forms[entry.entry_id]}", wording.ID_STYLE),
            ("  " + " · ".join(remark for remark in remarks if remark), "dim"),
            (f"  [{label}]" if label else "", "bold cyan"),
        )
        yield from _parts(message.parts, full)


def _speaker(role: str) -> Piece:
    return role, wording.ROLE_STYLES.get(role, "bold")


def _parts(parts: tuple[Part, ...], full: bool) -> Iterator[Text]:
    for part in parts:
        text = wording.part_text(part)
        if isinstance(part, ToolCall):
            yield from _block(text, "→ ", "cyan", full)
        elif isinstance(part, ToolResult):
            failed = part.outcome != "success"
            text = f"{part.outcome}: {text}" if failed else text or "(no output)"
            yield from _block(text, "← ", "red" if failed else "dim", full)
        elif isinstance(part, Reasoning):
            yield from _block(text, "~ ", "dim italic", full)
        elif text.strip():
            yield from _block(text, "", "", True)


def _block(text: str, marker: str, style: str, whole: bool) -> Iterator[Text]:
    lines = text.replace("\r\n", "\n").strip("\n").split("\n")
    shown = lines if whole or len(lines) <= _FOLDED_LINES + 1 else lines[:_FOLDED_LINES]
    indent = "  " + " " * len(marker)
    for number, words in enumerate(shown):
        if not whole and len(words) > _FOLDED_WIDTH:
            words = words[:_FOLDED_WIDTH] + "…"
        start = indent if number else f"  {marker}"
        yield line((f"{start}{words.expandtabs(4)}".rstrip(" "), style))
    if len(shown) < len(lines):
        yield line((f"{indent}… {len(lines) - len(shown):,} more lines", "dim"))
