"""`repo.merge`, on which every importer rests."""

import pytest

from sessiontree import Message
from sessiontree.errors import ConflictError, EntryNotFoundError, InvalidInputError
from sessiontree.transfer import NEUTRAL, Compaction, NewEntry, Transfer, checked_body
from tests.importers.samples import words


def entry(own, parent):
    body, role = checked_body("message", "openai-chat", {"role": "user", "content": own})
    return NewEntry("message", "openai-chat", body, role, entry_id=own, parent_entry_id=parent)


def chain(count):
    return [entry(f"e{n}", f"e{n - 1}" if n else None) for n in range(count)]


def compaction(own, parent, **fields):
    body, _ = checked_body("compaction", NEUTRAL, Compaction(generation=1, **fields))
    return NewEntry("compaction", NEUTRAL, body, entry_id=own, parent_entry_id=parent)


@pytest.mark.parametrize("count", [1, 2, 34, 513, 1100])
def test_a_chain_of_any_length_can_be_continued(sync_repo, count):
    merged = sync_repo.merge(Transfer(entries=iter(chain(count)), leaf_id=f"e{count - 1}"))
    session = sync_repo.get(merged.session_id)
    session.append(Message.user("next"))
    assert merged.entries_added == count
    assert words(session.history()) == [*(f"e{n}" for n in range(count)), "next"]


def test_the_leaf_may_be_above_the_tips(sync_repo):
    merged = sync_repo.merge(Transfer(entries=[*chain(3), entry("x", "e0")], leaf_id="e1"))
    session = sync_repo.get(merged.session_id)
    assert (words(session.history()), words(session.leaves())) == (["e0", "e1"], ["e2", "x"])


@pytest.mark.parametrize(
    ("error", "more", "fields"),
    [
        (EntryNotFoundError, [entry("x", "missing")], {}),
        (EntryNotFoundError, [], {"tip_ids": ("missing",)}),
        (EntryNotFoundError, [], {"labels": {"missing": "x"}}),
        (ConflictError, [entry("e0", "e2")], {}),
        (ConflictError, [entry("e2", "e0")], {}),
        (InvalidInputError, [compaction("c", "e1", first_kept_id="e2")], {}),
        (InvalidInputError, [compaction("c", "e2", kept_ids=("missing",))], {}),
    ],
)
def test_a_faulty_transfer_stores_nothing(sync_repo, error, more, fields):
    with pytest.raises(error):
        sync_repo.merge(Transfer(entries=[*chain(3), *more], leaf_id="e2", **fields))
    assert (sync_repo.stats().sessions, sync_repo.stats().entries) == (0, 0)
