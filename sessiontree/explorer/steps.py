"""The library's context at every place of a tree, as a change to the context at its parent.

The library works on paths. So the tree is cut into chains, and the chains into stretches in which
the context only grows: each stretch costs one pass over the window at its end.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec

from sessiontree import Clip, Context, Entry
from sessiontree.context import ContextItem, Repair, tokens_along
from sessiontree.explorer.family import Family


class ContextStep(NamedTuple):
    place: int
    tokens: int
    token_limit: int | None
    clip: Clip | None  # Its caps on a whole request are not applied.
    items: Sequence[ContextItem]
    replaces_items: bool  # else they follow the parent's
    repairs: Sequence[Repair]
    replaces_repairs: bool


def steps(family: Family) -> Iterator[ContextStep]:
    """Parents come first. Inside a stretch, the repairs are those that its end needs."""
    for chain in _chains(family):
        path = family.path(chain[-1])
        excluded = family.excluded_at(chain[0])
        entries = [family.places[place].entry for place in chain]
        own = [entry is not None for entry in entries]
        lengths = list(accumulate(own, initial=len(path) - sum(own)))[1:]
        counts = [0, *tokens_along(path, excluded)]
        cuts = [i for i, e in enumerate(entries) if i and e and e.kind not in ("message", "custom")]
        for start, end in pairwise([0, *cuts, len(chain)]):
            context, clip = _uncapped(path[: lengths[end - 1]], excluded)
            tokens = [counts[length] for length in lengths[start:end]]
            yield from _stretch(context, clip, chain[start:end], entries[start:end], tokens)


def _chains(family: Family) -> list[list[int]]:
    """Each chain follows the largest child within one session, and stops at a leaf."""
    places, leaves = family.places, {member.leaf for member in family.members}
    sizes, largest = [1] * len(places), dict[int, int]()
    for index in reversed(range(1, len(places))):
        _, parent, member = places[index]
        sizes[parent] += sizes[index]
        may_follow = member == places[parent].member and parent not in leaves
        if may_follow and sizes[index] >= sizes[largest.get(parent, index)]:
            largest[parent] = index
    chains, chain_of = [], dict[int, list[int]]()
    for index, place in enumerate(places):
        if largest.get(place.parent) == index:
            chain_of[index] = chain_of[place.parent]
        else:
            chains.append(chain_of.setdefault(index, []))
        chain_of[index].append(index)
    return chains


def _uncapped(path: list[Entry], excluded: frozenset[str]) -> tuple[Context, Clip | None]:
    context = Context.of_path(path, excluded)
    last = next((e for e in reversed(path) if e.kind in ("clip", "compaction")), None)
    clip = last.body_as(Clip) if last and last.kind == "clip" else None
    clip = clip or (context.compaction.clip if context.compaction else None)
    if clip is None:
        return context, None
    lifted = msgspec.structs.replace(clip, max_messages=None, max_request_bytes=None)
    return context.clipped(lifted), clip


def _stretch(
    context: Context,
    clip: Clip | None,
    places: list[int],
    entries: list[Entry | None],
    tokens: list[int],
) -> Iterator[ContextStep]:
    position = {entry.entry_id: i for i, entry in enumerate(entries) if entry}
    placed = [(position.get(item.entry_id, 0), item) for item in context.items]
    # A system message that opens a window is sent before the summary.
    reordered = max((i for (i, _), (j, _) in pairwise(placed) if i > j), default=0)
    items: list[list[ContextItem]] = [[] for _ in places]
    repairs: list[list[Repair]] = [[] for _ in places]
    for i, item in placed:
        items[i].append(item)
    for repair in context.repairs():
        repairs[position.get(repair.entry_id, 0)].append(repair)
    for i, place in enumerate(places):
        is_whole = i <= reordered
        sent = [item for j, item in placed if j <= i] if is_whole else items[i]
        yield ContextStep(
            place, tokens[i], context.token_limit, clip, sent, is_whole, repairs[i], i == 0
        )
