"""Chooses the old tool outputs, images and files that the model no longer needs."""

from sessiontree.context.items import Media, origin_of, without_output
from sessiontree.context.policy import CompactionPolicy, scaled
from sessiontree.context.window import Window
from sessiontree.model.parts import ToolResult
from sessiontree.model.state import Prune
from sessiontree.model.values import Value


class Pruned(Value, frozen=True):
    """What a prune did. It is false if that was nothing."""

    entry_ids: tuple[str, ...] = ()
    tokens_freed: int = 0

    def __bool__(self) -> bool:
        return bool(self.entry_ids)


def plan_prune(
    window: Window, whole: CompactionPolicy, limit: int | None
) -> tuple[Prune | None, Pruned]:
    policy, estimator = whole.prune, whole.estimator
    if policy is None:
        return None, Pruned()
    pairing, shape = window.pairing, window.shape
    spared_calls: dict[str, list[str]] = {}
    for _, call, _, answer in pairing.links if policy.keep_tools else ():
        if call.name in policy.keep_tools:
            spared_calls.setdefault(answer.entry.entry_id, []).append(call.id)
    untouchable = shape.pinned_ids | shape.prunes.keys()
    allowance = scaled(policy.keep_tokens, 40_000, limit, 4)
    turns, freed, chosen = 0, 0, []
    for item, message in zip(reversed(pairing.items), reversed(pairing.messages), strict=True):
        is_recent = turns < policy.keep_turns
        if origin_of(item) != "entry" or message.role not in ("user", "tool"):
            continue
        turns += message.role == "user" and not message.tool_results
        if item.entry_id in untouchable:
            continue
        spared = tuple(spared_calls.get(item.entry_id, ()))
        allowance -= sum(
            estimator.part(part)
            for part in message.parts
            if isinstance(part, Media)
            or (isinstance(part, ToolResult) and part.call_id not in spared)
        )
        if is_recent or allowance >= 0:
            continue
        pruned = without_output(message, policy.placeholder, spared)
        if (saved := estimator.message(message) - estimator.message(pruned)) > 0:
            chosen.append(item.entry_id)
            freed += saved
    if freed <= scaled(policy.min_freed_tokens, 20_000, limit, 8):
        return None, Pruned()
    entry_ids = tuple(reversed(chosen))
    spared = tuple(call_id for entry_id in entry_ids for call_id in spared_calls.get(entry_id, ()))
    return Prune(entry_ids, policy.placeholder, spared), Pruned(entry_ids, freed)
