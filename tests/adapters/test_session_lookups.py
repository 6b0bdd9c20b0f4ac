"""The general reads that the adapters are built on."""

from hypothesis import given
from hypothesis import strategies as st

import sessiontree
from sessiontree import Message
from sessiontree.model.state import Clip


async def test_a_session_leads_to_its_repository(repo, session):
    await session.repository.create("other")
    assert {info.key for info in await repo.sessions()} == {None, "other"}


async def test_find_looks_on_every_branch_but_not_in_other_sessions(repo, session):
    left = await session.append(Message.user("left"), message_id="a")
    await session.clear()
    note = await session.append_custom({"note": 1}, message_id="b")
    await (await session.fork()).append(Message.user("later"), message_id="c")
    assert await session.find(["a", "b", "c", "d"]) == {"a": left, "b": note}


async def test_exclusions_lists_those_of_abandoned_branches_too(session):
    first, _ = await session.extend([Message.user("a"), Message.user("b")])
    await session.exclude(first.entry_id)
    await session.clear()
    assert await session.exclusions() == {first.entry_id}


STEPS = {
    "user": lambda s: s.extend([Message.user("long " * 40), Message.assistant("yes")]),
    "more": lambda s: s.append(Message.user(f"number {s.info().message_count}")),
    "system": lambda s: s.append(Message.system("be brief")),
    "custom": lambda s: s.append_custom(1),
    "pop": lambda s: s.pop(),
    "exclude": lambda s: [s.exclude(entry.entry_id) for entry in s.history(limit=1)],
    "clip": lambda s: s.set_clip(Clip(max_content_bytes=100)),
    "facts": lambda s: s.add_facts("it rains"),
    "window": lambda s: s.start_window(summary="so far", keep_last=1),
}


def test_recent_is_always_the_end_of_the_context():
    @given(st.lists(st.sampled_from([*STEPS, "user", "more", "fork"]), min_size=4, max_size=14))
    def check(steps):
        session = repo.create()
        for step in steps:
            if step == "fork":
                session = session.fork()
            else:
                STEPS[step](session)
            messages = session.context().messages
            for count in (1, 2, 3, 50):
                assert [entry.message for entry in session.recent(count)] == messages[-count:]
            assert session.recent(0) == []

    with sessiontree.open_sync(":memory:") as repo:
        check()
