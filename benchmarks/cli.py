"""The command's start-up, and `tree` on large trees."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import sessiontree
from benchmarks.harness import duration, heading, race, row
from sessiontree import Message
from sessiontree.transfer import NewEntry, Transfer

BASELINE = ("-c", "import asyncio, sqlite3, click, rich.table")
TREES = {  # The parent of entry n, and the number of entries.
    "100,000 entries in a line": (lambda n: n - 1, 100_000),
    "10,000 siblings": (lambda n: 0, 10_001),
    "A regenerate at each of 10,000 turns": (lambda n: n - 2 + n % 2, 20_001),
}


def python(folder, *arguments):
    """Run with compiled bytecode at hand, as after an install, and with a terminal for output."""
    env = os.environ | {"PYTHONPYCACHEPREFIX": f"{folder}/pyc", "PYTHONDONTWRITEBYTECODE": ""}
    ours, theirs = os.openpty()
    with subprocess.Popen([sys.executable, *arguments], stdout=theirs, stderr=theirs, env=env) as p:
        os.close(theirs)
        with suppress(OSError):
            while os.read(ours, 65536):
                pass
    os.close(ours)
    assert p.returncode == 0


def fill(repo):
    for number in range(10_000):
        repo.create(title=f"Session number {number}").append(Message.user("Hello."))


def plant(repo, key, parent_of, count):
    body = b'{"role": "user", "content": "Hello."}'
    entries = (
        NewEntry(
            "message",
            "openai-chat",
            body,
            "user",
            entry_id=f"{key}:{n}",
            parent_entry_id=f"{key}:{parent_of(n)}" if n else None,
        )
        for n in range(count)
    )
    repo.merge(Transfer(entries=entries, leaf_id=f"{key}:{count - 1}", key=key))


async def main(folder):
    path = Path(folder, "cli.db")
    with sessiontree.open_sync(path) as repo:
        for key, shape in TREES.items():
            plant(repo, key, *shape)
        repo.atomic(fill)
    command = partial(python, folder, "-m", "sessiontree", "--db", path)
    ours, baseline = await race(
        lambda _: command("list"), lambda _: python(folder, *BASELINE), rounds=31
    )
    heading("Work", "sessiontree", "The imports alone", "Ratio", "Target")
    verdict = "at most 2x" + " (missed)" * (ours > 2 * baseline)
    times = duration(ours), duration(baseline), f"{ours / baseline:.2f}x"
    row("`list`, of 10,000 sessions", *times, verdict)

    heading("`tree`", "Time")
    for key in TREES:
        start = time.perf_counter()
        command("tree", key)
        row(key, duration(time.perf_counter() - start))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder))
