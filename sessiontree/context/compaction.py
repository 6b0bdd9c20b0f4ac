"""Plans a compaction, and later turns the plan and its summary into the entry to append.

The two steps see different windows: the session goes on while the summary is being written.
"""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from sessiontree.context.carry import compaction_after, with_lost_reasoning
from sessiontree.context.items import Item, is_system, origin_of
from sessiontree.context.policy import CompactionPolicy, scaled
from sessiontree.context.prune import Pruned
from sessiontree.context.shape import rotated
from sessiontree.context.summary import Steps, bullets, summary_steps
from sessiontree.context.tokens import Estimator
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.errors import StalePlanError
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import Opaque
from sessiontree.model.state import Compaction, Fact, Facts, Inline
from sessiontree.model.values import Value

Outcome = Literal["compacted", "pruned", "not_needed", "nothing_to_compact", "cannot_shrink"]


class Compacted(Value, frozen=True):
    """What came of a request to compact. It is true if the context changed."""

    outcome: Outcome
    tokens_before: int
    tokens_after: int
    generation: int  # of the context afterwards
    window_id: str | None = None  # of the new window, if there is one
    summary: str | None = None
    left: tuple[Entry, ...] = ()  # the entries that are no longer in the context
    pruned: Pruned = Pruned()
    oversized_entry_id: str | None = None  # the largest entry that "cannot_shrink" had to keep

    def __bool__(self) -> bool:
        return self.window_id is not None or bool(self.pruned)


class Plan(Value, frozen=True):
    window: Window
    policy: CompactionPolicy
    trigger: str
    keep_from_seq: int
    kept_user_ids: tuple[str, ...]
    material: tuple[Message, ...]

    def steps(self) -> Steps:
        shape = self.window.shape
        return summary_steps(self.material, shape.compaction.summary, self.policy, shape.model)


def limit_of(window: Window, policy: CompactionPolicy) -> int | None:
    model = window.shape.model
    return policy.max_tokens or (model.token_limit if model else None)


def tokens_of(window: Window, estimator: Estimator) -> int:
    return window.tally(estimator).tokens


def trigger_of(window: Window, policy: CompactionPolicy) -> str | None:
    """Why the window needs compacting, if it does."""
    limit = limit_of(window, policy)
    if limit is not None and tokens_of(window, policy.estimator) > limit:
        return "tokens"
    most, layout = policy.max_messages, window.layout
    if most is not None and len(layout.items) - layout.head > most:
        conversation = window.pairing.messages[layout.head :]
        return "messages" if sum(not is_system(m) for m in conversation) > most else None
    return None


def unchanged(window: Window, estimator: Estimator, outcome: Outcome) -> Compacted:
    tokens = tokens_of(window, estimator)
    result = Compacted(outcome, tokens, tokens, window.shape.compaction.generation)
    if outcome != "cannot_shrink":
        return result
    return replace(result, oversized_entry_id=largest_entry_id(window, estimator))


def largest_entry_id(window: Window, estimator: Estimator) -> str:
    """Among the items that no compaction removes, and the summary."""
    planner = _Planner(window, CompactionPolicy(estimator=estimator))
    stuck = [i for i in range(len(planner.sizes)) if i >= planner.last_cut or planner.stays[i]]
    stuck += [i for i, item in enumerate(planner.items) if origin_of(item) == "summary"]
    largest = max(stuck or range(len(planner.sizes)), key=planner.sizes.__getitem__)
    return planner.items[largest].entry_id


def plan(window: Window, policy: CompactionPolicy, trigger: str) -> Plan | Compacted:
    """What to summarise and what to keep, or the reason why there is nothing to do."""
    planner = _Planner(window, policy)
    limit = planner.limit
    cannot_fit = limit is not None and planner.kept_tokens(planner.last_cut) > limit
    if cannot_fit and trigger == "tokens":
        return unchanged(window, policy.estimator, "cannot_shrink")
    cut = planner.cut(trigger)
    kept_users = planner.recent_users(cut)
    material = [i for i in range(cut) if not planner.stays[i] and planner.is_material(i)]
    if not set(material) - set(kept_users):
        budget = policy.keep_tokens if policy.keep_last is None else None
        is_over = trigger == "tokens" or (
            budget is not None and planner.tail_tokens[cut] > budget > 0
        )
        outcome: Outcome = "cannot_shrink" if is_over or cannot_fit else "nothing_to_compact"
        return unchanged(window, policy.estimator, outcome)
    items = planner.items
    return Plan(
        window,
        policy,
        trigger,
        items[cut].seq if cut < len(items) else window.tail[-1].seq + 1,
        tuple(items[i].entry_id for i in kept_users),
        tuple(planner.messages[i] for i in material),
    )


def conclude(plan: Plan, now: Window, summary: str | None, time: datetime) -> Compaction:
    """The body to append to `now`. With no summary, nothing stands in for what leaves."""
    before, layout = plan.window, now.layout
    is_grown = (
        now.shape.start == before.shape.start and now.tail[: len(before.tail)] == before.tail
    ) and _same_material(before, now)
    kept = range(layout.head, len(layout.items))
    index = next((i for i in kept if layout.items[i].seq >= plan.keep_from_seq), kept.stop)
    cuts = [cut for cut in now.pairing.cuts if layout.head <= cut <= index]
    if not is_grown or not cuts:
        raise StalePlanError("the context was replaced while it was being summarised")
    facts = now.shape.facts
    if summary and plan.policy.facts_from_summary:
        added = tuple(Fact(text, time) for text in bullets(summary))
        facts = rotated(facts, Facts(added, plan.policy.max_facts))
    return next_window(
        now,
        cuts[-1],
        plan.policy.estimator,
        summary=summary,
        replacement=_carried_replacement(now, with_opaque=summary is not None),
        kept_ids=plan.kept_user_ids,
        facts=facts,
        trigger=plan.trigger,
    )


def cut_for_last(window: Window, count: int) -> int:
    """The index from which the last `count` messages, in whole groups, are kept."""
    return _Planner(window, CompactionPolicy(keep_last=count)).cut("manual")


def next_window(window: Window, cut: int, estimator: Estimator, **fields: Any) -> Compaction:
    """The body of a compaction that keeps the items from `cut` on."""
    kept = window.layout.items[cut:]
    first_kept_id = with_lost_reasoning(window, kept[0])[0] if kept else None
    body = compaction_after(window, first_kept_id=first_kept_id, **fields)
    after = tokens_of(preview(window, "compaction", body), estimator)
    return replace(body, tokens_before=tokens_of(window, estimator), tokens_after=after)


def preview(window: Window, kind: str, body: Value) -> Window:
    """The window that appending this entry would give."""
    seq = window.tail[-1].seq + 1 if window.tail else 0
    entry = Entry(seq, "", None, kind, NEUTRAL, 0, None, msgspec.json.encode(body))
    return Window.of_path([*window.shape.behind, *window.tail, entry], window.shape.excluded)


def awaits_the_user(window: Window) -> bool:
    """Whether a user message would neither follow the user's own nor cut into a reply."""
    pairing = window.pairing
    spoke_last = origin_of(pairing.items[-1]) == "entry" and pairing.messages[-1].role == "user"
    return not spoke_last and not pairing.open.is_mid_reply


def _same_material(before: Window, now: Window) -> bool:
    """Whether all that the summariser saw may still be shown: none of it excluded or redacted."""
    hidden = now.shape.excluded - before.shape.excluded
    behind = {entry.seq: entry for entry in now.shape.behind}
    return not any(entry.entry_id in hidden for entry in before.layout.items) and all(
        behind.get(entry.seq, entry) == entry for entry in before.shape.behind
    )


def _carried_replacement(window: Window, *, with_opaque: bool) -> tuple[Inline, ...]:
    """What a summary cannot stand in for: system messages, and a provider's own compaction."""
    pairing = window.pairing
    inlines = window.shape.compaction.replacement
    return tuple(
        inlines[item.position]
        for item, message in zip(pairing.items, pairing.messages, strict=True)
        if isinstance(item, Item) and item.origin == "replacement"
        if is_system(message) or (with_opaque and _is_provider_summary(message))
    )


def _is_provider_summary(message: Message) -> bool:
    opaque = [part.data for part in message.parts if isinstance(part, Opaque)]
    return any(isinstance(data, dict) and data.get("type") == "compaction" for data in opaque)


class _Planner:
    def __init__(self, window: Window, policy: CompactionPolicy) -> None:
        pairing = window.pairing
        pinned = pairing.grouped_with(window.shape.pinned_ids)
        self.policy, self.limit = policy, limit_of(window, policy)
        self.items, self.messages, self.head = pairing.items, pairing.messages, window.layout.head
        self.sizes = [policy.estimator.message(message) for message in self.messages]
        self.stays = [
            index in pinned
            or is_system(message)
            or origin_of(item) == "facts"
            or (origin_of(item) == "replacement" and _is_provider_summary(message))
            for index, (item, message) in enumerate(zip(self.items, self.messages, strict=True))
        ]
        movable = [0 if stays else size for size, stays in zip(self.sizes, self.stays, strict=True)]
        self.fixed_tokens = sum(self.sizes) - sum(movable)
        self.tail_tokens = _sums_from_each(movable)
        self.tail_counts = _sums_from_each([not is_system(m) for m in self.messages])
        self.cuts = [cut for cut in pairing.cuts if cut >= self.head]
        self.last_cut = self._latest(self.tail_counts, 1)

    def is_material(self, index: int) -> bool:
        return origin_of(self.items[index]) != "summary"

    def kept_tokens(self, cut: int) -> int:
        return self.fixed_tokens + self.tail_tokens[cut]

    def cut(self, trigger: str) -> int:
        """Where the kept tail starts. A token budget always keeps the last group."""
        policy, limit = self.policy, self.limit
        if not self.cuts:
            return 0
        if policy.keep_last is not None:
            cut = self._latest(self.tail_counts, policy.keep_last)
        elif policy.keep_tokens is not None:
            cut = self._within(self.tail_tokens, policy.keep_tokens)
        else:
            budget = min(scaled(None, 20_000, limit, 4), self.tail_tokens[self.head] // 2)
            cut = self._within(self.tail_tokens, budget)
            if policy.max_messages:
                cut = max(cut, self._within(self.tail_counts, policy.max_messages // 2))
        if trigger == "tokens" and limit is not None:
            cut = max(cut, self._within(self.tail_tokens, self._room(limit)))
        return cut

    def recent_users(self, cut: int) -> list[int]:
        budget, found = self.policy.keep_user_tokens, []
        if self.limit is not None:
            budget = min(budget, self._room(self.limit) - self.tail_tokens[cut])
        for index in reversed(range(cut if budget > 0 else 0)):
            message = self.messages[index]
            is_request = message.role == "user" and not message.tool_results
            if is_request and not self.stays[index] and origin_of(self.items[index]) == "entry":
                budget -= self.sizes[index]
                if budget < 0:
                    break
                found.append(index)
        return found[::-1]

    def _room(self, limit: int) -> int:
        """What may be kept, so that a summary and some new work still fit."""
        return (limit - self.fixed_tokens) * 2 // 3

    def _latest(self, sums: Sequence[int], least: int) -> int:
        """The last cut that keeps at least this much."""
        count = bisect_right(self.cuts, -least, key=lambda cut: -sums[cut])
        return self.cuts[max(count - 1, 0)] if self.cuts else 0

    def _within(self, sums: Sequence[int], most: int) -> int:
        """The first cut that keeps at most this much, or else the last group."""
        return min(next((c for c in self.cuts if sums[c] <= most), self.last_cut), self.last_cut)


def _sums_from_each(sizes: Sequence[int]) -> list[int]:
    return [*accumulate(reversed(sizes), initial=0)][::-1]
