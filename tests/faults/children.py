"""Running a function in a child process that can report, be killed, and cannot hang the tests."""

import multiprocessing
import os
import signal
import traceback
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

PATIENCE = 120

_quick = multiprocessing.get_context("forkserver")
_quick.set_forkserver_preload(
    ["pytest", "sessiontree", "sessiontree.importers", "sessiontree.tables", "alembic.command"]
)
_parent = None


class Child:
    """With a `preload` library it is a new interpreter, and otherwise a fork of an idle one."""

    def __init__(self, function, *args, preload=None):
        context = multiprocessing.get_context("spawn") if preload else _quick
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_main, args=(theirs, function, args), daemon=True)
        with mock.patch.dict(os.environ, {"LD_PRELOAD": str(preload)} if preload else {}):
            self._process.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._pipe.close()

    def send(self, value=None):
        self._pipe.send(value)

    def has_reported(self, within):
        return self._pipe.poll(within)

    def receive(self, patience=PATIENCE):
        """The next thing that it reports, of which the last is what it returns."""
        assert self._pipe.poll(patience), "the child hangs"
        value = self._pipe.recv()
        if isinstance(value, BaseException):
            raise value
        return value

    def interrupt(self):
        os.kill(self._process.pid, signal.SIGINT)

    def kill(self):
        """SIGKILL it, and return what it had reported since the last `receive`."""
        self._process.kill()
        self._process.join()
        rest = []
        with suppress(EOFError, OSError):
            while self._pipe.poll():
                rest.append(self.receive())
        return rest


def run(function, *args, preload=None, patience=PATIENCE):
    with Child(function, *args, preload=preload) as child:
        return child.receive(patience)


@contextmanager
def crowd(function, each_args):
    """Children that each call `start_together`, and are let go at once."""
    with ExitStack() as stack:
        children = [stack.enter_context(Child(function, *args)) for args in each_args]
        for child in children:
            child.receive()
        for child in children:
            child.send()
        yield children


def report(value=None):
    _parent.send(value)


def start_together():
    report()
    _parent.recv()


def told_to_stop():
    return _parent.poll()


def _main(pipe, function, args):
    global _parent
    _parent = pipe
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    try:
        report(function(*args))
    except BaseException as raised:
        error = raised if isinstance(raised, Exception) else RuntimeError(repr(raised))
        error.add_note(f"In the child:\n{traceback.format_exc(-4)}")
        report(error)
