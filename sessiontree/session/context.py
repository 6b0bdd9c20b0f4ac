"""Reading a session's context, and the operations that call a summariser.

Those plan on one snapshot, summarise with no lock held, and then commit in one transaction.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from sessiontree.context import compaction
from sessiontree.context.compaction import Compacted, Plan
from sessiontree.context.continuation import input_after
from sessiontree.context.items import is_system, origin_of
from sessiontree.context.policy import CompactionPolicy
from sessiontree.context.prune import Pruned, plan_prune
from sessiontree.context.summary import Steps, summary_steps
from sessiontree.context.view import Context
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.errors import DamagedError, InvalidInputError, StalePlanError, SummaryError
from sessiontree.formats import openai_responses
from sessiontree.model import ids
from sessiontree.model.details import Usage
from sessiontree.model.message import Message
from sessiontree.model.state import Compaction, Prune
from sessiontree.model.values import Value, clean_text
from sessiontree.modes import M, operation
from sessiontree.session.base import SessionBase
from sessiontree.session.inputs import from_message
from sessiontree.session.shaping import current_window, install, option, prune_now, reshape
from sessiontree.session.steps import Expected, Step
from sessiontree.storage import edits, entries, paths, replies, usage, views
from sessiontree.storage.head import Head

Summarizer = Callable[[str], str | Awaitable[str]]

BRANCH_HEADING = "Summary of a branch of this conversation that was tried and left:"
_MANY_MESSAGES = 200


class WindowInfo(Value, frozen=True):
    """One compaction on a path.

    `context(at=window_id)` is the window as it began, and `context(at=follows_id)` is the one
    that it replaced.
    """

    window_id: str
    follows_id: str | None
    generation: int
    summary: str | None
    trigger: str
    tokens_before: int | None
    tokens_after: int | None
    created_at: datetime


class _Response(Value, frozen=True):
    """A response that the provider keeps, and the moment of the session that it covers."""

    id: str
    model: str | None
    seq: int
    revision: int


class ContextOperations(SessionBase[M]):
    @operation
    async def context(self, *, at: str | None = None) -> Context:
        """What the model sees now, or saw as of the entry `at`."""

        def look(head: Head) -> tuple[Context, int]:
            leaf = head.leaf_or(at)
            window, decoded = views.window(head, leaf), 0
            if not self._runner.blocking:  # What every format needs is done off the event loop.
                with suppress(DamagedError):  # It is raised when the entry is used.
                    decoded = window.memos.decode_ahead(window.items)
            return Context(window, replies.recorder(head, leaf, window)), decoded

        context, decoded = await self._read(look)
        if decoded > _MANY_MESSAGES:  # Tasks that the decoding held up go before the rendering.
            await self._runner.sleep(0)
        return context

    @operation
    async def render(self, format: str) -> dict[str, Any]:
        """`context().render(format)`, with all of the work done off the event loop."""

        def look(head: Head) -> dict[str, Any]:
            window = current_window(head)
            return Context(window, replies.recorder(head, head.leaf, window)).render(format)

        return await self._read(look)

    @operation
    async def windows(self) -> list[WindowInfo]:
        """The compactions on the current path, oldest first."""

        def look(head: Head) -> list[WindowInfo]:
            found, seq = [], head.leaf.window_seq
            while seq:
                found.append(_window_info(entries.get(head.db, seq)))
                seq = paths.parent(head.db, paths.at(head.db, seq)).window_seq
            return found[::-1]

        return await self._read(look)

    @operation
    async def usage(self, *, at: str | None = None, all_branches: bool = False) -> Usage:
        """The usage reported on the current path, on the path to `at`, or on all branches."""
        if all_branches and at is not None:
            raise InvalidInputError("usage takes `at` or `all_branches`, not both", field="at")
        if all_branches:
            return await self._read(usage.of_session)
        return await self._read(lambda head: usage.of_branch(head, head.leaf_or(at)))

    @operation
    async def compact(
        self,
        summarize: Summarizer,
        *,
        keep_last: int | None = None,
        policy: CompactionPolicy | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Compacted:
        """Put a summary in place of the older messages. They stay in `history()`.

        Messages appended while `summarize` runs are kept. If it fails or returns no text
        (`SummaryError`), or the context is replaced meanwhile (`StalePlanError`), nothing changes.
        """
        policy = option(policy, CompactionPolicy, "policy")
        if keep_last is not None:
            policy = replace(policy, keep_last=keep_last, max_messages=None)
        look = Step(lambda h: compaction.plan(current_window(h), policy, "manual"), expected_leaf)
        plan = await self._read(look._run)
        if isinstance(plan, Compacted):
            return plan
        summary = await self._summarized(plan.steps(), summarize)
        return await self._write(Step(lambda h: _commit(h, plan, summary), expected_leaf)._run)

    @operation
    async def compact_if_needed(
        self,
        summarize: Summarizer,
        policy: CompactionPolicy | None = None,
        *,
        expected_leaf: Expected = UNSET,
    ) -> Compacted:
        """Do nothing while the context fits. Else prune, and if that is not enough, compact.

        The limits are the policy's, or those given to `set_model`. Call it before each request.
        """
        policy = option(policy, CompactionPolicy, "policy")
        look = Step(lambda head: _needs(current_window(head), policy), expected_leaf)
        needs = await self._read(look._run)
        if isinstance(needs, Compacted):
            return needs
        plan, prune, pruned = needs
        if plan is None:
            return await self._write(Step(lambda head: _prune(head, policy), expected_leaf)._run)
        summary = await self._summarized(plan.steps(), summarize)
        step = Step(lambda head: _commit(head, plan, summary, prune, pruned), expected_leaf)
        return await self._write(step._run)

    @operation
    async def branch_with_summary(
        self,
        entry_id: str | None,
        summarize: Summarizer,
        *,
        policy: CompactionPolicy | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Entry | None:
        """Like `branch`, and append a summary of what is left behind. None if that is nothing."""
        policy = option(policy, CompactionPolicy, "policy")

        def target(head: Head) -> paths.Point:
            return paths.START if entry_id is None else head.require(entry_id)

        def look(head: Head) -> tuple[Window, int]:
            return current_window(head), paths.common_ancestor(head.db, head.leaf, target(head)).seq

        window, shared_seq = await self._read(Step(look, expected_leaf)._run)
        left = [
            message
            for item, message in zip(window.pairing.items, window.pairing.messages, strict=True)
            if item.seq > shared_seq and origin_of(item) != "facts" and not is_system(message)
        ]
        news = []
        if left:
            steps = summary_steps(left, None, policy, window.shape.model)
            text = f"{BRANCH_HEADING}\n\n{await self._summarized(steps, summarize)}"
            news = from_message(Message.user(text, kind="summary"), None)

        def apply(head: Head) -> Entry | None:
            if current_window(head).layout.items != window.layout.items:
                raise StalePlanError("the branch changed while it was being summarised")
            head.move_to(target(head))
            return edits.append(head, news)[0] if news else None

        return await self._write(Step(apply, expected_leaf)._run)

    @operation
    async def remember_response(
        self, response_id: str, *, model: str | None = None, entry_id: str | None = None
    ) -> None:
        """Note that OpenAI keeps the context up to the last message, or `entry_id`, under this id.

        The note is in memory only: `continuation` uses it.
        """
        if not clean_text(response_id, "response_id").strip():
            raise InvalidInputError("response_id must not be blank", field="response_id")

        def look(head: Head) -> None:
            covered = edits.last_message(head) if entry_id is None else head.require(entry_id)
            response = _Response(response_id, model, covered.seq, head.revision)
            head.db.cache.put((head.id, "response"), head.erasures, response, 500)

        await self._read(look)

    @operation
    async def continuation(self, *, model: str | None = None) -> dict[str, Any]:
        """Keyword arguments for the next Responses request.

        They are the remembered `previous_response_id` and only the new `input` where that gives
        the model the same context, and else all of it.
        """

        def look(head: Head) -> dict[str, Any]:
            response = head.db.cache.get((head.id, "response"), head.erasures)
            holds = response and (response.model, response.revision) == (model, head.revision)
            window = current_window(head)
            replies.recorder(head, head.leaf, window)()
            if not holds or (new := input_after(window, response.seq)) is None:
                return Context(window).render(openai_responses.FORMAT)
            return {"previous_response_id": response.id, "input": new}

        return await self._read(look)

    async def _summarized(self, steps: Steps, summarize: Summarizer) -> str:
        call = self._runner.call  # Writing the prompts takes long enough to hold up an event loop.
        text, is_summary = await call(_resume, steps, None)
        while not is_summary:
            try:
                answer = await call(summarize, text)
            except Exception as error:
                problem = f"the summariser raised {error!r}"
                raise SummaryError(problem, session_id=self._id) from error
            text, is_summary = await call(_resume, steps, answer)
        return text


def _needs(
    window: Window, policy: CompactionPolicy
) -> Compacted | tuple[Plan | None, Prune | None, Pruned]:
    """Why nothing is to be done, or what is: a prune if there is no plan."""
    trigger = compaction.trigger_of(window, policy)
    if trigger is None:
        return compaction.unchanged(window, policy.estimator, "not_needed")
    prune, pruned, planned_on = None, Pruned(), window
    if trigger == "tokens":
        limit = compaction.limit_of(window, policy)
        prune, pruned = plan_prune(window, policy, limit)
    if prune and limit:
        planned_on = compaction.preview(window, "prune", prune)
        # An estimate misses what the reported usage included, such as tool definitions.
        rest = compaction.tokens_of(window, policy.estimator) - pruned.tokens_freed
        if rest <= limit and compaction.trigger_of(planned_on, policy) is None:
            return None, prune, pruned
    planned = compaction.plan(planned_on, policy, trigger)
    if isinstance(planned, Compacted):
        return compaction.unchanged(window, policy.estimator, planned.outcome)
    return replace(planned, window=window), prune, pruned


def _resume(steps: Steps, answer: str | None) -> tuple[str, bool]:
    """The next prompt, or the summary and True."""
    try:
        return steps.send(answer), False
    except StopIteration as finished:
        return str(finished.value), True


def _prune(head: Head, policy: CompactionPolicy) -> Compacted:
    before = compaction.tokens_of(current_window(head), policy.estimator)
    pruned = prune_now(head, policy)
    result = compaction.unchanged(current_window(head), policy.estimator, "pruned")
    return replace(result, tokens_before=before, pruned=pruned)


def _commit(
    head: Head, plan: Plan, summary: str, prune: Prune | None = None, pruned: Pruned | None = None
) -> Compacted:
    policy, window = plan.policy, current_window(head)
    tokens = compaction.tokens_of(window, policy.estimator)
    planned_on = compaction.preview(window, "prune", prune) if prune else window
    body = compaction.conclude(plan, planned_on, summary, ids.to_datetime(ids.now()))
    must_shrink = plan.trigger == "tokens"
    if must_shrink and (body.tokens_after or 0) >= tokens:
        return compaction.unchanged(window, policy.estimator, "cannot_shrink")
    if prune:
        reshape(head, "prune", prune)
    result = install(head, window, replace(body, tokens_before=tokens))
    result = replace(result, pruned=pruned or Pruned())
    window = current_window(head)
    if must_shrink and compaction.trigger_of(window, policy) == "tokens":
        oversized = compaction.largest_entry_id(window, policy.estimator)
        return replace(result, outcome="cannot_shrink", oversized_entry_id=oversized)
    # A message would push a reply that is being streamed onto a branch.
    if policy.continue_message and not head.has_drafts and compaction.awaits_the_user(window):
        edits.append(head, from_message(Message.user(policy.continue_message), None))
    return result


def _window_info(entry: Entry) -> WindowInfo:
    body = entry.body_as(Compaction)
    return WindowInfo(
        entry.entry_id,
        entry.parent_entry_id,
        body.generation,
        body.summary,
        body.trigger,
        body.tokens_before,
        body.tokens_after,
        entry.created_at,
    )
