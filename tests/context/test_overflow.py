"""Staying within the model's window without looping."""

from random import Random

import pytest

from sessiontree import CompactionPolicy, Estimator, Image, Message, ToolCall, Usage, open_sync
from sessiontree.errors import SummaryError
from tests.context.histories import PNG
from tests.context.paths import FORMATS, sent

count = Estimator().text


def words(tokens):
    return "abc " * tokens


def tool_turn(name, tokens):
    call = Message.assistant(ToolCall(name, "read", {}))
    return [Message.user("Go."), call, Message.tool(name, words(tokens))]


class Summariser:
    def __init__(self, answer="S"):
        self.prompts, self.answer = [], answer

    async def __call__(self, prompt):
        self.prompts.append(prompt)
        return self.answer


def test_500_turns_in_an_8000_token_window_never_overflow_or_loop():
    rng, summariser = Random(1), Summariser(words(300))
    outcomes = []
    with open_sync(":memory:") as repo:
        session = repo.create()
        session.set_model("small", context_limit=8000)
        session.append(Message.system(words(200)))
        for turn in range(500):
            session.extend(tool_turn(f"c{turn}", rng.choice([20, 200, 2500])))
            outcomes.append(session.compact_if_needed(summariser).outcome)
            assert session.compact_if_needed(None).outcome == "not_needed"
            context = session.context()
            assert context.tokens <= 6000
            assert sent(context, FORMATS[turn % 3])
            usage = Usage(input=context.tokens, output=100)
            session.append(Message.assistant(words(100), usage=usage))
        assert len(session.history()) == 2001
        assert repo.verify() == []
    assert set(outcomes) == {"not_needed", "pruned", "compacted"}
    assert outcomes.count("compacted") < 100
    assert max(map(count, summariser.prompts)) <= 6000


async def test_without_a_limit_nothing_is_needed(session):
    await session.extend(tool_turn("a", 100_000))
    assert (await session.compact_if_needed(None)).outcome == "not_needed"


async def test_pruning_alone_is_done_when_it_is_enough(session):
    await session.extend([*tool_turn("a", 9000), *tool_turn("b", 10), *tool_turn("c", 10)])
    result = await session.compact_if_needed(None, CompactionPolicy(max_tokens=8000))
    assert (result.outcome, result.generation) == ("pruned", 0)
    assert result.tokens_after == (await session.context()).tokens < 100


async def test_a_failed_summary_leaves_no_prune_behind(session):
    history = [*tool_turn("a", 4000), Message.user(words(9000)), *tool_turn("b", 10)]
    stored = await session.extend(history)
    policy = CompactionPolicy(max_tokens=8000)
    with pytest.raises(SummaryError):
        await session.compact_if_needed(Summariser(""), policy)
    assert await session.path() == stored
    result = await session.compact_if_needed(Summariser(), policy)
    assert (result.outcome, result.pruned.entry_ids) == ("compacted", (stored[2].entry_id,))


async def test_reported_usage_sets_off_a_compaction_once(session):
    await session.set_model("small", input_limit=8000)
    await session.extend([Message.user("Hi"), Message.assistant("Hello", usage=Usage(9000, 5))])
    assert (await session.compact_if_needed(Summariser())).outcome == "compacted"
    assert (await session.compact_if_needed(None)).outcome == "not_needed"


async def test_a_message_count_sets_off_a_compaction(session):
    policy, sizes = CompactionPolicy(max_messages=4), []
    for _ in range(8):
        await session.append(Message.user("Hi"))
        await session.compact_if_needed(Summariser(), policy)
        sizes.append(len((await session.context()).entries))
    assert sizes == [1, 2, 3, 4, 2, 3, 4, 2]


async def test_a_kept_tail_that_would_not_fit_is_shortened(session):
    await session.extend([Message.user(words(3000))] * 5)
    policy = CompactionPolicy(max_tokens=8000, keep_last=4)
    assert (await session.compact_if_needed(Summariser(), policy)).tokens_after < 8000


async def test_a_history_three_times_the_window_is_summarised_in_parts_that_fit(session):
    await session.set_model("small", context_limit=8000)
    await session.set_summary("EARLIER " + words(9000) + " END")
    await session.extend([Message.user(f"#{n}# {words(1000)}") for n in range(24)])
    await session.extend([*tool_turn("big", 10_000), Message.user("Next.")])
    summariser = Summariser(words(3000))
    await session.compact(summariser, keep_last=1)
    assert max(map(count, summariser.prompts)) <= 6000
    seen = "".join(summariser.prompts)
    assert all(text in seen for text in ["EARLIER", "END", *(f"#{n}#" for n in range(24))])
    assert summariser.prompts[-1].startswith(CompactionPolicy().merge_prompt)


async def test_images_are_not_given_to_the_summariser(session):
    await session.extend([Message.user(Image(PNG + "A" * 100_000))] * 40)
    summariser = Summariser()
    await session.compact(summariser, keep_last=1)
    assert sum(map(len, summariser.prompts)) < 5000


async def test_an_oversized_last_turn_cannot_shrink_and_is_named(session):
    stored = await session.extend([*tool_turn("a", 100), *tool_turn("big", 14_000)])
    for _ in range(3):
        result = await session.compact_if_needed(None, CompactionPolicy(max_tokens=8000))
        assert (result.outcome, result.oversized_entry_id) == ("cannot_shrink", stored[-1].entry_id)
    assert await session.path() == stored


async def test_compacting_by_hand_again_and_again_ends_in_cannot_shrink(session):
    stored = await session.extend([*tool_turn("a", 100), Message.user(words(14_000))])
    policy = CompactionPolicy(keep_tokens=8000)
    results = [await session.compact(Summariser(), policy=policy) for _ in range(3)]
    assert [result.outcome for result in results] == ["compacted", *["cannot_shrink"] * 2]
    assert results[-1].oversized_entry_id == stored[-1].entry_id


async def test_a_summary_longer_than_what_it_replaces_is_not_installed(session):
    stored = await session.extend([Message.user(words(3000))] * 3)
    policy = CompactionPolicy(max_tokens=8000)
    result = await session.compact_if_needed(Summariser(words(20_000)), policy)
    assert result.outcome == "cannot_shrink"
    assert await session.path() == stored
