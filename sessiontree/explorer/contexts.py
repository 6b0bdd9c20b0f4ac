"""Packs what the model sees at every node, so that a node costs only what it changes."""

from collections.abc import Container, Iterable, Sequence

import msgspec

from sessiontree import Context
from sessiontree.context import ContextItem, ContextStep, Repair, contexts_through
from sessiontree.explorer.content import Content
from sessiontree.explorer.family import Family
from sessiontree.explorer.page import Capped, Finding, Item, Sent

# A cap on a whole request can change all of it at each entry, so it is applied only as far as
# this many entries of work allow: at leaves, then at the ends of branches, then anywhere.
_CAP_WORK = 30_000


class Contexts:
    """`sent` has a record for each of the family's places, which refers to `items`."""

    def __init__(self, family: Family, content: Content) -> None:
        self.sent = [Sent(0)] * len(family.places)
        self.items: list[Item] = []
        self._family, self._content = family, content
        self._indexes: dict[object, int] = {}
        self._spliced: dict[int, list[int]] = {-1: []}
        self._repaired: dict[int, set[Finding]] = {-1: set()}
        tree = [(p.entry, p.parent, family.excluded_at(i)) for i, p in enumerate(family.places)]
        for step in contexts_through(tree):
            self.sent[step.place] = self._pack(step)
        self._apply_caps()

    def _pack(self, step: ContextStep) -> Sent:
        sent = Sent(step.tokens, step.token_limit)
        sent.has_cap = bool(step.clip and (step.clip.max_messages or step.clip.max_request_bytes))
        parent = self._family.places[step.place].parent
        items, repairs = self._numbered(step.items), self._findings(step.repairs)
        if step.replaces_items:
            self._spliced[step.place] = items
            sent.splice = _splice(self._items_at(parent), items)
        else:
            sent.append = items
        if step.replaces_repairs:
            before, after = self._repairs_at(parent), set(repairs)
            self._repaired[step.place] = after
            sent.repairs_added = [repair for repair in repairs if repair not in before]
            sent.repairs_dropped = sorted(before - after, key=str)
        else:
            sent.repairs_added = repairs
            sent.repairs_dropped = self._findings(step.dropped_repairs)
        return sent

    def _items_at(self, place: int) -> list[int]:
        base, since = self._back_to(self._spliced, place)
        return self._spliced[base] + [item for sent in since for item in sent.append]

    def _repairs_at(self, place: int) -> set[Finding]:
        base, since = self._back_to(self._repaired, place)
        repairs = self._repaired[base].copy()
        for sent in since:
            repairs.difference_update(sent.repairs_dropped)
            repairs.update(sent.repairs_added)
        return repairs

    def _back_to(self, known: Container[int], place: int) -> tuple[int, list[Sent]]:
        """The nearest of the `known` places on the path, and the records after it."""
        since = []
        while place not in known:
            since.append(self.sent[place])
            place = self._family.places[place].parent
        return place, since[::-1]

    def _apply_caps(self) -> None:
        family, work = self._family, 0
        leaves = {member.leaf for member in family.members}
        parents = {place.parent for place in family.places}
        capped = [index for index, sent in enumerate(self.sent) if sent.has_cap]
        capped.sort(key=lambda i: (i != family.members[0].leaf, i not in leaves, i in parents, -i))
        for index in capped:
            if work > _CAP_WORK:
                return
            path = family.path(index)
            work += len(path)
            context = Context.of_path(path, family.excluded_at(index))
            items, repairs = self._numbered(context.items), self._findings(context.repairs())
            self.sent[index].capped = Capped(context.tokens, items, repairs)

    def _findings(self, repairs: Iterable[Repair]) -> list[Finding]:
        return [(r.kind, self._family.index[r.entry_id], r.call_id) for r in repairs]

    def _numbered(self, items: Iterable[ContextItem]) -> list[int]:
        return [self._number(item) for item in items]

    def _number(self, item: ContextItem) -> int:
        node, message = self._family.index[item.entry_id], item.message
        is_as_stored = item.origin == "entry" and message.parts == self._family.message(node).parts
        own_parts = None if is_as_stored else msgspec.json.encode(message.parts)
        key = node, item.origin, item.pinned, item.pruned, message.role, own_parts
        if key not in self._indexes:
            self._indexes[key] = len(self.items)
            packed = Item(node, item.tokens, item.origin, item.pinned, item.pruned)
            packed.clipped = bool(message.clips)
            if not is_as_stored:
                packed.parts = self._content.parts(message.parts)
                packed.role = "tool" if message.tool_results else message.role
            self.items.append(packed)
        return self._indexes[key]


def _splice(old: Sequence[int], new: Sequence[int]) -> list[int | tuple[int, int]]:
    """`new`, with each stretch that `old` has too as its start and end there."""
    places = {item: place for place, item in enumerate(old)}
    pieces: list[int | tuple[int, int]] = []
    for item in new:
        place = places.get(item)
        if place is None:
            pieces.append(item)
        elif pieces and isinstance(last := pieces[-1], tuple) and last[1] == place:
            pieces[-1] = last[0], place + 1
        else:
            pieces.append((place, place + 1))
    return pieces
