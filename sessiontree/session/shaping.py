"""The single writes that shape a session's context. Each can join a `transaction()`."""

from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import UNSET

from sessiontree.context import compaction
from sessiontree.context.atoms import Repair
from sessiontree.context.carry import group_ids
from sessiontree.context.compaction import Compacted
from sessiontree.context.convert import unknown_outcome
from sessiontree.context.items import is_system
from sessiontree.context.policy import MAX_FACTS, CompactionPolicy, PrunePolicy
from sessiontree.context.prune import Pruned, plan_prune
from sessiontree.context.summary import checked_summary
from sessiontree.context.tokens import DEFAULT_ESTIMATOR
from sessiontree.context.view import Context, stored_entries
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.errors import InvalidInputError
from sessiontree.formats import read
from sessiontree.model import ids
from sessiontree.model.arguments import require
from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.state import Clip, Compaction, Fact, Facts, Inline, ModelInfo, Pin
from sessiontree.model.values import Value, clean_text, decode, encode_as, whole_number
from sessiontree.session.inputs import MessageInput, from_messages
from sessiontree.session.steps import Expected, Step, write
from sessiontree.storage import edits, entries, paths, sessions, views
from sessiontree.storage.head import Head

T = TypeVar("T")


class ContextWrites:
    @write
    def set_model(
        self,
        name: str,
        *,
        context_limit: int | None = None,
        input_limit: int | None = None,
        output_limit: int | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[None]:
        """Record the model from here on, and its limits in tokens. A repeat writes nothing."""
        model = ModelInfo(clean_text(name, "name"), context_limit, input_limit, output_limit)

        def apply(head: Head) -> None:
            if current_window(head).shape.model != model:
                head.append(_state("model", model))
                sessions.update(head, sessions.to_columns(model=model.name))

        return Step(apply, expected_leaf)

    @write
    def set_clip(self, clip: Clip | None, *, expected_leaf: Expected = UNSET) -> Step[None]:
        """Cap what is sent from here on, or with None lift the caps. A repeat writes nothing."""
        caps = option(clip, Clip, "clip")

        def apply(head: Head) -> None:
            if (current_window(head).shape.clip or Clip()) != caps:
                reshape(head, "clip", caps)

        return Step(apply, expected_leaf)

    @write
    def add_facts(
        self, *texts: str, maximum: int = MAX_FACTS, expected_leaf: Expected = UNSET
    ) -> Step[None]:
        """Add facts that outlive compactions. Past `maximum`, the oldest are dropped."""
        now, cleaned = ids.to_datetime(ids.now()), [clean_text(t, "fact").strip() for t in texts]
        if not cleaned or not all(cleaned):
            raise InvalidInputError("a fact must be text that is not blank", field="fact")
        change = Facts(tuple(Fact(text, now) for text in cleaned), whole_number(maximum, "maximum"))

        def apply(head: Head) -> None:
            reshape(head, "facts", change)

        return Step(apply, expected_leaf)

    @write
    def clear_facts(self, *, expected_leaf: Expected = UNSET) -> Step[None]:
        """Drop all of the facts."""

        def apply(head: Head) -> None:
            if current_window(head).shape.facts:
                reshape(head, "facts", Facts((), 0))

        return Step(apply, expected_leaf)

    @write
    def pin(
        self, entry_id: str, pinned: bool = True, *, expected_leaf: Expected = UNSET
    ) -> Step[None]:
        """Keep a message of the path in the context, with its calls or results, and unpruned.

        One that has already left the context comes back.
        """

        def apply(head: Head) -> None:
            point, leaf, window = head.require(entry_id), head.leaf, current_window(head)
            if not head.on_path(point) or entries.get(head.db, point.seq).kind != "message":
                problem = f"entry {entry_id!r} is not a message on the current path"
                raise InvalidInputError(problem, entry_id=entry_id, field="entry_id")
            if (entry_id in window.shape.pins) == bool(pinned):
                return
            if point.seq < window.tail[0].seq:
                head.context_replaced()
            while pinned and point.seq < window.tail[0].seq:  # Find the last window that had it.
                leaf = paths.parent(head.db, paths.at(head.db, leaf.window_seq))
                window = views.window(head, leaf)
            group = group_ids(window, {entry_id}).get(entry_id, ()) if pinned else ()
            head.append(_state("pin", Pin(entry_id, bool(pinned), group)))

        return Step(apply, expected_leaf)

    @write
    def prune(
        self, policy: PrunePolicy | None = None, *, expected_leaf: Expected = UNSET
    ) -> Step[Pruned]:
        """Put a placeholder for old tool outputs, images and files, if that frees enough."""
        whole = CompactionPolicy(prune=option(policy, PrunePolicy, "policy"))
        return Step(lambda head: prune_now(head, whole), expected_leaf)

    @write
    def keep_last(self, count: int, *, expected_leaf: Expected = UNSET) -> Step[Compacted]:
        """Start a window with the last `count` messages, in whole groups, and no summary."""
        policy = CompactionPolicy(keep_last=whole_number(count, "count"))

        def apply(head: Head) -> Compacted:
            window = current_window(head)
            plan = compaction.plan(window, policy, "keep_last")
            if isinstance(plan, Compacted):
                return plan
            body = compaction.conclude(plan, window, None, ids.to_datetime(ids.now()))
            return install(head, window, body)

        return Step(apply, expected_leaf)

    @write
    def set_summary(
        self, summary: str | None, *, expected_leaf: Expected = UNSET
    ) -> Step[Compacted]:
        """Start a window that has the same messages and this summary, or none."""
        text = None if summary is None else checked_summary(summary)

        def apply(head: Head) -> Compacted:
            window = current_window(head)
            old = window.shape.compaction
            same = {"kept_ids": old.kept_ids, "replacement": old.replacement}
            body = compaction.next_window(
                window, window.layout.head, DEFAULT_ESTIMATOR, summary=text, trigger="edit", **same
            )
            return install(head, window, body)

        return Step(apply, expected_leaf)

    @write
    def start_window(
        self,
        replacement: Iterable[MessageInput] = (),
        *,
        format: str | None = None,
        initial_context: Iterable[MessageInput] = (),
        summary: str | None = None,
        keep_last: int = 0,
        expected_leaf: Expected = UNSET,
    ) -> Step[Compacted]:
        """Start a window that was made elsewhere: a provider's compaction, or any messages.

        The stored system messages stay in force, unless the new messages bring their own.
        """
        news = from_messages(initial_context, format) + from_messages(replacement, format)
        inlines = tuple(Inline(new.format, decode(new.body)) for new in news)
        text = None if summary is None else checked_summary(summary)
        count = whole_number(keep_last, "keep_last")
        if not inlines and text is None:
            problem = "a window needs a replacement or a summary: keep_last() starts one without"
            raise InvalidInputError(problem, field="replacement")
        has_system = any(is_system(read(inline.format, inline.data)) for inline in inlines)

        def apply(head: Head) -> Compacted:
            window = current_window(head)
            body = compaction.next_window(
                window,
                compaction.cut_for_last(window, count),
                DEFAULT_ESTIMATOR,
                carry_system=not has_system,
                replacement=inlines,
                summary=text,
                trigger="replacement",
            )
            return install(head, window, body)

        return Step(apply, expected_leaf)

    @write
    def undo_compaction(self, *, expected_leaf: Expected = UNSET) -> Step[Entry | None]:
        """Go back to just before the latest compaction and return it, or None if there is none.

        What came after it stays as a branch.
        """

        def apply(head: Head) -> Entry | None:
            if not (seq := head.leaf.window_seq):
                return None
            head.move_to(paths.parent(head.db, paths.at(head.db, seq)))
            return entries.get(head.db, seq)

        return Step(apply, expected_leaf)

    @write
    def adopt_repairs(self, *, expected_leaf: Expected = UNSET) -> Step[list[Repair]]:
        """Store an "outcome unknown" result for each unanswered call, and accept all repairs.

        They are no longer reported. A real result that comes later still takes the place.
        """

        def apply(head: Head) -> list[Repair]:
            window = current_window(head)
            if repairs := Context(window).repairs():
                stand_ins = map(unknown_outcome, window.pairing.unanswered_ids())
                edits.append(head, from_messages(stand_ins, None))
                reshape(head, "repair", Value())
            return repairs

        return Step(apply, expected_leaf)


def current_window(head: Head) -> Window:
    return views.window(head, head.leaf)


def option(value: T | None, shape: type[T], field: str) -> T:
    """A policy argument, or the default one for None."""
    if value is None:
        return shape()
    require(value, shape, field)
    return value


def reshape(head: Head, kind: str, body: Value) -> Entry:
    head.context_replaced()
    return head.append(_state(kind, body))


def prune_now(head: Head, policy: CompactionPolicy) -> Pruned:
    window = current_window(head)
    body, pruned = plan_prune(window, policy, compaction.limit_of(window, policy))
    if body:
        reshape(head, "prune", body)
    return pruned


def install(head: Head, window: Window, body: Compaction) -> Compacted:
    """Append a compaction to `window`, which is the current one."""
    staying = {item.seq for item in compaction.preview(window, "compaction", body).layout.items}
    left = stored_entries(window, [item for item in window.layout.items if item.seq not in staying])
    return Compacted(
        "compacted",
        body.tokens_before or 0,
        body.tokens_after or 0,
        body.generation,
        reshape(head, "compaction", body).entry_id,
        body.summary,
        tuple(left),
    )


def _state(kind: str, body: Any) -> NewEntry:
    return NewEntry(kind, NEUTRAL, encode_as(body, type(body), kind))
