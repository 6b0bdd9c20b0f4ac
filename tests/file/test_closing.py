import asyncio
import gc
import inspect
import threading

import aiosqlite
import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage.worker import Worker
from tests.file.files import names, run_script, texts

FORGETFUL = {
    "sync": "session = sessiontree.open_sync(path).create('chat'); session.append(message)",
    "async": """
async def main():
    global repo
    repo = await sessiontree.open(path)
    await (await repo.create("chat")).append(message)
asyncio.run(main())
""",
    "with a write waiting for a lock": """
async def main():
    global repo, other
    repo = await sessiontree.open(path, timeout=600)
    session = await repo.create("chat")
    await session.append(message)
    other = sqlite3.connect(path)
    other.execute("BEGIN IMMEDIATE")
    asyncio.create_task(session.append(message))
    await asyncio.sleep(0.05)
asyncio.run(main())
""",
}


@pytest.mark.parametrize("kind", FORGETFUL)
def test_a_script_that_forgets_to_close_exits_with_its_writes_saved(path, kind):
    start = "import asyncio, sqlite3, sys, sessiontree\n"
    start += "path, message = sys.argv[1], sessiontree.Message.user('hello')\n"
    run_script(start + FORGETFUL[kind], path)
    with sessiontree.open_sync(path) as repo:
        assert texts(repo.get("chat").history()) == ["hello"]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
async def test_a_repository_that_is_dropped_ends_its_threads(path):
    before = set(threading.enumerate())
    await (await sessiontree.open(path)).create()
    threads = set(threading.enumerate()) - before
    assert threads
    for _ in range(1000):
        await asyncio.sleep(0.01)
        gc.collect()
        if not any(thread.is_alive() for thread in threads):
            return
    pytest.fail("the threads live on")


USES = {
    "read": lambda repo, session: session.history(),
    "write": lambda repo, session: session.append(Message.user("late")),
    "atomic": lambda repo, session: repo.atomic(lambda inner: None),
    "search": lambda repo, session: repo.search("x"),
    "verify": lambda repo, session: repo.verify(),
    "scrub": lambda repo, session: repo.scrub(),
    "watch": lambda repo, session: repo.watch(),
}


@pytest.mark.parametrize("use", USES)
async def test_use_after_close_is_refused(repo, session, sync_repo, sync_session, use):
    await repo.close()
    with pytest.raises(errors.ClosedError):
        await USES[use](repo, session)
    sync_repo.close()
    with pytest.raises(errors.ClosedError):
        USES[use](sync_repo, sync_session)


async def test_closing_finishes_the_writes_under_way(repo, session):
    appends = [asyncio.create_task(session.append(Message.user(str(i)))) for i in range(50)]
    await asyncio.sleep(0)
    await asyncio.gather(repo.close(), repo.close())
    with sessiontree.open_sync(repo.path) as reopened:
        assert reopened.get(session.id).history() == await asyncio.gather(*appends)


def test_the_last_to_close_leaves_one_whole_file_even_if_it_only_read(path):
    with sessiontree.open_sync(path) as writer:
        writer.create("chat")
        reader = sessiontree.open_sync(path)
        reader.get("chat")
    reader.close()
    assert names(path) == ["chat.db"]


def test_aiosqlite_has_the_private_names_that_the_worker_uses():
    assert {"connector", "iter_chunk_size"} <= set(
        inspect.signature(aiosqlite.Connection).parameters
    )
    worker, ran_on = Worker("pinned"), []
    worker.post(lambda: 1 / 0)
    worker.post(lambda: ran_on.append(threading.current_thread()))
    worker.finish()
    worker._thread.join(60)
    assert ran_on == [worker._thread]
    assert (worker._thread.name, worker._thread.daemon) == ("pinned", True)
    assert not worker._thread.is_alive()
