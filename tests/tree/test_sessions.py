import asyncio
import time
import uuid
from datetime import timedelta

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.model.ids import new_id
from tests.support import said, texts

DAY = 86_400


@pytest.fixture
def clock(monkeypatch):
    """Stops the clock. Calling it moves the time on by so many seconds."""
    now = [time.time_ns()]
    monkeypatch.setattr(time, "time_ns", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds * 10**9)


def keys(infos):
    return [info.key for info in infos]


async def test_get_tries_the_id_and_then_the_key(repo):
    first = await repo.create("a key / with ünïcode\0")
    second = await repo.create(first.id)
    assert (await repo.get(first.id)).id == first.id
    assert (await repo.get(uuid.UUID(second.id))).id == second.id
    assert (await repo.get("a key / with ünïcode\0")).id == first.id
    with pytest.raises(errors.SessionNotFoundError, match="missing"):
        await repo.get("missing")


async def test_a_supplied_id_must_be_a_uuid7(repo):
    with pytest.raises(errors.MalformedIdError):
        await repo.create(id="not-a-uuid")
    with pytest.raises(errors.IdVersionError, match="version 4"):
        await repo.create(id=uuid.uuid4())
    id = new_id()
    assert (await repo.create(id=id.upper())).id == id


async def test_ids_and_keys_are_unique(repo):
    first, second = await repo.create("one"), await repo.create("two")
    with pytest.raises(errors.ConflictError, match="the id"):
        await repo.create(id=first.id)
    with pytest.raises(errors.ConflictError, match="the key"):
        await repo.create("one")
    with pytest.raises(errors.ConflictError, match="the key"):
        await second.update(key="one")


async def test_racing_get_or_create_makes_one_session(repo):
    sessions = await asyncio.gather(*(repo.get_or_create("same") for _ in range(20)))
    assert len({session.id for session in sessions}) == len(await repo.sessions()) == 1


async def test_a_deleted_session_is_not_found_through_its_handle(repo, session):
    await repo.delete(session.id)
    with pytest.raises(errors.SessionNotFoundError):
        await session.append(Message.user("a"))


async def test_update_changes_only_the_fields_given(repo):
    session = await repo.create(
        title="Old", tags=["x"], agent="coder", model="m", metadata={"a": 1}
    )
    await session.extend(said("a", "b"))
    await session.update(title=None, tags={"y"})
    info = await session.info()
    assert (info.title, info.tags, info.metadata) == (None, ("y",), {"a": 1})
    assert (info.agent, info.model, info.message_count) == ("coder", "m", 2)
    assert info.updated_at > info.created_at


async def test_listing_follows_the_writes_even_if_the_clock_goes_back(repo, clock):
    first, *_ = [await repo.create(key) for key in "abc"]
    clock(-DAY)
    await first.append(Message.user("touch"))
    assert keys(await repo.sessions()) == ["a", "c", "b"]


async def test_listing_pages_by_cursor(repo):
    for key in "abcde":
        await repo.create(key)
    first = await repo.sessions(limit=2)
    await repo.create("newer")
    assert keys(first + await repo.sessions(after=first[-1].cursor)) == list("edcba")
    with pytest.raises(errors.InvalidInputError, match="cursor"):
        await repo.sessions(after="nonsense")


async def test_listing_filters(repo):
    await repo.create("p/a", title="Fix CAFÉ 100%", tags=["x", "y"], metadata={"cwd": "/a", "n": 1})
    other = await repo.create("p/é", tags=["x"], agent="z", metadata={"cwd": "/b", "old": "/a"})
    await (await repo.create("q", model="m", metadata={"n": True})).update(archived=True)

    async def found(**filters):
        return keys(await repo.sessions(**filters))

    assert await found() == await found(key_prefix="p/") == ["p/é", "p/a"]
    assert await found(tags=["x", "y"]) == await found(title="café 100%") == ["p/a"]
    assert await found(metadata={"cwd": "/a"}) == ["p/a"]
    assert await found(metadata={"n": 1}, archived=None) == ["p/a"]
    assert await found(agent="z") == await found(id_contains=other.id[-8:]) == ["p/é"]
    assert await found(archived=True) == await found(model="m", archived=None) == ["q"]
    moment = (await other.info()).updated_at
    assert await found(updated_before=moment) == ["p/a"]
    assert await found(updated_after=moment, archived=None) == ["q"]


def test_nothing_expires_by_default(path, sync_session, clock):
    sync_session.append(Message.user("a"))
    clock(365 * DAY)
    with sessiontree.open_sync(path) as repo:
        assert texts(repo.get(sync_session.id).history()) == ["a"]


def test_with_a_ttl_an_idle_session_reads_as_empty_and_starts_afresh(path, clock):
    with sessiontree.open_sync(path, ttl=timedelta(days=1)) as repo:
        session = repo.create()
        old = session.append(Message.user("old"))
        assert session.context().messages
        clock(2 * DAY)
        assert session.history() == session.leaves() == list(session.context().messages) == []
        assert repo.sessions()[0].message_count == 0
        new = session.append(Message.user("new"), expected_leaf=None)
        assert session.history() == [new]
        assert session.leaves() == [old, new]


def test_cleanup_has_a_dry_run(sync_repo, clock):
    sync_repo.create("stale").append(Message.user("a"))
    clock(10 * DAY)
    sync_repo.create("fresh")
    assert keys(sync_repo.cleanup(timedelta(days=5), dry_run=True)) == ["stale"]
    assert len(sync_repo.sessions()) == 2
    assert keys(sync_repo.cleanup(timedelta(days=5))) == ["stale"]
    assert keys(sync_repo.sessions()) == ["fresh"]
