"""The file and the cache grow with what is new, and reads cost what they return."""

import gc
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

import sessiontree
from sessiontree import Image, Message
from tests.support import said


def size(repo):
    return repo.stats().file_bytes


def steps_of(repo, read):
    """How many hundred instructions SQLite runs for a read."""
    counted = []

    def work(inner):
        inner._runner._db.set_progress_handler(lambda: counted.append(1), 100)
        read(inner)
        inner._runner._db.set_progress_handler(None, 0)

    repo.snapshot(work)
    return len(counted)


def test_a_fork_has_a_small_fixed_cost(sync_repo, sync_session):
    sync_session.extend([Message.user("x" * 500_000)] * 100)
    before = size(sync_repo)
    for _ in range(100):
        sync_session.fork()
    assert size(sync_repo) - before < 100 * 1000


def test_an_image_is_stored_once_through_compactions_and_forks(sync_repo, sync_session):
    session = sync_session
    image = session.append(Message.user(Image("A" * 5_000_000, mime_type="image/png")))
    session.pin(image.entry_id)
    for _ in range(20):
        session.extend(said("more " * 20, "words " * 20, "and more"))
        session.compact(lambda prompt: "Summary.", keep_last=1)
        session = session.fork()
    assert session.context().generation == 20
    assert size(sync_repo) < 5_500_000


def test_the_file_grows_linearly(sync_repo, sync_session):
    sizes = [size(sync_repo)]
    for count in (1000, 2000):
        sync_session.extend([Message.user("x" * 300)] * count)
        sizes.append(size(sync_repo))
    assert (sizes[2] - sizes[1]) / (sizes[1] - sizes[0]) == pytest.approx(2, rel=0.1)


def test_reads_cost_what_they_return(sync_repo):
    for key, count in (("short", 100), ("long", 20_000)):
        session = sync_repo.create(key)
        session.extend([Message.user("x")] * count)
        session.keep_last(10)

    def read(key):
        return lambda repo: (repo.get(key).history(limit=50), repo.get(key).context())

    assert steps_of(sync_repo, read("long")) <= steps_of(sync_repo, read("short")) + 2
    assert steps_of(sync_repo, lambda repo: repo.get("long").history()) > 1000


def test_listing_and_the_outline_read_no_bodies(sync_repo, sync_session):
    sync_session.append(Message.user("a"))
    columns = set()

    def work(inner):
        inner._runner._db.set_authorizer(lambda _, table, column, *__: columns.add(column) or 0)
        inner.sessions(limit=20)
        inner.get(sync_session.id).outline()
        inner._runner._db.set_authorizer(None)

    sync_repo.snapshot(work)
    assert "title" in columns
    assert "body" not in columns


def test_memory_is_bounded_by_the_cache_budget(path):
    with sessiontree.open_sync(path, cache_bytes=2 << 20) as repo:
        sessions = [repo.create() for _ in range(40)]
        for session in sessions:
            session.extend(said(*["x" * 2000] * 100))
        tracemalloc.start()
        for session in sessions:
            session.history()
            session.context().render("anthropic")
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert 200_000 < held < 2 << 20


def test_bodies_and_links_are_readable_in_plain_sql(path, sync_session):
    sync_session.extend([{"role": "user", "content": "é"}] * 2, format="openai-chat")
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute(
            "SELECT json_extract(child.body, '$.content') FROM entries child"
            " JOIN entries parent ON parent.entry_id = child.parent_entry_id"
        ).fetchall()
    assert rows == [("é",)]
