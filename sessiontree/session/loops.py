"""Noticing an agent that makes the same call again and again."""

from collections.abc import Awaitable, Callable
from functools import partial

from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.parts import ToolCall
from sessiontree.model.values import encode, same_json, whole_number
from sessiontree.modes import M, operation
from sessiontree.session.base import SessionBase
from sessiontree.storage import entries, paths
from sessiontree.storage.head import Head

_APPROVAL = NewEntry("approval", NEUTRAL, b"{}")
_PAGE = 32
_MOST_TALK = 100  # Calls with more messages between them, results aside, are no loop.


class LoopGuard(SessionBase[M]):
    @operation
    async def may_continue(
        self,
        approve: Callable[[ToolCall], bool | Awaitable[bool]] | None = None,
        *,
        repeats: int = 3,
    ) -> bool:
        """False if the last `repeats` tool calls have the same name and arguments.

        `approve(call)` can overrule that. An approval goes on the path and starts the count again.
        """
        repeats = whole_number(repeats, "repeats", minimum=2)
        call = await self._read(partial(_repeated_call, repeats=repeats))
        if call is None:
            return True
        if approve is None or not await self._runner.call(approve, call):
            return False
        await self._write(lambda head: head.append(_APPROVAL))
        return True


def _repeated_call(head: Head, repeats: int) -> ToolCall | None:
    calls: list[ToolCall] = []  # newest first
    leaf, talk = head.leaf, 0
    while leaf.position:
        above = paths.prefix(head.db, leaf, leaf.position - _PAGE)
        for entry in reversed(entries.between(head.db, above, leaf)):
            message = entry.message
            talk += entry.kind == "message" and not (message.tool_calls or message.tool_results)
            if entry.kind == _APPROVAL.kind or talk > _MOST_TALK:
                return None
            for call in reversed(message.tool_calls):
                talk = 0
                if calls and not _is_same(call, calls[0]):
                    return None
                calls.append(call)
                if len(calls) == repeats:
                    return calls[0]
        leaf = above
    return None


def _is_same(one: ToolCall, other: ToolCall) -> bool:
    arguments = (encode(call.arguments, "arguments") for call in (one, other))
    return one.name == other.name and same_json(*arguments)
