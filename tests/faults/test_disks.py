"""A full disk, a folder that cannot be written, and damaged pages."""

import ctypes
import os
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing, contextmanager, suppress

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.storage import database
from tests.faults import children, shim, unprotected, workload
from tests.faults.form import sized


def fill_the_disk(path, length, journal, protection):
    """Give each operation too little room, then more, until it goes through."""
    unprotected.switch_off(protection)
    workload.checkpoint_often()
    operations, refusals = workload.plan(1, length), 0
    repo = sessiontree.open_sync(path, journal=journal)
    for done, operation in enumerate(operations):
        for room in (0, 3000, 10_000, 40_000, 100_000, None):
            shim.leave_free(room)
            try:
                if operation.kind == "reopen":
                    repo.close()
                    repo = sessiontree.open_sync(path)
                workload.apply(repo, operation)
                break
            except errors.ScrubPendingError:
                break
            except errors.DiskFullError:
                refusals += 1
                if operation.kind != "reopen":
                    assert workload.observe(repo) == operation.before, "a refused write is there"
                    assert repo.verify() == [], "a refused write is there, in part"
        assert workload.observe(repo) == operation.after, f"acknowledged write {done} is missing"
    shim.leave_free(0)
    repo.close()
    return refusals


@pytest.mark.parametrize("journal", ["wal", "rollback"])
def test_a_full_disk_refuses_whole_writes_and_loses_nothing(tmp_path, shim_library, journal):
    path, length = tmp_path / "chat.db", sized(40, 400)
    refusals = children.run(fill_the_disk, path, length, journal, None, preload=shim_library)
    print(f"Writes refused by a full disk with journal={journal}: {refusals}")
    assert refusals > 10
    workload.check(path, workload.plan(1, length), length)


def test_a_full_disk_finds_writes_that_are_not_transactions(unchecked_path, shim_library):
    off = unprotected.transactions
    with pytest.raises(AssertionError, match="a refused write is there"):
        children.run(fill_the_disk, unchecked_path, 40, "wal", off, preload=shim_library)


def open_with_little_room(path):
    for room in range(0, 10**6, 8000):
        shim.leave_free(room)
        try:
            with sessiontree.open_sync(path) as repo:
                return room, repo.create("first").id
        except errors.DiskFullError:
            pass
    raise AssertionError("it never had enough room")


def test_a_store_that_had_no_room_to_be_created_is_created_later(tmp_path, shim_library):
    room, session_id = children.run(
        open_with_little_room, tmp_path / "new.db", preload=shim_library
    )
    assert room > 0
    with sessiontree.open_sync(tmp_path / "new.db") as repo:
        assert repo.get("first").id == session_id
        assert repo.verify() == []


def read_with_no_room(path):
    shim.leave_free(0)
    with sessiontree.open_sync(path) as repo:
        with pytest.raises(errors.DiskFullError):
            repo.create()
        state = workload.observe(repo)
        shim.leave_free(None)
        repo.create(title="later")
        return state, workload.observe(repo).keys() - state.keys()


def test_a_store_on_a_full_disk_can_be_opened_and_read(path, state, shim_library):
    assert children.run(read_with_no_room, path, preload=shim_library) == (state, {"later"})


@pytest.fixture
def state(unchecked_path):
    operations = workload.plan(2, 30)
    workload.perform(unchecked_path, operations, lambda kind: None, lambda: None)
    return operations[-1].after


def obey_permissions():
    """Root gives up its capabilities, but still owns the interpreter and the test's files."""
    if os.geteuid() == 0:
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0


needs_permissions = pytest.mark.skipif(
    sys.platform != "linux" and (os.name != "posix" or os.geteuid() == 0),
    reason="permissions do not bind this user here",
)


@contextmanager
def unwritable(path):
    mode = path.stat().st_mode
    path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        path.chmod(mode)


def use_while_unwritable(path, locked, read_only, protection=None):
    unprotected.switch_off(protection)
    obey_permissions()
    with unwritable(locked), sessiontree.open_sync(path, read_only=read_only) as repo:
        with pytest.raises(errors.ReadOnlyError):
            repo.create()
        assert repo.verify() == []
        state = workload.observe(repo)
    assert list(path.parent.iterdir()) == [path]
    with sessiontree.open_sync(path) as repo:
        repo.create()
    return state


@needs_permissions
@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("locked", ["folder", "file"])
def test_what_cannot_be_written_is_read_and_left_as_it_was(path, state, locked, read_only):
    target = path.parent if locked == "folder" else path
    assert children.run(use_while_unwritable, path, target, read_only) == state


def assume_access(patch):
    patch.setattr(database.os, "access", lambda path, mode: mode == os.W_OK)


@needs_permissions
def test_a_read_only_folder_cannot_be_read_in_the_ordinary_way(path, state):
    with pytest.raises(errors.StoreError):
        children.run(use_while_unwritable, path, path.parent, True, assume_access)


def create_in_unwritable_folder(folder):
    obey_permissions()
    with unwritable(folder):
        sessiontree.open_sync(folder / "new.db")


@needs_permissions
def test_a_store_cannot_be_created_in_a_read_only_folder(tmp_path):
    with pytest.raises(errors.ReadOnlyError, match=r"new\.db"):
        children.run(create_in_unwritable_folder, tmp_path)


def read_while_the_owner_writes(path):
    obey_permissions()

    def write(_=None):
        path.parent.chmod(0o700)
        children.start_together()
        path.parent.chmod(0o500)

    with unwritable(path.parent), sessiontree.open_sync(path, read_only=True) as repo:
        write()
        between = len(repo.sessions())
        with pytest.raises(errors.LockTimeoutError, match="try again"):
            repo.snapshot(write)
        return between, len(repo.sessions())


@needs_permissions
def test_a_reader_that_cannot_take_locks_notices_a_writer(path):
    with children.Child(read_while_the_owner_writes, path) as reader:
        for _ in range(2):
            reader.receive()
            with sessiontree.open_sync(path) as repo:
                repo.create(metadata={"padding": "x" * 50_000})
            reader.send()
        assert reader.receive() == (1, 2)


def damage(content, rng, page_size):
    page = rng.randrange(len(content) // page_size) * page_size
    kind = rng.choice(["zeros", "noise", "bytes", "bytes", "bytes", "misplaced", "cut"])
    if kind == "cut":
        del content[max(page, 100) :]
    elif kind == "bytes":
        for _ in range(8):
            content[page + rng.randrange(page_size)] ^= 1 << rng.randrange(8)
    else:
        other = rng.randrange(len(content) // page_size) * page_size
        content[page : page + page_size] = {
            "zeros": bytes(page_size),
            "noise": rng.randbytes(page_size),
            "misplaced": content[other : other + page_size],
        }[kind]


def use_damaged(path, state):
    """Any error but the package's own comes out of here."""
    refused = False

    def attempt(action, *args):
        nonlocal refused
        try:
            return action(*args)
        except errors.SessionTreeError:
            refused = True

    if (repo := attempt(sessiontree.open_sync, path)) is None:
        return "refused on opening"
    with repo:
        problems = attempt(repo.verify)
        texts = attempt(lambda: sorted(e.texts for e in workload.observe(repo).values()))
        if problems == []:
            assert texts == sorted(e.texts for e in state.values()), "verify() missed the damage"
        attempt(repo.search, "word")
        attempt(repo.stats)
        for info in attempt(repo.sessions) or []:
            if session := attempt(repo.get, info.id):
                attempt(lambda s: s.context().render("anthropic"), session)
                for action in (session.leaves, session.outline, session.pop, session.fork):
                    attempt(action)
                attempt(session.append, Message.user("more"))
                attempt(lambda s: repo.delete(s.id, scrub=False), session)
        attempt(repo.scrub)
    return "named by verify()" if problems else "refused in use" if refused else "harmless"


def damage_copies(path, state, copies, protection=None):
    unprotected.switch_off(protection)
    with closing(sqlite3.connect(path)) as db:
        (page_size,) = db.execute("PRAGMA page_size").fetchone()
    sound, copy, outcomes = path.read_bytes(), path.with_name("copy.db"), Counter()
    for seed in range(copies):
        content, rng = bytearray(sound), random.Random(seed)
        # Most pages hold only text, so every other turn goes to the first, which hold structure.
        head = content[: 30 * page_size] if seed % 2 else content
        size = len(head)
        damage(head, rng, page_size)
        copy.write_bytes(head + sound[size:] if len(head) == size else head)
        children.report(seed)
        outcomes[use_damaged(copy, state)] += 1
        for file in copy.parent.glob("copy.db*"):
            file.unlink()
    return outcomes


def outcomes_of_damage(*args):
    with children.Child(damage_copies, *args) as child:
        while not isinstance(outcomes := child.receive(), Counter):
            pass
    return outcomes


def test_damaged_pages_give_a_typed_error_or_the_right_answer(path, state):
    outcomes = outcomes_of_damage(path, state, sized(60, 3000))
    print("Damaged files:", dict(outcomes))
    assert outcomes["named by verify()"]


def test_damaged_pages_find_errors_that_are_not_translated(path, state):
    with pytest.raises(sqlite3.DatabaseError):
        outcomes_of_damage(path, state, 60, unprotected.typed_errors)


def read_a_looped_tree(path, column):
    with sessiontree.open_sync(path) as repo:
        session = repo.create()
        first = session.append(Message.user("first"))
        for _ in range(4):
            kept, _ = session.extend([Message.assistant("kept"), Message.user("left")])
            session.branch(kept.entry_id)
        session.append(Message.user("last"))
        expected = session.history()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE runs SET {column} = run WHERE run = (SELECT max(run) FROM runs)")
    with sessiontree.open_sync(path) as repo:
        session = repo.get(session.id)
        for read in (session.history, session.path):
            with suppress(errors.DamagedError):
                assert read() == expected
        for use in (lambda: session.entry(first.entry_id), session.leaves, repo.usage, repo.verify):
            with suppress(errors.SessionTreeError):
                use()


@pytest.mark.parametrize("column", ["parent_run", "jump"])
def test_a_link_that_damage_turns_into_a_loop_does_not_hang(unchecked_path, column):
    children.run(read_a_looped_tree, unchecked_path, column, patience=10)
