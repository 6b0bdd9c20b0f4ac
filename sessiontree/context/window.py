"""The pure function from a path to what the model sees."""

import copy
from collections.abc import Collection, Sequence
from functools import cached_property

from sessiontree.context.caps import capped
from sessiontree.context.memo import Entries, Memos
from sessiontree.context.pairing import Pairing, messages_of
from sessiontree.context.shape import SHAPING_KINDS, UNKNOWN_TIME, Layout, Lookup, Shape
from sessiontree.context.tokens import Estimator, Tally, tally
from sessiontree.entry import Entry
from sessiontree.model.message import Message
from sessiontree.model.state import Clip, Compaction


class Window:
    """The entries that a context is made from. It never changes, so threads can share it.

    Making one decodes no message. The rest is worked out on demand, and kept in `memos`.
    """

    def __init__(self, tail: Entries, shape: Shape, memos: Memos) -> None:
        self.tail = tail
        self.shape = shape
        self.memos = memos

    @classmethod
    def build(cls, tail: Sequence[Entry], lookup: Lookup, excluded: frozenset[str]) -> "Window":
        """`tail` runs from the latest compaction's first kept entry to the leaf.

        `lookup` gives further entries by id, in path order, omitting those that are gone.
        """
        entries = tuple(tail)
        return cls(entries, Shape(entries, lookup, excluded), Memos())

    @classmethod
    def of_path(cls, path: Sequence[Entry], excluded: Collection[str] = ()) -> "Window":
        """The window at the end of `path`, which holds every entry from the root on."""
        return cls.build(
            path[tail_start(path, len(path)) :],
            lambda ids: [entry for entry in path if entry.entry_id in ids],
            frozenset(excluded),
        )

    def extended(self, entries: Sequence[Entry], lookup: Lookup) -> "Window":
        """The window after more entries, none of which is a compaction."""
        tail, shape = (*self.tail, *entries), self.shape
        if any(entry.kind in SHAPING_KINDS for entry in entries):
            shape = Shape(tail, lookup, shape.excluded)
        return Window(tail, shape, self.memos)

    def clipped(self, clip: Clip) -> "Window":
        """This window under caps that are not on the path."""
        known = self.memos.clipped
        if known is None or known[0] is not self.shape or known[1].clip != clip:
            shape = copy.copy(self.shape)
            shape.clip, shape.clip_is_on_path = clip, False
            if self.shape.clip:  # What those caps had cut comes back.
                shape.changed_seq = UNKNOWN_TIME
            known = self.memos.clipped = (self.shape, shape, Memos())
        return Window(self.tail, known[1], known[2])

    @cached_property
    def items(self) -> Entries:
        """What is sent, before repair."""
        clip = self.shape.clip
        if clip is None or not (clip.max_messages or clip.max_request_bytes):
            return self.layout.items
        return self.within(clip.max_messages, clip.max_request_bytes)

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        """The neutral form of `items`. They are shared: copy one before handing it out."""
        variant = "all" if self.items is self.layout.items else "capped"
        return messages_of(self.items, self.memos, variant)

    @cached_property
    def excluded(self) -> Entries:
        """The entries that would be in the window, were they not excluded."""
        shape = self.shape
        candidates = (*shape.behind, *self.tail) if shape.excluded else ()
        return tuple(entry for entry in candidates if entry.entry_id in shape.excluded)

    def tally(self, estimator: Estimator) -> Tally:
        return tally(self.items, self.messages, estimator, self.memos)

    def within(self, max_messages: int | None, max_bytes: int | None) -> Entries:
        pinned = self.shape.pinned_ids
        return capped(self.pairing, self.layout.head, pinned, max_messages, max_bytes)

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.layout.items, self.memos)

    @cached_property
    def layout(self) -> Layout:
        def step(known: Layout | None, entries: Sequence[Entry]) -> Layout:
            # Until the conversation has begun, a system message still belongs to the head.
            if known and known.shape is self.shape and known.head < len(known.items):
                return known.extended(entries)
            return Layout.of(self.shape, self.tail)

        return self.memos.advance("layout", None, self.tail, step)


def tail_start(path: Sequence[Entry], end: int) -> int:
    """The index at which the window of `path[:end]` starts."""
    last = next((i for i in reversed(range(end)) if path[i].kind == "compaction"), None)
    if last is None:
        return 0
    first_kept = path[last].body_as(Compaction).first_kept_id
    earlier = reversed(range(last if first_kept else 0))
    return next((i for i in earlier if path[i].entry_id == first_kept), last)
