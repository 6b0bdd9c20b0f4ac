"""Writes that wait together share one commit."""

import asyncio
import threading

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage.connection import Connection
from tests.file.files import sql, texts, write_lock


@pytest.fixture
def before_commit(monkeypatch):
    """Functions to call just before each COMMIT."""
    hooks, attempt = [], Connection.attempt

    def hooked(db, statement):
        for hook in hooks if statement == "COMMIT" else ():
            hook(db)
        return attempt(db, statement)

    monkeypatch.setattr(Connection, "attempt", hooked)
    return hooks


async def queue_together(repo, *writes):
    with write_lock(repo.path):
        tasks = [asyncio.create_task(write) for write in writes]
        await asyncio.sleep(0)
    return asyncio.gather(*tasks, return_exceptions=True), tasks


async def test_waiting_writes_share_one_commit_in_their_order(repo, session, before_commit):
    commits = []
    before_commit.append(commits.append)
    results, _ = await queue_together(repo, *(session.append(Message.user(t)) for t in "abcdef"))
    assert await results == await session.history()
    assert len(commits) == 1


async def test_a_failing_write_is_undone_alone(repo, session):
    def fail_midway(inner):
        inner.get(session.id).append(Message.user("undone"))
        raise KeyError("the app's own")

    results, _ = await queue_together(
        repo,
        session.append(Message.user("a")),
        repo.atomic(fail_midway),
        session.append(Message.user("stale"), expected_leaf=None),
        session.append(Message.user("b")),
    )
    first, own, stale, last = await results
    assert (type(own), type(stale)) == (KeyError, errors.ConflictError)
    assert await session.history() == [first, last]


async def test_no_write_is_acknowledged_or_seen_before_the_commit(repo, session, before_commit):
    reached, go_on = threading.Event(), threading.Event()
    before_commit.append(lambda db: (reached.set(), go_on.wait(60)))
    results, tasks = await queue_together(repo, *(session.append(Message.user(t)) for t in "abc"))
    await asyncio.to_thread(reached.wait, 60)
    seen, acknowledged = await session.history(), [task for task in tasks if task.done()]
    go_on.set()
    assert seen == acknowledged == []
    await results
    assert sql(repo.path, "SELECT count(*) FROM entries") == [(3,)]


async def test_a_commit_that_fails_fails_all_of_its_writes(repo, session, before_commit):
    before_commit.append(lambda db: db.execute("SELECT * FROM nowhere"))
    results, _ = await queue_together(repo, *(session.append(Message.user(t)) for t in "abc"))
    assert [type(result) for result in await results] == [errors.StoreError] * 3
    before_commit.clear()
    await session.append(Message.user("d"))
    assert texts(await session.history()) == ["d"]


async def test_more_writes_than_one_commit_takes_all_land(repo, session):
    appends = (session.append(Message.user(str(number))) for number in range(1200))
    results, _ = await queue_together(repo, *appends)
    assert await results == await session.history()


@pytest.mark.parametrize("error", [SystemExit, asyncio.CancelledError, StopIteration])
async def test_an_unusual_exception_in_a_transaction_leaves_nobody_waiting(repo, session, error):
    def fail(inner):
        inner.create("undone")
        raise error

    results, _ = await queue_together(repo, repo.atomic(fail), session.append(Message.user("a")))
    failure, entry = await results
    assert isinstance(failure, (sessiontree.SessionTreeError, RuntimeError))
    assert await session.history() == [entry]
    assert len(await repo.sessions()) == 1
