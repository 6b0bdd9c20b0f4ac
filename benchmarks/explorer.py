"""How long an explorer page takes to write and to become usable, and how large it is.

scripts/bench explorer [MESSAGES]
"""

import asyncio
import base64
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.async_api import async_playwright

import sessiontree
from benchmarks.harness import USING_REAL, duration, heading, items, row
from sessiontree import Image, Message, ToolCall
from sessiontree.explorer import write_explorer

REPLY = """\
The **parser** stops at line {n}, because `read_header` expects a length:

1. Check the first four bytes.
2. See [the format](https://example.com/format/{n}).
"""
CODE = """
```python
def read_header(file, limit={n}):
    size = int.from_bytes(file.read(4), "big")  # network order
    return file.read(min(size, limit))
```
"""


def turn(n):
    """A prompt and a reply in Markdown. Every fourth has code, and no two are equal."""
    reply = REPLY + CODE * (n % 4 == 0)
    return [Message.user(f"Why does file {n} not load?"), Message.assistant(reply.format(n=n))]


def agent(session, count):
    """Compacted every 500 items, as a real session of this length has to be."""
    everything = items(count)
    for start in range(0, count, 500):
        session.compact(lambda prompt: "The work so far.", keep_last=20)
        session.extend(everything[start : start + 500], format="openai-responses")


def chain(session, count):
    session.extend(message for n in range(count // 2) for message in turn(n))


def regenerated(session, count):
    for n in range(count // 3):
        prompt, _ = session.extend(turn(n))
        session.append(Message.assistant(f"Try file {n} again."), parent=prompt.entry_id)


def siblings(session, count):
    prompt = session.append(Message.user("Name a number."))
    for n in range(count - 1):
        session.append(Message.assistant(f"*{n}*"), parent=prompt.entry_id)


def forks_of_forks(session, count):
    for n in range(count // 10):
        session.extend(message for k in range(5) for message in turn(5 * n + k))
        session = session.fork()


def huge_parts(session, count):
    """For 10,000: four tool outputs of 10 MB and four images of 5 MB."""
    rng = random.Random(0)
    for n in range(max(1, count // 2500)):
        image = Image(base64.b64encode(rng.randbytes(5_000_000)).decode(), mime_type="image/png")
        call = Message.assistant(ToolCall(f"c{n}", "cat", {"path": "build.log"}))
        output = Message.tool(f"c{n}", "compiling module\n" * 600_000)
        session.extend([Message.user("Look.", image), call, output])


SHAPES = {
    f"Agent session ({'real' if USING_REAL else 'generated'} items)": agent,
    "One chain of Markdown": chain,
    "Siblings": siblings,
    "10 MB outputs, 5 MB images": huge_parts,
    "Forks of forks": forks_of_forks,
    "A regenerate at every turn": regenerated,
}


def write(folder, build, count):
    with sessiontree.open_sync(folder / "chat.db") as repo:
        session = repo.create()
        repo.atomic(lambda inside: build(inside.get(session.id), count))
    with sessiontree.open_sync(folder / "chat.db") as repo:
        start = time.perf_counter()
        write_explorer(repo, repo.get(session.id), folder / "page.html")
        return time.perf_counter() - start


async def use(browser, file):
    """The time from opening the page until it has answered a key, and then that of the slowest
    of comparing, opening the model's view and finding."""
    page = await browser.new_page()

    async def answer(key):
        await page.keyboard.press(key)
        await page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    start = time.perf_counter()
    await page.goto(file.as_uri())
    await answer("k")
    await page.wait_for_selector(".selected")
    usable, slowest = time.perf_counter() - start, 0
    for keys in (["c"], ["m"], ["/", "e", "Enter"]):
        start = time.perf_counter()
        for key in keys:
            await answer(key)
        slowest = max(slowest, time.perf_counter() - start)
    await page.close()
    return usable, slowest


async def main(largest):
    heading("Tree", "Messages", "Write", "Size", "Usable after", "Slowest action")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, build in SHAPES.items():
            for count in (largest // 10, largest):
                with tempfile.TemporaryDirectory() as folder:
                    writing, file = write(Path(folder), build, count), Path(folder) / "page.html"
                    size = f"{file.stat().st_size / 1e6:.1f} MB"
                    shown = "" if build is huge_parts else f"{count:,}"
                    row(
                        name,
                        shown,
                        duration(writing),
                        size,
                        *map(duration, await use(browser, file)),
                    )
    print("\nTargets for 10,000 messages: written in 3 s, usable within 2 s.")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
