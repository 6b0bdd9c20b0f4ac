"""Backups, statistics, usage and users' own queries."""

import os
import random
import threading
from datetime import UTC, datetime

import pytest
from sqlmodel import delete, func, select, text

import sessiontree
from sessiontree import Message, Usage, errors
from sessiontree.tables import EntryRow, SessionRow
from tests.upkeep.probes import on_disk


def test_a_backup_is_consistent_while_others_write(sync_repo, sync_session, tmp_path):
    stop = threading.Event()

    def write_pairs():
        while not stop.is_set():
            sync_session.extend([Message.user("x" * 5000), Message.assistant("y")])

    sync_session.extend([Message.user("first")] * 2)
    writer = threading.Thread(target=write_pairs)
    writer.start()
    try:
        for number in range(3):
            before = sync_session.info().message_count
            sync_repo.backup(tmp_path / f"{number}.db")
            with sessiontree.open_sync(tmp_path / f"{number}.db", read_only=True) as copy:
                count = len(copy.get(sync_session.id).history())
                assert (copy.verify(), count % 2) == ([], 0)
                assert count >= before
    finally:
        stop.set()
        writer.join()


@pytest.mark.parametrize("source", ["file", "read-only", "memory"])
async def test_a_backup_is_one_private_file_that_works_as_a_store(path, tmp_path, source):
    target = tmp_path / "copies" / "a copy?#%.db"
    target.parent.mkdir()
    async with sessiontree.open(":memory:" if source == "memory" else path) as repo:
        await (await repo.create("k")).append(Message.user("hello"))
        if source == "read-only":
            async with sessiontree.open(path, read_only=True) as reader:
                await reader.backup(target)
        else:
            await repo.backup(target)
    assert list(target.parent.iterdir()) == [target]
    assert os.name != "posix" or target.stat().st_mode & 0o777 == 0o600
    async with sessiontree.open(target) as copy:
        await (await copy.get("k")).append(Message.assistant("hello"))
        assert len(await copy.search("hello")) == 2


def test_a_backup_overwrites_nothing(sync_repo, path, tmp_path):
    with pytest.raises(errors.InvalidInputError, match="already exists"):
        sync_repo.backup(path)
    with pytest.raises(errors.StoreError, match="cannot be written"):
        sync_repo.backup(tmp_path / "missing" / "copy.db")


def test_a_backup_before_the_scrub_holds_no_erased_word(sync_repo, sync_session, tmp_path):
    sync_session.append(Message.user("zq7marker7qz"))
    sync_repo.search("any")
    sync_repo.delete(sync_session.id, scrub=False)
    sync_repo.backup(tmp_path / "copy.db")
    assert on_disk(tmp_path / "copy.db", "zq7marker7qz") == []


@pytest.fixture
def forked(sync_repo, sync_session):
    """One shared reply, one abandoned, and one in a fork."""

    def reply(model, day, tokens):
        time = datetime(2025, 3, day, 23, 59, tzinfo=UTC)
        return Message.assistant("a", model=model, time=time, usage=Usage(tokens, 1, cache_read=2))

    sync_session.extend([Message.user("q"), reply("small", 1, 10)])
    fork = sync_session.fork()
    sync_session.append(reply("large", 2, 200))
    sync_session.pop()
    fork.append(reply("small", 2, 3000))
    fork.set_summary("So far.")
    return sync_session.id, fork.id


def test_stats_count_shared_entries_once(sync_repo, forked):
    stats = sync_repo.stats()
    assert (stats.sessions, stats.entries, stats.messages) == (2, 5, 4)
    assert (stats.compactions, stats.branches) == (1, 2)


def test_usage_is_summed_by_model_day_and_session(sync_repo, forked):
    def inputs(by):
        return {row.key: row.usage.input for row in sync_repo.usage(by)}

    assert inputs("model") == {"small": 3010, "large": 200}
    assert inputs("day") == {"2025-03-01": 10, "2025-03-02": 3200}
    assert inputs("session") == dict(zip(forked, (210, 3010), strict=True))
    small = sync_repo.usage()[1]
    assert (small.replies, small.usage) == (2, Usage(3010, 2, cache_read=4))


def test_usage_by_session_is_what_each_session_reports(sync_repo):
    rng, sessions = random.Random(0), [sync_repo.create()]
    for tokens in range(1, 300):
        session = rng.choice(sessions)
        session.append(Message.assistant("a", usage=Usage(tokens, 1)))
        if rng.random() < 0.2:
            session.truncate(rng.randrange(20))
        if rng.random() < 0.1:
            sessions.append(session.fork(at=rng.choice(session.outline()).entry_id))
    sync_repo.create().append(Message.user("no usage"))
    rows = sync_repo.usage("session")
    assert {r.key: r.usage for r in rows} == {s.id: s.usage(all_branches=True) for s in sessions}
    assert all(row.replies == row.usage.output for row in rows)


def test_usage_outlives_a_redaction(sync_repo, forked):
    before = sync_repo.usage()
    sync_repo.redact(sync_repo.get(forked[0]).leaf().entry_id)
    assert sync_repo.usage() == before


def test_an_unknown_grouping_is_refused(sync_repo):
    with pytest.raises(errors.InvalidInputError, match="session, model, day"):
        sync_repo.usage("week")


async def test_own_queries_give_typed_rows(repo):
    session = await repo.create(title="Primes")
    await session.extend([Message.user("q"), Message.assistant("a"), Message.user("q")])
    (row,) = await repo.query(select(SessionRow).where(SessionRow.title == "Primes"))
    assert (type(row), row.id) == (SessionRow, session.id)
    by_role = select(EntryRow.role, func.count()).group_by(EntryRow.role)
    assert dict(await repo.query(by_role)) == {"assistant": 1, "user": 2}


@pytest.mark.parametrize("store", ["file", ":memory:"])
@pytest.mark.parametrize(
    "statement",
    [delete(SessionRow), text("PRAGMA query_only = OFF"), text("COMMIT"), "SELECT 1", None],
    ids=str,
)
def test_own_queries_can_only_select(path, store, statement):
    with sessiontree.open_sync(path if store == "file" else store) as repo:
        repo.create()
        with pytest.raises(errors.InvalidInputError):
            repo.query(statement)
        repo.create()
        assert len(repo.sessions()) == 2
