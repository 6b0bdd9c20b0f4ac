import sqlite3
from contextlib import closing

import pytest
import sqlalchemy
from alembic.script import ScriptDirectory

import sessiontree
from sessiontree import Message, errors, tables
from sessiontree.storage import migrate
from tests.faults import children, revisions
from tests.faults.revisions import CURRENT
from tests.file.files import contents, sql, texts


@pytest.fixture
def old(unchecked_path):
    """A store with rows that a careless rebuild of `sessions` would take with it."""
    with sessiontree.open_sync(unchecked_path) as repo:
        session = repo.create("chat")
        first, second = session.extend([Message.user("one"), Message.assistant("two")])
        session.label(second.entry_id, "kept")
        session.branch(first.entry_id)
    return unchecked_path


def assert_whole(path):
    with sessiontree.open_sync(path) as repo:
        session = repo.get("chat")
        assert texts(session.history()) == ["one"]
        assert texts(session.leaves()) == ["two"]
        assert list(session.labels().values()) == ["kept"]
        assert repo.verify() == []


def test_a_new_file_gets_the_current_schema(tmp_path):
    sessiontree.open_sync(path := tmp_path / "new.db").close()
    assert sql(path, "PRAGMA application_id") == [(migrate.APPLICATION_ID,)]
    assert sql(path, "PRAGMA user_version") == [(CURRENT,)]
    assert sql(path, "SELECT * FROM alembic_version") == [(str(CURRENT),)]


def test_the_schema_version_is_the_last_revision():
    assert ScriptDirectory(str(migrate.MIGRATIONS)).get_heads() == [str(CURRENT)]


def shape(path):
    """Alembic's own comparison passes over partial indexes, cascades and WITHOUT ROWID."""
    found = {}
    for _, table, kind, _, without_rowid, _ in sql(path, "PRAGMA main.table_list"):
        if kind == "table" and not table.startswith(("sqlite_", "alembic_")):
            found[table] = (
                without_rowid,
                sql(path, f"PRAGMA table_info({table})"),
                sorted(row[2:] for row in sql(path, f"PRAGMA foreign_key_list({table})")),
            )
    indexes = sql(path, "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL")
    return found, dict(indexes)


@pytest.fixture
def declared(tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path / 'declared.db'}")
    tables.Table.metadata.create_all(engine)
    engine.dispose()
    return shape(tmp_path / "declared.db")


def test_the_migrations_make_the_tables_that_the_classes_declare(path, declared):
    assert shape(path) == declared


@pytest.mark.parametrize("drift", ["ALTER TABLE tips ADD colour", "DROP INDEX sessions_by_key"])
def test_a_drift_between_them_is_noticed(unchecked_path, declared, drift):
    sql(unchecked_path, drift)
    assert shape(unchecked_path) != declared


def test_an_older_file_is_upgraded_on_opening_and_keeps_its_rows(old, tmp_path):
    with revisions.next_release(folder := revisions.write_next(tmp_path)):
        assert_whole(old)
        assert_whole(old)
    assert revisions.runs(folder) == 1
    assert sql(old, "PRAGMA user_version") == [(CURRENT + 1,)]
    assert sql(old, "SELECT * FROM colours") == [("red",)]


def open_with_the_others(path, folder, number, journal):
    with revisions.next_release(folder):
        children.start_together()
        with sessiontree.open_sync(path, journal=journal, timeout=100) as repo:
            repo.get_or_create("shared").append(Message.user(str(number)))


@pytest.mark.parametrize("journal", ["wal", "rollback"])
@pytest.mark.parametrize("file", ["new", "old"])
def test_sixteen_processes_open_at_once_and_one_migrates(old, tmp_path, file, journal):
    path, folder = old if file == "old" else tmp_path / "new.db", revisions.write_next(tmp_path)
    each = [(path, folder, number, journal) for number in range(16)]
    with children.crowd(open_with_the_others, each) as crowd:
        for child in crowd:
            child.receive()
    assert revisions.runs(folder) == 1
    with revisions.next_release(folder), sessiontree.open_sync(path) as repo:
        assert sorted(map(int, texts(repo.get("shared").history()))) == list(range(16))
        assert repo.verify() == []


@pytest.mark.parametrize(
    ("midway", "cause"),
    [
        ("raise RuntimeError('a mistake')", "a mistake"),
        ("op.execute('SELECT * FROM nowhere')", "no such table"),
        ("op.execute('DELETE FROM sessions')", "foreign key"),
    ],
)
def test_a_failing_upgrade_leaves_the_file_as_it_was(old, tmp_path, midway, cause):
    before = contents(old)
    release = revisions.next_release(revisions.write_next(tmp_path, midway))
    with release, pytest.raises(errors.StoreError, match=cause):
        sessiontree.open_sync(old)
    assert contents(old) == before


def upgrade(path, folder):
    with revisions.next_release(folder):
        sessiontree.open_sync(path).close()


def test_an_upgrade_killed_midway_is_absent_and_runs_again(old, tmp_path):
    fatal = revisions.write_next(tmp_path / "fatal", "os.kill(os.getpid(), signal.SIGKILL)")
    before = shape(old)
    with pytest.raises(EOFError):
        children.run(upgrade, old, fatal)
    assert revisions.runs(fatal) == 1
    assert shape(old) == before
    assert_whole(old)
    with revisions.next_release(revisions.write_next(tmp_path)):
        assert_whole(old)


def test_an_upgrade_with_a_rollback_journal_waits_for_a_reader(old, tmp_path):
    sessiontree.open_sync(old, journal="rollback").close()
    folder = revisions.write_next(tmp_path)
    with closing(sqlite3.connect(old)) as reader:
        reader.executescript("BEGIN; SELECT * FROM store")
        with children.Child(upgrade, old, folder) as child:
            assert not child.has_reported(within=0.5)
            reader.rollback()
            child.receive()
    assert sql(old, "PRAGMA user_version") == [(CURRENT + 1,)]


def test_a_read_only_opening_does_not_upgrade(old, tmp_path):
    before, release = contents(old), revisions.next_release(revisions.write_next(tmp_path))
    with release, pytest.raises(errors.ReadOnlyError, match="older schema"):
        sessiontree.open_sync(old, read_only=True)
    assert contents(old) == before


async def test_a_file_that_another_process_upgrades_is_refused_from_then_on(old, tmp_path):
    async with sessiontree.open(old) as repo:
        session = await repo.get("chat")
        await session.history()
        children.run(upgrade, old, folder := revisions.write_next(tmp_path))
        with pytest.raises(errors.NewerFileError):
            await session.append(Message.user("late"))
        with pytest.raises(errors.NewerFileError):
            await session.history()
    with revisions.next_release(folder):
        assert_whole(old)
