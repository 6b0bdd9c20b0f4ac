"""Importing a large history, beside the time that `json.loads` takes to parse it.

Run `scripts/bench importing --megabytes 500`. Each import has a process of its own, so that
its peak memory is its own. The parse keeps nothing, and so pays for no garbage collection.
The floor cuts out each message with msgspec and stores it durably, with no id, link or check.
"""

import argparse
import json
import multiprocessing
import resource
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec

import sessiontree
from benchmarks import histories
from benchmarks.harness import duration, heading, row
from sessiontree.importers import import_paths

WRITERS = {
    "claude-code": histories.claude_code,
    "codex": histories.codex,
    "pi": histories.pi,
    "chatgpt": histories.chatgpt,
}
SMALL_FILE_BYTES = 1_000_000


def generate(folder, tool, total_bytes, file_bytes):
    make = histories.Maker()
    start, between, end = (b"[\n", b",\n", b"\n]") if tool == "chatgpt" else (b"", b"", b"")
    for number in range(max(1, total_bytes // file_bytes)):
        with (folder / f"{number:05}.json").open("wb") as file:
            pieces = WRITERS[tool](make)
            file.write(start + next(pieces))
            while file.tell() < file_bytes:
                file.write(between + next(pieces))
            file.write(end)


def records(path):
    with path.open("rb", buffering=1 << 18) as file:
        for line in file:
            if line.startswith(b"{"):
                yield line.removesuffix(b",\n")


def parse(folder):
    start = time.perf_counter()
    for path in folder.iterdir():
        with path.open("rb", buffering=1 << 18) as file:
            for line in file:
                if line.startswith(b"{"):
                    json.loads(line.removesuffix(b",\n"))
    return time.perf_counter() - start


class Record(msgspec.Struct, gc=False):
    type: str = ""
    message: msgspec.Raw = msgspec.Raw()
    payload: msgspec.Raw = msgspec.Raw()
    mapping: "dict[str, Record] | None" = None


def bare_rows(path):
    for record in map(msgspec.json.Decoder(Record).decode, records(path)):
        for each in record.mapping.values() if record.mapping else [record]:
            if body := each.payload if each.type == "response_item" else each.message:
                yield (body,)


def floor(folder, store):
    start = time.perf_counter()
    with closing(sqlite3.connect(store)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (b)")
        for path in folder.iterdir():
            with db:
                db.executemany("INSERT INTO t VALUES (?)", bare_rows(path))
        return time.perf_counter() - start


def import_twice(folder, store):
    """The seconds for the import and for its repeat, the entries stored, and the peak memory."""
    with sessiontree.open_sync(store) as repo:
        start = time.perf_counter()
        report = import_paths(repo, folder)
        middle = time.perf_counter()
        repeat = import_paths(repo, folder)
        end = time.perf_counter()
    assert not report.errors and not repeat.entries_added, report.errors
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return middle - start, end - middle, report.entries_added, megabytes


def measure(tool, total_bytes, file_bytes):
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch, "history"), Path(scratch, "store.db")
        folder.mkdir()
        generate(folder, tool, total_bytes, file_bytes)
        sessiontree.open_sync(store).close()
        before = parse(folder)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            first, again, entries, megabytes = pool.apply(import_twice, (folder, store))
        bare = floor(folder, Path(scratch, "bare.db"))
        parsing = (before + parse(folder)) / 2
    ratio = f"{first / parsing:.1f}x" + " (missed)" * (first > 3 * parsing)
    memory = f"{megabytes:.0f} MB" + " (missed)" * (megabytes >= 200)
    files = max(1, total_bytes // file_bytes)
    times = map(duration, (first, again, parsing))
    row(tool, files, f"{entries:,}", *times, ratio, f"{bare / parsing:.1f}x", memory)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--tool", choices=WRITERS, action="append", help="the default is all")
    options = parser.parse_args(arguments)
    total_bytes = options.megabytes * 1_000_000
    heading(
        "Format", "Files", "Entries", "Import", "Again", "json.loads", "Ratio", "Floor", "Memory"
    )
    for tool in options.tool or WRITERS:
        for file_bytes in (SMALL_FILE_BYTES, total_bytes):
            measure(tool, total_bytes, file_bytes)


if __name__ == "__main__":
    main()
