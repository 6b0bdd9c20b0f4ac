"""Which result answers which call, and so where a list of items may be cut."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

from sessiontree.context.atoms import OTHER, REPLY, RESULT, THOUGHT, Atom
from sessiontree.context.convert import Neutral
from sessiontree.context.items import own_part
from sessiontree.context.memo import Entries, Memos
from sessiontree.context.sequencer import Sequencer
from sessiontree.entry import Entry
from sessiontree.errors import InvalidInputError
from sessiontree.formats import read
from sessiontree.model.message import Message
from sessiontree.model.parts import ToolCall, ToolResult
from sessiontree.model.values import Value

CallStatus = Literal["pending", "running", "completed", "error"]


class CallState(Value, frozen=True):
    """A tool call, and what has become of it.

    A call of the last reply that has no result is "pending", or "running" once another call of
    that reply has one. "error" is a failed or denied result, or none although the conversation
    moved on.
    """

    call: ToolCall
    status: CallStatus
    entry_id: str
    result: ToolResult | None = None
    result_entry_id: str | None = None


def messages_of(items: Entries, memos: Memos, variant: str = "all") -> tuple[Message, ...]:
    """The neutral form of each item. They are shared: copy one before handing it out."""

    def step(known: tuple[Message, ...] | None, new: Entries) -> tuple[Message, ...]:
        try:
            messages = [
                read(item.format, data, item.details if item.details_json else None)
                for item, data in zip(new, memos.decoded(new), strict=True)
            ]
        except InvalidInputError:
            messages = [item.message for item in new]  # Says which is damaged.
        return (*(known or ()), *messages)

    return memos.advance("messages", variant, items, step)


class Pairing:
    def __init__(self, items: Entries, memos: Memos) -> None:
        def step(known: Sequencer | None, new: Sequence[Entry]) -> Sequencer:
            sequencer = known.copy() if known else Sequencer(Neutral())
            return sequencer.feed(new, self.messages[len(items) - len(new) :])

        self.items = items
        self.messages = messages_of(items, memos)
        self.open = memos.advance("pairing", None, items, step)
        self.closed = self.open.finished()

    @cached_property
    def links(self) -> list[tuple[str, ToolCall, Atom, Atom]]:
        """Each call in order: its unique id, the call, its atom and its result's atom."""
        atoms = self.closed.atoms
        results = {atom.ids[0]: atom for atom in atoms if atom.kind == RESULT}
        return [
            (unique, call, atom, results[unique])
            for atom in atoms
            if atom.kind == REPLY and atom.ids
            for unique, call in zip(atom.ids, atom.data.tool_calls, strict=True)
        ]

    def states(self) -> list[CallState]:
        waiting = self.open.waiting
        has_begun = bool(waiting) and self.open.atoms[-1].kind == RESULT
        states = []
        for unique, call, atom, answer in self.links:
            result = None if answer.made_up else own_part(answer.data.parts[0])
            status: CallStatus = "completed" if result and result.outcome == "success" else "error"
            if unique in waiting:
                status = "running" if has_begun else "pending"
            result_id = answer.entry.entry_id if result else None
            states.append(CallState(own_part(call), status, atom.entry.entry_id, result, result_id))
        return states

    def unanswered_ids(self) -> list[str]:
        """The ids of the calls without a result that one appended now would still reach."""
        closed = self.closed
        return [
            call.id
            for _, call, _, answer in self.links
            if answer.made_up and closed.atoms[closed.slots[call.id]] is answer
        ]

    @cached_property
    def cuts(self) -> list[int]:
        """Each index, ascending, at which the items can be cut without parting what belongs
        together: a call and its result, or reasoning and what it led to."""
        count = len(self.items)
        index_of = {item: index for index, item in enumerate(self.items)}
        spans = [0] * (count + 2)

        def tie(first: Atom, last: int) -> None:
            start = index_of[first.entry]
            if start < last:
                spans[start + 1] += 1
                spans[last + 1] -= 1

        for unique, _, atom, answer in self.links:
            is_open = unique in self.open.waiting
            tie(atom, count if is_open else index_of[answer.entry])
        is_tied = False
        for before, atom in pairwise(self.open.atoms):
            is_tied = before.kind in _REPLYING and (is_tied or _ties_what_follows(before))
            if is_tied and atom.kind in _REPLYING:
                tie(before, index_of[atom.entry])
        if self.open.is_mid_reply:
            tie(self.open.atoms[-1], count)
        return [index for index, depth in enumerate(accumulate(spans[: count + 1])) if not depth]

    def groups(self) -> list[range]:
        """The runs of items between cuts."""
        edges = sorted({*self.cuts, len(self.items)})
        return [range(start, end) for start, end in pairwise(edges)]

    def grouped_with(self, entry_ids: frozenset[str]) -> set[int]:
        """The indexes of these entries, and of the others in their groups."""
        groups = self.groups() if entry_ids else []
        return {i for g in groups if any(self.items[i].entry_id in entry_ids for i in g) for i in g}


_REPLYING = (REPLY, THOUGHT, OTHER)


def _ties_what_follows(atom: Atom) -> bool:
    return atom.kind == THOUGHT or bool(atom.ids)
