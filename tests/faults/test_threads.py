"""The sync API under Ctrl-C, and shared between threads."""

import sqlite3
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import count

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage import database, wal
from sessiontree.storage.connection import Connection
from tests.faults import children, unprotected


def interrupt(action, at):
    """Raise KeyboardInterrupt where Python can: on entering a function, or leaving one of C's.

    Returns it, as an interactive session keeps it, or None if `action` has fewer such places.
    """
    places = count()

    def profile(frame, event, _):
        module = frame.f_globals["__name__"]
        counts = module.startswith(("sessiontree.storage", "sessiontree.runners", "contextlib"))
        if counts and event in ("call", "c_return") and next(places) == at:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        try:
            action()
        finally:
            sys.setprofile(None)
    except KeyboardInterrupt as error:
        return error
    return None if next(places) <= at else "ignored, as in a finaliser"


def texts(session):
    return [entry.message.text for entry in session.history()]


def interrupt_everywhere(path, name, protection=None):
    unprotected.switch_off(protection)
    sys.unraisablehook = lambda _: None
    warnings.simplefilter("ignore")  # of coroutines that never started
    repo, other = sessiontree.open_sync(path, timeout=2), sessiontree.open_sync(path, timeout=0)
    store, batch = repo._runner.database, [Message.user("a"), Message.user("b")]
    searched = repo.create()
    searched.extend([Message.user("needle")] * 5)

    def checkpoint():
        wal.WAL_BYTES, store._tended_at, store.wal._tried_at = 1, 0, 0
        try:
            store.tend()
        finally:
            wal.WAL_BYTES = 1 << 22

    for at in count():
        session, neighbour = repo.create(), None
        action = {
            "write": lambda: session.extend(batch),  # noqa: B023
            "shared commit": lambda: session.extend(batch),  # noqa: B023
            "read": lambda: repo.search("needle", session=searched.id, limit=1),
            "checkpoint": checkpoint,
        }[name]
        if name == "shared commit":  # As if another thread were waiting for its turn.
            store.enqueue(neighbour := database.Write(lambda db: None))
        elif name == "read":
            repo.search("needle")  # The index catches up.
        kept = interrupt(action, at)
        stored = texts(other.get(session.id))
        assert stored == ["a", "b"] or (stored == [] and (kept or name in ("read", "checkpoint")))
        other.get(session.id).append(Message.user("c"))
        assert texts(session) == [*stored, "c"], f"a read is stale after place {at}"
        if neighbour:
            store.commit(neighbour)
        session.append(Message.user("d"))
        assert texts(session) == [*stored, "c", "d"], f"a write landed late after place {at}"
        if not kept:
            break
    return at


@pytest.mark.parametrize("name", ["write", "shared commit", "read", "checkpoint"])
def test_ctrl_c_anywhere_leaves_a_write_whole_or_absent_and_no_lock(path, name):
    places = children.run(interrupt_everywhere, path, name)
    print(f"Ctrl-C in a {name}: {places} places")
    assert places > 20


def test_ctrl_c_strands_the_lock_unless_it_rolls_back(unchecked_path):
    with pytest.raises(errors.LockTimeoutError):
        children.run(interrupt_everywhere, unchecked_path, "write", rolling_back_writes)


def test_ctrl_c_makes_reads_stale_unless_the_connection_is_replaced(unchecked_path):
    with pytest.raises(AssertionError, match="a read is stale"):
        children.run(interrupt_everywhere, unchecked_path, "read", replacing_connections)


def rolling_back_writes(patch):
    def rollback(db):
        if db.reusable or db.value("PRAGMA query_only"):
            sqlite3.Connection.rollback(db)

    patch.setattr(Connection, "rollback", rollback)


def replacing_connections(patch):
    patch.setattr(Connection, "note_failure", lambda db, error: None)


def wait_for_the_lock(path):
    with sessiontree.open_sync(path, timeout=600) as repo:
        children.start_together()
        try:
            children.report()
            repo.create("interrupted")
        except KeyboardInterrupt:
            children.start_together()
            repo.create("next")
        return [info.key for info in repo.sessions()]


def test_a_real_ctrl_c_ends_the_wait_for_a_lock(path):
    with children.Child(wait_for_the_lock, path) as child, closing(sqlite3.connect(path)) as other:
        child.receive()
        other.execute("BEGIN IMMEDIATE")
        child.send()
        child.receive()
        time.sleep(0.1)
        child.interrupt()
        child.receive()
        other.rollback()
        child.send()
        assert child.receive() == ["next"]


def share_between_threads(path, protection=None):
    unprotected.switch_off(protection)
    sys.setswitchinterval(1e-5)

    def work(name):
        own = repo.get_or_create(name)
        for number in range(30):
            entry = shared.append(Message.user(f"{name} {number}"))
            assert entry in shared.history()
            own.append(Message.user(str(number)))
            assert len(own.context().messages) == number + 1
        assert repo.search(name)
        repo.delete(own.fork().id)

    with sessiontree.open_sync(path) as repo, ThreadPoolExecutor(8) as pool:
        shared, names = repo.create(), [f"t{number}" for number in range(8)]
        list(pool.map(work, names))
        for name in names:
            assert [t for t in texts(shared) if name in t] == [f"{name} {i}" for i in range(30)]
            assert texts(repo.get(name)) == [str(i) for i in range(30)]
        return len(texts(shared))


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_share_a_repository(path, in_memory):
    assert children.run(share_between_threads, ":memory:" if in_memory else path) == 240


def taking_turns(patch):
    class Unlocked(database.Lane):
        def __init__(self, connect):
            super().__init__(connect)
            self.lock = nullcontext()

        def disconnect(self):
            """Closing a connection under another thread would crash the interpreter."""

    patch.setattr(database, "Lane", Unlocked)


def test_threads_collide_unless_they_take_turns(unchecked_path):
    with pytest.raises(Exception):  # noqa: B017 - Which error depends on where they meet.
        children.run(share_between_threads, unchecked_path, taking_turns, patience=10)


def test_closing_under_busy_threads_keeps_what_was_acknowledged(path):
    def work():
        with pytest.raises(errors.ClosedError):
            while True:
                acknowledged.append(session.append(Message.user("hello")))
                if len(acknowledged) > 50:
                    busy.set()

    acknowledged, busy = [], threading.Event()
    with ThreadPoolExecutor(4) as pool, sessiontree.open_sync(path) as repo:
        session = repo.create()
        workers = [pool.submit(work) for _ in range(4)]
        busy.wait(60)
    for worker in workers:
        worker.result()
    with sessiontree.open_sync(path) as repo:
        assert set(repo.get(session.id).history()) == set(acknowledged)
