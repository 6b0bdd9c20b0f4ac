"""A file moves both ways between this Python's SQLite and the current one that apsw bundles."""

import sqlite3
from contextlib import closing

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.session.inputs import from_message
from sessiontree.storage import search_index
from sessiontree.storage.connection import Connection, Settings
from sessiontree.storage.head import Head

apsw = pytest.importorskip("apsw")


class Current(apsw.Connection):
    """Enough of the package's connection for its own storage code to run on."""

    one, value, column = Connection.one, Connection.value, Connection.column
    settings = Settings(None, False, 0, None)

    def matches(self, word):
        return self.column("SELECT rowid FROM search WHERE search MATCH ?", (word,))


def go_there_and_back(path, *settings):
    with sessiontree.open_sync(path) as repo:
        session = repo.create()
        older = session.extend(Message.user(f"Café older {i}") for i in range(50))
        assert len(repo.search("cafe", limit=100)) == 50

    with closing(Current(str(path))) as db:
        assert db.matches("cafe") == [entry.seq for entry in older]
        with db:
            for sql in settings:
                db.execute(sql)
            head = Head(db, session.id)
            newer = [head.append(*from_message(Message.user("Café newer"), None)) for _ in range(9)]
            head.save()
            state = search_index.state(db)
            search_index.add(db, search_index.next_batch(db, state[0]), state)
        with db:
            search_index.forget(db, [older[0].seq])
            search_index.restore(db, older[0].seq)
            db.execute("INSERT INTO search (search) VALUES ('optimize')")
        db.execute("VACUUM")

    with sessiontree.open_sync(path) as repo:
        assert repo.get(session.id).history() == older + newer
        assert len(repo.search("cafe", limit=100)) == 59
        repo.get(session.id).delete_branch(newer[1].entry_id)

    with closing(Current(str(path))) as db:
        assert db.matches("newer") == [newer[0].seq]
        assert db.column("PRAGMA integrity_check") == ["ok"]


def test_a_file_moves_both_ways_with_its_search_index(path):
    go_there_and_back(path)


@pytest.mark.skipif(sqlite3.sqlite_version_info >= (3, 42), reason="this SQLite has the option")
def test_it_does_not_come_back_if_the_index_uses_a_newer_option(unchecked_path):
    option = "INSERT INTO search (search, rank) VALUES ('secure-delete', 1)"
    with pytest.raises(errors.StoreError, match="file format"):
        go_there_and_back(unchecked_path, option)
