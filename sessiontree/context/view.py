"""The public face of a window."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal

import msgspec

from sessiontree.context import strict
from sessiontree.context.atoms import SYSTEM, Dialect, Repair
from sessiontree.context.dialects import dialect_of, openai_responses
from sessiontree.context.items import Origin, origin_of, own_copy, own_part
from sessiontree.context.memo import Entries
from sessiontree.context.pairing import CallState
from sessiontree.context.render import Resolver, as_stored, render, resolved, sequenced
from sessiontree.context.shape import Shape
from sessiontree.context.tokens import DEFAULT_ESTIMATOR, Estimator
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.errors import InvalidInputError, LimitError
from sessiontree.model.arguments import require, require_function
from sessiontree.model.details import ClipReport
from sessiontree.model.message import Message
from sessiontree.model.parts import ToolCall
from sessiontree.model.state import Clip, Compaction, Fact, ModelInfo
from sessiontree.model.values import Value

ItemIds = Literal["keep", "omit", "fill"]


class ContextItem(Value, frozen=True):
    """One message of a context, and where it comes from."""

    message: Message  # as the model sees it: pruned and clipped
    entry_id: str  # for a summary or a replacement, the compaction's
    origin: Origin
    tokens: int  # estimated
    kept: bool  # whether it was carried over a compaction
    pinned: bool
    pruned: bool


class Context:
    """What the model sees at one point of a session. It never changes."""

    def __init__(self, window: Window, on_render: Callable[[], None] = lambda: None) -> None:
        self._window = window
        self._on_render = on_render

    @classmethod
    def of_path(cls, path: Sequence[Entry], excluded: Collection[str] = ()) -> "Context":
        """The context at the end of `path`, which holds every entry from the root on."""
        return cls(Window.of_path(path, excluded))

    def render(
        self, format: str, *, resolve: Resolver | None = None, item_ids: ItemIds = "keep"
    ) -> dict[str, Any]:
        """Keyword arguments for a request in "openai-chat", "openai-responses" or "anthropic".

        `resolve` gives the content of an attachment. `item_ids` can omit the ids of Responses
        items, for a server that stores nothing, or fill in stable ones where they are missing.
        """
        dialect, window = dialect_of(format), self._window
        require_function(resolve, "resolve")
        if not isinstance(item_ids, str) or item_ids not in _ID_CHANGES:
            message = f"item_ids must be keep, omit or fill, not {item_ids!r}"
            raise InvalidInputError(message, field="item_ids")

        def build(items: Entries) -> dict[str, Any]:
            request = render(resolved(items, resolve) if resolve else items, dialect, window.memos)
            if "input" in request and (change := _ID_CHANGES[item_ids]):
                request["input"] = change(request["input"])
            return request

        self._on_render()
        request, clip = build(window.items), window.shape.clip
        if clip is None or clip.max_request_bytes is None:
            return request
        # The items were fitted by their stored size, and may have grown on the way here.
        budget, step = clip.max_request_bytes, 1
        while (excess := len(msgspec.json.encode(request)) - clip.max_request_bytes) > 0:
            if budget <= 0:
                message = f"the request cannot be made to fit in {clip.max_request_bytes} bytes"
                raise LimitError(message, field="max_request_bytes")
            budget, step = budget - max(excess, step), step * 4
            request = build(window.within(clip.max_messages, budget))
        return request

    def as_stored(self, format: str) -> list[dict[str, Any]]:
        """The messages without repair. Those stored in `format` are exactly as they were given."""
        return as_stored(self._window.items, dialect_of(format), self._window.memos)

    def clipped(self, clip: Clip) -> "Context":
        """This context under other caps than the session's."""
        require(clip, Clip, "clip")
        return Context(self._window.clipped(clip), self._on_render)

    def repairs(self, format: str | None = None) -> list[Repair]:
        """What `render(format)` changes, or with no format, what any render must.

        Repairs that the session has adopted are not listed.
        """
        window = self._window
        if format is None:
            return window.pairing.closed.repairs(window.shape.accepted_seq)
        sequence = sequenced(window.items, dialect_of(format), window.memos)
        return sequence.repairs(window.shape.accepted_seq)

    def check(self, format: str | None = None) -> None:
        """Raise `InvalidHistoryError` for an empty history, unsupported item or broken call."""
        window = self._window
        dialect: Dialect | None = None if format is None else dialect_of(format)
        sent = sequenced(window.items, dialect, window.memos) if dialect else window.pairing.closed
        is_empty = all(atom.kind == SYSTEM for atom in sent.atoms)
        strict.check(window.pairing, self.repairs(format), is_empty=is_empty)

    @property
    def messages(self) -> list[Message]:
        """The neutral messages: pruned and clipped, but not repaired."""
        return [own_copy(message) for message in self._window.messages]

    @property
    def items(self) -> list[ContextItem]:
        """Each message with its entry and what was done to it."""
        window, shape = self._window, self._window.shape
        sizes = window.tally(DEFAULT_ESTIMATOR).sizes
        return [
            described(item, message, size, shape)
            for item, message, size in zip(window.items, self.messages, sizes, strict=True)
        ]

    @property
    def entries(self) -> list[Entry]:
        """The stored messages that are in the context, as they are stored."""
        return stored_entries(self._window, self._window.items)

    @property
    def clips(self) -> list[ClipReport]:
        return [report for message in self._window.messages for report in message.clips]

    @property
    def tool_calls(self) -> list[CallState]:
        return self._window.pairing.states()

    @property
    def pending_calls(self) -> list[ToolCall]:
        """The calls of the last reply that have no result yet."""
        pairing = self._window.pairing
        links = pairing.links if pairing.open.waiting else []
        return [own_part(call) for unique, call, _, _ in links if unique in pairing.open.waiting]

    @property
    def generation(self) -> int:
        """How many compactions are on the path."""
        return self._window.shape.compaction.generation

    @property
    def window_id(self) -> str | None:
        """The id of the latest compaction's entry."""
        start = self._window.shape.start
        return start.entry_id if start else None

    @property
    def compaction(self) -> Compaction | None:
        start = self._window.shape.start
        return start.body_as(Compaction) if start else None

    @property
    def summary(self) -> str | None:
        return self._window.shape.compaction.summary

    @property
    def facts(self) -> tuple[Fact, ...]:
        return self._window.shape.facts

    @property
    def model(self) -> ModelInfo | None:
        return self._window.shape.model

    @property
    def tokens(self) -> int:
        """The last usage reported for this very context, plus an estimate of what followed."""
        return self.count_tokens(DEFAULT_ESTIMATOR)

    def count_tokens(self, estimator: Estimator) -> int:
        require(estimator, Estimator, "estimator")
        return self._window.tally(estimator).tokens

    @property
    def token_limit(self) -> int | None:
        return self.model.token_limit if self.model else None

    @property
    def overflows(self) -> bool:
        return self.token_limit is not None and self.tokens > self.token_limit

    def __repr__(self) -> str:
        return f"<Context generation {self.generation}, {len(self._window.items)} messages>"


def described(item: Entry, message: Message, tokens: int, shape: Shape) -> ContextItem:
    return ContextItem(
        message,
        item.entry_id,
        origin_of(item),
        tokens,
        kept=shape.start is not None and item.seq < shape.start.seq,
        pinned=item.entry_id in shape.pinned_ids,
        pruned=item.entry_id in shape.prunes,
    )


def stored_entries(window: Window, items: Sequence[Entry]) -> list[Entry]:
    """The entries behind those of `items` that have one."""
    by_seq = {entry.seq: entry for entry in (*window.shape.behind, *window.tail)}
    return [by_seq[item.seq] for item in items if origin_of(item) == "entry"]


_ID_CHANGES = {
    "keep": None,
    "omit": openai_responses.without_ids,
    "fill": openai_responses.with_ids,
}
