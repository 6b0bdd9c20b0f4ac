import asyncio

import sessiontree
from sessiontree import Message
from tests.support import output_of


async def test_each_kind_of_change_is_seen(repo, session):
    changes = repo.watch(interval=0.01)

    async def kind():
        change = await asyncio.wait_for(anext(changes), 30)
        assert change.session_id == session.id
        return change.kind

    await session.append(Message.user("a"))
    assert await kind() == "updated"
    async with session.turn():
        assert await kind() == "status"
    assert await kind() == "status"
    async with session.stream() as reply:
        await reply.write("b")
        assert await kind() == "draft"
    assert {await kind(), await kind()} == {"draft", "updated"}
    await repo.delete(session.id)
    assert await kind() == "deleted"


def test_another_processs_change_is_seen_and_earlier_ones_are_not(path, sync_repo):
    sync_repo.create("earlier")
    changes = sync_repo.watch()
    id = output_of(
        "import sys, sessiontree as s; print(s.open_sync(sys.argv[1]).create().id)", path
    )
    assert next(changes).session_id == id.strip()


async def test_watching_ends_when_the_repository_closes(path):
    async def collect(changes):
        return [change async for change in changes]

    async with sessiontree.open(path) as repo:
        watcher = asyncio.create_task(collect(repo.watch(interval=0.01)))
        await asyncio.sleep(0.05)
    assert await asyncio.wait_for(watcher, 30) == []
