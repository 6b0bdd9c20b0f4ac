"""The core operations beside the OpenAI Agents SDK's stores. Both sides sync every commit."""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import aiosqlite
import msgspec
from agents import SQLiteSession
from agents.extensions.memory import AdvancedSQLiteSession

import sessiontree
from benchmarks.harness import USING_REAL, compare, heading, items, race, row

FORMAT = "openai-responses"
ITEMS = items(1000)
BLOCK = 50
INSERT = "INSERT INTO items VALUES (?)"


def block(number):
    return ITEMS[number * BLOCK % 1000 :][:BLOCK]


def bare_file(folder, rows=()):
    """The floor: one table of JSON, with no ids, links or checks."""
    with closing(sqlite3.connect(folder / "bare.db")) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE items (body)")
        db.executemany(INSERT, [(msgspec.json.encode(item),) for item in rows])
    return folder / "bare.db"


def with_floor(work, times, target):
    ours, floor, peer = times
    compare(work, ours, peer, target)
    compare("(its floor)", floor, peer)


def peer_append(peer):
    async def append(number):
        for item in block(number):
            await peer.add_items([item])

    return append


async def append_async(folder, repo, peer):
    session = await repo.create()

    async def ours(number):
        for item in block(number):
            await session.append(item, format=FORMAT)

    async def floor(number):
        for item in block(number):
            await bare.execute_fetchall(INSERT, (msgspec.json.encode(item),))

    async with aiosqlite.connect(bare_file(folder), isolation_level=None) as bare:
        times = await race(ours, floor, peer_append(peer), rounds=120, mean=True)
    with_floor("Durable append, one task", [time / BLOCK for time in times], 1.2)


async def append_sync(folder, repo, peer):
    with sessiontree.open_sync(folder / "sync.db") as blocking:
        session = blocking.create()

        def ours(number):
            for item in block(number):
                session.append(item, format=FORMAT)

        def floor(number):
            for item in block(number):
                bare.execute(INSERT, (msgspec.json.encode(item),))

        with closing(sqlite3.connect(bare_file(folder), isolation_level=None)) as bare:
            times = await race(ours, floor, peer_append(peer), rounds=120, mean=True)
    with_floor("Durable append, sync API", [time / BLOCK for time in times], 2)


async def append_after_opening(folder, repo, peer):
    """A store opens with an empty WAL, which these commits lengthen."""
    count, rounds = 200, 20
    repos = [await sessiontree.open(folder / f"async{n}.db") for n in range(rounds)]
    blocking = [sessiontree.open_sync(folder / f"sync{n}.db") for n in range(rounds)]
    peers = [SQLiteSession("chat", folder / f"peer{n}.db") for n in range(rounds)]
    sessions = [(await a.create(), b.create()) for a, b in zip(repos, blocking, strict=True)]
    for other in peers:
        await other.add_items(ITEMS[:1])  # It has its connection, as ours have.

    async def ours(number):
        for item in ITEMS[:count]:
            await sessions[number][0].append(item, format=FORMAT)

    def ours_sync(number):
        for item in ITEMS[:count]:
            sessions[number][1].append(item, format=FORMAT)

    async def theirs(number):
        for item in ITEMS[:count]:
            await peers[number].add_items([item])

    async def close(number):
        await repos[number].close()
        blocking[number].close()
        peers[number].close()

    times = await race(ours, ours_sync, theirs, rounds=rounds, mean=True, after=close)
    for name, time in zip(("one task", "sync API"), times, strict=False):
        compare(f"The first {count} appends after opening, {name}", time / count, times[2] / count)


async def append_from_32_tasks(folder, repo, peer):
    sessions = [await repo.create() for _ in range(32)]
    peers = [SQLiteSession(f"task-{n}", peer.db_path) for n in range(32)]

    async def append(session, number):
        for item in block(number):
            await session.append(item, format=FORMAT)

    times = await race(
        lambda number: asyncio.gather(*(append(s, number + n) for n, s in enumerate(sessions))),
        lambda number: asyncio.gather(*(peer_append(p)(number + n) for n, p in enumerate(peers))),
        rounds=6,
        mean=True,
    )
    compare("32 tasks appending at once", *(time / BLOCK / 32 for time in times), 8)
    for other in peers:
        other.close()


def agent_turn(target_format):
    async def benchmark(folder, repo, peer):
        session = await repo.create()

        async def ours(number):
            request = (await session.context()).render(target_format)
            await session.extend(ITEMS[4 * number :][:4], format=FORMAT)
            return request

        async def theirs(number):
            request = await peer.get_items()
            await peer.add_items(ITEMS[4 * number :][:4])
            return request

        times = await race(ours, theirs, rounds=250, mean=True)
        compare(f"Agent turn up to 1,000, rendered as {target_format}", *times, 3)

    return benchmark


async def history_again(folder, repo, peer):
    session = await filled(repo, peer)

    async def decoded(_):
        return [entry.data for entry in await session.history()]

    ours, with_data, theirs = await race(
        lambda _: session.history(), decoded, lambda _: peer.get_items(), rounds=100
    )
    compare("`history()` again, 1,000 messages", ours, theirs, 20)
    compare("The same, decoding each entry's `data`", with_data, theirs)


async def first_render(folder, repo, peer):
    await filled(repo, peer)
    await repo.close()
    peer.close()
    rounds = 60
    repos = [await sessiontree.open(repo.path) for _ in range(rounds)]
    peers = [SQLiteSession(peer.session_id, peer.db_path) for _ in range(rounds)]

    sessions = [await opened.get("chat") for opened in repos]
    file = bare_file(folder, ITEMS)
    bare = [await aiosqlite.connect(file) for _ in range(rounds)]

    async def ours(number):
        return (await sessions[number].context()).render(FORMAT)

    async def floor(number):
        rows = await bare[number].execute_fetchall("SELECT body FROM items")
        return [msgspec.json.decode(body) for (body,) in rows]

    async def close(number):
        await repos[number].close()
        await bare[number].close()
        peers[number].close()

    times = await race(ours, floor, lambda n: peers[n].get_items(), rounds=rounds, after=close)
    with_floor("First render after opening, 1,000 messages", times, 1.5)


async def fork(folder, repo, peer):
    peer = AdvancedSQLiteSession(session_id="a", db_path=folder / "tree.db", create_tables=True)
    session = await filled(repo, peer)
    await peer.add_items([{"role": "user", "content": "Go on."}])
    last_turn = (await peer.get_conversation_turns())[-1]["turn"]
    # Branching moves a handle to the new branch, so each round has a handle of its own.
    peers = [AdvancedSQLiteSession(session_id="a", db_path=peer.db_path) for _ in range(60)]
    times = await race(
        lambda _: session.fork(),
        lambda number: peers[number].create_branch_from_turn(last_turn, f"branch-{number}"),
        rounds=len(peers),
    )
    compare("Fork at 1,000 messages, against `AdvancedSQLiteSession`", *times, 15)
    for other in (peer, *peers):
        other.close()


async def file_size(folder, repo, peer):
    await filled(repo, peer)
    await repo.close()
    peer.close()
    ours, theirs = repo.path.stat().st_size, Path(peer.db_path).stat().st_size
    verdict = "at most 1.25x" + " (missed)" * (ours > 1.25 * theirs)
    row("File size", f"{ours >> 10} KiB", f"{theirs >> 10} KiB", f"{ours / theirs:.2f}x", verdict)


async def filled(repo, peer):
    session = await repo.create("chat")
    await session.extend(ITEMS, format=FORMAT)
    await peer.add_items(ITEMS)
    return session


BENCHMARKS = [
    append_async,
    append_sync,
    append_after_opening,
    append_from_32_tasks,
    *map(agent_turn, (FORMAT, "anthropic", "openai-chat")),
    history_again,
    first_render,
    fork,
    file_size,
]


async def main(benchmarks=BENCHMARKS):
    print("Input:", "a real Codex session" if USING_REAL else "generated items")
    heading("Work", "sessiontree", "Peer", "Ratio", "Target")
    for benchmark in benchmarks:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            peer = SQLiteSession("chat", folder / "peer.db")
            async with sessiontree.open(folder / "ours.db") as repo:
                await benchmark(folder, repo, peer)
            peer.close()


if __name__ == "__main__":
    asyncio.run(main())
