"""The atoms of a request so far: which calls wait, under which ids, and where their results are.

When the conversation moves on from a call without a result, a stand-in takes the result's slot, and
a real result that comes later is written over it.
"""

from collections import deque
from hashlib import sha256
from typing import Self

from msgspec.structs import replace

from sessiontree.context.atoms import OF_A_REPLY, RESULT, THOUGHT, Atom, Dialect, Repair, RepairKind
from sessiontree.context.convert import OUTCOME_UNKNOWN, convert, unknown_outcome
from sessiontree.entry import Entry
from sessiontree.formats import SPLIT_REPLIES
from sessiontree.formats.writers import legal_name
from sessiontree.model.new_entry import NEUTRAL

_Noted = tuple[int, RepairKind, str, str | None]
_UNKNOWN_BYTES = OUTCOME_UNKNOWN.encode()
_CONTAINERS = (list, dict, set)


class Ledger:
    """The state of a `Sequencer` that concerns calls, and the repairs that it has noted."""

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
        self._reply_start = 0

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            setattr(twin, name, value.copy() if type(value) in _CONTAINERS else value)
        twin._renamed = {call_id: queue.copy() for call_id, queue in self._renamed.items()}
        twin.rewritten_from = len(self.atoms)
        return twin

    def repairs(self, after_seq: int = -1) -> list[Repair]:
        noted = sorted(self._noted, key=lambda n: (n[0], n[1], n[3] or ""))
        return [Repair(*rest) for seq, *rest in noted if seq > after_seq]  # type: ignore[arg-type]

    def note(self, kind: RepairKind, entry: Entry, call_id: str | None = None) -> None:
        self._noted.add((entry.seq, kind, entry.entry_id, call_id))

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

    def _as_answer(self, result: Atom, sent: str, answer_type: str | None) -> Atom:
        data = self.dialect.as_answer(result, sent, answer_type)
        item_id = result.item_id if answer_type == result.answer_type else None
        return replace(result, data=data, ids=(sent,), answer_type=answer_type, item_id=item_id)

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

    def _rewrite(self, slot: int, atom: Atom) -> None:
        self.atoms[slot] = atom
        self.rewritten_from = min(self.rewritten_from, slot)


def is_stand_in(result: Atom) -> bool:
    """Whether a result only says that the outcome is unknown. An adopted one is an entry."""
    entry = result.entry
    return result.made_up or (
        entry.format == NEUTRAL and len(entry.body) < 4096 and _UNKNOWN_BYTES in entry.body
    )


def _may_start_a_reply(before: Atom, atom: Atom) -> bool:
    if atom.kind not in OF_A_REPLY or atom.entry is before.entry or before.kind == THOUGHT:
        return False
    return not (atom.ids and atom.entry.format in SPLIT_REPLIES)
