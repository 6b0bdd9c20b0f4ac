"""The command's start-up. `scale` times the work of each command."""

import asyncio
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import sessiontree
from benchmarks.harness import duration, heading, race, row
from sessiontree import Message

BASELINE = ("-c", "import asyncio, sqlite3, click, rich.table")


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


async def main(folder):
    path = Path(folder, "cli.db")
    with sessiontree.open_sync(path) as repo:
        repo.atomic(fill)
    command = partial(python, folder, "-m", "sessiontree", "--db", path)
    ours, baseline = await race(
        lambda _: command("list"), lambda _: python(folder, *BASELINE), rounds=31
    )
    heading("Work", "sessiontree", "The imports alone", "Ratio", "Target")
    verdict = "at most 2x" + " (missed)" * (ours > 2 * baseline)
    times = duration(ours), duration(baseline), f"{ours / baseline:.2f}x"
    row("`list`, of 10,000 sessions", *times, verdict)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder))
