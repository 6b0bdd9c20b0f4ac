import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage.connection import WAL_BYTES
from sessiontree.storage.wal import Wal
from tests.faults import children
from tests.file.files import run_script, texts, write_lock


@pytest.mark.parametrize("journal", ["wal", "rollback"])
async def test_a_lock_held_elsewhere_gives_a_timeout_that_is_safe_to_retry(path, journal):
    async with sessiontree.open(path, timeout=0.1, journal=journal) as repo:
        session = await repo.create()
        with write_lock(path):
            start = time.monotonic()
            with pytest.raises(errors.LockTimeoutError, match="safe to try again"):
                await session.append(Message.user("hello"))
            assert time.monotonic() - start >= 0.1
        await session.append(Message.user("hello"))
        assert texts(await session.history()) == ["hello"]


async def test_reads_go_on_while_a_write_waits_for_the_lock(repo, session):
    with write_lock(repo.path):
        append = asyncio.create_task(session.append(Message.user("hello")))
        await asyncio.sleep(0.05)
        assert await session.history() == []
        assert not append.done()
    assert [await append] == await session.history()


def test_opening_does_not_wait_out_a_lock_to_finish_a_scrub(sync_repo):
    sync_repo.delete(sync_repo.create().id, scrub=False)
    with write_lock(sync_repo.path), sessiontree.open_sync(sync_repo.path, timeout=3600) as repo:
        assert repo.sessions() == []


def test_a_commit_that_a_reader_holds_up_times_out_and_is_absent(path):
    with sessiontree.open_sync(path, journal="rollback", timeout=0.05) as repo:
        with closing(sqlite3.connect(path)) as reader:
            reader.executescript("BEGIN; SELECT * FROM store")
            with pytest.raises(errors.LockTimeoutError):
                repo.create("chat")
        assert repo.sessions() == []


def append_until_it_works(path, number):
    with sessiontree.open_sync(path, timeout=0.2 if number % 2 else 100) as repo:
        session = repo.create(str(number))
        children.start_together()
        children.start_together()
        try:
            session.append(Message.user("hello"))
        except errors.LockTimeoutError:
            children.report("timed out")
    with sessiontree.open_sync(path) as repo:
        if number % 2:
            repo.get(str(number)).append(Message.user("hello"))


def test_ten_processes_wait_for_a_long_lock_each_up_to_its_own_deadline(path):
    with children.crowd(append_until_it_works, [(path, number) for number in range(10)]) as crowd:
        with write_lock(path):
            for child in crowd:
                child.receive()
                child.send()
            assert [child.receive() for child in crowd[1::2]] == ["timed out"] * 5
            assert not any(child.has_reported(within=0) for child in crowd)
        assert [child.receive() for child in crowd] == [None] * 10
    with sessiontree.open_sync(path) as repo:
        assert [texts(repo.get(str(n)).history()) for n in range(10)] == [["hello"]] * 10


def test_using_the_outer_repository_inside_a_transaction_is_refused(sync_repo):
    with pytest.raises(errors.InvalidInputError, match="inside a transaction"):
        sync_repo.atomic(lambda inner: (inner.create(), sync_repo.create()))
    with pytest.raises(errors.InvalidInputError, match="inside a transaction"):
        sync_repo.snapshot(lambda view: sync_repo.sessions())
    assert sync_repo.sessions() == []


async def test_half_consumed_iterators_pin_no_snapshot(repo, session):
    watch, wal, largest = repo.watch(), Wal(repo.path), 0
    await session.extend([Message.user("one"), Message.user("two")])
    history = iter(await session.history())
    await anext(watch)
    next(history)
    for _ in range(400):
        await session.append(Message.user("x" * 100_000))
        largest = max(largest, wal.size())
    assert largest < 4 * WAL_BYTES


def test_the_wal_is_lengthened_ahead_of_the_commits_and_survives_a_crash(path, tmp_path):
    with sessiontree.open_sync(path) as repo:
        session, wal, said = repo.create(), Wal(path), []
        while wal.size() != WAL_BYTES:
            said.append(session.append(Message.user("word " * 200)))
            assert wal.size() <= WAL_BYTES
            time.sleep(0.011)
        said.append(session.append(Message.user("written over the zeros")))
        assert wal.size() == WAL_BYTES
        for suffix in ("", "-wal"):  # In another process, which cannot drop this one's locks.
            files = f"{path}{suffix}", tmp_path / f"crashed.db{suffix}"
            run_script("import shutil, sys; shutil.copy(*sys.argv[1:])", *files)
    with sessiontree.open_sync(tmp_path / "crashed.db") as repo:
        assert repo.get(session.id).history() == said
