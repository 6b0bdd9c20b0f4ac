import pytest

import sessiontree
from sessiontree import Message, errors
from tests.support import said, texts


async def test_any_mix_of_writes_commits_together(session):
    first, second = await session.extend(said("a", "b"))
    async with session.transaction() as tx:
        tx.truncate(1)
        appended = tx.append(Message.assistant("c"))
        tx.label(first.entry_id, "start")
        tx.update(title="Mixed")
        tx.delete_branch(second.entry_id)
        assert texts(await session.history()) == ["a", "b"]
    assert await session.leaves() == [appended.result]
    assert (await session.info()).title == "Mixed"


async def test_a_failing_step_undoes_those_before_it(session):
    with pytest.raises(errors.EntryNotFoundError):
        async with session.transaction() as tx:
            appended = tx.append(Message.user("a"))
            tx.branch("unknown")
    assert await session.outline() == []
    with pytest.raises(errors.InvalidInputError, match="not been committed"):
        _ = appended.result


async def test_an_error_in_the_block_writes_nothing(session):
    with pytest.raises(ZeroDivisionError):
        async with session.transaction() as tx:
            tx.append(Message.user("a"))
            tx.truncate(1 // 0)
    assert await session.history() == []


async def test_a_transaction_checks_its_expected_leaf_when_it_commits(session):
    with pytest.raises(errors.ConflictError):
        async with session.transaction(expected_leaf=None) as tx:
            tx.append(Message.user("late"))
            await session.append(Message.user("first"))
    assert texts(await session.history()) == ["first"]


async def test_an_ended_transaction_takes_no_more_writes(session):
    async with session.transaction() as tx:
        pass
    with pytest.raises(errors.ClosedError):
        tx.append(Message.user("lost"))


def test_the_sync_api_has_the_same_operations(sync_session):
    sync_session.extend(said("a", "b"))
    fork = sync_session.fork()
    with fork.transaction() as tx:
        tx.truncate(1)
        tx.append(Message.assistant("c"))
    with pytest.raises(KeyError), fork.transaction() as tx:
        tx.clear()
        raise KeyError
    assert texts(fork.history()) == ["a", "c"]


async def test_atomic_spans_sessions_and_reads_its_own_writes(repo):
    def work(inner):
        one = inner.create("one")
        one.append(Message.user("a"))
        inner.create("two").extend(one.history())
        return len(inner.sessions())

    assert await repo.atomic(work) == 2
    assert texts(await (await repo.get("two")).history()) == ["a"]


async def test_a_rolled_back_read_never_reaches_the_cache(repo, session):
    def work(inner):
        inner.get(session.id).append(Message.user("rolled back"))
        assert inner.get(session.id).context().messages
        assert inner.get(session.id).history()
        raise KeyError

    with pytest.raises(KeyError):
        await repo.atomic(work)
    await session.append(Message.user("kept"))
    assert texts(await session.history()) == ["kept"]
    assert [message.text for message in (await session.context()).messages] == ["kept"]


def test_an_error_caught_inside_atomic_undoes_only_its_own_write(sync_repo):
    def work(inner):
        session = inner.create("one")
        session.append(Message.user("a"), message_id="m")
        with pytest.raises(errors.ConflictError):
            session.extend([Message.user("b"), Message.user("c", message_id="m")])

    sync_repo.atomic(work)
    assert texts(sync_repo.get("one").history()) == ["a"]


def test_the_outer_repository_cannot_write_inside_atomic(sync_repo):
    with pytest.raises(errors.InvalidInputError, match="inside a transaction"):
        sync_repo.atomic(lambda inner: sync_repo.create())
    assert sync_repo.sessions() == []


def test_handles_from_atomic_end_with_it(sync_repo):
    session = sync_repo.atomic(lambda inner: inner.create())
    with pytest.raises(errors.ClosedError):
        session.append(Message.user("a"))


def test_a_snapshot_sees_one_moment_and_cannot_write(path, sync_repo, sync_session):
    def work(inner):
        session = inner.get(sync_session.id)
        with sessiontree.open_sync(path) as other:
            other.get(session.id).append(Message.user("meanwhile"))
        with pytest.raises(errors.ReadOnlyError):
            session.clear()
        return session.history()

    assert sync_repo.snapshot(work) == []
    assert len(sync_session.history()) == 1


async def test_run_lends_a_blocking_twin(repo, session):
    await session.run(lambda twin: twin.append(Message.user("a")))
    assert await repo.run(lambda twin: texts(twin.get(session.id).history())) == ["a"]


async def test_render_gives_the_contexts_request(session):
    await session.extend(said("a", "b", "c"))
    assert await session.render("anthropic") == (await session.context()).render("anthropic")
