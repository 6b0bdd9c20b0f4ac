"""Many processes on one file: nothing lost, no lock error, no writer starved, a bounded WAL."""

import random
import time
from itertools import count

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage import connection
from sessiontree.storage.wal import Wal
from tests.faults import children, unprotected
from tests.faults.form import FULL, sized

PADDING = " word" * 40
WAL_BOUND = 64 << 20


def write(path, name, protection):
    unprotected.switch_off(protection)
    acknowledged, longest = {"shared": [], name: []}, 0
    with sessiontree.open_sync(path) as repo:
        sessions = {key: repo.get_or_create(key) for key in acknowledged}
        children.start_together()
        for number in count():
            key, start = ("shared", name)[number % 2], time.monotonic()
            sessions[key].append(Message.user(f"{name} {number}{PADDING}"))
            longest = max(longest, time.monotonic() - start)
            acknowledged[key].append(f"{name} {number}{PADDING}")
            if children.told_to_stop():
                break
    return acknowledged, longest


def repeat(path, chore, rest):
    with sessiontree.open_sync(path) as repo:
        children.start_together()
        done = 0
        while not (done and children.told_to_stop()):
            chore(repo)
            time.sleep(rest)
            done += 1
    return done


def read(repo):
    history = repo.get("shared").history(limit=200)
    assert [e.parent_entry_id for e in history[1:]] == [e.entry_id for e in history[:-1]]


def search(repo):
    for entry in repo.get("shared").history(limit=1):
        hits = repo.search(entry.message.text.removesuffix(PADDING))
        assert entry.entry_id in [hit.entry_id for hit in hits]


def back_up(repo):
    newest, copy = repo.get("shared").history(limit=1), repo.path.with_name("copy.db")
    repo.backup(copy)
    with sessiontree.open_sync(copy, read_only=True) as backup:
        assert backup.entries(entry.entry_id for entry in newest) == newest
        assert backup.verify() == []
    copy.unlink()


def delete(repo):
    doomed = repo.create()
    doomed.append(Message.user("secret"))
    repo.delete(doomed.id)


def take_part(function, *args):
    return function(*args)


def run_crowd(path, seconds, journal="wal", protection=None):
    with sessiontree.open_sync(path, journal=journal) as repo:
        repo.create("shared")
    chores = [(read, 0.01), (search, 0.1), (back_up, seconds / 10), (delete, seconds / 10)]
    parts = [(write, path, f"w{number}", protection) for number in range(12)]
    parts += [(repeat, path, *chore) for chore in chores]
    with children.crowd(take_part, parts) as crowd:
        largest_wal = watch_wal(path, seconds)
        for child in crowd:
            child.send()
        results = [child.receive() for child in crowd]
    with sessiontree.open_sync(path) as repo:
        stored = {
            i.key: [e.message.text for e in repo.get(i.id).history()] for i in repo.sessions()
        }
    counts, waits = [], [longest for _, longest in results[:12]]
    for number, (acknowledged, _) in enumerate(results[:12]):
        name = f"w{number}"
        assert stored[name] == acknowledged[name]
        assert [t for t in stored["shared"] if t.startswith(f"{name} ")] == acknowledged["shared"]
        counts.append(sum(map(len, acknowledged.values())))
    print(
        f"16 processes, journal={journal}, {seconds} s: {sum(counts)} appends, {min(counts)} to"
        f" {max(counts)} a writer, longest {max(waits):.2f} s; largest WAL {largest_wal >> 20} MiB"
        f" for a file of {path.stat().st_size >> 20} MiB;"
        f" reads, searches, backups, deletions: {results[12:]}"
    )
    assert min(counts) * 5 > max(counts) - 100, "a writer starved"
    assert results[-1] >= seconds // 10, "the scrub starved"
    # A scrub passes the whole file through the WAL.
    assert largest_wal < 2 * path.stat().st_size + 25 * connection.WAL_BYTES, "the WAL grew"


def watch_wal(path, seconds):
    wal, deadline, largest = Wal(path), time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        largest = max(largest, wal.size())
        time.sleep(0.005)
    return largest


@pytest.mark.parametrize("journal", ["wal", "rollback"])
def test_sixteen_processes_share_a_file(path, journal):
    run_crowd(path, sized(3, 40), journal)


def test_the_crowd_finds_writers_that_do_not_wait_for_the_lock(path):
    with pytest.raises(errors.LockTimeoutError):
        run_crowd(path, 0.5, protection=unprotected.waiting_for_the_lock)


@pytest.mark.skipif(not FULL, reason="only the full form has the time to be sure of it")
def test_the_crowd_finds_a_writer_that_starves_under_sqlites_way_of_waiting(tmp_path):
    with pytest.raises(AssertionError, match="starved"):
        for number in range(10):
            run_crowd(tmp_path / f"{number}.db", 3, protection=unprotected.fair_waiting)


def overlap(path):
    """Hold one snapshot after another. Two of these leave no moment without a reader."""
    with sessiontree.open_sync(path, read_only=True) as repo:
        children.start_together()
        while not children.told_to_stop():
            repo.snapshot(lambda view: (view.sessions(), time.sleep(random.uniform(0.02, 0.04))))


def largest_wal_under_readers(path, megabytes):
    wal, largest = Wal(path), 0
    with sessiontree.open_sync(path) as repo, children.crowd(overlap, [(path,)] * 3):
        session = repo.create()
        for number in range(megabytes * 10):
            session.update(metadata={"padding": str(number % 10) * 100_000})
            if (largest := max(largest, wal.size())) >= WAL_BOUND:
                break
        assert session.info().metadata["padding"][0] == str(number % 10)
    return largest


def test_the_wal_stays_bounded_under_readers_that_always_overlap(path):
    megabytes = sized(100, 2000)
    largest = largest_wal_under_readers(path, megabytes)
    print(f"Largest WAL while {megabytes} MB passed under overlapping readers: {largest >> 20} MiB")
    assert largest < WAL_BOUND


@pytest.mark.parametrize("protection", [unprotected.checkpoints, unprotected.pausing_for_readers])
def test_the_wal_grows_without_its_protection(path, protection, monkeypatch):
    protection(monkeypatch)
    assert largest_wal_under_readers(path, 2000) >= WAL_BOUND
