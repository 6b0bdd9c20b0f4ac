"""`os.fork` while a store is open. Each scene plays in a child, so that pytest never forks."""

import asyncio
import os
import signal
import threading
import time
import traceback
import warnings
from itertools import count
from pathlib import Path

import pytest

import sessiontree
from sessiontree import Message
from sessiontree.storage.lane import Lane
from tests.faults import children, unprotected


def fork(work):
    """Start `work` in a fork. The function that this returns waits for it to succeed."""
    warnings.simplefilter("ignore", DeprecationWarning)  # Forking with threads is the point.
    if (pid := os.fork()) == 0:
        signal.alarm(20)
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def join():
        assert os.waitpid(pid, 0)[1] == 0, "the fork failed or hung"

    return join


def stored(path):
    with sessiontree.open_sync(path) as repo:
        return [entry.message.text for entry in repo.get("chat").history()]


class Signal:
    def __init__(self):
        self._read, self._write = os.pipe()

    def set(self):
        os.write(self._write, b"x")

    def wait(self):
        os.read(self._read, 1)


def outlive_the_parent(path, inherit, protection=None):
    unprotected.switch_off(protection)
    opened, closed = Signal(), Signal()
    repo = sessiontree.open_sync(path)
    repo.create("chat").append(Message.user("before"))

    def work():
        session = (repo if inherit else sessiontree.open_sync(path)).get("chat")
        session.append(Message.user("first"))
        opened.set()
        closed.wait()
        session.append(Message.user("second"))

    join = fork(work)
    opened.wait()
    repo.get("chat").append(Message.user("parent"))
    repo.close()
    closed.set()
    join()
    return stored(path)


@pytest.mark.parametrize("inherit", [True, False], ids=["inherited", "opened anew"])
def test_a_fork_keeps_its_writes_when_its_parent_closes(path, inherit):
    assert children.run(outlive_the_parent, path, inherit) == [
        "before",
        "first",
        "parent",
        "second",
    ]


def closing_before_a_fork(patch):
    patch.setattr(Lane, "_before_fork", lambda self: None)


@pytest.mark.parametrize("inherit", [True, False], ids=["inherited", "opened anew"])
def test_a_fork_loses_them_if_it_inherits_a_connection(path, inherit):
    assert "second" not in children.run(outlive_the_parent, path, inherit, closing_before_a_fork)


def inherit_an_async_repository(path):
    async def start():
        return await (repo := await sessiontree.open(path)).create("chat"), repo

    async def finish(text):
        await session.append(Message.user(text))
        assert (await session.history())[-1].message.text == text
        await repo.close()

    session, repo = asyncio.run(start())
    fork(lambda: asyncio.run(repo.close()))()
    fork(lambda: asyncio.run(finish("fork")))()
    asyncio.run(finish("parent"))
    return stored(path)


def test_a_fork_can_use_and_close_an_async_repository(path):
    assert children.run(inherit_an_async_repository, path) == ["fork", "parent"]


def fork_under_busy_threads(path):
    def keep_writing(name):
        for number in count():
            session.append(Message.user(f"{name} {number}"))
            acknowledged.append(f"{name} {number}")
            session.history(limit=5)
            sessiontree.open_sync(path).close()
            if stop.is_set():
                return

    acknowledged, stop = [], threading.Event()
    with sessiontree.open_sync(path) as repo:
        session = repo.create("chat")
        threads = [threading.Thread(target=keep_writing, args=[name]) for name in "abc"]
        for thread in threads:
            thread.start()
        try:
            for text in map(str, range(15)):
                fork(lambda text=text: session.append(Message.user(text)))()
                acknowledged.append(text)
        finally:
            stop.set()
            for thread in threads:
                thread.join()
    return sorted(acknowledged), sorted(stored(path))


def test_forking_under_busy_threads_loses_and_repeats_nothing(path):
    acknowledged, found = children.run(fork_under_busy_threads, path)
    assert found == acknowledged


def fork_while_a_thread_creates_a_store(path):
    exists, inside = Path.exists, threading.Event()

    def slow_exists(self):
        if not inside.is_set():
            inside.set()
            time.sleep(0.2)
        return exists(self)

    Path.exists = slow_exists
    thread = threading.Thread(
        target=lambda: sessiontree.open_sync(path.with_name("new.db")).close()
    )
    thread.start()
    inside.wait()
    fork(lambda: sessiontree.open_sync(path).create("chat").append(Message.user("fork")))()
    thread.join()
    return stored(path)


def test_a_fork_does_not_inherit_a_lock_that_another_thread_holds(path):
    assert children.run(fork_while_a_thread_creates_a_store, path) == ["fork"]
