"""Telling those who wait for the lock that its holder is at work on something that will end.

An erasure holds the lock for a time that grows with the file, so no timeout is long enough for it.
Meanwhile it keeps touching an empty file beside the store, and timeouts count from the last touch.
A row could not serve: nobody can write one then, nor, with a rollback journal, read one.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_INTERVAL, _LONGEST_GAP = 0.25, 2.0

_last_heard: dict[Path | None, float] = {}


@contextmanager
def beating(store: Path | None) -> Iterator[None]:
    """The block must not wait for a lock, or it would keep itself waiting for ever."""
    done = threading.Event()
    heart = threading.Thread(target=_beat, args=(store, done), name="sessiontree-heartbeat")
    try:
        if store:
            with suppress(RuntimeError):  # No thread can start while Python exits.
                heart.start()
        yield
    finally:
        done.set()
        if heart.is_alive():
            heart.join()


def is_beating(store: Path | None) -> bool:
    with suppress(OSError):
        if store and abs(time.time() - _file(store).stat().st_mtime) < _LONGEST_GAP:
            _last_heard[store] = time.monotonic()
            return True
    return False


def has_waited(store: Path | None, since: float, timeout: float) -> bool:
    """Whether it is time to give up. Ask after every attempt, so that no heartbeat is missed."""
    if is_beating(store):
        return False
    return time.monotonic() - max(since, _last_heard.get(store, since)) >= timeout


def _beat(store: Path, done: threading.Event) -> None:
    if done.wait(_INTERVAL):  # Quick work makes no file.
        return
    while not done.is_set():
        _last_heard[store] = time.monotonic()  # For this process's writes, which queue unawares.
        with suppress(OSError):
            _file(store).touch(mode=0o600)
        done.wait(_INTERVAL)
    with suppress(OSError):
        _file(store).unlink()


def _file(store: Path) -> Path:
    return Path(f"{store}-heartbeat")
