import pytest

from sessiontree import Estimator, File, Image, Message, Reasoning, Usage
from sessiontree.errors import InvalidInputError
from tests.context.histories import PNG
from tests.context.paths import path_of


def test_the_default_estimate_is_bytes_over_four_and_a_flat_rate_for_media():
    context = path_of(Message.user("é" * 200, Image(PNG), File(PNG))).context()
    assert context.tokens == 100 + 1500 + 1000
    assert context.count_tokens(Estimator(count_text=len, image_tokens=1, file_tokens=2)) == 203


async def test_reported_usage_counts_until_the_context_is_replaced(session):
    reply = Message.assistant("abcd", usage=Usage(input=1000, output=50))
    await session.extend([Message.user("abcd"), reply, Message.user("x" * 40)])
    assert (await session.context()).tokens == 1060
    await session.keep_last(2)
    assert (await session.context()).tokens == 11
    await session.append(reply)
    assert (await session.context()).tokens == 1050


def test_earlier_encrypted_reasoning_is_added_unless_the_server_counts_it():
    thought = Reasoning(encrypted="A" * 1600, provider="openai")
    earlier, last = (Message.assistant(thought, "ok", usage=Usage(n)) for n in (10, 100))
    context = path_of(Message.user("a"), earlier, Message.user("b"), last).context()
    assert context.tokens == 400
    assert context.count_tokens(Estimator(server_counts_reasoning=True)) == 100


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, None),
        ({"context_limit": 400_000, "input_limit": 272_000}, 272_000),
        ({"context_limit": 200_000, "output_limit": 64_000}, 168_000),
        ({"context_limit": 200_000, "output_limit": 8000}, 192_000),
        ({"context_limit": 8000}, 6000),
        ({"context_limit": 8000, "output_limit": 8000}, 4000),
    ],
)
async def test_the_limit_leaves_room_for_the_reply(session, limits, expected):
    await session.set_model("m", **limits)
    await session.append(Message.assistant("ok", usage=Usage(expected or 10**9)))
    context = await session.context()
    assert (context.token_limit, context.overflows) == (expected, False)
    await session.append(Message.user("more"))
    assert (await session.context()).overflows == (expected is not None)


async def test_the_model_follows_the_path_and_outlives_a_compaction(session):
    for name in ("old", "new", "new"):
        await session.set_model(name, context_limit=8000)
        await session.append(Message.user(name))
    assert [entry.kind for entry in await session.path()].count("model") == 2
    assert (await session.info()).model == "new"
    await session.keep_last(1)
    assert (await session.context()).model.name == "new"
    await session.branch((await session.history())[0].entry_id)
    assert (await session.context()).model.name == "old"
    with pytest.raises(InvalidInputError, match="context_limit"):
        await session.set_model("m", context_limit=0)


async def test_usage_sums_by_branch_and_counts_shared_ancestors_once(session):
    shared = await session.append(Message.assistant("a", usage=Usage(1, 1)))
    left = await session.append(Message.assistant("b", usage=Usage(10)))
    fork = await session.fork()
    await fork.append(Message.assistant("fork", usage=Usage(1000)))
    await session.append(Message.assistant("c", usage=Usage(100)), parent=shared.entry_id)
    assert await session.usage() == Usage(101, 1)
    assert await session.usage(at=left.entry_id) == Usage(11, 1)
    assert await session.usage(all_branches=True) == Usage(111, 1)
