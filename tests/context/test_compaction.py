"""Compaction by hand, and windows made in other ways."""

import asyncio

import pytest

from sessiontree import Clip, CompactionPolicy, Message, ToolCall, open_sync
from sessiontree.errors import ConflictError, InvalidInputError, StalePlanError, SummaryError
from sessiontree.model.parts import Instructions
from tests.context.paths import sent


def chat(count, start=1):
    numbers = range(start, start + count)
    return [(Message.user if n % 2 else Message.assistant)(f"m{n}") for n in numbers]


def calls(*ids):
    return Message.assistant(*(ToolCall(i, "ls", {}) for i in ids))


def summarize(prompt):
    return "S"


async def texts(session, **options):
    return [message.text for message in (await session.context(**options)).messages]


async def test_a_summary_takes_the_place_of_older_messages_which_stay_in_history(session):
    stored = await session.extend([Message.system("rules"), *chat(4)])
    prompts = []
    result = await session.compact(lambda prompt: prompts.append(prompt) or "S", keep_last=1)
    context = await session.context()
    assert await texts(session) == ["rules", "S", "m4"]
    assert (result.outcome, result.left) == ("compacted", tuple(stored[1:4]))
    assert (context.generation, context.window_id, context.summary) == (1, result.window_id, "S")
    assert [f"m{n}" in prompts[0] for n in (1, 2, 3, 4)] == [True, True, True, False]
    assert context.entries == [stored[0], stored[4]]
    assert await session.history() == stored


def test_the_sync_api_takes_an_async_summariser_and_the_window_survives_a_reopen(path):
    async def later(prompt):
        return "S"

    with open_sync(path) as repo:
        session = repo.get_or_create("key")
        session.extend(chat(2))
        assert session.compact(later, keep_last=1).generation == 1
        before = session.context().render("anthropic")
    with open_sync(path) as repo:
        assert repo.get("key").context().render("anthropic") == before


async def test_with_no_options_even_a_short_conversation_is_compacted(session):
    await session.extend(chat(6))
    await session.compact(summarize)
    assert await texts(session) == ["S", "m4", "m5", "m6"]


async def test_the_previous_summary_and_the_system_messages_carry_on(session):
    await session.extend([Message.system("rules"), *chat(4), Message.system("rules"), *chat(2, 5)])
    await session.compact(lambda _: "FIRST", keep_last=4)
    prompts = []
    await session.compact(lambda prompt: prompts.append(prompt) or "SECOND", keep_last=1)
    assert "FIRST" in prompts[0]
    assert await texts(session) == ["rules", "SECOND", "m6"]


async def test_instructions_inside_a_summarised_message_stay_in_force(session):
    await session.extend([Message.user(Instructions("rules"), "m1"), *chat(3, 2)])
    for keep in (2, 1):
        await session.compact(summarize, keep_last=keep)
    assert await texts(session) == ["rules", "S", "m4"]
    assert (await session.context()).render("anthropic")["system"] == "rules"


async def test_generations_follow_the_path_and_earlier_windows_can_be_read(session):
    await session.extend(chat(4))
    await session.compact(lambda _: "A", keep_last=2)
    fork = await session.fork()
    await session.extend(chat(2, 5))
    await session.compact(lambda _: "B", keep_last=1)
    first, second = await session.windows()
    assert [(w.generation, w.summary) for w in (first, second)] == [(1, "A"), (2, "B")]
    assert (await session.context()).compaction.previous_id == first.window_id
    assert await fork.windows() == [first]
    assert await texts(session, at=first.window_id) == ["A", "m3", "m4"]
    assert await texts(session, at=second.follows_id) == ["A", "m3", "m4", "m5", "m6"]
    await session.truncate(3)
    assert (await session.context()).generation == 0


async def test_with_nothing_to_compact_the_summariser_is_not_called(session):
    assert (await session.compact(None)).outcome == "nothing_to_compact"
    await session.extend([Message.system("rules"), *chat(2)])
    result = await session.compact(None, keep_last=2)
    assert (result.outcome, bool(result)) == ("nothing_to_compact", False)


def fails(prompt):
    raise OSError("no network")


@pytest.mark.parametrize("summariser", [fails, lambda _: "", lambda _: " \n", lambda _: None])
async def test_a_failed_or_blank_summary_changes_nothing(session, summariser):
    stored = await session.extend(chat(4))
    with pytest.raises(SummaryError) as caught:
        await session.compact(summariser, keep_last=1)
    assert isinstance(caught.value.__cause__, OSError) == (summariser is fails)
    assert await session.path() == stored


async def test_a_summariser_that_hangs_holds_no_lock_and_can_be_cancelled(session):
    started = asyncio.Event()

    async def hangs(prompt):
        started.set()
        await asyncio.Event().wait()

    await session.extend(chat(4))
    task = asyncio.create_task(session.compact(hangs, keep_last=1))
    await started.wait()
    await session.append(Message.user("m5"))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [entry.kind for entry in await session.path()] == ["message"] * 5


def meanwhile(change):
    async def summariser(prompt):
        await change()
        return "S"

    return summariser


async def test_what_is_added_during_a_summary_is_kept(session):
    async def change():
        await session.append(Message.user("m11"))
        await session.add_facts("It rains.")

    await session.extend(chat(10))
    await session.compact(meanwhile(change), keep_last=0)
    assert await texts(session) == ["S", "Facts to keep in mind:\n- It rains.", "m11"]


@pytest.mark.parametrize(
    "change",
    [
        lambda s, stored: s.clear(),
        lambda s, stored: s.truncate(9),
        lambda s, stored: s.edit(stored[9].entry_id, Message.assistant("other")),
        lambda s, stored: s.keep_last(5),
        lambda s, stored: s.exclude(stored[0].entry_id),
    ],
    ids=["clear", "truncate", "edit", "compaction", "exclusion"],
)
async def test_a_stale_plan_is_refused(session, change):
    stored = await session.extend(chat(10))
    with pytest.raises(StalePlanError):
        await session.compact(meanwhile(lambda: change(session, stored)), keep_last=2)
    assert (await session.context()).summary is None


async def test_the_expected_leaf_holds_until_the_commit(session):
    leaf = (await session.extend(chat(4)))[-1].entry_id
    summariser = meanwhile(lambda: session.append(Message.user("m5")))
    with pytest.raises(ConflictError):
        await session.compact(summariser, keep_last=1, expected_leaf=leaf)
    assert await session.windows() == []


async def test_undo_brings_back_the_exact_context_and_keeps_later_work(session):
    await session.extend(chat(4))
    before = (await session.context()).render("anthropic")
    result = await session.compact(summarize, keep_last=1)
    later = await session.append(Message.user("m5"))
    assert (await session.undo_compaction()).entry_id == result.window_id
    assert (await session.context()).render("anthropic") == before
    assert later in await session.leaves()
    assert await session.undo_compaction() is None


async def test_every_count_and_every_budget_keeps_whole_groups(session):
    for n in range(3):
        results = [Message.tool(f"{side}{n}", "x" * 20) for side in "ab"]
        await session.extend([Message.user("Go."), calls(f"a{n}", f"b{n}"), *results])
    policies = [CompactionPolicy(keep_last=n) for n in range(14)]
    policies += [CompactionPolicy(keep_tokens=n) for n in range(45)]
    sizes = set()
    for policy in policies:
        fork = await session.fork()
        await fork.compact(summarize, policy=policy)
        context = await fork.context()
        assert context.repairs() == []
        assert len(context.entries) >= min(policy.keep_last or 0, 12)
        sizes.add(len(context.entries))
    assert sizes == {0, 3, 4, 7, 8, 11, 12}
    for n in range(1, 14):
        context = (await session.context()).clipped(Clip(max_messages=n))
        assert context.repairs("anthropic") == []
        assert len(context.messages) == max(size for size in sizes if size <= max(n, 3))


async def test_a_cut_never_crosses_an_open_call(session):
    await session.extend([*chat(3), calls("a")])
    await session.compact(summarize, keep_last=0)
    await session.extend([Message.tool("a", "ok"), *chat(1)])
    assert (await session.compact(summarize, keep_last=2)).outcome == "nothing_to_compact"
    context = await session.context()
    assert [state.status for state in context.tool_calls] == ["completed"]
    assert context.repairs() == []


async def test_a_result_that_arrives_during_the_summary_keeps_its_call(session):
    await session.extend([*chat(1), calls("a"), *chat(2)])
    await session.compact(meanwhile(lambda: session.append(Message.tool("a", "ok"))), keep_last=1)
    assert [state.status for state in (await session.context()).tool_calls] == ["completed"]


async def test_recent_user_messages_are_kept_within_their_budget(session):
    await session.extend(chat(8))
    await session.compact(summarize, policy=CompactionPolicy(keep_last=2, keep_user_tokens=2))
    assert await texts(session) == ["m3", "m5", "S", "m7", "m8"]


async def test_a_policy_can_bring_its_own_prompt_and_continue_message(session):
    await session.extend(chat(4))
    policy = CompactionPolicy(prompt="Be terse.", continue_message="Go on.")
    await session.compact(lambda prompt: prompt[:9], keep_last=1, policy=policy)
    assert await texts(session) == ["Be terse.", "m4", "Go on."]


async def test_keep_last_starts_a_window_with_no_summary(session):
    await session.extend([Message.system("rules"), *chat(4)])
    assert (await session.keep_last(2)).generation == 1
    assert await texts(session) == ["rules", "m3", "m4"]


async def test_the_summary_can_be_set_and_removed(session):
    await session.extend([Message.system("rules"), *chat(2)])
    await session.set_summary("A")
    await session.set_summary("B")
    assert await texts(session) == ["rules", "B", "m1", "m2"]
    await session.set_summary(None)
    assert await texts(session) == ["rules", "m1", "m2"]
    with pytest.raises(SummaryError):
        await session.set_summary(" ")


async def test_a_providers_compaction_is_installed_and_outlives_a_later_summary(session):
    item = {"type": "compaction", "encrypted_content": "gAAA"}
    rules, format = {"role": "developer", "content": "new rules"}, "openai-responses"
    await session.extend([Message.system("old rules"), *chat(4)])
    await session.start_window([item], format=format, initial_context=[rules])
    assert sent(await session.context(), format) == [rules, item]
    await session.extend(chat(2))
    await session.compact(summarize, keep_last=1)
    assert sent(await session.context(), format)[:2] == [rules, item]


async def test_a_replacement_history_is_summarised_like_any_other(session):
    await session.extend([Message.system("rules"), *chat(2)])
    await session.start_window(chat(2, 11), keep_last=1)
    assert await texts(session) == ["rules", "m11", "m12", "m2"]
    await session.compact(lambda prompt: prompt[-3:], keep_last=1)
    assert await texts(session) == ["rules", "m12", "m2"]


async def test_a_summary_of_the_branch_that_is_left_goes_to_the_new_one(session):
    stored = await session.extend(chat(4))
    entry = await session.branch_with_summary(stored[1].entry_id, lambda p: p.split("\n\n", 1)[1])
    assert await session.history() == [*stored[:2], entry]
    assert [f"m{n}" in entry.message.text for n in (1, 2, 3, 4)] == [False, False, True, True]
    assert stored[3] in await session.leaves()


async def test_a_branch_that_grows_during_its_summary_is_not_left(session):
    stored = await session.extend(chat(4))
    summariser = meanwhile(lambda: session.append(Message.user("m5")))
    with pytest.raises(StalePlanError):
        await session.branch_with_summary(stored[1].entry_id, summariser)
    assert len(await session.history()) == 5


async def test_shaping_writes_can_share_a_transaction(session):
    async with session.transaction() as tx:
        tx.extend(chat(4))
        tx.keep_last(1)
        tx.set_summary("S")
    assert await texts(session) == ["S", "m4"]


@pytest.mark.parametrize(
    "fields",
    [{"keep_last": -1}, {"max_tokens": 0}, {"prompt": ""}, {"max_messages": 2, "keep_last": 3}],
)
def test_a_policy_that_cannot_work_is_refused(fields):
    with pytest.raises(InvalidInputError):
        CompactionPolicy(**fields)
