"""The OpenAI Agents SDK's session, with its real runner and beside its own `SQLiteSession`."""

import asyncio
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from agents import Agent, OpenAIResponsesCompactionSession, Runner, SQLiteSession, function_tool
from agents.extensions.memory import EncryptedSession
from agents.memory import Session
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from agents.usage import Usage

import sessiontree
from sessiontree import Message, ToolCall
from sessiontree.adapters.openai_agents import TreeSession
from sessiontree.errors import InvalidInputError
from sessiontree.model.state import Clip
from tests.provider_rules import problems

COMPACTED = [{"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}]
ODD_ITEMS = [
    {"role": "user", "content": ""},
    {"role": "system", "content": "rules \0 é"},
    {"role": "user", "content": [{"type": "input_text", "text": "hi"}], "unknown": [1.5, None]},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
    {"type": "function_call", "id": "same", "call_id": "c", "name": "f", "arguments": "{bad"},
    {"type": "function_call_output", "id": "same", "call_id": "orphan", "output": "3"},
    {"type": "item_of_the_future"},
    {"no": "item at all"},
]


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


@function_tool
def add(a: int, b: int) -> int:
    return a + b


def scripted(*steps):
    return Agent("adder", tools=[add], model=ScriptedModel(steps))


def compacting(tree, meanwhile=None, **options):
    async def compact(**request):
        if meanwhile:
            await meanwhile()
        return SimpleNamespace(output=COMPACTED, usage=None)

    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    return OpenAIResponsesCompactionSession(
        "id", tree, client=client, compaction_mode="input", **options
    )


@pytest.fixture
def tree(session):
    return TreeSession(session)


@pytest.fixture
async def filled(tree):
    await tree.add_items(said("a", "b", "c"))
    return tree


def test_it_is_a_session_to_the_sdk(tree):
    assert isinstance(tree, Session)


async def test_an_agent_runs_tools_restarts_and_forks(path):
    call = function_call("add", {"a": 1, "b": 2}, call_id="c1")
    async with sessiontree.open(path) as repo:
        tree = TreeSession(await repo.create("sums"))
        run = await Runner.run(scripted([call], [assistant_message("3")]), "1+2?", session=tree)
    async with sessiontree.open(path) as repo:
        session = await repo.get("sums")
        for each, prompt in ((await session.fork(), "right"), (session, "left")):
            agent = scripted([assistant_message("ok")])
            await Runner.run(agent, prompt, session=TreeSession(each))
            assert agent.model.calls[0].input == run.to_input_list() + said(prompt)
        assert (await repo.stats()).messages == 4 + 2 + 2
        messages = [entry.message for entry in await session.history()]
        assert messages[1].tool_calls == (ToolCall("c1", "add", {"a": 1, "b": 2}),)
        assert problems("anthropic", (await session.context()).render("anthropic")) == []


@pytest.mark.parametrize("streamed", [False, True])
async def test_each_requests_usage_is_stored_once(tree, session, streamed):
    def step(output, tokens):
        return ModelStep(
            output=output,
            usage=Usage(1, input_tokens=tokens, output_tokens=5, total_tokens=tokens + 5),
        )

    calls = [function_call("add", {"a": 1, "b": 2}, call_id=name) for name in ("c1", "c2")]
    agent = scripted(step(calls, 10), step([assistant_message("3")], 30))
    if streamed:
        async for _ in Runner.run_streamed(agent, "sum", session=tree).stream_events():
            pass
    else:
        await Runner.run(agent, "sum", session=tree)
    usages = [entry.message.usage for entry in await session.history()]
    assert [usage and usage.input for usage in usages] == [None, None, 10, None, None, 30]
    assert (await session.context()).tokens == 35


@pytest.mark.parametrize("seed", range(4))
async def test_random_operations_match_sqlite_session(session, seed):
    rng, settings = random.Random(seed), {"limit": [None, 3][seed % 2]}
    ours = TreeSession(session, settings)
    theirs = SQLiteSession("peer", session_settings=settings)

    async def outcome(store, name, args):
        try:
            return await getattr(store, name)(*args), await store.get_items(10**9)
        except (TypeError, InvalidInputError):
            return "refused", await store.get_items(10**9)

    for _ in range(250):
        items = rng.choices([*ODD_ITEMS * 4, {"role": "user", "content": b"x"}], k=rng.randrange(5))
        name, *args = rng.choices(
            [
                ("add_items", items),
                ("get_items", rng.choice([None, 0, 1, 2, 7])),
                ("pop_item",),
                ("clear_session",),
            ],
            [8, 6, 10, 1],
        )[0]
        assert await outcome(ours, name, args) == await outcome(theirs, name, args)
        if rng.random() < 0.05:
            ours = TreeSession(await ours.session.fork(), settings)
    theirs.close()


async def test_a_negative_limit_gives_nothing_as_the_protocol_says(filled):
    assert await filled.get_items(-1) == []


async def test_changing_the_items_changes_no_later_read(filled):
    for _ in range(3):
        items = await filled.get_items()
        assert items == said("a", "b", "c")
        items[0]["content"] = "changed"


@pytest.mark.parametrize(
    ("write", "left"),
    [(lambda tree: tree.add_items(said("d")), "abcd"), (lambda tree: tree.pop_item(), "ab")],
)
async def test_a_cancelled_write_lands_before_the_cancellation_is_raised(filled, path, write, left):
    with closing(sqlite3.connect(path, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        task = asyncio.create_task(write(filled))
        for _ in range(2):
            await asyncio.sleep(0.02)
            task.cancel()
        await asyncio.sleep(0.02)
        assert not task.done()
        blocker.execute("ROLLBACK")
        with pytest.raises(asyncio.CancelledError):
            await task
    assert await filled.get_items() == said(*left)


async def test_pop_and_clear_below_a_fork_point_leave_the_relatives_alone(filled, session):
    fork = TreeSession(await session.fork())
    assert [await fork.pop_item(), await fork.pop_item()] == said("c", "b")
    assert await filled.get_items() == said("a", "b", "c")
    await filled.clear_session()
    assert (await filled.get_items(), await fork.get_items()) == ([], said("a"))


async def test_forks_of_one_point_never_share_an_id_or_later_items(filled, session):
    forks = [
        TreeSession(fork) for fork in await asyncio.gather(*(session.fork() for _ in range(9)))
    ]
    await asyncio.gather(*(fork.add_items(said(fork.session_id)) for fork in forks))
    assert len({fork.session_id for fork in forks}) == 9
    for fork in forks:
        assert await fork.get_items() == said("a", "b", "c", fork.session_id)


async def test_an_empty_fork_can_be_deleted(filled, session, repo):
    fork = await session.fork(before=(await session.history())[0].entry_id)
    assert await repo.delete(fork.id) == 0
    assert await filled.get_items() == said("a", "b", "c")


async def test_the_sdks_compaction_starts_a_window_and_keeps_the_history(filled, session):
    await compacting(filled).run_compaction({"force": True})
    await filled.add_items(said("d"))
    assert await filled.get_items() == COMPACTED + said("d")
    assert [entry.data for entry in await session.history()] == said("a", "b", "c", "d")


@pytest.mark.parametrize(("limit", "kept"), [(None, []), (1, said("a", "b"))])
async def test_automatic_compaction_replaces_what_the_model_saw(filled, session, limit, kept):
    wrapped = compacting(
        TreeSession(session, {"limit": limit}), should_trigger_compaction=lambda _: True
    )
    await Runner.run(scripted([assistant_message("ok")]), "d", session=wrapped)
    assert await filled.get_items() == kept + COMPACTED
    assert len(await session.history()) == 5


async def test_automatic_compaction_gives_way_to_another_writer(filled):
    wrapped = compacting(
        filled, lambda: filled.add_items(said("late")), should_trigger_compaction=lambda _: True
    )
    await Runner.run(scripted([assistant_message("ok")]), "d", session=wrapped)
    items = await filled.get_items()
    assert (len(items), items[-1:]) == (6, said("late"))


CRASH = """
import asyncio, os, sys, sessiontree
from sessiontree.storage.head import Head
from tests.adapters.test_openai_agents import TreeSession, compacting

async def main():
    async with sessiontree.open(sys.argv[1]) as repo:
        append = Head.append
        Head.append = lambda *args, **kwargs: (append(*args, **kwargs), os._exit(9))
        await compacting(TreeSession(await repo.get(sys.argv[2]))).run_compaction({"force": True})

asyncio.run(main())
"""


async def test_a_crash_in_the_sdks_compaction_leaves_the_old_context(filled, path, pytestconfig):
    command = [sys.executable, "-c", CRASH, path, filled.session_id]
    assert subprocess.run(command, cwd=pytestconfig.rootpath, check=False).returncode == 9
    assert await filled.get_items() == said("a", "b", "c")


async def test_it_works_under_the_sdks_encryption(tree, session):
    secret = EncryptedSession("id", tree, encryption_key="key")
    await secret.add_items(said("zebra", "b"))
    assert (await secret.pop_item(), await secret.get_items()) == (said("b")[0], said("zebra"))
    assert b"zebra" not in (await session.leaf()).body


async def test_json_that_is_no_item_is_left_out_of_a_request(tree, session):
    await tree.add_items([*said("a"), {"no": "item"}])
    assert (await session.context()).render("openai-responses") == {"input": said("a")}


async def blank_the_last(session):
    await session.repository.redact((await session.leaf()).entry_id)


async def exclude_the_last(session):
    await session.exclude((await session.leaf()).entry_id)


async def pin_and_compact(session):
    await session.pin((await session.history())[0].entry_id)
    await session.add_facts("it rains")
    await session.compact(lambda prompt: "so far", keep_last=0)


@pytest.mark.parametrize(
    ("change", "count"),
    [
        (lambda s: s.append(Message.assistant("Looking.", ToolCall("c1", "ls", {}))), 5),
        (lambda s: s.append_custom({"app": 1}), 3),
        (lambda s: s.compact(lambda prompt: "so far", keep_last=1), 2),
        (lambda s: s.start_window(said("x", "y"), format="openai-responses"), 2),
        (lambda s: s.set_clip(Clip(max_content_bytes=500)), 3),
        (lambda s: s.truncate(1), 1),
        (blank_the_last, 3),
        (exclude_the_last, 2),
        (pin_and_compact, 3),
    ],
)
async def test_after_a_direct_change_pop_removes_exactly_the_visible_tail(filled, change, count):
    await change(filled.session)
    items = await filled.get_items()
    assert len(items) == count
    while items:
        assert await filled.get_items(2) == items[-2:]
        assert await filled.pop_item() == items.pop()
        assert await filled.get_items() == items
    assert await filled.pop_item() is None


async def test_one_item_in_place_of_a_list_is_refused(session):
    with pytest.raises(InvalidInputError, match="items must be a list"):
        await TreeSession(session).add_items({"role": "user", "content": "Hi"})
    assert await session.history() == []
