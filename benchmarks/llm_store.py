"""The sync API beside the `LogStore` of `llm`, which is also a tree. Both sync every commit."""

import asyncio
import tempfile
from pathlib import Path

import llm
import sqlite_utils
from llm.logs import LogStore

import sessiontree
from benchmarks.harness import compare, heading, race
from benchmarks.shapes import fill, say


def their_message(number):
    return (llm.assistant if number % 2 else llm.user)(say(number).text)


async def measure(session, peer, size):
    fill(session, size)
    thread = peer.create_thread()
    tip = peer.append(thread, map(their_message, range(size)))
    for work, ours, theirs in (
        (
            "read every text",
            lambda _: [entry.message.text for entry in session.history()],
            lambda _: [message.parts[0].text for message in peer.thread_messages(thread)],
        ),
        ("fork", lambda _: session.fork(), lambda _: peer.fork(tip)),
        (
            "append",
            lambda number: session.append(say(number)),
            lambda number: peer.append(thread, [their_message(number)]),
        ),
    ):
        compare(f"`llm`: {work}, {size:,} messages", *await race(ours, theirs, rounds=30))


async def main():
    heading("Work", "sessiontree", "Peer", "Ratio", "Target")
    for size in (50, 1000, 10_000):
        with (
            tempfile.TemporaryDirectory() as name,
            sessiontree.open_sync(f"{name}/ours.db") as repo,
        ):
            database = sqlite_utils.Database(Path(name, "peer.db"))
            database.enable_wal()  # Its default, a rollback journal, is slower.
            await measure(repo.create(), LogStore(database), size)
            database.close()


if __name__ == "__main__":
    asyncio.run(main())
