"""Stores a made-up conversation in explorer-demo.db, and writes its page to explorer.html.

python examples/explorer_demo.py                             # then open explorer.html
python examples/explorer_demo.py docs/images/explorer.png    # also needs Playwright and Chromium
"""

import asyncio
import shutil
import sys
from pathlib import Path

import sessiontree
from sessiontree import Message, Reasoning, ToolCall
from sessiontree.explorer import write_explorer

CAUSE = """\
The test is right: `reserve` has a **race**. It reads the stock and writes it back in two steps, \
so two checkouts can both take the last item."""

ATOMIC = """\
Make the check and the write **one statement**, so that the database picks the winner:

```python
def reserve(db, sku: str, count: int) -> None:
    changed = db.execute(
        "UPDATE stock SET free = free - ? WHERE sku = ? AND free >= ?",
        (count, sku, count),
    ).rowcount
    if changed == 0:  # Someone else got there first.
        raise OutOfStock(sku)
```

This needs no lock, and holds across processes."""

LOCK = """\
Wrap the read and the write in a lock:

```python
with stock_lock:
    free = read_stock(db, sku)
    write_stock(db, sku, free - count)
```

It is a small change, but protects only **one process**."""

RESULTS = """\
It holds under load:

| Workers | Orders | Oversold |
|---|--:|--:|
| 1 | 5,000 | 0 |
| 32 | 160,000 | 0 |"""

SUMMARY = """\
`reserve` in `shop/stock.py` oversold, because it read and wrote the stock in two steps. It is now \
one conditional `UPDATE`, and the checkout tests pass."""


async def run_tool(session, name, output, **arguments):
    call_id = f"call_{(await session.info()).message_count}"
    await session.append(Message.assistant(ToolCall(call_id, name, arguments)))
    await session.append(Message.tool(call_id, output))


def test_log(count, verdict):
    return (
        "".join(f"tests/test_checkout.py::test_order[{n}] PASSED\n" for n in range(count)) + verdict
    )


async def converse(repo):
    """Returns the session, and the entry that the screenshot shows."""
    session = await repo.create(title="Fix the flaky checkout test")
    await session.append(Message.user("test_last_item fails one run in ten. Why?"))
    await session.set_model("example-model", input_limit=8000)
    await run_tool(session, "shell", test_log(240, "1 failed"), command="pytest --count 10")
    await run_tool(session, "read_file", "def reserve(db, sku, count): ...", path="shop/stock.py")
    await session.append(Message.assistant(CAUSE))
    question = await session.append(Message.user("How should we fix it? We run four workers."))

    lock = await session.append(Message.assistant(LOCK))
    await session.label(lock.entry_id, "rejected")
    await session.append(Message.user("Does that hold across workers?"))
    await session.append(Message.assistant("No: each worker has a lock of its own."))

    await session.branch(question.entry_id)
    thought = Reasoning("Four workers are four processes, so a lock in memory would not help.")
    fix = await session.append(Message.assistant(thought, ATOMIC))
    await session.label(fix.entry_id, "the fix")
    await run_tool(session, "edit_file", "1 hunk applied", path="shop/stock.py")
    await run_tool(session, "shell", test_log(240, "240 passed"), command="pytest --count 200")
    await session.append(Message.assistant("All 200 runs pass."))

    fork = await session.fork(title="Port it to PostgreSQL")
    await fork.append(Message.user("Would this work on PostgreSQL too?"))
    await fork.append(Message.assistant("Yes. The row lock of `UPDATE` does the same job."))

    await session.compact(lambda prompt: SUMMARY, keep_last=1)
    await session.append(Message.user("Now load-test it."))
    await run_tool(session, "shell", "order accepted\n" * 1400, command="python load.py")
    await session.append(Message.assistant(RESULTS))
    await session.compact(lambda prompt: f"{SUMMARY} A load test oversold nothing.", keep_last=1)
    ask = await session.append(Message.user("Write the commit message."))
    await session.append(Message.assistant("Fix a flaky test"))
    await session.edit(ask.entry_id, Message.user("Write it, and name the cause."))
    await session.append(Message.assistant("Reserve stock in one statement"))
    leaf = await session.leaf()

    await session.append(
        Message.assistant("Retry the test until it passes."), parent=question.entry_id
    )
    await session.branch(leaf.entry_id)
    return session, fix


async def screenshot(page_path, entry, picture):
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(
            viewport={"width": 1140, "height": 790}, device_scale_factor=2
        )
        await page.goto(f"{page_path.absolute().as_uri()}#entry={entry.entry_id}")
        await page.screenshot(path=picture)


async def main(picture=None):
    async with sessiontree.open("explorer-demo.db") as repo:
        session, fix = await converse(repo)
        await write_explorer(repo, session, "explorer.html")
    print("Wrote explorer.html")
    if picture:
        await screenshot(Path("explorer.html"), fix, picture)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
