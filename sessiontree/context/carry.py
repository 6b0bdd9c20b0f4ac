"""Builds a compaction's body, which repeats all that is still in force from behind its window."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from sessiontree.context.items import is_system, origin_of
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.model.parts import Instructions
from sessiontree.model.state import Compaction, Pin, Prune


def next_compaction(path: Sequence[Entry], **fields: Any) -> Compaction:
    """The body for a compaction appended to `path`, which holds every entry from the root on.

    `fields` are those of `Compaction` that the path cannot tell: `summary`, `first_kept_id`,
    `kept_ids`, `replacement`, `trigger` and the token counts.
    """
    return compaction_after(Window.of_path(path), **fields)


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
    for item, message in zip(pairing.items, pairing.messages, strict=True):
        is_behind = kept_from is None or item.seq < kept_from
        if not (carry_system and is_behind and origin_of(item) == "entry"):
            continue
        if item.entry_id in shape.compaction.instruction_ids:
            instructions[message.text] = item.entry_id
        elif is_system(message):
            systems[message.text or item.seq] = item.entry_id
        elif texts := [part.text for part in message.parts if isinstance(part, Instructions)]:
            instructions["\n".join(texts)] = item.entry_id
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
        members = [items[i].entry_id for i in group if origin_of(items[i]) == "entry"]
        for entry_id in members:
            if entry_id in entry_ids:
                found[entry_id] = tuple(other for other in members if other != entry_id)
    return found


def _with_their_groups(window: Window) -> tuple[Pin, ...]:
    pins = window.shape.pins
    groups = group_ids(window, pins)
    return tuple(replace(p, group_ids=groups.get(p.entry_id, p.group_ids)) for p in pins.values())


def _prunes_of(window: Window, entry_ids: list[str]) -> tuple[Prune, ...]:
    prunes = window.shape.prunes
    return tuple(replace(prunes[i][0], entry_ids=(i,)) for i in entry_ids if i in prunes)
