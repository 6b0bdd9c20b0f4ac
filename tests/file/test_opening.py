import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

import sessiontree
from sessiontree import Message, errors
from tests.file.files import contents, names, run_script, sql, texts


def crashed_copy(source, target, *statements):
    """A file whose last commits are only in its WAL, as a killed program leaves it."""
    with closing(sqlite3.connect(source, isolation_level=None)) as db:
        for statement in ("PRAGMA journal_mode = wal", *statements):
            db.execute(statement)
        for suffix in ("", "-wal"):
            shutil.copy(f"{source}{suffix}", f"{target}{suffix}")


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def anew(path):
    path.unlink()
    return path


def upgrade_beyond_this_sqlite(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(
            "PRAGMA user_version = 999; PRAGMA writable_schema = ON;"
            " UPDATE sqlite_master SET sql = sql || ', NEW SYNTAX' WHERE name = 'tips'"
        )


UNUSABLE = {
    "text": (errors.ForeignFileError, lambda p: p.write_text("Dear diary,\n" * 100)),
    "one byte": (errors.ForeignFileError, lambda p: p.write_text("\n")),
    "another database": (errors.ForeignFileError, lambda p: sql(anew(p), "CREATE TABLE t (x)")),
    "another's version": (errors.ForeignFileError, lambda p: sql(anew(p), "PRAGMA user_version=9")),
    "another's id": (errors.ForeignFileError, lambda p: sql(p, "PRAGMA application_id = 7")),
    "another's, with a WAL": (
        errors.ForeignFileError,
        lambda p: crashed_copy(p.with_name("source.db"), p, "CREATE TABLE t (x)"),
    ),
    "newer": (errors.NewerFileError, lambda p: sql(p, "PRAGMA user_version = 999")),
    "newer, in its WAL": (
        errors.NewerFileError,
        lambda p: crashed_copy(p.rename(p.with_name("source.db")), p, "PRAGMA user_version = 999"),
    ),
    "newer, in syntax too": (errors.NewerFileError, upgrade_beyond_this_sqlite),
    "cut short": (errors.DamagedError, lambda p: os.truncate(p, 5000)),
    "damaged schema": (errors.DamagedError, lambda p: overwrite(p, 100, b"\xff" * 500)),
    "no settings": (errors.DamagedError, lambda p: sql(p, "DELETE FROM store")),
    "damaged header": (errors.ForeignFileError, lambda p: overwrite(p, 0, bytes(16))),
}


@pytest.mark.parametrize("options", [{}, {"read_only": True}, {"journal": "rollback"}], ids=str)
@pytest.mark.parametrize("kind", UNUSABLE)
def test_an_unusable_file_is_refused_untouched(unchecked_path, kind, options):
    error, spoil = UNUSABLE[kind]
    spoil(unchecked_path)
    before = contents(unchecked_path)
    with pytest.raises(error, match=r"chat\.db"):
        sessiontree.open_sync(unchecked_path, **options)
    assert contents(unchecked_path) == before


async def test_the_async_api_refuses_it_too(unchecked_path):
    sql(unchecked_path, "PRAGMA user_version = 999")
    with pytest.raises(errors.NewerFileError, match="999"):
        await sessiontree.open(unchecked_path)


def test_a_damaged_body_is_named_and_other_sessions_still_open(unchecked_path):
    with sessiontree.open_sync(unchecked_path) as repo:
        victim = repo.create("victim").append(Message.user("precious"))
        repo.create("other").append(Message.user("fine"))
    overwrite(unchecked_path, unchecked_path.read_bytes().index(b'precious"'), b"precious\0")
    with sessiontree.open_sync(unchecked_path) as repo:
        assert [problem.entry_id for problem in repo.verify()] == [victim.entry_id]
        with pytest.raises(errors.DamagedError) as caught:
            repo.get("victim").context().render("anthropic")
        assert caught.value.entry_id == victim.entry_id
        assert texts(repo.get("other").history()) == ["fine"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("missing/chat.db", {}, "folder"),
        (".", {}, "not a file"),
        ("chat.db", {"create": False}, "does not exist"),
        ("chat.db", {"read_only": True}, "does not exist"),
        ("x" * 5000, {}, "too long"),
        ("chat.db", {"journal": "off"}, "journal"),
        ("chat.db", {"timeout": -1}, "timeout"),
        ("chat\0.db", {}, "not a path"),
    ],
    ids=range(8),
)
def test_a_bad_path_or_option_is_refused_and_creates_nothing(tmp_path, name, options, cause):
    with pytest.raises(sessiontree.SessionTreeError, match=cause):
        sessiontree.open_sync(tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a b?mode=ro#c%41.db", "日本語.db", "file:chat.db"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with sessiontree.open_sync(name) as repo:
        monkeypatch.chdir(tmp_path.parent)
        repo.create("chat")
        assert repo.verify() == []
    assert names(tmp_path / name) == [name]


def test_a_link_and_its_target_are_one_store(path):
    (link := path.with_name("link.db")).symlink_to(path)
    with sessiontree.open_sync(link) as one, sessiontree.open_sync(path) as other:
        assert one.create("chat").id == other.get("chat").id
        assert not link.with_name("link.db-wal").exists()


def test_an_empty_file_becomes_a_store(tmp_path):
    (path := tmp_path / "chat.db").touch()
    with sessiontree.open_sync(path) as repo:
        assert repo.create().history() == []


def test_a_read_only_repository_refuses_writes_and_sees_those_of_others(path):
    before = contents(path)
    with sessiontree.open_sync(path, read_only=True) as repo, pytest.raises(errors.ReadOnlyError):
        repo.create()
    assert contents(path) == before
    with sessiontree.open_sync(path, read_only=True) as repo, sessiontree.open_sync(path) as writer:
        assert writer.create("chat").id == repo.get("chat").id


async def test_a_store_in_memory_is_private_and_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with sessiontree.open(":memory:") as repo, sessiontree.open(":memory:") as other:
        session = await repo.create("chat")
        await session.append(Message.user("hello"))
        await repo.delete((await session.fork()).id)
        assert [hit.session_id for hit in await repo.search("hello")] == [session.id]
        assert await repo.verify() == await other.sessions() == []
        assert repo.path is None
    assert list(tmp_path.iterdir()) == []


def test_a_store_in_memory_cannot_be_read_only():
    with pytest.raises(errors.InvalidInputError, match="read_only"):
        sessiontree.open_sync(":memory:", read_only=True)


def test_the_rollback_journal_makes_no_wal_and_is_remembered(tmp_path):
    path = tmp_path / "chat.db"
    for options in ({"journal": "rollback"}, {}):
        with sessiontree.open_sync(path, **options) as repo:
            session = repo.create()
            session.append(Message.user("hello"))
            assert texts(session.history()) == ["hello"]
            repo.delete(session.id)
            assert names(path) == ["chat.db"]


def test_the_journal_can_be_changed_both_ways(path):
    for number, (journal, mode) in enumerate([("rollback", "delete"), ("wal", "wal")]):
        with sessiontree.open_sync(path, journal=journal) as repo:
            repo.create()
        with sessiontree.open_sync(path) as repo:
            assert len(repo.sessions()) == number + 1
        assert sql(path, "PRAGMA journal_mode") == [(mode,)]


def test_the_journal_cannot_be_changed_under_another_user_of_the_file(sync_repo):
    sync_repo.create()
    with pytest.raises(errors.LockTimeoutError):
        sessiontree.open_sync(sync_repo.path, journal="rollback", timeout=0.05)


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
def test_the_files_are_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        with sessiontree.open_sync(tmp_path / "chat.db") as repo:
            repo.create()
            modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    finally:
        os.umask(umask)
    assert modes == dict.fromkeys(["chat.db", "chat.db-wal", "chat.db-shm"], 0o600)


@pytest.mark.parametrize("is_new", [True, False])
def test_the_safe_settings_are_in_force(path, is_new):
    expected = {
        "journal_mode": "wal",
        "synchronous": 3,
        "fullfsync": 1,
        "foreign_keys": 1,
        "secure_delete": 1,
        "wal_autocheckpoint": 0,
    }
    with sessiontree.open_sync(path.with_name("new.db") if is_new else path) as repo:
        repo.delete(repo.create().id)
        write = repo._runner.database.write
        assert write(lambda db: {name: db.value(f"PRAGMA {name}") for name in expected}) == expected


def test_opening_a_current_file_loads_no_heavy_library(path):
    script = """
import asyncio, sys, sessiontree

async def main():
    async with sessiontree.open(sys.argv[1]) as repo:
        session = await repo.create()
        await session.append(sessiontree.Message.user("hello"))
        (await session.context()).render("anthropic")

asyncio.run(main())
print(*sys.modules)
"""
    loaded = set(run_script(script, path).split())
    assert "aiosqlite" in loaded
    assert not loaded & {"sqlalchemy", "sqlmodel", "alembic", "pydantic", "click", "rich"}
