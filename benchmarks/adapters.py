"""The adapters beside the frameworks' own SQLite stores. All sides sync every commit.

Pydantic AI's store is in a package that pins another version of Pydantic AI, so install it with
`pip install --no-deps pydantic-ai-harness==0.81.0`.
"""

import asyncio
import tempfile
from pathlib import Path

from agents import SQLiteSession
from pydantic_ai import messages as pai
from pydantic_ai.conversation import Conversation
from pydantic_ai_harness.conversation_store import SqliteConversationStore

import sessiontree
from benchmarks.harness import USING_REAL, compare, heading, items, race
from sessiontree import formats
from sessiontree.adapters.openai_agents import TreeSession
from sessiontree.adapters.pydantic_ai import TreeConversationStore

SIZES = (50, 1000, 10_000)
ITEMS = items(max(SIZES))


async def openai_agents(folder, size):
    path, slow_rounds = folder / "ours.db", 15 if size > 1000 else 41
    async with sessiontree.open(path) as repo:
        session = await repo.create()
        stores = TreeSession(session), SQLiteSession("peer", folder / "peer.db")
        for store in stores:
            await store.add_items(ITEMS[:size])

        async def measure(work, operation, rounds, target=1):
            times = await race(*(lambda n, s=s: operation(s, n) for s in stores), rounds=rounds)
            compare(f"{work}, {size:,}", *times, target)

        async def turn(store, number):
            await store.add_items(ITEMS[number * 4 :][:4])
            return await store.get_items()

        async def first_read(number):
            async with sessiontree.open(path) as fresh:
                return await TreeSession(await fresh.get(session.id)).get_items()

        async def peers_first_read(number):
            fresh = SQLiteSession("peer", folder / "peer.db")
            found = await fresh.get_items()
            fresh.close()
            return found

        times = await race(first_read, peers_first_read, rounds=slow_rounds)
        compare(f"Open, get_items and close, {size:,}", *times, 1)
        await measure("get_items", lambda store, n: store.get_items(), slow_rounds)
        await measure("get_items(20)", lambda store, n: store.get_items(20), 201)
        await measure("add_items of 1", lambda store, n: store.add_items([ITEMS[n]]), 201)
        await measure("pop_item", lambda store, n: store.pop_item(), 201)
        await measure(
            "Turn: add 4, read all", turn, min(slow_rounds, size // 4), 3 if size == 1000 else 1
        )
        assert await stores[0].get_items() == await stores[1].get_items()
        stores[1].close()

        full = [
            (TreeSession(await repo.create()), SQLiteSession(f"peer{n}", folder / "peer.db"))
            for n in range(5 if size > 1000 else 21)
        ]
        stores = 0, 1
        await measure(
            "add_items of all", lambda s, n: full[n][s].add_items(ITEMS[:size]), len(full)
        )
        await measure("clear_session", lambda s, n: full[n][s].clear_session(), len(full))
        for _, peer in full:
            peer.close()


def model_message(item):
    """The same conversation, as Pydantic AI would hold it."""
    message = formats.read("openai-responses", item)
    if results := message.tool_results:
        return pai.ModelRequest([pai.ToolReturnPart("tool", r.text, r.call_id) for r in results])
    if message.role != "assistant":
        return pai.ModelRequest([pai.UserPromptPart(message.text)])
    calls = [pai.ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls]
    return pai.ModelResponse(calls or [pai.TextPart(message.text)], model_name="model")


async def pydantic_ai(folder, size):
    slow_rounds = 7 if size > 1000 else 31
    messages = [model_message(item) for item in ITEMS[:size]]
    async with sessiontree.open(folder / "ours.db") as repo:
        stores = TreeConversationStore(repo), SqliteConversationStore(database=folder / "peer.db")
        held = {store: Conversation(messages=messages[:], conversation_id="c") for store in stores}
        for store in stores:
            await store.save(held[store])

        async def measure(work, operation, rounds, target=2):
            times = await race(*(lambda n, s=s: operation(s, n) for s in stores), rounds=rounds)
            compare(f"{work}, {size:,}", *times, target)

        new = {store: [model_message(item) for item in ITEMS[:404]] for store in stores}

        def save(store, number):
            held[store].messages += new[store][number * 4 :][:4]
            return store.save(held[store])

        await measure("load", lambda store, n: store.load("c"), slow_rounds)
        await measure("load(limit=20)", lambda store, n: store.load("c", limit=20), 101)
        await measure("fork", lambda store, n: store.fork("c"), slow_rounds)
        await measure("save of 4 more", save, 101)


async def main():
    print(f"Items: {'a real Codex session' if USING_REAL else 'generated'}")
    for run, peer in ((openai_agents, "SQLiteSession"), (pydantic_ai, "SqliteConversationStore")):
        heading("Work, messages", "sessiontree", peer, "Ratio", "Target")
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                await run(Path(folder), size)


if __name__ == "__main__":
    asyncio.run(main())
