import random
import time

import pytest

import sessiontree
from sessiontree import Message, errors
from tests.upkeep.probes import holding, in_another_process, indexed_words, on_disk

MARKER = "zq7marker7qz"
READER = ("BEGIN", "SELECT count(*) FROM entries")


def texts(session):
    return [entry.message.text for entry in session.history()]


@pytest.mark.parametrize("journal", ["wal", "rollback"])
def test_a_deleted_session_is_in_no_byte(path, journal):
    with sessiontree.open_sync(path, journal=journal) as repo:
        repo.create().append(Message.user("other"))
        session = repo.create(MARKER, title=MARKER, tags=[MARKER], metadata={MARKER: MARKER})
        session.label(session.append(Message.user(MARKER)).entry_id, MARKER)
        assert repo.search(MARKER)
        assert on_disk(path, MARKER)
        assert repo.delete(MARKER) == 1
        assert on_disk(path, MARKER) == []
        assert indexed_words(path) == {"other"}


def test_interleaved_sessions_are_erased_one_by_one(sync_repo, path):
    rng = random.Random(1)
    sessions = {f"zq{number:02}marker": sync_repo.create() for number in range(12)}

    def write(repo):
        for marker in rng.choices(list(sessions), k=100):
            text = f"{marker} " + "pad " * rng.randrange(300) + marker
            repo.get(sessions[marker].id).append(Message.user(text))

    while sessions:
        sync_repo.atomic(write)
        sync_repo.search("pad")
        marker = rng.choice(list(sessions))
        sync_repo.delete(sessions.pop(marker).id)
        assert on_disk(path, marker, *sessions) == list(sessions)
        assert indexed_words(path) - {"pad"} == set(sessions)


def test_deleting_a_branch_keeps_what_is_shared(sync_repo, sync_session, path):
    shared = sync_session.append(Message.user("shared"))
    unique = sync_session.append(Message.assistant(MARKER))
    sync_session.append(Message.assistant("kept"), parent=shared.entry_id)
    sync_repo.search(MARKER)
    assert sync_session.delete_branch(unique.entry_id) == 1
    assert texts(sync_session) == ["shared", "kept"]
    assert on_disk(path, MARKER) == []


def test_a_fork_outlives_its_source(sync_repo, sync_session, path):
    sync_session.append(Message.user("shared"))
    fork = sync_session.fork()
    sync_session.append(Message.assistant(MARKER))
    assert sync_repo.delete(sync_session.id) == 1
    assert texts(fork) == ["shared"]
    assert on_disk(path, MARKER) == []


def test_one_unknown_name_deletes_nothing(sync_repo, sync_session):
    with pytest.raises(errors.SessionNotFoundError):
        sync_repo.delete(sync_session.id, "nobody")
    assert len(sync_repo.sessions()) == 1


def test_a_deletion_in_a_transaction_is_scrubbed_after_it(sync_repo, sync_session, path):
    sync_session.append(Message.user(MARKER))
    sync_repo.atomic(lambda tx: tx.delete(sync_session.id))
    assert on_disk(path, MARKER) == []


@pytest.mark.parametrize("finish", ["scrub", "open"])
def test_a_scrub_that_a_reader_blocks_is_finished_later(path, finish):
    with sessiontree.open_sync(path, timeout=0.1) as repo:
        repo.create("doomed").append(Message.user(MARKER))
        repo.search(MARKER)
        with holding(path, *READER), pytest.raises(errors.ScrubPendingError):
            repo.delete("doomed")
        assert repo.sessions() == repo.search(MARKER) == []
        assert on_disk(path, MARKER)
        repo.scrub() if finish == "scrub" else in_another_process(path, "pass")
        assert on_disk(path, MARKER) == []


async def test_space_returns_and_is_reported(repo, session, path):
    await session.extend(Message.user(f"{number} " + "x" * 100_000) for number in range(100))
    assert (await repo.stats()).file_bytes > 10_000_000
    await repo.delete(session.id, scrub=False)
    assert await repo.scrub() > 10_000_000
    assert sum(file.stat().st_size for file in path.parent.iterdir()) < 200_000
    assert await repo.scrub() == 0


def test_nothing_expires_by_itself_and_cleanup_has_a_dry_run(path, monkeypatch):
    with sessiontree.open_sync(path) as repo:
        repo.create("old").append(Message.user(MARKER))
    next_year = time.time_ns() + 365 * 86_400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: next_year)
    with sessiontree.open_sync(path) as repo:
        repo.create("new")
        assert [info.key for info in repo.cleanup(86_400, dry_run=True)] == ["old"]
        assert texts(repo.get("old")) == [MARKER]
        assert [info.key for info in repo.cleanup(86_400)] == ["old"]
        assert [info.key for info in repo.sessions()] == ["new"]
        assert on_disk(path, MARKER) == []
