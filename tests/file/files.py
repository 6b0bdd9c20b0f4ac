"""Looking at a store's files from outside the package."""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@contextmanager
def write_lock(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def contents(path):
    """Not for a file that this process has open: closing it would drop SQLite's locks."""
    files = path.parent.glob(f"{path.name}*")
    return {file.name: file.read_bytes() for file in files if not file.name.endswith("-shm")}


def names(path):
    return sorted(file.name for file in path.parent.iterdir())


def texts(entries):
    return [entry.message.text for entry in entries]


def run_script(source, *args):
    command = [sys.executable, "-c", source, *args]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
