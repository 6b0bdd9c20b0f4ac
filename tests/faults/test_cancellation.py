"""Cancellation at every await, and event loops that go away."""

import asyncio
import gc
import sqlite3
import threading
import time
import types
from contextlib import closing
from itertools import count

import psutil
import pytest

import sessiontree
from sessiontree import Message, runners
from sessiontree.runners import AsyncRunner

BATCH = ["a", "b", "c"]
messages = [Message.user(text) for text in BATCH]


@types.coroutine
def cancelling(coroutine, at, again, delay):
    """Cancel at one await, and maybe at each later one. A delay lets the worker get ahead."""
    step, value = coroutine.send, None
    for number in count():
        try:
            future = step(value)
        except StopIteration:
            return
        if number == at or (again and number > at):
            time.sleep(delay)
            asyncio.current_task().cancel()
        try:
            step, value = coroutine.send, (yield future)
        except asyncio.CancelledError as error:
            step, value = coroutine.throw, error


async def was_cancelled(coroutine, *how):
    async def run():
        await cancelling(coroutine, *how)

    task = asyncio.create_task(run())
    await asyncio.wait([task], timeout=60)
    return task.cancelled() or task.result()


async def cancel_everywhere(attempt):
    for again, delay in [(False, 0), (False, 0.01), (True, 0), (True, 0.01)]:
        for at in count():
            if not await attempt(at, again, delay):
                assert at, "it was never cancelled"
                break


async def extend(repo, session, done):
    await session.extend(messages)
    done += BATCH


async def transaction(repo, session, done):
    async with session.transaction() as tx:
        for message in messages:
            tx.append(message)
            await asyncio.sleep(0)
    done += BATCH


async def atomic(repo, session, done):
    await repo.atomic(lambda inner: [inner.get(session.id).append(m) for m in messages])
    done += BATCH


async def stream(repo, session, done):
    async with session.stream() as reply:
        for text in BATCH:
            await reply.write(text)
            done.append(text)


async def turn(repo, session, done):
    async with session.turn():
        await extend(repo, session, done)


async def compact(repo, session, done):
    await extend(repo, session, done)
    await session.compact(lambda prompt: "A summary.", keep_last=1)


async def upkeep(repo, session, done):
    await extend(repo, session, done)
    await repo.search("a")
    await repo.delete((await session.fork()).id)
    await repo.verify()


async def cancel_operation(repo, operation):
    async def attempt(*how):
        session, done = await repo.create(), []
        cancelled = await was_cancelled(operation(repo, session, done), *how)
        await repo.atomic(lambda inner: None)  # Waits for the writes that are under way.
        with sessiontree.open_sync(repo.path, timeout=5) as other:
            other.create()
        history = await session.history()
        stored = "".join(entry.message.text for entry in history)
        assert stored.startswith("".join(done))
        assert stored in (["", "a", "ab", "abc"] if operation is stream else ["", "abc"])
        if operation is stream and stored in ("a", "ab"):
            assert history[0].message.interrupted
        assert (await session.status()).state == "idle"
        assert await session.drafts() == []
        return cancelled

    await cancel_everywhere(attempt)


@pytest.mark.parametrize("operation", [extend, transaction, atomic, stream, turn, compact, upkeep])
async def test_a_cancelled_write_is_whole_or_absent_and_leaves_no_lock(repo, operation):
    await cancel_operation(repo, operation)


async def test_cancelling_strands_a_transaction_that_takes_several_hops(repo, monkeypatch):
    async def write_in_hops(self, job, firm=False):
        with self.database._writer.lock:
            db = self.database._idle(self.database._writer)
        worker = self._worker("writer")
        await runners._post(worker, lambda: db.execute("BEGIN IMMEDIATE"))
        value = await runners._post(worker, lambda: job(db))
        await runners._post(worker, lambda: db.execute("COMMIT"))
        return value

    monkeypatch.setattr(AsyncRunner, "write", write_in_hops)
    with pytest.raises(sessiontree.SessionTreeError, match="inside a transaction"):
        await cancel_operation(repo, extend)


def leftovers(path, threads_before, patience=20):
    """The threads and open files that have not gone away."""
    deadline = time.monotonic() + patience
    while True:
        files = [f.path for f in psutil.Process().open_files() if f.path.startswith(str(path))]
        left = [*files, *(set(threading.enumerate()) - threads_before)]
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(0.01)


@pytest.fixture
def no_collector():
    gc.disable()  # It would close what was leaked.
    yield
    gc.enable()


async def test_cancelled_opens_and_closes_leave_nothing_open(path, no_collector):
    threads = set(threading.enumerate())

    async def use(key, done):
        async with sessiontree.open(path) as repo:
            done.append((await repo.create(key)).id)

    async def attempt(*how):
        done = []
        cancelled = await was_cancelled(use(str(how), done), *how)
        assert leftovers(path, threads) == []
        with sessiontree.open_sync(path, timeout=0) as repo:
            assert [repo.get(str(how)).id for _ in done] == done
        return cancelled

    await cancel_everywhere(attempt)


async def cancel_opens(path):
    async def wait_for(opening):
        await opening

    openings = [sessiontree.open(path) for _ in range(100)]
    tasks = [asyncio.create_task(wait_for(opening)) for opening in openings]
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert all(task.cancelled() for task in tasks)
    return openings


async def test_a_hundred_cancelled_opens_leave_nothing_open(path, no_collector):
    threads = set(threading.enumerate())
    _kept = await cancel_opens(path)
    assert leftovers(path, threads) == []


async def test_cancelled_opens_leak_unless_they_close(path, monkeypatch):
    threads = set(threading.enumerate())
    with monkeypatch.context() as patch:
        patch.setattr(AsyncRunner, "close_soon", lambda self: None)
        openings = await cancel_opens(path)
    assert leftovers(path, threads, patience=0.2)
    for opening in openings:
        await opening.__aexit__()


async def test_a_write_cancelled_while_it_waits_for_the_lock_never_lands(repo, session):
    with closing(sqlite3.connect(repo.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(session.append(Message.user("late")), 0.05)
    await session.append(Message.user("next"))
    assert [entry.message.text for entry in await session.history()] == ["next"]


def close_a_loop_in_mid_write(path):
    async def start():
        return await sessiontree.open(path)

    def hold(inner):
        inner.get("chat").extend(messages)
        running.set()
        assert loop_is_closed.wait(60)

    async def begin():
        await repo.create("chat")
        tasks.append(asyncio.create_task(repo.atomic(hold)))
        tasks.append(asyncio.create_task(repo.snapshot(lambda view: loop_is_closed.wait(60))))
        await asyncio.to_thread(running.wait)

    async def go_on(patience):
        async with asyncio.timeout(patience):
            await (await repo.get("chat")).append(Message.user("d"))
            history = await (await repo.get("chat")).history()
            await repo.close()
        return [entry.message.text for entry in history]

    running, loop_is_closed, tasks = threading.Event(), threading.Event(), []
    repo, loop = asyncio.run(start()), asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # It would report the tasks that are left.
    loop.run_until_complete(begin())
    loop.close()
    loop_is_closed.set()
    return go_on


def test_a_loop_closed_in_mid_write_leaves_the_repository_usable(path):
    assert asyncio.run(close_a_loop_in_mid_write(path)(60)) == [*BATCH, "d"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_closed_loop_kills_a_worker_that_is_given_its_futures(path, monkeypatch):
    def post_as_aiosqlite_does(worker, work):
        future = asyncio.get_running_loop().create_future()
        worker._tx.put_nowait((future, work))
        return future

    monkeypatch.setattr(runners, "_post", post_as_aiosqlite_does)
    with pytest.raises(TimeoutError):
        asyncio.run(close_a_loop_in_mid_write(path)(0.5))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stage", ["opening", "inside"])
def test_a_task_dropped_with_its_loop_releases_the_file(path, stage):
    async def use():
        async with sessiontree.open(path) as repo:
            session = await repo.create("chat")
            async with session.turn(), session.stream() as reply:
                await reply.write("partial")
                inside.set()
                await asyncio.Event().wait()

    threads, inside, loop = set(threading.enumerate()), asyncio.Event(), asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    task = loop.create_task(use())
    if stage == "opening":
        loop.stop()  # after one step
        loop.run_forever()
    else:
        loop.run_until_complete(inside.wait())
    loop.close()
    task.get_coro().close()  # as the collector would
    assert leftovers(path, threads) == []
    if stage == "inside":
        with sessiontree.open_sync(path) as repo:
            assert [entry.message.text for entry in repo.get("chat").history()] == ["partial"]


def test_one_repository_serves_successive_and_simultaneous_loops(path):
    async def start():
        return await (repo := await sessiontree.open(path)).create(), repo

    async def append(name):
        await asyncio.gather(*(session.append(Message.user(f"{name} {i}")) for i in range(20)))

    session, repo = asyncio.run(start())
    threads = [threading.Thread(target=asyncio.run, args=[append(n)], daemon=True) for n in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    texts = [entry.message.text for entry in asyncio.run(session.history())]
    asyncio.run(repo.close())
    for name in "abcd":
        assert [text for text in texts if text[0] == name] == [f"{name} {i}" for i in range(20)]
