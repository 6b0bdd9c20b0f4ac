from types import SimpleNamespace

import pytest

from sessiontree import Message, errors
from tests.support import said, texts


@pytest.fixture
async def tree(session):
    """q ─┬─ a ── a2
    ├─ b
    └─ c (the leaf)"""
    q, a, a2 = await session.extend(said("q", "a", "a2"))
    b = await session.append(Message.assistant("b"), parent=q.entry_id)
    c = await session.append(Message.assistant("c"), parent=q.entry_id)
    return SimpleNamespace(q=q, a=a, a2=a2, b=b, c=c)


async def test_children_and_siblings_are_in_the_order_written(session, tree):
    assert await session.children(tree.q.entry_id) == [tree.a, tree.b, tree.c]
    assert await session.children(None) == [tree.q]
    assert str(await session.siblings(tree.b.entry_id)) == "2 of 3"


async def test_two_branches_are_compared_from_where_they_part(session, tree):
    diff = await session.diff(tree.a2.entry_id, tree.c.entry_id)
    assert (diff.ancestor, diff.left, diff.right) == (tree.q, (tree.a, tree.a2), (tree.c,))
    assert await session.common_ancestor(tree.a2.entry_id, tree.a.entry_id) == tree.a


async def test_branches_with_different_roots_have_no_common_ancestor(session, tree):
    await session.clear()
    root = await session.append(Message.user("again"))
    assert await session.common_ancestor(root.entry_id, tree.c.entry_id) is None
    assert str(await session.siblings(root.entry_id)) == "2 of 2"


async def test_the_outline_marks_the_path_and_labels(session, tree):
    await session.label(tree.b.entry_id, "best")
    assert [(node.role, node.on_path, node.label) for node in await session.outline()] == [
        ("user", True, None),
        ("assistant", False, None),
        ("user", False, None),
        ("assistant", False, "best"),
        ("assistant", True, None),
    ]
    await session.label(tree.b.entry_id, None)
    assert await session.labels() == {}


async def test_another_branch_can_be_read_without_moving(session, tree):
    assert texts(await session.history(at=tree.a2.entry_id)) == ["q", "a", "a2"]
    assert texts(await session.history()) == ["q", "c"]


async def test_history_pages_backwards(session):
    await session.extend(said(*"abcdefg"))
    pages = [await session.history(limit=3)]
    while pages[-1]:
        pages.append(await session.history(limit=3, before=pages[-1][0].entry_id))
    assert ["".join(texts(page)) for page in pages] == ["efg", "bcd", "a", ""]
    assert await session.history(limit=0) == []


async def test_a_fork_sees_neither_other_branches_nor_later_work(session, tree):
    fork = await session.fork()
    later = await session.append(Message.user("later"))
    assert await fork.leaves() == [tree.c]
    assert await fork.children(tree.q.entry_id) == [tree.c]
    for hidden in (tree.a, later):
        with pytest.raises(errors.EntryNotFoundError):
            await fork.branch(hidden.entry_id)


async def test_a_fork_starts_at_or_before_an_entry(session, tree):
    assert texts(await (await session.fork(at=tree.a.entry_id)).history()) == ["q", "a"]
    assert texts(await (await session.fork(before=tree.a.entry_id)).history()) == ["q"]
    assert await (await session.fork(before=tree.q.entry_id)).outline() == []


async def test_forks_and_origins_name_each_other(repo, session, tree):
    await session.update(title="Source", tags=["t"], metadata={"k": 1}, key="source")
    fork = await session.fork()
    (info,) = await session.forks()
    assert (info.id, info.forked_at, info.key) == (fork.id, tree.c.entry_id, None)
    assert (info.title, info.tags, info.metadata) == ("Source", ("t",), {"k": 1})
    assert (await fork.origin()).id == session.id
    await repo.delete("source")
    assert await fork.origin() is None
    assert texts(await fork.history()) == ["q", "c"]


async def test_adopt_takes_in_a_forks_work(session, tree):
    fork = await session.fork(at=tree.b.entry_id)
    theirs = await fork.append(Message.user("theirs"))
    await session.adopt(theirs.entry_id)
    assert texts(await session.history()) == ["q", "b", "theirs"]
    assert await session.leaves() == [tree.a2, tree.c, theirs]


async def test_an_exclusion_holds_on_every_branch_and_in_forks(session, tree):
    await session.context()
    await session.exclude(tree.q.entry_id)
    await session.branch(tree.a2.entry_id)
    for handle in (session, await session.fork()):
        assert [message.text for message in (await handle.context()).messages] == ["a", "a2"]
    await session.exclude(tree.q.entry_id, False)
    assert len((await session.context()).messages) == 3


async def test_deleting_an_abandoned_branch_removes_what_only_it_has(repo, session, tree):
    await session.label(tree.a.entry_id, "gone")
    assert await session.delete_branch(tree.a2.entry_id) == 2
    assert await session.leaves() == [tree.b, tree.c]
    assert await session.labels() == {}
    assert await repo.entries([tree.a.entry_id, tree.q.entry_id]) == [tree.q]


async def test_deleting_on_the_current_path_keeps_what_is_above(session, tree):
    await session.branch(tree.a2.entry_id)
    assert await session.delete_branch(tree.a2.entry_id) == 1
    assert await session.history() == [tree.q, tree.a]


async def test_a_deleted_branch_stays_whole_in_a_fork(session, tree):
    fork = await session.fork(at=tree.a2.entry_id)
    assert await session.delete_branch(tree.q.entry_id) == 2
    assert await session.outline() == []
    assert await fork.history() == [tree.q, tree.a, tree.a2]


def test_a_path_through_thousands_of_runs_is_read_and_cut_anywhere(sync_session):
    with sync_session.transaction() as tx:
        for number in range(3000):
            tx.append(Message.user("regenerated"))
            tx.pop()
            tx.append(Message.user(str(number)))
    assert texts(sync_session.history()) == [str(number) for number in range(3000)]
    for count in (2999, 2048, 1023, 77, 1):
        sync_session.truncate(count)
        assert texts(sync_session.history(limit=1)) == [str(count - 1)]
    assert len(sync_session.leaves()) == 3001


async def test_adopting_a_path_does_not_bring_back_what_was_excluded(session):
    first, secret, last = await session.extend(said("a", "secret", "c"))
    await session.exclude(secret.entry_id)
    fork = await session.fork(at=first.entry_id)
    await fork.adopt(last.entry_id)
    assert "secret" not in str(await fork.render("openai-chat"))
