"""Small helpers that many tests use."""

import subprocess
import sys
import textwrap
import time

from sessiontree import Message


def said(*texts):
    """User and assistant messages in turn."""
    return [(Message.assistant if i % 2 else Message.user)(text) for i, text in enumerate(texts)]


def texts(entries):
    return [entry.message.text for entry in entries]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def python(code, *args):
    """Start a child process that runs `code`, with pipes to talk to it."""
    command = [sys.executable, "-u", "-c", textwrap.dedent(code), *map(str, args)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def output_of(code, *args):
    with python(code, *args) as child:
        output, _ = child.communicate(timeout=120)
    assert child.returncode == 0
    return output
