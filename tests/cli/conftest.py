import io
import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

import pytest

from sessiontree import Message, ToolCall, Usage
from sessiontree.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return self.out.splitlines()


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path_factory):
    """An empty home, and a browser that only notes what it was asked to open."""
    home, tools = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("tools")
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(home))
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    browser = tools / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > "$HOME/opened"\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    return home


@pytest.fixture
def run(unchecked_path, monkeypatch, capsys):
    """Run the command on the test's store. It must exit with `status`."""
    monkeypatch.setenv("SESSIONTREE_DB", str(unchecked_path))

    def run(*arguments, typed="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        result = Result(main(list(map(str, arguments))), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def in_terminal(path):
    """Run the command in a process of its own, and return all that reached its terminal."""
    pty = pytest.importorskip("pty")

    def run(*arguments):
        ours, theirs = pty.openpty()
        command = [sys.executable, "-m", "sessiontree", "--db", path, *arguments]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs):
            os.close(theirs)
            shown = b""
            with suppress(OSError):  # How Linux says that the other end has closed.
                while chunk := os.read(ours, 65536):
                    shown += chunk
        os.close(ours)
        return shown.decode().replace("\r\n", "\n")

    return run


@pytest.fixture
def chat(sync_repo):
    """A question with an abandoned answer, and a better one that used a tool."""
    session = sync_repo.create("primes", title="On primes", tags=["maths"])
    question = session.append(Message.user("Name a prime."), entry_id="entry-question")
    session.append(Message.assistant("Nine."), entry_id="entry-wrong")
    session.branch(question.entry_id)
    session.append(Message.assistant(ToolCall("c1", "sieve", {"up_to": 30})), entry_id="entry-call")
    session.append(Message.tool("c1", "2\n3\n5\n7\n11\n13\n17"), entry_id="entry-result")
    answer = Message.assistant("Seven.", model="small-1", usage=Usage(1200, 30))
    session.append(answer, entry_id="entry-right")
    return session
