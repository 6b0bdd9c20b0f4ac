"""Puts any list of items into an order that a provider accepts, in one pass.

Atoms go out as they come. When the conversation moves on from a call without a result, a stand-in
takes the result's slot, and a real result that comes later is written over it. What is decided
never depends on what comes after the current reply and its results, so the pass can be resumed.
"""

import copy
from collections import deque
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from sessiontree.context.atoms import (
    LOST,
    OTHER,
    REPLY,
    RESULT,
    THOUGHT,
    USER,
    Atom,
    Dialect,
    Repair,
    RepairKind,
)
from sessiontree.context.convert import OUTCOME_UNKNOWN, convert, unknown_outcome
from sessiontree.context.items import Item
from sessiontree.entry import Entry
from sessiontree.formats import SPLIT_REPLIES
from sessiontree.formats.writers import legal_name
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.values import decode

_Noted = tuple[int, RepairKind, str, str | None]
_OF_A_REPLY = (REPLY, THOUGHT)
_UNKNOWN_BYTES = OUTCOME_UNKNOWN.encode()
_MALFORMED = (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError)


class Sequencer:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._max_id_length, self._id_pattern = dialect.max_id_length, dialect.id_pattern
        self.atoms: list[Atom] = []
        self.waiting: dict[str, Atom] = {}  # the current reply's unanswered calls, by sent id
        self.slots: dict[str, int] = {}  # where the result of the latest call with each id is
        self.stored_ids: dict[str, str] = {}  # of the calls that are sent under another id
        self.rewritten_from = 0  # the first atom that changed since `copy`
        self._noted: set[_Noted] = set()
        self._renamed: dict[str, deque[str]] = {}  # sent ids of waiting calls, by stored id
        self._renames: dict[str, int] = {}
        self._item_ids: set[str] = set()
        self._server_calls: dict[str, Atom] = {}
        self._changes: dict[int, int] = {}  # the slots that changed, and the seq that changed each
        self._reply_start = 0
        self._last_kind = USER
        self._reasoning_lost = False

    def copy(self) -> Self:
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, (list, dict, set)):
                setattr(twin, name, value.copy())
        twin._renamed = {call_id: queue.copy() for call_id, queue in self._renamed.items()}
        twin.rewritten_from = len(self.atoms)
        return twin

    @property
    def is_mid_reply(self) -> bool:
        """Whether the last reply still lacks results, or the item that its reasoning led to."""
        return bool(self.waiting) or self._last_kind == THOUGHT

    def repairs(self, after_seq: int = -1) -> list[Repair]:
        noted = sorted(self._noted, key=lambda n: (n[0], n[1], n[3] or ""))
        return [Repair(*rest) for seq, *rest in noted if seq > after_seq]  # type: ignore[arg-type]

    def note(self, kind: RepairKind, entry: Entry, call_id: str | None = None) -> None:
        self._noted.add((entry.seq, kind, entry.entry_id, call_id))

    def feed(self, items: Sequence[Entry], messages: Sequence[Message] | None = None) -> Self:
        """Take more items. `messages` are their neutral forms, if the dialect is the neutral."""
        native, split, note = self.dialect.format, self.dialect.split, self.note
        add_result, add_reply, add_other = self._add_result, self._add_reply, self._add_other
        known = None if messages is None else iter(messages)
        for item in items:
            atoms = None
            if item.format == native and not known:
                try:
                    atoms = split(decode(item.body), item, note)
                except _MALFORMED:
                    atoms = None  # Reading it as a message says what is damaged.
            if not atoms or type(item) is Item:
                if atoms is None:
                    atoms = self._converted(item, next(known) if known else item.message)
                self._mind_gap(item, atoms)
            for atom in atoms:
                kind = atom.kind
                if kind == RESULT:
                    add_result(atom)
                elif kind in _OF_A_REPLY:
                    add_reply(atom)
                else:
                    add_other(atom)
        self._drop_invalidated_reasoning()
        return self

    def finished(self) -> "Sequencer":
        """The sequence as it is sent if nothing more comes. This one can still be fed."""
        if not self.is_mid_reply:
            return self
        twin = self.copy()
        twin._close_reply()
        return twin

    def _converted(self, item: Entry, message: Message) -> list[Atom]:
        if item.format == self.dialect.format != NEUTRAL:
            self.note("rewritten", item)
        return convert(message, item, self.dialect, self.note)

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

    def _with_new_ids(self, atom: Atom) -> Atom:
        """Give each illegal or reused call id a stand-in, the same one on every run."""
        ids: list[str] = []
        for call_id in atom.ids:
            if self.waiting.get(call_id) is atom:
                del self.waiting[call_id]
        for call_id in atom.ids:
            sent = call_id
            while not self._is_usable(sent):
                count = self._renames[call_id] = self._renames.get(call_id, 0) + 1
                digest = sha256(f"{count}:{call_id}".encode()).hexdigest()
                sent = f"{legal_name(call_id[:27])}_{digest[:12]}"
            if sent != call_id:
                self.note("changed_call_id", atom.entry, call_id)
                self.stored_ids[sent] = call_id
                self._renamed.setdefault(call_id, deque()).append(sent)
            self.waiting[sent] = atom
            ids.append(sent)
        return replace(atom, data=self.dialect.with_call_ids(atom, ids), ids=ids)

    def _is_usable(self, call_id: str) -> bool:
        return (
            call_id not in self.slots
            and call_id not in self.waiting
            and 0 < len(call_id) <= self._max_id_length
            and (self._id_pattern is None or self._id_pattern.fullmatch(call_id) is not None)
        )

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

    def _as_answer(self, result: Atom, sent: str, answer_type: str | None) -> Atom:
        data = self.dialect.as_answer(result, sent, answer_type)
        item_id = result.item_id if answer_type == result.answer_type else None
        return replace(result, data=data, ids=(sent,), answer_type=answer_type, item_id=item_id)

    def _close_reply(self) -> None:
        if self._last_kind == THOUGHT:
            self._drop_thoughts()
        self._last_kind = USER
        if self.waiting:
            self._answer_waiting_calls()

    def _answer_waiting_calls(self) -> None:
        """Give each unanswered call of the current reply a stand-in for its result.

        A run of assistant entries may be two replies with a crash between them. Calls before the
        first answered one therefore get their stand-ins before the next reply, where the model
        saw them.
        """
        run = self.atoms[self._reply_start :]
        del self.atoms[self._reply_start :]
        self.rewritten_from = min(self.rewritten_from, self._reply_start)
        due: list[Atom] = []
        answered = False
        for before, atom in zip([run[0], *run], run, strict=False):
            if due and not answered and _may_start_a_reply(before, atom):
                self._append_results(due)
            if atom.kind == RESULT:
                self._append_results([atom])
                continue
            self.atoms.append(atom)
            due += [self._stand_in(atom, sent) for sent in atom.ids if sent in self.waiting]
            answered = answered or any(sent not in self.waiting for sent in atom.ids)
        self._append_results(due)
        self.waiting.clear()
        self._renamed.clear()

    def _append_results(self, results: list[Atom]) -> None:
        for atom in results:
            sent = atom.ids[0]
            self.slots[sent] = self.slots[self.stored_ids.get(sent, sent)] = len(self.atoms)
            self.atoms.append(atom)
        results.clear()

    def _stand_in(self, call: Atom, sent: str) -> Atom:
        call_id = self.stored_ids.get(sent, sent)
        self.note("unanswered_call", call.entry, call_id)
        (atom,) = convert(unknown_outcome(call_id), call.entry, self.dialect, self.note)
        return replace(self._as_answer(atom, sent, call.answer_type), made_up=True)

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

    def _rewrite(self, slot: int, atom: Atom) -> None:
        self.atoms[slot] = atom
        self.rewritten_from = min(self.rewritten_from, slot)

    def _drop_invalidated_reasoning(self) -> None:
        """Reasoning is void if it lies behind a slot that changed after it was written."""
        changed_seq = -1
        for slot in range(min(self._changes, default=len(self.atoms)), len(self.atoms)):
            atom = self.atoms[slot]
            if atom.kind in _OF_A_REPLY and atom.entry.seq < changed_seq:
                data: Any = self.dialect.without_bound_reasoning(atom)
                if data is not atom.data:
                    self.note("invalidated_reasoning", atom.entry)
                    self._rewrite(slot, replace(atom, data=data))
            changed_seq = max(changed_seq, self._changes.get(slot, -1))
        self._changes.clear()


def is_stand_in(result: Atom) -> bool:
    """Whether a result only says that the outcome is unknown. An adopted one is an entry."""
    entry = result.entry
    return result.made_up or (
        entry.format == NEUTRAL and len(entry.body) < 4096 and _UNKNOWN_BYTES in entry.body
    )


def _were_written_apart(first: Entry, second: Entry) -> bool:
    return second.seq > first.seq + 1 and second.created_us != first.created_us


def _is_whole_reply(entry: Entry) -> bool:
    if not entry.details_json or entry.format in SPLIT_REPLIES:
        return False
    details = entry.details
    return bool(details.finish_reason or details.usage or details.interrupted)


def _may_start_a_reply(before: Atom, atom: Atom) -> bool:
    if atom.kind not in _OF_A_REPLY or atom.entry is before.entry or before.kind == THOUGHT:
        return False
    return not (atom.ids and atom.entry.format in SPLIT_REPLIES)
