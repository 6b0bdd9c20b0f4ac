"""A session as the OpenAI Agents SDK's `Session`."""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

from sessiontree import Details, Session, Sync, Usage, formats
from sessiontree.adapters._shared import needs_extra, require_async
from sessiontree.errors import InvalidInputError, InvalidMessageError, SessionTreeError
from sessiontree.formats.openai_responses import FORMAT
from sessiontree.results import Transaction

with needs_extra("openai-agents"):
    from agents import RunContextWrapper, TResponseInputItem
    from agents.memory.session import await_session_mutation
    from agents.memory.session_settings import (
        SessionSettings,
        coerce_session_settings,
        resolve_session_limit,
    )

T = TypeVar("T")
Items = list[TResponseInputItem]
Run = RunContextWrapper[Any] | None

# The SDK's wrappers store JSON that is no Responses item, such as `EncryptedSession`'s envelopes.
# It is kept under this key of an empty message, which `render` leaves out of a request.
_FOREIGN = "openai_agents_item"


@dataclass(frozen=True)
class _Snapshot:
    """Has the fields of the SDK's private `_CompactionSnapshot`."""

    items: Items
    complete: bool
    replace_suffix: Callable[[int, Items], Awaitable[bool]]
    replacement_tail: None = None
    tail_id: None = None


class TreeSession:
    """Pass it as `session=` to the `Runner`. Its items are the context of `session`.

    Items come back as they were given. Messages in other formats are converted.
    """

    def __init__(
        self, session: Session, session_settings: SessionSettings | dict[str, Any] | None = None
    ) -> None:
        require_async(session, Session, "session")
        self.session = session
        self.session_id = session.id
        self.session_settings: SessionSettings | None = coerce_session_settings(
            session_settings or SessionSettings()
        )
        self._counted: tuple[object, int] = None, 0  # a run's usage, and its requests seen so far

    async def get_items(self, limit: int | None = None, *, wrapper: Run = None) -> Items:
        """The context, or its newest `limit` items."""
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None:
            if limit <= 0:
                return []
            recent = await self.session.recent(limit)
            if all(entry.format == FORMAT for entry in recent):
                return _as_given([entry.data for entry in recent])
        items = (await self.session.context()).as_stored(FORMAT)
        return _as_given(items[-limit:] if limit else items)

    async def add_items(self, items: Items, *, wrapper: Run = None) -> None:
        """Append all of the items or none, with the usage of the request that made them."""
        if not isinstance(items, (list, tuple)):
            problem = f"items must be a list, not {type(items).__name__}"
            raise InvalidInputError(problem, field="items")
        if items:
            await self._settled(self._add(items, self._new_usage(wrapper)))

    async def pop_item(self, *, wrapper: Run = None) -> TResponseInputItem | None:
        """Take the last item off the context. It stays stored, as a branch."""
        return await self._atomic(_pop)

    async def clear_session(self, *, wrapper: Run = None) -> None:
        """Empty the context. What was there stays as a branch: `repo.delete` erases it."""
        await self._atomic(lambda session: session.clear())

    # The SDK's compaction looks for the next two. Without them it would clear and then add, and a
    # crash between the two would leave an empty context. A subclass may transform its items, which
    # they would bypass, so as with the SDK's own stores they serve this class only.

    async def _atomic_replace_items(self, items: Items) -> bool:
        if type(self) is not TreeSession:
            return False
        await self._atomic(lambda session: _start_window(session, items))
        return True

    async def _get_compaction_snapshot(self, limit: int, **_: object) -> _Snapshot | None:
        if type(self) is not TreeSession:
            return None
        newest = await self.get_items(limit + 1)
        seen = newest[-limit:]

        async def replace_suffix(start: int, output: Items) -> bool:
            def replace(session: Session[Sync]) -> bool:
                old, current = seen[start:], _context_items(session)
                if unchanged := bool(old) and current[-len(old) :] == old:
                    _start_window(session, current[: -len(old)] + output)
                return unchanged

            return await self._atomic(replace)

        return _Snapshot(deepcopy(seen), len(newest) <= limit, replace_suffix)

    async def _add(self, items: Items, usage: Usage | None) -> None:
        outputs = [i for i, item in enumerate(items) if _role(item) == "assistant"] if usage else []
        async with self.session.transaction(firm=True) as tx:
            if outputs:
                _extend(tx, items[: outputs[-1]])
                tx.append(items[outputs[-1]], format=FORMAT, details=Details(usage=usage))
            _extend(tx, items[outputs[-1] + 1 :] if outputs else items)

    def _new_usage(self, run: Run) -> Usage | None:
        """A turn's own request is the first new one. Any others were made by its tools."""
        if run is None:
            return None
        requests, (known, count) = run.usage.request_usage_entries, self._counted
        new = requests[count:] if known is run.usage else requests[-1:]
        self._counted = run.usage, len(requests)
        if not new:
            return None
        return Usage(
            input=new[0].input_tokens,
            output=new[0].output_tokens,
            reasoning=new[0].output_tokens_details.reasoning_tokens or 0,
            cache_read=new[0].input_tokens_details.cached_tokens or 0,
            cache_write=getattr(new[0].input_tokens_details, "cache_write_tokens", None) or 0,
        )

    async def _atomic(self, work: Callable[[Session[Sync]], T]) -> T:
        write = self.session.repository.atomic(
            lambda repo: work(repo.get(self.session_id)), firm=True
        )
        return await self._settled(write)

    async def _settled(self, firm_write: Awaitable[T]) -> T:
        """Like the SDK's own stores, finish a write before passing a cancellation on.

        Writes commit in order, so an empty one waits for it. That spares each write a task.
        """
        try:
            return await firm_write
        except CancelledError:
            with suppress(SessionTreeError):
                await await_session_mutation(self.session.repository.atomic(lambda _: None))
            raise


def _extend(tx: Transaction, items: Items) -> None:
    try:
        tx.extend(items, format=FORMAT)
    except InvalidMessageError:
        tx.extend(map(_storable, items), format=FORMAT)


def _pop(session: Session[Sync]) -> TResponseInputItem | None:
    leaf = session.leaf()
    if leaf is None:
        return None
    if leaf.format == FORMAT and leaf.entry_id not in session.exclusions():
        session.pop()
        return _as_given([leaf.data])[0]
    items = _context_items(session)
    if not items:
        return None
    # The last item is not simply the last entry. Take the mildest step that leaves just the rest.
    *rest, last = items
    session.pop()
    if (left := _context_items(session)) == rest[: len(left)]:
        session.extend(map(_storable, rest[len(left) :]), format=FORMAT)
        return last
    session.branch(leaf.entry_id)
    _start_window(session, rest)
    if _context_items(session) != rest:  # Pins and facts outlive a window.
        session.clear()
        session.extend(map(_storable, rest), format=FORMAT)
    return last


def _start_window(session: Session[Sync], items: Items) -> None:
    if items:
        session.start_window(map(_storable, items), format=FORMAT)
    else:
        session.clear()


def _context_items(session: Session[Sync]) -> Items:
    return _as_given(session.context().as_stored(FORMAT))


def _role(item: Any) -> str | None:
    try:
        return formats.read(FORMAT, item).role
    except InvalidMessageError:
        return None


def _storable(item: Any) -> Any:
    return item if _role(item) else _wrapped(item)


def _wrapped(item: Any) -> dict[str, Any]:
    return {"role": "assistant", "content": [], _FOREIGN: item}


def _as_given(stored: list[Any]) -> Items:
    return [item.get(_FOREIGN, item) for item in stored]
