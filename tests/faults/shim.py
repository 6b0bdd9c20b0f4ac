"""The controls of `shim.c`, for a child that has it preloaded, and the reader of its log."""

import ctypes
import os
import struct
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("4q")
_callbacks = []  # C holds pointers to these.


class Event(NamedTuple):
    kind: str  # Write, Truncate, Sync, Unlink or Acknowledge, by its initial
    path: Path
    number: int  # an offset, a size or a count
    data: bytes


def record_to(log):
    _variable("log_descriptor").value = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def acknowledge(count):
    ctypes.CDLL(None).acknowledge(count)


def events(log):
    with log.open("rb") as file:
        while header := file.read(_HEADER.size):
            kind, number, path_size, size = _HEADER.unpack(header)
            yield Event(chr(kind), Path(os.fsdecode(file.read(path_size))), number, file.read(size))


def leave_free(size):
    """Let SQLite's files grow by this many more bytes, or with None by any number."""
    _variable("free_bytes").value = -1 if size is None else size


def on_unmap(path, callback):
    """Call back once, when SQLite lets go of its memory map of `path`."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    (address,) = (int(line.partition("-")[0], 16) for line in maps if line.endswith(str(path)))
    _callbacks.append(ctypes.CFUNCTYPE(None)(callback))
    _variable("on_unmap", ctypes.c_void_p).value = ctypes.cast(
        _callbacks[-1], ctypes.c_void_p
    ).value
    _variable("watched_mapping", ctypes.c_void_p).value = address


def _variable(name, kind=ctypes.c_int64):
    return kind.in_dll(ctypes.CDLL(None), name)
