"""Puts any list of items into an order that a provider accepts, in one pass.

Atoms go out as they come. What is decided never depends on what comes after the current reply and
its results, so the pass can be resumed.
"""

from collections.abc import Sequence
from typing import Any, Self

from msgspec.structs import replace

from sessiontree.context.atoms import (
    LOST,
    OF_A_REPLY,
    OTHER,
    REPLY,
    RESULT,
    THOUGHT,
    USER,
    Atom,
    Dialect,
)
from sessiontree.context.convert import atoms_of
from sessiontree.context.items import Item
from sessiontree.context.ledger import Ledger, is_stand_in
from sessiontree.entry import Entry
from sessiontree.formats import SPLIT_REPLIES
from sessiontree.formats.fields import Json
from sessiontree.model.message import Message


class Sequencer(Ledger):
    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._item_ids: set[str] = set()
        self._server_calls: dict[str, Atom] = {}
        self._changes: dict[int, int] = {}  # the slots that changed, and the seq that changed each
        self._last_kind = USER
        self._reasoning_lost = False

    @property
    def is_mid_reply(self) -> bool:
        """Whether the last reply still lacks results, or the item that its reasoning led to."""
        return bool(self.waiting) or self._last_kind == THOUGHT

    def feed(self, items: Sequence[Entry], contents: Sequence[Json | Message]) -> Self:
        """Take more items, each with its content: JSON in the dialect's format, or a message."""
        found = atoms_of(items, contents, self.dialect, self.note)
        for item, atoms in zip(items, found, strict=True):
            if not atoms or type(item) is Item:
                self._mind_gap(item, atoms)
            for atom in atoms:
                kind = atom.kind
                if kind == RESULT:
                    self._add_result(atom)
                elif kind in OF_A_REPLY:
                    self._add_reply(atom)
                else:
                    self._add_other(atom)
        self._drop_invalidated_reasoning()
        return self

    def finished(self) -> "Sequencer":
        """The sequence as it is sent if nothing more comes. This one can still be fed."""
        if not self.is_mid_reply:
            return self
        twin = self.copy()
        twin._close_reply()
        return twin

    def _mind_gap(self, item: Entry, atoms: Sequence[Atom]) -> None:
        gap = item.gap if type(item) is Item else None
        if self.dialect.needs_own_follower and (gap or not atoms):
            self._drop_thoughts()
            self._reasoning_lost |= gap == "reasoning"

    def _add_other(self, atom: Atom) -> None:
        if atom.kind == LOST:
            self._drop_thoughts()
            self._reasoning_lost = True
            return
        if atom.kind == OTHER:
            if self._last_kind == THOUGHT:
                self._last_kind = REPLY
        else:
            self._close_reply()
            self._reasoning_lost = False
            if self._server_calls:
                self._drop_server_calls(atom.entry)
        self._append_once(atom)

    def _add_reply(self, atom: Atom) -> None:
        last_kind = self._last_kind
        if last_kind == THOUGHT or (last_kind == REPLY and self.waiting):
            self._continue_reply(atom)
            last_kind = self._last_kind
        if last_kind != REPLY and last_kind != THOUGHT:
            if self.waiting:
                self._close_reply()
            self._reply_start = len(self.atoms)
        if atom.item_id is not None or atom.has_server_tools:
            checked = self._checked(atom)
            if checked is None:
                return
            atom = checked
        for call_id in atom.ids:
            if not self._is_usable(call_id):
                atom = self._with_new_ids(atom)
                break
            self.waiting[call_id] = atom
        self._last_kind = atom.kind
        self.atoms.append(atom)

    def _continue_reply(self, atom: Atom) -> None:
        """Check that the reply so far, which is not complete by itself, goes on with `atom`."""
        before, entry = self.atoms[-1], atom.entry
        if before.entry is entry:
            return
        if _is_whole_reply(before.entry) or _is_whole_reply(entry):
            self._close_reply()
            return
        if before.kind == THOUGHT and before.item_id:
            is_as_stored = entry.format == self.dialect.format
            if atom.kind == THOUGHT and _were_written_apart(before.entry, entry):
                is_as_stored = False  # What the first led to was cut off, and the model asked anew.
            if not is_as_stored or (entry.seq, "rewritten", entry.entry_id, None) in self._noted:
                self._drop_thoughts()

    def _checked(self, atom: Atom) -> Atom | None:
        """The atom with an item id and server tool blocks that can be sent, if any is left."""
        if atom.has_server_tools:
            return self._with_paired_server_tools(atom)
        is_new = atom.item_id not in self._item_ids
        if is_new and (atom.kind != REPLY or not self._reasoning_lost):
            self._item_ids.add(str(atom.item_id))
            self._reasoning_lost &= atom.kind != THOUGHT
            return atom
        self.note("orphaned_reasoning" if atom.kind == THOUGHT else "removed_item_id", atom.entry)
        self._drop_thoughts()
        self._reasoning_lost |= atom.kind == THOUGHT
        data = self.dialect.without_item_id(atom)
        return None if data is None else replace(atom, data=data, item_id=None)

    def _append_once(self, atom: Atom) -> None:
        self.atoms.append(atom if atom.item_id is None else self._checked(atom) or atom)

    def _add_result(self, atom: Atom) -> None:
        call_id = sent = atom.ids[0]
        call = self.waiting.pop(call_id, None)
        while call is None:
            if not self._renamed.get(call_id):
                self._add_late_result(atom)
                return
            sent = self._renamed[call_id].popleft()
            call = self.waiting.pop(sent, None)
        if self._last_kind == THOUGHT:
            self._drop_thoughts()
        if sent != call_id or call.answer_type != atom.answer_type:
            atom = self._as_answer(atom, sent, call.answer_type)
            self.slots[sent] = len(self.atoms)
        self.slots[call_id] = len(self.atoms)
        self._last_kind, self._reasoning_lost = RESULT, False
        if atom.item_id is None:
            self.atoms.append(atom)
        else:
            self._append_once(atom)

    def _add_late_result(self, atom: Atom) -> None:
        call_id, entry = atom.ids[0], atom.entry
        slot = self.slots.get(call_id)
        if slot is None or not is_stand_in(self.atoms[slot]):
            self.note("orphan_result" if slot is None else "duplicate_result", entry, call_id)
            return
        old = self.atoms[slot]
        self._noted.discard((old.entry.seq, "unanswered_call", old.entry.entry_id, call_id))
        atom = self._as_answer(atom, old.ids[0], old.answer_type)
        if atom.data != old.data:
            self.note("moved_result", entry, call_id)
            if slot < self._reply_start or not self.waiting:  # Else no reply follows it yet.
                self._changes[slot] = entry.seq
        self._rewrite(slot, atom if atom.item_id is None else self._checked(atom) or atom)

    def _close_reply(self) -> None:
        if self._last_kind == THOUGHT:
            self._drop_thoughts()
        self._last_kind = USER
        if self.waiting:
            self._answer_waiting_calls()

    def _drop_thoughts(self) -> None:
        """Remove reasoning at the end, since what it led to is not coming."""
        if self._last_kind != THOUGHT:
            return
        atoms = self.atoms
        while atoms and atoms[-1].kind == THOUGHT:
            self.note("orphaned_reasoning", atoms.pop().entry)
        self._last_kind = REPLY if len(atoms) > self._reply_start else USER
        self._reasoning_lost = True

    def _with_paired_server_tools(self, atom: Atom) -> Atom:
        data = atom.data
        for tool_id, is_result in self.dialect.server_tools(data):
            if not is_result:
                self._server_calls[tool_id] = atom
            elif self._server_calls.pop(tool_id, None) is None:
                self.note("unpaired_server_tool", atom.entry, tool_id)
                data = self.dialect.without_server_tool(data, tool_id)
        return replace(atom, data=data)

    def _drop_server_calls(self, cause: Entry) -> None:
        """Remove server tool calls whose turn has ended without their result."""
        for slot in reversed(range(len(self.atoms))):
            atom = self.atoms[slot]
            for tool_id, _ in self.dialect.server_tools(atom.data) if atom.has_server_tools else ():
                if self._server_calls.pop(tool_id, None):
                    self.note("unpaired_server_tool", atom.entry, tool_id)
                    atom = replace(atom, data=self.dialect.without_server_tool(atom.data, tool_id))
                    self._rewrite(slot, atom)
                    self._changes[slot] = cause.seq
            if not self._server_calls:
                return

    def _drop_invalidated_reasoning(self) -> None:
        """Reasoning is void if it lies behind a slot that changed after it was written."""
        changed_seq = -1
        for slot in range(min(self._changes, default=len(self.atoms)), len(self.atoms)):
            atom = self.atoms[slot]
            if atom.kind in OF_A_REPLY and atom.entry.seq < changed_seq:
                data: Any = self.dialect.without_bound_reasoning(atom)
                if data is not atom.data:
                    self.note("invalidated_reasoning", atom.entry)
                    self._rewrite(slot, replace(atom, data=data))
            changed_seq = max(changed_seq, self._changes.get(slot, -1))
        self._changes.clear()


def _were_written_apart(first: Entry, second: Entry) -> bool:
    return second.seq > first.seq + 1 and second.created_us != first.created_us


def _is_whole_reply(entry: Entry) -> bool:
    if not entry.details_json or entry.format in SPLIT_REPLIES:
        return False
    details = entry.details
    return bool(details.finish_reason or details.usage or details.interrupted)
