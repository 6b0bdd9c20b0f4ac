"""A file moves both ways between this Python's SQLite and the current one that apsw bundles.

The search index, whose inner workings differ between them, forgets deleted words in both.
"""

import random
import shutil
import sqlite3
from contextlib import closing
from itertools import count

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.session.inputs import from_message
from sessiontree.storage import scrub, search_index
from sessiontree.storage.connection import Connection, Settings
from sessiontree.storage.head import Head
from sessiontree.storage.streak import Streak
from tests.faults.form import sized

apsw = pytest.importorskip("apsw")


class Current(apsw.Connection):
    """Enough of the package's connection for its own storage code to run on."""

    one, value, column = Connection.one, Connection.value, Connection.column
    settings, writing, streak = Settings(None, False, 0, None), False, Streak()
    total_changes = property(apsw.Connection.total_changes)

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
            scrub.purge_index(db)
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


def optimize(db):
    db.execute("INSERT INTO search (search) VALUES ('optimize')")


def churn(db, purge, seed, rounds, most):
    """Index and delete words. Return how often the index had to start over."""
    rng, words, rows, restarts = random.Random(seed), {}, count(1), 0
    db.execute("PRAGMA synchronous = OFF")
    for number in range(rounds):
        db.execute("BEGIN")
        added = rng.choice([0, 1, most]) if number else 1500
        batch = [(next(rows), f"{rng.getrandbits(96):024x}") for _ in range(added)]
        search_index.insert(db, batch)
        words.update(batch)
        db.execute("UPDATE store SET indexed_seq = 1")
        db.execute("COMMIT")
        db.execute("BEGIN")
        doomed = rng.sample(sorted(words), min(len(words), rng.choice([1, most // 2])))
        gone = [(row, words.pop(row)) for row in doomed]
        db.executemany("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", gone)
        db.execute("COMMIT")
        db.execute("BEGIN")
        purge(db)
        if not search_index.indexed_seq(db):
            restarts += 1
            search_index.insert(db, list(words.items()))
        db.execute("COMMIT")
        stored = b"".join(db.column("SELECT block FROM search_data"))
        assert not [word for _, word in gone if word[8:].encode() in stored], "deleted words stay"
        assert db.value("SELECT count(*) FROM search") == len(words)
    return restarts


def local(path):
    return sqlite3.connect(path, factory=Connection, isolation_level=None)


def churn_in_bulk(connect, path, purge):
    for seed in range(sized(4, 40)):
        with closing(connect(str(shutil.copy(path, path.with_name("copy.db"))))) as db:
            churn(db, purge, seed, rounds=15, most=1500)


@pytest.mark.parametrize("connect", [local, Current])
def test_deleted_words_leave_the_index(unchecked_path, connect):
    churn_in_bulk(connect, unchecked_path, scrub.purge_index)


@pytest.mark.skipif(apsw.SQLITE_VERSION_NUMBER // 1000 != 3055, reason="seen in SQLite 3.55")
def test_deleted_words_can_outlast_a_merge_alone(unchecked_path):
    with pytest.raises(AssertionError, match="deleted words stay"):
        churn_in_bulk(Current, unchecked_path, optimize)


def test_the_index_survives_a_thousand_scrubs_and_seldom_starts_over(unchecked_path):
    with closing(local(unchecked_path)) as db:
        assert churn(db, scrub.purge_index, 0, rounds=1050, most=4) < 20


@pytest.mark.skipif(sqlite3.sqlite_version_info[:2] != (3, 40), reason="seen in SQLite 3.40")
def test_a_thousand_merges_alone_make_it_unreadable(unchecked_path):
    with closing(local(unchecked_path)) as db, pytest.raises(sqlite3.DatabaseError):
        churn(db, optimize, 0, rounds=1050, most=4)
