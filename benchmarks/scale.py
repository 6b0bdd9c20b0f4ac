"""How each operation's time grows with the store, in each shape, through each interface.

scripts/bench scale [--sizes 1000 100000 1000000] [--shapes chain ...]
"""

import argparse
import asyncio
import inspect
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import sessiontree
from benchmarks.harness import duration, heading, race, row
from benchmarks.shapes import SHAPES, say
from sessiontree.adapters.openai_agents import TreeSession


def then(*steps):
    """One operation made of several calls, for either API."""

    async def run(store):
        for step in steps:
            if inspect.isawaitable(result := step(store)):
                await result

    return run


def go_back(store):
    return store.session.branch(store.leaf)


def with_new_id(store):
    return store.session.append(say(0), message_id=str(time.perf_counter_ns()))


def stream(session):
    with session.turn(), session.stream() as reply:
        reply.write("a")


# These return a fixed amount, so their time should not depend on the size of the store.
FIXED = {
    "newest page": lambda s: s.session.history(limit=50),
    "page in the middle": lambda s: s.session.history(limit=50, before=s.middle),
    "compacted context": lambda s: s.session.context(),
    "listing": lambda s: s.repo.sessions(limit=20),
    "get, info": then(lambda s: s.repo.get(s.session.id), lambda s: s.session.info()),
    "entry, siblings": then(
        lambda s: s.session.entry(s.middle), lambda s: s.session.siblings(s.middle)
    ),
    "common_ancestor": lambda s: s.session.common_ancestor(s.middle, s.leaf),
    "windows, status": then(lambda s: s.session.windows(), lambda s: s.session.status()),
    "fork": lambda s: s.session.fork(),
    "branch and back": then(lambda s: s.session.branch(s.middle), go_back),
    "truncate and back": then(lambda s: s.session.truncate(7), go_back),
    "pop and back": then(lambda s: s.session.pop(), go_back),
    "clear and back": then(lambda s: s.session.clear(), go_back),
    "edit and back": then(lambda s: s.session.edit(s.middle, say(0)), go_back),
    "adopt and back": then(lambda s: s.session.adopt(s.middle), go_back),
    "update, label": then(
        lambda s: s.session.update(title="T"), lambda s: s.session.label(s.middle, "L")
    ),
    "append": lambda s: s.session.append(say(0)),
    "append with an id": with_new_id,
    "update_last": lambda s: s.session.update_last("new"),
    "checkpoint": lambda s: s.session.checkpoint(time.perf_counter_ns(), [say(0)]),
    "turn and stream": lambda s: s.session.run(stream),
    "append, compact": then(
        lambda s: s.session.extend([say(0), say(1)]),
        lambda s: s.session.compact(lambda prompt: "Summary.", keep_last=2),
    ),
}

# These go through everything, so their time for each entry should not.
WHOLE = {
    "history": lambda s: s.session.history(),
    "outline": lambda s: s.session.outline(),
    "leaves": lambda s: s.session.leaves(),
    "usage": lambda s: s.session.usage(all_branches=True),
    "stats": lambda s: s.repo.stats(),
    "verify": lambda s: s.repo.verify(),
    "backup": lambda s: s.repo.backup(f"{s.repo.path}.copy"),
    "delete and scrub": lambda s: s.repo.delete(s.session.id),
}


def adapter(store):
    return TreeSession(store.session)


THROUGH_THE_ADAPTER = {
    "adapter: get_items(20)": lambda s: adapter(s).get_items(20),
    "adapter: get_items": lambda s: adapter(s).get_items(),
    "adapter: add, pop": then(
        lambda s: adapter(s).add_items([{"role": "user", "content": "Hi"}]),
        lambda s: adapter(s).pop_item(),
    ),
}


def command(*words):
    def run(store):
        names = {"SESSION": store.session.id, "ENTRY": store.middle}
        arguments = ["--db", store.repo.path, *(names.get(word, word) for word in words)]
        subprocess.run(
            [sys.executable, "-m", "sessiontree", *arguments], capture_output=True, check=True
        )

    return run


COMMANDS = ("list", "fork SESSION --at ENTRY", "show SESSION --context", "show SESSION --last 20")


def each(operation, stores):
    return (lambda _, store=store: operation(store) for store in stores)


def build(shape, size, file):
    with sessiontree.open_sync(file) as repo:
        session = shape(repo, size)
        history = session.history()
        session.keep_last(100)
        return session.id, history[len(history) // 2 + 7].entry_id


async def measure(shape, sizes, folder, stack):
    blocking, awaited = [], []
    for size in sizes:
        file = folder / f"{size}.db"
        session_id, middle = build(shape, size, file)
        # With no cache, every read goes to the file.
        repo = stack.enter_context(sessiontree.open_sync(file, cache_bytes=0))
        blocking.append(SimpleNamespace(repo=repo, session=repo.get(session_id), middle=middle))
        repo = await stack.enter_async_context(sessiontree.open(file, cache_bytes=0))
        awaited.append(
            SimpleNamespace(repo=repo, session=await repo.get(session_id), middle=middle)
        )
    heading(shape.__doc__, *(f"{size:,}" for size in sizes), "Growth", "Growth, async")
    for name, operation in FIXED.items():
        growths = []
        for stores in (awaited, blocking):
            for store, twin in zip(stores, blocking, strict=True):
                store.leaf = twin.session.leaf().entry_id
            times = await race(*each(operation, stores), rounds=15)
            growths.insert(0, f"{times[-1] / times[0]:.1f}x")
        row(name, *map(duration, times), *growths)
    for name, operation in THROUGH_THE_ADAPTER.items():
        times = await race(*each(operation, awaited), rounds=15)
        row(name, *map(duration, times), "", f"{times[-1] / times[0]:.1f}x")
    for words in COMMANDS:
        times = await race(*each(command(*words.split()), blocking), rounds=1)
        row(f"sessiontree {words}", *map(duration, times), f"{times[-1] / times[0]:.1f}x", "")
    for name, operation in WHOLE.items():
        times = await race(*each(operation, blocking), rounds=1)
        growth = times[-1] / sizes[-1] / (times[0] / sizes[0])
        row(name, *map(duration, times), f"{growth:.1f}x an entry", "")


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--shapes", nargs="+", default=[shape.__name__ for shape in SHAPES])
    options = parser.parse_args()
    for shape in (shape for shape in SHAPES if shape.__name__ in options.shapes):
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            await measure(shape, options.sizes, folder, stack)


if __name__ == "__main__":
    asyncio.run(main())
