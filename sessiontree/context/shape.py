"""The state that a path's non-message entries add up to, and the items that it makes of it."""

import sys
from collections.abc import Callable, Collection, Sequence

import msgspec
from msgspec.structs import replace

from sessiontree.context.clip import clipped
from sessiontree.context.items import SYSTEM_ROLES, is_system, marked, showing, without_output
from sessiontree.context.memo import Entries
from sessiontree.entry import Entry
from sessiontree.model.details import says_redacted
from sessiontree.model.message import Message, Role
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import Instructions
from sessiontree.model.state import (
    Clip,
    Compaction,
    Exclusions,
    Fact,
    Facts,
    ModelInfo,
    Overtaken,
    Pin,
    Prune,
)

Lookup = Callable[[Collection[str]], list[Entry]]

# The kinds that change what has already been sent.
REWRITING_KINDS = frozenset({"clip", "compaction", "facts", "pin", "prune"})
SHAPING_KINDS = REWRITING_KINDS | {"exclusions", "model", "repair"}
UNKNOWN_TIME = sys.maxsize
_NO_COMPACTION = Compaction(generation=0)


class Shape:
    """Read-only once made. A `seq` here says when something changed what the model sees."""

    def __init__(self, tail: Entries, lookup: Lookup, excluded: frozenset[str]) -> None:
        shaping = [e for e in tail if e.kind != "message" and e.kind in SHAPING_KINDS]
        self.excluded = excluded
        self.start = next((e for e in reversed(shaping) if e.kind == "compaction"), None)
        self.compaction = self.start.body_as(Compaction) if self.start else _NO_COMPACTION
        self.changed_seq = start_seq = self.start.seq if self.start else -1
        if self.start and self.start.entry_id in excluded:
            self.compaction = replace(self.compaction, summary=None, replacement=())
        self.accepted_seq = -1
        self.model = self.compaction.model
        self.clip = self.compaction.clip
        self.clip_is_on_path = True
        self.facts: tuple[Fact, ...] = self.compaction.facts
        self.facts_entry = self.start
        self.pins = {pin.entry_id: pin for pin in self.compaction.pins}
        self.prunes = {i: (p, start_seq) for p in self.compaction.prunes for i in p.entry_ids}
        self._pinned_seq: dict[str, int] = {}
        self.noted_exclusions: frozenset[str] = frozenset()
        self.noted_seq: dict[str, int] = {}  # when each entry last joined or left those
        for entry in shaping:
            self._apply(entry, is_carried=entry.seq <= start_seq)
        shown = (self.toggled_seq(e) for e in shaping if e.kind in ("compaction", "facts"))
        self.changed_seq = max([self.changed_seq, *shown])
        if any(map(_is_redacted, shaping)):
            self.changed_seq = UNKNOWN_TIME
        self.pinned_ids = frozenset(
            i for p in self.pins.values() for i in (p.entry_id, *p.group_ids)
        )
        self.behind = self._fetch_behind(tail, lookup) if self.start else ()

    @property
    def is_plain(self) -> bool:
        return not (self.excluded or self.noted_seq or self.prunes or self.clip)

    def toggled_seq(self, entry: Entry) -> int:
        """Since when the replies on the path have seen `entry` as it is now: excluded, or not."""
        if (entry.entry_id in self.excluded) != (entry.entry_id in self.noted_exclusions):
            return UNKNOWN_TIME
        return self.noted_seq.get(entry.entry_id, -1)

    def _apply(self, entry: Entry, *, is_carried: bool) -> None:
        if entry.kind == "prune":
            prune = entry.body_as(Prune)
            self.prunes.update(dict.fromkeys(prune.entry_ids, (prune, entry.seq)))
        elif entry.kind == "repair":
            self.accepted_seq = entry.seq
        elif entry.kind == "model":
            self.model = entry.body_as(ModelInfo)
        elif entry.kind == "exclusions" and not is_carried:
            noted = frozenset(entry.body_as(Exclusions).entry_ids)
            self.noted_seq.update(dict.fromkeys(noted ^ self.noted_exclusions, entry.seq))
            self.noted_exclusions = noted
        elif entry.kind == "clip" and not is_carried:
            clip = entry.body_as(Clip)
            self.clip, self.changed_seq = None if clip == Clip() else clip, entry.seq
        elif entry.kind == "facts" and not is_carried:
            change = entry.body_as(Facts)
            if entry.entry_id in self.excluded:
                change = replace(change, added=())
            self.facts = rotated(self.facts, change)
            self.facts_entry, self.changed_seq = entry, entry.seq
        elif entry.kind == "pin" and not is_carried:
            pin = entry.body_as(Pin)
            self._pinned_seq[pin.entry_id] = entry.seq
            self.pins[pin.entry_id] = pin
            if not pin.pinned:
                del self.pins[pin.entry_id]

    def _fetch_behind(self, tail: Entries, lookup: Lookup) -> Entries:
        wanted = {*self.compaction.kept_ids, *self.compaction.instruction_ids, *self.pinned_ids}
        ids = wanted | self._pinned_seq.keys()
        found = [entry for entry in (lookup(ids) if ids else ()) if entry.seq < tail[0].seq]
        for entry in found:
            self.changed_seq = max(self.changed_seq, self._pinned_seq.get(entry.entry_id, -1))
        return tuple(e for e in found if e.entry_id in wanted and e.kind == "message")


def rotated(facts: tuple[Fact, ...], change: Facts) -> tuple[Fact, ...]:
    """A fact that is stated again moves to the end."""
    added = {fact.text: fact for fact in change.added}
    combined = (*(fact for fact in facts if fact.text not in added), *added.values())
    return combined[max(0, len(combined) - change.maximum) :]


class Layout(msgspec.Struct):
    """A window's items: system and kept messages, summary, facts, and then the conversation."""

    shape: Shape
    items: Entries = ()
    head: int = 0  # how many items precede the conversation
    stale_before: int = -1  # entries older than this saw another prefix
    gap: str | None = None
    overtaken: int = 0  # how many of the next messages saw another prefix too

    @classmethod
    def of(cls, shape: Shape, tail: Sequence[Entry]) -> "Layout":
        layout = cls(shape, stale_before=shape.changed_seq)
        inserted = _inserted(shape)
        if not inserted and not shape.behind:
            return layout.extended(tail)
        kept = layout.place(_behind(shape))
        kept.sort(key=lambda item: not is_system(item.message))
        layout.gap = None
        rest = layout.place(tail)
        systems, leading = _leading_systems(kept), _leading_systems(rest)
        head = [*kept[:systems], *rest[:leading], *kept[systems:], *inserted]
        return replace(layout, items=(*head, *rest[leading:]), head=len(head))

    def extended(self, entries: Sequence[Entry]) -> "Layout":
        layout = replace(self)
        layout.items += tuple(layout.place(entries))
        return layout

    def place(self, entries: Sequence[Entry]) -> list[Entry]:
        """The items for the next entries. This moves the layout on, but leaves its `items`."""
        if self.shape.is_plain and self.stale_before < 0 and not self.overtaken:
            special = [e for e in entries if e.kind != "message" or e.details_json]
            if not any(e.kind == "overtaken" or _is_redacted(e) for e in special):
                return [e for e in entries if e.kind == "message"] if special else [*entries]
        return [item for entry in entries if (item := self._item(entry))]

    def _item(self, entry: Entry) -> Entry | None:
        if entry.kind != "message":
            if entry.kind == "overtaken":
                self.overtaken = entry.body_as(Overtaken).count
            return None
        if self.overtaken:
            self.overtaken -= 1
            self.stale_before = max(self.stale_before, entry.seq + 1)
        self.stale_before = max(self.stale_before, self.shape.toggled_seq(entry))
        if entry.entry_id in self.shape.excluded:
            may_be_reasoning = b'"reasoning"' in entry.body or _is_redacted(entry)
            self.gap = "reasoning" if may_be_reasoning else self.gap or "message"
            return None
        if _is_redacted(entry):
            self.stale_before = UNKNOWN_TIME
        if entry.entry_id in self.shape.prunes:
            prune, seq = self.shape.prunes[entry.entry_id]
            self.stale_before = max(self.stale_before, seq)
            pruned = without_output(entry.message, prune.placeholder, prune.spared_call_ids)
            entry = showing(entry, pruned)
        if self.shape.clip and (shorter := clipped(entry, self.shape.clip)):
            entry = shorter
            if not self.shape.clip_is_on_path:
                self.stale_before = UNKNOWN_TIME
        gap, self.gap = self.gap, "reasoning" if may_be_blanked_reasoning(entry) else None
        return marked(entry, stale=True, gap=gap) if entry.seq < self.stale_before else entry


def is_shown_as_stored(end: Sequence[Entry], role: Role | None, excluded: frozenset[str]) -> bool:
    """Whether the messages that end a path also end its window, unchanged, if it has no clip.

    `role` is that of the first. Nothing else that lies before a message changes how it is shown.
    """
    may_move_up = role in SYSTEM_ROLES
    return not may_move_up and not any(
        e.kind in REWRITING_KINDS or e.entry_id in excluded for e in end
    )


def may_be_blanked_reasoning(entry: Entry) -> bool:
    """Blanking leaves an assistant's text in its place, so the two cannot be told apart."""
    if not _is_redacted(entry) or entry.format != NEUTRAL:
        return False
    message = entry.message
    return message.role == "assistant" and not message.tool_calls


def _is_redacted(entry: Entry) -> bool:
    return says_redacted(entry.details_json)


def _leading_systems(items: list[Entry]) -> int:
    return next((i for i, item in enumerate(items) if not is_system(item.message)), len(items))


def _behind(shape: Shape) -> list[Entry]:
    whole = {*shape.compaction.kept_ids, *shape.pinned_ids, *shape.excluded}
    return [entry if entry.entry_id in whole else _instructions(entry) for entry in shape.behind]


def _instructions(entry: Entry) -> Entry:
    texts = [part.text for part in entry.message.parts if isinstance(part, Instructions)]
    return showing(entry, Message.system(*texts))


def _inserted(shape: Shape) -> list[Entry]:
    """The items that are not entries of their own."""
    items: list[Entry] = []
    if shape.start:
        items += [
            marked(
                shape.start,
                kind="message",
                format=inline.format,
                body=msgspec.json.encode(inline.data),
                details_json=None,
                origin="replacement",
                position=position,
                stale=True,
            )
            for position, inline in enumerate(shape.compaction.replacement)
        ]
        if shape.compaction.summary:
            items.append(showing(shape.start, shape.start.message, origin="summary"))
    if shape.facts and shape.facts_entry:
        text = "Facts to keep in mind:" + "".join(f"\n- {fact.text}" for fact in shape.facts)
        items.append(showing(shape.facts_entry, Message.user(text), origin="facts"))
    return items
