"""The context after every entry of a tree, in one pass however many branches share a prefix."""

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sessiontree.context.atoms import Repair
from sessiontree.context.rewinding import Rewindable, UndoLog, rewind
from sessiontree.context.shape import SHAPING_KINDS, Layout, Shape
from sessiontree.context.tokens import DEFAULT_ESTIMATOR, Tally
from sessiontree.context.view import ContextItem, described
from sessiontree.entry import Entry
from sessiontree.model.state import Clip, Compaction, ModelInfo

# Midway through a longer run of unanswered calls, they are not listed again at each entry.
_MOST_OPEN_CALLS = 64

Place = tuple[Entry | None, int, frozenset[str]]
"""An entry or a mere junction, its parent's index, and the exclusions in force there."""


class ContextStep(NamedTuple):
    """The context at a place, as a change to the context at its parent."""

    place: int
    tokens: int
    token_limit: int | None
    clip: Clip | None  # Its caps on a whole request are not applied.
    items: Sequence[ContextItem]
    replaces_items: bool  # else they follow the parent's
    repairs: Sequence[Repair]
    replaces_repairs: bool
    dropped_repairs: Sequence[Repair]


def contexts_through(tree: Sequence[Place]) -> Iterator[ContextStep]:
    """A step for each place, parents first. The first place is the root.

    An entry that reshapes the context, such as a compaction or a prune, costs one pass over its
    window; any other costs one step.
    """
    children: list[list[int]] = [[] for _ in tree]
    for index in range(1, len(tree)):
        children[tree[index][1]].append(index)
    walk = _Walk()
    stack: list[tuple[int, _State | None, int, int]] = [(0, None, 0, 0)] if tree else []
    while stack:
        index, state, depth, logged = stack.pop()
        entry, parent, excluded = tree[index]
        del walk.path[depth:]
        rewind(walk.log, logged)
        if state and len(children[parent]) > 1:
            state = state.copy()
        state, step = walk.advance(state, index, entry, excluded, is_tip=not children[index])
        yield step
        stack += [(child, state, len(walk.path), len(walk.log)) for child in children[index]]


class _State(msgspec.Struct):
    start: int  # of the window, in the path
    layout: Layout
    tally: Tally
    sequencer: Rewindable
    model: ModelInfo | None
    has_begun: bool  # Until the conversation has, a system message still belongs to the head.
    provisional: Sequence[Repair] = ()  # needed only if the path ends here

    def copy(self) -> "_State":
        layout, tally = replace(self.layout), replace(self.tally)
        return replace(self, layout=layout, tally=tally, sequencer=self.sequencer.copy())


class _Walk:
    def __init__(self) -> None:
        self.path: list[Entry] = []
        self.log: UndoLog = []
        self._depths: dict[str, int] = {}  # also of entries that the walk has left behind

    def advance(
        self,
        state: _State | None,
        place: int,
        entry: Entry | None,
        excluded: frozenset[str],
        *,
        is_tip: bool,
    ) -> tuple[_State, ContextStep]:
        if entry:
            self._depths[entry.entry_id] = len(self.path)
            self.path.append(entry)
        withdrawn = state.provisional if state else ()
        is_anew = state is None or self._reshapes(state, entry, excluded)
        if state is None or is_anew:
            state = self._anew(state, entry, excluded)
            placed: Sequence[Entry] = state.layout.items
        else:
            if excluded is not state.layout.shape.excluded:
                state.layout.shape = copy.copy(state.layout.shape)
                state.layout.shape.excluded = excluded
            if entry and entry.kind == "model":
                state.model = entry.body_as(ModelInfo)
            placed = state.layout.place([entry]) if entry else ()

        items, shape = [self._counted(state, item) for item in placed], state.layout.shape
        state.sequencer.feed(placed, [item.message for item in items])
        added, dropped = state.sequencer.changes(shape.accepted_seq)
        logged = len(self.log)
        if is_tip or len(state.sequencer.waiting) <= _MOST_OPEN_CALLS:
            state.sequencer.finished()
        state.provisional, _ = state.sequencer.changes(shape.accepted_seq)
        rewind(self.log, logged)
        return state, ContextStep(
            place,
            state.tally.tokens,
            state.model.token_limit if state.model else None,
            shape.clip,
            items,
            is_anew,
            [*added, *state.provisional],
            is_anew,
            [*withdrawn, *dropped],
        )

    def _reshapes(self, state: _State, entry: Entry | None, excluded: frozenset[str]) -> bool:
        before = state.layout.shape.excluded
        if excluded is not before and self._lookup(excluded ^ before):
            return True
        if entry is None:
            return False
        if entry.kind == "model":
            return entry.details.redacted
        return entry.kind in SHAPING_KINDS or (entry.kind == "message" and not state.has_begun)

    def _anew(self, old: _State | None, entry: Entry | None, excluded: frozenset[str]) -> _State:
        start = old.start if old else 0
        if entry and entry.kind == "compaction":
            first_kept = self._lookup([entry.body_as(Compaction).first_kept_id or ""]) or [entry]
            start = self._depths[first_kept[0].entry_id]
        tail = tuple(self.path[start:])
        shape = Shape(tail, self._lookup, excluded)
        layout, tally = Layout.of(shape, tail), Tally(DEFAULT_ESTIMATOR)
        has_begun = not layout.head or layout.head < len(layout.items)
        sequencer = Rewindable(self.log)
        return _State(start, layout, tally, sequencer, shape.model, has_begun)

    def _counted(self, state: _State, item: Entry) -> ContextItem:
        message = item.message
        state.tally.add(item, message)
        return described(item, message, state.tally.sizes.pop(), state.layout.shape)

    def _lookup(self, ids: Collection[str]) -> list[Entry]:
        path = self.path
        known = sorted((self._depths.get(entry_id, len(path)), entry_id) for entry_id in ids)
        return [
            path[depth] for depth, i in known if depth < len(path) and path[depth].entry_id == i
        ]
