"""The strict check: an error in place of a repair."""

from collections.abc import Sequence

from sessiontree.context.atoms import Repair
from sessiontree.context.pairing import Pairing
from sessiontree.errors import InvalidHistoryError
from sessiontree.formats.fields import parse_arguments
from sessiontree.formats.writers import legal_name

_FAULTS = {
    "unanswered_call": "has a tool call without a result",
    "orphan_result": "has a tool result without a call",
    "duplicate_result": "has a second result for a tool call",
    "moved_result": "has a tool result that does not follow its call",
    "changed_call_id": "has a tool call with an illegal or reused id",
    "unpaired_server_tool": "has half of a server tool's call and result",
    "foreign_block": "has an item that this format does not support",
    "rewritten": "has something that this format does not support in that place",
}


def check(pairing: Pairing, repairs: Sequence[Repair], *, is_empty: bool) -> None:
    if is_empty:
        raise InvalidHistoryError("the history is empty: it has no message to send")
    for repair in repairs:
        if repair.kind in _FAULTS:
            which = "" if repair.call_id is None else f" ({repair.call_id!r})"
            raise _fault(repair.entry_id, _FAULTS[repair.kind] + which)
    for _, call, atom, _ in pairing.links:
        entry = atom.entry
        if legal_name(call.name) != call.name:
            raise _fault(entry.entry_id, f"calls a tool with the illegal name {call.name!r}")
        takes_text = b'"custom_tool_call"' in entry.body or b'"custom":' in entry.body
        is_text = isinstance(call.arguments, str) and isinstance(
            parse_arguments(call.arguments), str
        )
        if is_text and not takes_text:
            problem = f"has a tool call whose arguments are not a JSON object ({call.id!r})"
            raise _fault(entry.entry_id, problem)


def _fault(entry_id: str, problem: str) -> InvalidHistoryError:
    return InvalidHistoryError(f"entry {entry_id!r} {problem}", entry_id=entry_id)
