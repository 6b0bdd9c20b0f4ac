"""Type checkers see the async and the sync form of each operation."""

from pathlib import Path

from mypy import api

PROGRAM = """
from typing import assert_type

import sessiontree
from sessiontree import Entry, Message, Session, Sync

async def main() -> None:
    async with sessiontree.open("chat.db") as repo:
        session = await repo.create()
        assert_type(await session.fork(), Session)
        assert_type(await session.append(Message.user("a")), Entry)
        async with session.transaction() as tx:
            assert_type(tx.pop().result, Entry | None)
        assert_type(await repo.atomic(lambda inner: inner.create().id), str)

with sessiontree.open_sync("chat.db") as blocking:
    chat = blocking.get("chat")
    assert_type(chat.fork(), Session[Sync])
    assert_type(chat.history(limit=1), list[Entry])
    with chat.stream() as reply:
        assert_type(reply.write("a"), None)
    chat.truncate("wrong")
"""


def test_only_the_wrong_call_is_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    (program := tmp_path / "program.py").write_text(PROGRAM)
    report, _, _ = api.run([str(program), "--follow-imports=silent"])
    (error,) = [line for line in report.splitlines() if ": error:" in line]
    assert 'incompatible type "str"; expected "int"' in error
