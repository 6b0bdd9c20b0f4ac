"""Facts, pins, prunes, exclusions and caps."""

import json
from hashlib import sha256

import pytest

from sessiontree import Clip, CompactionPolicy, Image, Message, PrunePolicy, ToolCall, open_sync
from sessiontree.context.clip import clip_text
from sessiontree.errors import InvalidInputError, LimitError
from tests.context.histories import PNG
from tests.context.paths import FORMATS, path_of, sent
from tests.provider_rules import problems

EAGER = PrunePolicy(keep_turns=0, keep_tokens=0, min_freed_tokens=0, placeholder="gone")


def tool_turn(call_id, output, name="read"):
    call = Message.assistant(ToolCall(call_id, name, {}))
    return [Message.user("Go."), call, Message.tool(call_id, output)]


async def outputs(session):
    return [state.result.text[:4] for state in (await session.context()).tool_calls]


async def facts(session):
    return [fact.text for fact in (await session.context()).facts]


async def test_facts_rotate_outlive_compactions_and_go_back_with_the_path(session):
    await session.extend([Message.system("rules"), Message.user("one")])
    await session.add_facts("a", "b", "c", maximum=3)
    await session.append(Message.user("two"))
    await session.add_facts("a", "d", maximum=3)
    assert await facts(session) == ["c", "a", "d"]
    policy = CompactionPolicy(keep_last=1, facts_from_summary=True, max_facts=4)
    await session.compact(lambda _: "Summary.\n- e\n  - f\n-not one", policy=policy)
    assert await facts(session) == ["a", "d", "e", "f"]
    origins = [item.origin for item in (await session.context()).items]
    assert origins == ["entry", "summary", "facts", "entry"]
    await session.truncate(2)
    assert await facts(session) == ["a", "b", "c"]
    await session.clear_facts()
    assert await facts(session) == []


async def test_the_default_prune_spares_recent_turns_and_the_newest_40000_tokens(session):
    for n in range(8):
        await session.extend(tool_turn(f"c{n}", "x" * 40_000))
    before = (await session.context()).tokens
    pruned = await session.prune()
    assert await outputs(session) == ["[Old"] * 4 + ["xxxx"] * 4
    assert (await session.context()).tokens == before - pruned.tokens_freed
    assert all(
        len(e.body) > 40_000 for e in await session.history() if e.entry_id in pruned.entry_ids
    )
    await session.extend(tool_turn("more", "x" * 40_000))
    assert not await session.prune()


async def test_the_last_two_user_turns_are_never_pruned(session):
    for call_id in "abc":
        await session.extend(tool_turn(call_id, "x" * 400_000))
    await session.prune()
    assert await outputs(session) == ["[Old", "xxxx", "xxxx"]


async def test_prune_spares_named_tools_and_pins_and_takes_images(session):
    stored = await session.extend(
        [*tool_turn("a", "x" * 99), *tool_turn("b", "x" * 99, "skill"), *tool_turn("c", "x" * 99)]
    )
    await session.append(Message.user("Look.", Image(PNG)))
    await session.pin(stored[-2].entry_id)
    await session.prune(
        PrunePolicy(keep_turns=0, keep_tokens=0, min_freed_tokens=0, keep_tools=("skill",))
    )
    assert await outputs(session) == ["[Old", "xxxx", "xxxx"]
    assert (await session.context()).messages[-1].text.startswith("Look.\n[Old")


async def test_a_pruned_message_that_is_kept_stays_pruned_behind_later_windows(session):
    await session.extend([Message.user("Look.", Image(PNG))])
    await session.prune(EAGER)
    for _ in range(2):
        await session.append(Message.assistant("Seen."))
        await session.compact(
            lambda _: "S", policy=CompactionPolicy(keep_last=1, keep_user_tokens=9)
        )
    assert (await session.context()).messages[0].text == "Look.\ngone"


async def test_a_pinned_call_outlives_compactions_with_its_later_result(session):
    ask, call, result = tool_turn("a", "kept")
    await session.pin((await session.extend([ask, call]))[1].entry_id)
    await session.append(result)
    for _ in range(2):
        await session.extend([Message.user("one"), Message.user("two")])
        await session.compact(lambda _: "S", keep_last=1)
    context = await session.context()
    assert await outputs(session) == ["kept"]
    assert [item.pinned for item in context.items] == [True, True, False, False]
    assert context.repairs() == []


async def test_pinning_brings_a_message_back_and_unpinning_lets_it_go(session):
    stored = await session.extend([*tool_turn("a", "back"), Message.user("one")])
    await session.keep_last(1)
    await session.append(Message.user("two"))
    await session.keep_last(1)
    await session.pin(stored[2].entry_id)
    assert await outputs(session) == ["back"]
    await session.pin(stored[2].entry_id, False)
    assert await outputs(session) == []


async def test_only_a_message_on_the_path_can_be_pinned(session):
    dropped = await session.append(Message.user("one"))
    await session.clear()
    with pytest.raises(InvalidInputError, match="current path"):
        await session.pin(dropped.entry_id)


async def test_an_excluded_message_reaches_neither_the_model_nor_the_summariser(session):
    stored = await session.extend([Message.user("SECRET"), *tool_turn("a", "ok")])
    await session.exclude(stored[0].entry_id)
    context = await session.context()
    assert not any("SECRET" in str(context.render(format)) for format in FORMATS)
    assert "SECRET" not in (await session.compact(lambda prompt: prompt, keep_last=1)).summary


@pytest.mark.parametrize("strategy", ["head", "tail", "middle"])
def test_clipping_keeps_within_the_cap_and_splits_no_character(strategy):
    text = "é😀漢\n" * 40
    for limit in range(1, 200):
        shown, report = clip_text(text, limit, strategy)
        assert report.visible_bytes <= len(shown.encode()) <= limit
        assert "\ufffd" not in shown
    assert shown.startswith("é😀") == (strategy != "tail")
    assert shown.endswith("漢\n") == (strategy != "head")
    assert clip_text(text, 400, strategy) == (text, None)


def test_a_clipped_result_is_reported_after_a_reopen_and_stays_whole_in_history(path):
    text = "line\n" * 1000
    with open_sync(path) as repo:
        session = repo.get_or_create("key")
        session.set_clip(Clip(max_output_bytes=132, strategy="head"))
        stored = session.extend([Message.user(text), *tool_turn("a", text)])
        session.keep_last(3)
    with open_sync(path) as repo:
        session = repo.get("key")
        (report,) = session.context().clips
        assert session.entry(report.entry_id) == stored[-1]
        assert (report.original_bytes, report.original_lines) == (5000, 1000)
        assert (report.visible_bytes, report.visible_lines) == (102, 21)
        assert (report.call_id, report.sha256) == ("a", sha256(text.encode()).hexdigest())
        session.set_clip(None)
        assert session.context().tool_calls[0].result.text == text


def test_the_cap_on_content_spares_system_messages():
    path = path_of(Message.system("s" * 50), Message.user("u" * 50))
    context = path.context().clipped(Clip(max_content_bytes=10))
    assert [message.text for message in context.messages] == ["s" * 50, "u" * 10]


def test_the_cap_on_messages_keeps_system_messages():
    path = path_of(Message.system("rules"), *(Message.user(text) for text in "abc"))
    context = path.context().clipped(Clip(max_messages=2))
    assert [message.text for message in context.messages] == ["rules", "b", "c"]


def test_older_images_give_way_so_that_a_request_fits():
    path = path_of(*[Message.user("Look.", Image(PNG[:12] + "A" * 1_000_000))] * 40)
    context = path.context().clipped(Clip(max_request_bytes=20_000_000))
    for format in FORMATS:
        messages = sent(context, format)
        assert len(json.dumps(messages)) < 20_000_000
        assert ["not shown" in m["content"][1].get("text", "") for m in messages] == [True] * 21 + [
            False
        ] * 19


@pytest.mark.parametrize("format", FORMATS)
def test_a_request_fits_any_cap_that_leaves_room_for_the_last_group(format):
    path = path_of(*(m for n in range(10) for m in tool_turn(f"c{n}", '"' * 300)))
    for limit in range(500, 9000, 350):
        request = path.context().clipped(Clip(max_request_bytes=limit)).render(format)
        assert len(json.dumps(request, separators=(",", ":"))) <= limit
        assert problems(format, request) == []
    with pytest.raises(LimitError):
        path.context().clipped(Clip(max_request_bytes=50)).render(format)


async def test_the_revision_rises_when_the_context_is_replaced_and_not_when_it_grows(session):
    changes = {
        False: [lambda: session.extend(tool_turn("a", "x" * 99)), lambda: session.set_model("m")],
        True: [
            lambda: session.prune(EAGER),
            lambda: session.add_facts("a"),
            lambda: session.keep_last(1),
        ],
    }
    for rises, steps in changes.items():
        for step in steps:
            before = (await session.info()).revision
            await step()
            assert ((await session.info()).revision > before) == rises


async def test_the_cap_on_messages_keeps_pinned_ones(session):
    stored = await session.extend([Message.user(text) for text in "abcd"])
    await session.pin(stored[0].entry_id)
    await session.set_clip(Clip(max_messages=1))
    assert [message.text for message in (await session.context()).messages] == ["a", "d"]


async def test_a_pruned_output_keeps_its_type_among_the_items_as_stored(session):
    call = {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": ""}
    output = {"type": "custom_tool_call_output", "call_id": "c", "output": "x" * 99}
    await session.extend([call, output], format="openai-responses")
    await session.prune(EAGER)
    items = (await session.context()).as_stored("openai-responses")
    assert items == [call, output | {"output": "gone"}]
