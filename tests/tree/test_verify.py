import sqlite3
from contextlib import closing

import pytest

import sessiontree
from sessiontree import Message
from tests.support import said


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        ("UPDATE entries SET body = replace(body, 'two', 'owt')", "checksum"),
        ("DELETE FROM entries WHERE seq = 2", "parent that is missing"),
        ("UPDATE entries SET position = 7 WHERE seq = 3", "wrong position"),
        ("UPDATE entries SET root = 2 WHERE seq = 3", "wrong root"),
        ("UPDATE entries SET window_seq = 1 WHERE seq = 3", "wrong window"),
        ("UPDATE runs SET parent_seq = 2 WHERE run = 4", "wrong run"),
        ("UPDATE sessions SET leaf_seq = 99", "leaf that is missing"),
        ("UPDATE sessions SET metadata_json = '{'", "is damaged"),
        ("UPDATE sessions SET agent = 'other'", "wrong facets"),
        ("UPDATE tips SET seq = 1", "ends inside another"),
        ("INSERT INTO runs VALUES (99, 1, NULL, NULL, NULL, 0, 99)", "lacks its first entry"),
        ("DELETE FROM tips", "no session sees"),
        ("DELETE FROM sessions", "missing row of sessions"),
    ],
)
def test_verify_names_the_damage(unchecked_path, damage, finding):
    with sessiontree.open_sync(unchecked_path) as repo:
        session = repo.create()
        first, *_ = session.extend(said("one", "two", "three"))
        session.append(Message.user("other"), parent=first.entry_id)
        assert repo.verify() == []
        with closing(sqlite3.connect(unchecked_path)) as db, db:
            db.execute(damage)
        assert finding in "\n".join(map(str, repo.verify()))
