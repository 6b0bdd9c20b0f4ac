"""Telling whether whoever holds a draft or a turn is still there."""

import os
import socket
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from sessiontree.model import ids
from sessiontree.storage.database import Database

held: weakref.WeakValueDictionary[str, Database] = weakref.WeakValueDictionary()
"""The ids of the drafts and turns that this process holds."""


def this_process() -> str:
    return f"{os.getpid()}@{_machine()}"


def is_abandoned(claim_id: str, owner: str, expires_us: int) -> bool:
    """A dead process on this machine is noticed at once; any other, when its time runs out."""
    if owner == this_process():
        database = held.get(claim_id)
        return database is None or database.closed
    pid, _, machine = owner.partition("@")
    return ids.now() > expires_us or (machine == _machine() and not _is_running(int(pid)))


@cache
def _machine() -> str:
    """Names the space in which process ids mean the same, which a container need not share."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _is_running(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
