"""A filtered listing follows every change, and costs what it returns."""

from enum import Enum

import pytest

import sessiontree
from tests.support import said
from tests.tree.test_growth import steps_of

FILTERS = [
    {"tags": ["a"]},
    {"metadata": {"cwd": "/a"}},
    {"metadata": {"user": 1}},
    {"agent": "a"},
    {"model": "a"},
    {"archived": True},
    {"key_prefix": "a"},
]
FIELDS = {"tags": ["a"], "metadata": {"cwd": "/a", "user": 1}, "agent": "a", "model": "a"}


def ids(repo, **filters):
    return [info.id for info in repo.sessions(**filters)]


def create(repo, key, matches):
    session = repo.create(f"{'a' if matches else 'b'}{key}", **FIELDS if matches else {})
    session.update(archived=matches)


@pytest.fixture(scope="module")
def crowded():
    """For rare and for common, a store of 2,000 sessions of which the oldest 5 or all match."""
    with sessiontree.open_sync(":memory:") as rare, sessiontree.open_sync(":memory:") as common:
        for number in range(2000):
            create(rare, number, number < 5)
            create(common, number, True)
        yield {"rare": rare, "common": common}


@pytest.mark.parametrize("kind", ["rare", "common"])
@pytest.mark.parametrize("wanted", FILTERS, ids=str)
def test_a_page_does_not_scan_the_sessions(crowded, kind, wanted):
    repo, wanted = crowded[kind], {"archived": None, "limit": 5} | wanted
    newest = [info.id for info in repo.sessions(archived=None) if info.archived][:5]
    assert ids(repo, **wanted) == newest
    assert steps_of(repo, lambda view: view.sessions(**wanted)) < 30
    assert steps_of(repo, lambda view: view.sessions(archived=None, title="none")) > 100


@pytest.mark.parametrize("field", ["agent", "model"])
def test_a_member_of_a_string_enum_is_filed_under_its_value(sync_repo, field):
    member = Enum("Name", {"CODER": "coder"}, type=str).CODER
    both = [sync_repo.create(**{field: name}).id for name in (member, "coder")][::-1]
    assert ids(sync_repo, **{field: "coder"}) == ids(sync_repo, **{field: member}) == both


def test_filters_follow_forks_updates_and_redactions(sync_repo):
    source = sync_repo.create(tags=["secret"], metadata={"cwd": "/secret"})
    fork = source.fork()
    assert ids(sync_repo, tags=["secret"], metadata={"cwd": "/secret"}) == [fork.id, source.id]
    fork.checkpoint(0, [], {"cwd": "/b"})
    assert ids(sync_repo, metadata={"cwd": "/b"}) == [fork.id]
    sync_repo.redact(text="secret")
    assert ids(sync_repo, tags=["[redacted]"], metadata={"cwd": "/[redacted]"}) == [source.id]


@pytest.mark.parametrize("value", ["1", 1, 1.0, True, None, "a\0b", [1], {"a": 1, "b": 2}])
def test_a_metadata_value_matches_only_its_equal(sync_repo, value):
    for other in ("None", "True", "a", 2, [], {"a": 1}, 1 if value == "1" else "1"):
        sync_repo.create(metadata={"x": other})
    session = sync_repo.create(metadata={"x": value})
    assert ids(sync_repo, metadata={"x": value}) == [session.id]


def test_thousands_of_tags_can_be_asked_for(sync_repo):
    tags = list(map(str, range(2000)))
    sync_repo.create(tags=tags[1:])
    session = sync_repo.create(tags=tags)
    assert ids(sync_repo, tags=tags) == [session.id]


@pytest.mark.parametrize(
    ("title", "part"), [("Straße", "STRASSE"), ("Strasse", "ß"), ("a\0B", "b")]
)
def test_a_title_matches_in_any_case(sync_repo, title, part):
    sync_repo.create(title="other")
    session = sync_repo.create(title=title)
    assert ids(sync_repo, title=part) == [session.id]


@pytest.mark.parametrize("others", [0, 500])
@pytest.mark.parametrize("part", ["left", "-", "fork", "none"])
def test_part_of_an_id_narrows_the_outline(sync_repo, sync_session, others, part):
    sync_repo.create().extend(said(*["other"] * others))
    for name in ("root", "left", "right"):
        parent = None if name == "root" else "root-1"
        sync_session.append(*said(name), entry_id=f"{name}-1", parent=parent)
    sync_session.fork().append(*said("fork"), entry_id="fork-1")
    wanted = [node for node in sync_session.outline() if part in node.entry_id]
    assert sync_session.outline(id_contains=part) == wanted


def test_the_first_messages_are_read_without_the_rest(sync_repo, sync_session):
    stored = sync_session.extend(said(*["a"] * 5000))
    assert sync_session.history(first=0) == []
    assert sync_session.history(first=5, limit=2) == stored[3:5]
    assert sync_session.history(first=9999) == stored
    assert steps_of(sync_repo, lambda view: view.get(sync_session.id).history(first=5)) < 10
