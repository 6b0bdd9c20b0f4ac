import datetime
import enum
from collections import OrderedDict
from types import MappingProxyType

import pytest

from sessiontree import Message, ToolCall, errors


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    "value",
    [float("nan"), float("inf"), b"bytes", {1}, {1: "key"}, datetime.date.min, 10**5000, object()],
    ids=lambda value: type(value).__name__,
)
async def test_a_value_that_is_not_json_is_refused_with_its_field(session, value):
    for write, field in [
        (session.append_custom({"a": [0, value]}), r"data\.a\[1\]"),
        (session.update(metadata={"a": value}), r"metadata\.a"),
        (session.append({"role": "user", "content": "", "x": value}, format="anthropic"), r"\.x"),
        (session.append(Message.assistant(ToolCall("c", "f", {"x": value}))), r"arguments\.x"),
    ]:
        with pytest.raises(errors.InvalidInputError, match=field):
            await write
    assert await session.outline() == []


async def test_odd_but_valid_values_come_back_equal(session):
    value = {"nul": "a\0b", "big": 10**400, "tiny": 5e-324, "tuple": (1, 2), "enum": Colour.RED}
    value |= {"ordered": OrderedDict(b=1, a=2), "proxy": MappingProxyType({"a": None})}
    await session.append_custom(value)
    assert (await session.leaf()).data == value | {"tuple": [1, 2], "proxy": {"a": None}}


async def test_a_lone_surrogate_becomes_a_replacement_character_everywhere(repo):
    bad, good = "a\ud800b", "a\ufffdb"
    session = await repo.create(bad, title=bad, tags=[bad], metadata={bad: bad})
    entry = await session.append(Message.assistant(bad, ToolCall("c", "f", {bad: bad})))
    await session.label(entry.entry_id, bad)
    (info,) = await repo.sessions(metadata={bad: bad}, tags=[bad])
    assert (info.key, info.title, info.tags, info.metadata) == (good, good, (good,), {good: good})
    assert entry.message == Message.assistant(good, ToolCall("c", "f", {good: good}))
    assert await session.labels() == {entry.entry_id: good}
    assert (await repo.get(bad)).id == session.id


async def test_keys_that_would_collide_are_refused(session):
    with pytest.raises(errors.InvalidInputError, match="surrogates"):
        await session.append_custom({chr(0xD800): 1, chr(0xD801): 2})


async def test_nesting_is_limited_to_200_levels(session):
    assert (await session.append_custom(nested(200))).data == nested(200)
    loop = []
    loop.append(loop)
    for value in (nested(201), nested(100_000), loop):
        with pytest.raises(errors.LimitError, match="200 levels"):
            await session.append_custom(value)


async def test_a_message_is_limited_to_64_mib(session):
    doubling = ["x"]
    for _ in range(100):
        doubling = [doubling, doubling]
    for value in ("x" * (64 << 20), "é" * (33 << 20), doubling):
        with pytest.raises(errors.LimitError, match="64 MiB"):
            await session.append({"role": "user", "content": "", "x": value}, format="anthropic")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.append("plain text"), "not a Message"),
        (lambda s: s.append({"role": "user"}, format="gemini"), "format"),
        (lambda s: s.append(Message.user("a"), details={"model": "m"}), "details"),
        (lambda s: s.append(Message.user("a"), details="m", message_id="x"), "details"),
        (lambda s: s.append(Message("robot")), "role"),
        (lambda s: s.extend(Message.user("a")), "must be a list"),
        (lambda s: s.extend([Message.user("a"), 3]), r"messages\[1\]"),
        (lambda s: s.truncate("2"), "count"),
        (lambda s: s.checkpoint(-1, []), "from_index"),
        (lambda s: s.history(limit=-1), "limit"),
        (lambda s: s.find("abc"), "list of text"),
        (lambda s: s.repository.entries(5), "list of text"),
        (lambda s: s.repository.merge(5), "transfer"),
        (lambda s: s.repository.atomic(5), "work"),
        (lambda s: s.run(s.info), "not async"),
        (lambda s: s.repository.search("a", progress=5), "progress"),
        (lambda s: s.repository.sessions(updated_after=datetime.datetime.min), "out of range"),
        (lambda s: s.branch(7), "entry_id"),
        (lambda s: s.update(tags="one"), "tags"),
        (lambda s: s.update(title=3), "title"),
        (lambda s: s.update(metadata=[1]), "metadata"),
        (lambda s: s.fork(at="a", before="b"), "not both"),
    ],
)
async def test_a_wrong_argument_is_named(session, call, cause):
    with pytest.raises(errors.InvalidInputError, match=cause):
        await call(session)
    assert await session.outline() == []
