"""Streaming, the cost of a compacted context, and how long a call holds up the event loop."""

import asyncio
import statistics
import tempfile
import time

import sessiontree
from benchmarks.harness import duration, heading, items, race, row
from benchmarks.shapes import fill

FORMAT = "openai-responses"


async def streaming(file):
    heading("Streaming", "Total", "Each chunk")
    async with sessiontree.open(file) as repo:
        for count in (1000, 10_000):
            start = time.perf_counter()
            async with (await repo.create()).stream() as reply:
                for _ in range(count):
                    await reply.write("a few words ")
            taken = time.perf_counter() - start
            row(f"{count:,} chunks, each synced", duration(taken), duration(taken / count))


async def compacted_context(file):
    sizes = 100, 100_000
    with sessiontree.open_sync(file, cache_bytes=0) as repo:
        sessions = [fill(repo.create(), size + 50) for size in sizes]
        for session in sessions:
            session.keep_last(50)
        times = await race(
            *(lambda _, s=s: s.context().render("anthropic") for s in sessions), rounds=200
        )
    heading("Compacted context, uncached", *(f"Behind {size:,} entries" for size in sizes))
    row("Read and render 50 messages", *map(duration, times))


async def longest_stall(call):
    """The longest that a task which only yields has to wait while `call` runs."""
    task, longest = asyncio.ensure_future(call), 0.0
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.0005)
        longest = max(longest, time.perf_counter() - start - 0.001)  # Timers round up to 1 ms.
    await task
    return max(longest, 0.0)


def from_context(use):
    async def call(repo, session):
        return use(await session.context())

    return call


async def stalls(file):
    transcript = items(1000)
    small = sessiontree.CompactionPolicy(max_tokens=50_000)
    calls = {
        "history()": lambda repo, session: session.history(),
        "outline()": lambda repo, session: session.outline(),
        **{
            f"context().render({format!r})": from_context(lambda c, f=format: c.render(f))
            for format in (FORMAT, "anthropic", "openai-chat")
        },
        "render('anthropic')": lambda repo, session: session.render("anthropic"),
        "context().tokens": from_context(lambda context: context.tokens),
        "context().messages": from_context(lambda context: context.messages),
        "context().items": from_context(lambda context: context.items),
        "context().pending_calls": from_context(lambda context: context.pending_calls),
        "extend() by 1,000": lambda repo, session: session.extend(transcript, format=FORMAT),
        "replace()": lambda repo, session: session.replace(transcript, format=FORMAT),
        "compact()": lambda repo, session: session.compact(lambda _: "Summary.", keep_last=10),
        "compact_if_needed()": lambda repo, s: s.compact_if_needed(lambda _: "Summary.", small),
        "prune()": lambda repo, session: session.prune(),
        "search()": lambda repo, session: repo.search("error"),
        "verify()": lambda repo, session: repo.verify(),
        "delete()": lambda repo, session: repo.delete(session.id),
    }
    heading("Call on 1,000 messages, nothing cached", "Longest stall of the event loop")
    for name, call in calls.items():
        longest = []
        for number in range(7):
            async with sessiontree.open(f"{file}-{len(name)}-{number}") as repo:
                session = await repo.create()
                await session.extend(transcript, format=FORMAT)
                longest.append(await longest_stall(call(repo, session)))
                await repo.delete(*(info.id for info in await repo.sessions()))
        row(f"`{name}`", duration(statistics.median(longest)))


async def main():
    for benchmark in (streaming, compacted_context, stalls):
        with tempfile.TemporaryDirectory() as folder:
            await benchmark(f"{folder}/store.db")


if __name__ == "__main__":
    asyncio.run(main())
