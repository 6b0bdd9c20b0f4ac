"""Looking at a store from outside.

Closing any descriptor of a file drops the process's locks on it, so bytes are read by a child.
"""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

_SCAN = """
import pathlib, sys
path = pathlib.Path(sys.argv[1])
data = b"".join(file.read_bytes() for file in path.parent.glob(path.name + "*")).lower()
print(*(text for text in sys.argv[2:] if text.lower().encode() in data), sep="\\n")
"""


def on_disk(path, *texts):
    """Those of `texts` that are in the file, its WAL or its journal, in any ASCII case."""
    command = [sys.executable, "-ISX", "utf8", "-c", _SCAN, path, *texts]
    return subprocess.check_output(command, encoding="utf-8").split()


def indexed_words(path):
    """Every word of the search index, which must pass FTS5's own check."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("INSERT INTO search (search) VALUES ('integrity-check')")
        db.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, search, row)")
        return {word for (word,) in db.execute("SELECT term FROM words")}


@contextmanager
def holding(path, *statements):
    """Another connection, in the middle of a transaction."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for statement in statements:
            db.execute(statement).fetchall()
        yield db


def in_another_process(path, code):
    """Run `code` with the store open as `repo`."""
    script = f"import sessiontree, sys\nwith sessiontree.open_sync(sys.argv[1]) as repo: {code}"
    subprocess.run([sys.executable, "-c", script, path], check=True)
