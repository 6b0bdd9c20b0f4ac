"""Builds a compaction's body, which repeats all that is still in force from behind its window."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from sessiontree.context.items import Item, is_system, origin_of
from sessiontree.context.shape import may_be_blanked_reasoning
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.errors import DamagedError
from sessiontree.model.message import Message
from sessiontree.model.parts import Instructions
from sessiontree.model.state import Compaction, Pin, Prune


def compaction_after(
    window: Window,
    *,
    first_kept_id: str | None = None,
    kept_ids: Collection[str] = (),
    carry_system: bool = True,
    **fields: Any,
) -> Compaction:
    shape, pairing = window.shape, window.pairing
    kept_from = next((e.seq for e in window.tail if e.entry_id == first_kept_id), None)
    systems: dict[object, str] = {}  # A repeated system message is carried once.
    instructions: dict[object, str] = {}
    candidates = [*zip(pairing.items, pairing.messages, strict=True), *_readable(window.excluded)]
    for item, message in candidates if carry_system else ():
        if origin_of(item) != "entry" or (kept_from is not None and item.seq >= kept_from):
            continue
        # One that is excluded may come back, but cannot stand for its repeats meanwhile.
        apart = item.entry_id if item.entry_id in shape.excluded else None
        texts = [part.text for part in message.parts if isinstance(part, Instructions)]
        if item.entry_id in shape.compaction.instruction_ids:
            instructions[apart, message.text] = item.entry_id
        elif is_system(message):
            systems[apart, message.text or item.seq] = item.entry_id
        elif texts:
            instructions[apart, "\n".join(texts)] = item.entry_id
    kept = tuple(dict.fromkeys([*systems.values(), *kept_ids]))
    pins = _with_their_groups(window)
    return Compaction(
        generation=shape.compaction.generation + 1,
        previous_id=shape.start.entry_id if shape.start else None,
        first_kept_id=first_kept_id,
        kept_ids=kept,
        instruction_ids=tuple(instructions.values()),
        model=shape.model,
        clip=shape.clip,
        pins=pins,
        prunes=_prunes_of(window, [*kept, *(i for p in pins for i in (p.entry_id, *p.group_ids))]),
        **{"facts": shape.facts, **fields},
    )


def group_ids(window: Window, entry_ids: Collection[str]) -> dict[str, tuple[str, ...]]:
    """For each of these entries that is in the window, the others that must stay with it."""
    items, found = window.pairing.items, {}
    for group in window.pairing.groups() if entry_ids else ():
        stored = [items[i] for i in group if origin_of(items[i]) == "entry"]
        members = [entry_id for item in stored for entry_id in with_lost_reasoning(window, item)]
        for entry_id in members:
            if entry_id in entry_ids:
                found[entry_id] = tuple(other for other in members if other != entry_id)
    return found


def with_lost_reasoning(window: Window, item: Entry) -> list[str]:
    """The item's id, after those of any excluded or blanked reasoning just before it.

    That stays with the item, since a later window must know that it is missing.
    """
    entry_ids = [item.entry_id]
    if isinstance(item, Item) and item.gap == "reasoning":
        for entry in reversed((*window.shape.behind, *window.tail)):
            if entry.seq < item.seq and entry.kind == "message":
                is_excluded = entry.entry_id in window.shape.excluded
                if is_excluded or may_be_blanked_reasoning(entry):
                    entry_ids.append(entry.entry_id)
                if not is_excluded:
                    break
    return entry_ids[::-1]


def _readable(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Message]]:
    """The messages among `entries`. Excluding is also the way to get past a damaged one."""
    for entry in entries:
        with suppress(DamagedError):
            if entry.kind == "message":
                yield entry, entry.message


def _with_their_groups(window: Window) -> tuple[Pin, ...]:
    pins = window.shape.pins
    groups = group_ids(window, pins)
    return tuple(replace(p, group_ids=groups.get(p.entry_id, p.group_ids)) for p in pins.values())


def _prunes_of(window: Window, entry_ids: list[str]) -> tuple[Prune, ...]:
    prunes = window.shape.prunes
    return tuple(replace(prunes[i][0], entry_ids=(i,)) for i in entry_ids if i in prunes)
