"""Conversations to look at, and ways to read a page."""

import io
import json
import re
from types import SimpleNamespace

from sessiontree import Image, Message, ToolCall
from sessiontree.explorer import write_branch, write_explorer
from tests.support import said

PIXEL = Image(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
    mime_type="image/png",
)


def primes(repo):
    """Three answers to one question. The current branch takes the second, which has a fork."""
    session = repo.create(title="Primes")
    question, nine, _, _ = session.extend(said("Name a prime.", "nine", "Sure?", "No, sorry."))
    seven = session.append(Message.assistant("seven"), parent=question.entry_id)
    _, leaf = session.extend(said("Another?", "eleven"))
    fork = session.fork(at=seven.entry_id, title="Even ones")
    _, two = fork.extend(said("An even one?", "two"))
    session.append(Message.assistant("thirteen"), parent=question.entry_id)
    session.branch(leaf.entry_id)
    session.label(nine.entry_id, "wrong")
    return SimpleNamespace(session=session, fork=fork, nine=nine, seven=seven, two=two, leaf=leaf)


def tool_use(call_id, output, **details):
    call = Message.assistant(ToolCall(call_id, "read", {"path": f"{call_id}.txt"}))
    return [call, Message.tool(call_id, output, **details)]


def whole_html(session):
    write_explorer(session.repository, session, file := io.BytesIO())
    return file.getvalue().decode()


def shared_html(session, at=None):
    write_branch(session, file := io.BytesIO(), at)
    return file.getvalue().decode()


def data_of(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


async def texts(page, selector="main .prose"):
    return [text.strip() for text in await page.locator(selector).all_inner_texts()]


async def choose(page, words):
    await page.locator("#map .stop", has_text=words).click()


async def clipboard(page):
    await page.locator("#toast p").wait_for()
    return await page.evaluate("navigator.clipboard.readText()")
