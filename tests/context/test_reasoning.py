import pytest

from sessiontree import Clip, Message, PrunePolicy, Reasoning, open_sync
from tests.context.paths import kinds, path_of, rendered, sent
from tests.provider_rules import blocks_of

RESPONSES = "openai-responses"
ASK = Message.user("Go.")
TEXT = {"type": "text", "text": "Done."}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "ls", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "ok"}


def thinking(signature):
    return {"type": "thinking", "thinking": "hm", "signature": signature}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "ls", "input": {}}


def reply(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def signatures(context):
    blocks = [block for message in sent(context, "anthropic") for block in blocks_of(message)]
    return [block["signature"] for block in blocks if block["type"] == "thinking"]


def types(context, **options):
    return [item.get("type", "message") for item in sent(context, RESPONSES, **options)]


def test_signed_thinking_returns_unchanged_and_unsigned_stays_in_history_only(path):
    signed, cut_off = reply(thinking("s"), TEXT), reply(thinking(""))
    with open_sync(path) as repo:
        repo.get_or_create("key").extend([ASK, signed, ASK, cut_off], format="anthropic")
    with open_sync(path) as repo:
        session = repo.get("key")
        assert session.history()[-1].data == cut_off
        assert sent(session.context(), "anthropic")[1:] == [
            signed,
            {"role": "user", "content": "Go."},
        ]
        assert kinds(session.context(), "anthropic") == ["unsigned_reasoning"]


@pytest.mark.parametrize("is_split", [False, True])
def test_repair_keeps_the_blocks_of_a_reply_in_order_and_only_adds_results(is_split):
    blocks = [thinking("1"), use("a"), thinking("2"), use("b")]
    replies = [reply(block) for block in blocks] if is_split else [reply(*blocks)]
    _, turn, results = rendered("anthropic", ASK, *replies, Message.tool("a", "ok"))
    assert turn == reply(*blocks)
    assert [block["tool_use_id"] for block in results["content"]] == ["a", "b"]


@pytest.mark.parametrize("how", ["exclude", "truncate", "compact"])
async def test_reasoning_and_its_call_are_both_sent_or_neither(session, how):
    done = {"role": "assistant", "content": "Done."}
    stored = await session.extend([ASK, THOUGHT, CALL, OUTPUT, done], format=RESPONSES)
    assert sent(await session.context(), RESPONSES)[1:3] == [THOUGHT, CALL]
    if how == "exclude":
        await session.exclude(stored[2].entry_id)
    elif how == "truncate":
        await session.truncate(2)
    else:
        await session.compact(lambda _: "Summary.", keep_last=3)
        assert sent(await session.context(), RESPONSES)[1:3] == [THOUGHT, CALL]
        await session.compact(lambda _: "Summary.", keep_last=1)
    assert set(types(await session.context())) == {"message"}


async def test_a_call_loses_its_item_id_with_its_reasoning_even_across_a_compaction(session):
    stored = await session.extend([ASK, THOUGHT, CALL, OUTPUT], format=RESPONSES)
    await session.exclude(stored[1].entry_id)
    assert "id" not in sent(await session.context(), RESPONSES)[1]
    await session.compact(lambda _: "Summary.", keep_last=2)
    assert "id" not in sent(await session.context(), RESPONSES)[1]


def test_ids_can_be_omitted_on_read():
    id_only = {"type": "reasoning", "id": "rs_0", "summary": []}
    context = path_of(ASK, id_only, THOUGHT, CALL, OUTPUT, format=RESPONSES).context()
    items = sent(context, RESPONSES, item_ids="omit")
    assert [item.get("encrypted_content") for item in items] == [None, "gAAA", None, None]
    assert not any("id" in item for item in items)
    assert sent(context, RESPONSES)[1:] == [id_only, THOUGHT, CALL, OUTPUT]


def test_missing_ids_can_be_filled_with_stable_ones():
    path = path_of(ASK, ASK, THOUGHT, CALL, OUTPUT, format=RESPONSES)
    ids = [item["id"] for item in sent(path.context(), RESPONSES, item_ids="fill")]
    path.add(ASK)
    assert [item["id"] for item in sent(path.context(), RESPONSES, item_ids="fill")][:5] == ids
    assert [i.split("_")[0] for i in ids] == ["msg", "msg", "rs", "fc", "fco"]


def test_reasoning_is_left_out_for_another_provider_and_intact_for_its_own():
    context = path_of(ASK, THOUGHT, CALL, OUTPUT, format=RESPONSES).context()
    for other in ("anthropic", "openai-chat"):
        assert "gAAA" not in str(sent(context, other))
        assert kinds(context, other) == ["foreign_reasoning"]
    assert sent(context, RESPONSES)[1] == THOUGHT


def test_neutral_reasoning_goes_to_the_provider_that_made_it():
    ours, theirs = Reasoning("hm", "s", provider="anthropic"), Reasoning("", None, "g", "openai")
    context = path_of(ASK, Message.assistant(ours, theirs, "Done.")).context()
    assert sent(context, "anthropic")[1] == reply(thinking("s"), TEXT)
    assert sent(context, RESPONSES)[1]["encrypted_content"] == "g"


@pytest.fixture
async def thoughtful(session):
    """Thinking "1", then a long tool result, then thinking "2"."""
    result = Message.tool("a", "x" * 4000)
    messages = [ASK, reply(thinking("1"), use("a")), result, reply(thinking("2"), TEXT)]
    await session.extend(messages, format="anthropic")
    assert signatures(await session.context()) == ["1", "2"]
    return session


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda s: s.compact(lambda _: "Summary.", keep_last=3), []),
        (lambda s: s.add_facts("It rains."), []),
        (lambda s: s.set_clip(Clip(max_output_bytes=100)), []),
        (lambda s: s.prune(PrunePolicy(keep_turns=0, keep_tokens=0, min_freed_tokens=0)), ["1"]),
    ],
    ids=["compaction", "facts", "clip", "prune"],
)
async def test_a_change_voids_the_thinking_behind_it_but_not_later_thinking(
    thoughtful, change, left
):
    await change(thoughtful)
    await thoughtful.extend([ASK, reply(thinking("3"), TEXT)], format="anthropic")
    context = await thoughtful.context()
    assert signatures(context) == [*left, "3"]
    assert "invalidated_reasoning" in kinds(context, "anthropic")


async def test_changes_that_are_not_on_the_path_void_all_thinking_behind_them(thoughtful):
    assert signatures((await thoughtful.context()).clipped(Clip(max_output_bytes=100))) == ["1"]
    await thoughtful.exclude((await thoughtful.history())[2].entry_id)
    assert signatures(await thoughtful.context()) == ["1"]


def test_a_late_result_voids_the_thinking_that_saw_its_stand_in():
    messages = [ASK, reply(thinking("1"), use("a")), ASK, reply(thinking("2"), TEXT)]
    assert signatures(path_of(*messages, format="anthropic").context()) == ["1", "2"]
    messages += [Message.tool("a", "ok"), ASK, reply(thinking("3"), TEXT)]
    assert signatures(path_of(*messages, format="anthropic").context()) == ["1", "3"]
