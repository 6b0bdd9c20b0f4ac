"""Checkpoints that cannot lose a commit, and that keep the WAL small.

In SQLite before 3.51.3 (bar two backports), a checkpoint that starts while another connection
restarts the WAL can make a later one skip committed pages. Only a writer restarts the WAL, so each
checkpoint here runs on a second connection while the first holds the write lock. The RESTART and
TRUNCATE modes are no substitute: they run without that lock when they cannot get it.
"""

import os
import time
from contextlib import closing
from pathlib import Path

from sessiontree.storage import heartbeat
from sessiontree.storage.connection import WAL_BYTES, Connection, connect, prepare_to_write


class Wal:
    def __init__(self, database_path: Path) -> None:
        self._path = Path(f"{database_path}-wal")
        self._tried_at = 0

    def size(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            return 0

    def bound(self, db: Connection) -> None:
        """Checkpoint if it is due, after which the next write starts the WAL over.

        Readers that overlap prevent that, so the longer the WAL, the longer writers pause for
        them. Attempts thin out as it grows, in case one never lets go.
        """
        size = self.size()
        if size <= self._tried_at:
            self._tried_at = 0
        if size < WAL_BYTES:
            self._make_room(db, size)
        elif size > max(WAL_BYTES, self._tried_at * 1.5) and db.attempt("BEGIN IMMEDIATE"):
            patience = min(2.0, 0.01 * (size / WAL_BYTES) ** 2) if self._tried_at else 0
            self._tried_at = size
            _checkpoint_and_unlock(db, patience)

    def empty(self, db: Connection, patience: float) -> bool:
        """Try to leave nothing in the WAL but the header page. Readers can prevent it."""
        db.execute("PRAGMA journal_size_limit = 0")
        try:
            db.lock()
            # The WAL starts over with the next commit, which is cut short only if it is this one.
            if not _checkpoint_and_unlock(db, patience) or not db.attempt("BEGIN IMMEDIATE"):
                return False
            db.execute(f"PRAGMA application_id = {db.value('PRAGMA application_id')}")
            db.execute("COMMIT")
        finally:
            db.rollback()
            db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
        # Where writes are not power-safe, SQLite repeats a commit's frame up to a sector's end.
        return self.size() <= 8192 + 2 * int(db.value("PRAGMA page_size"))

    def _make_room(self, db: Connection, size: int) -> None:
        """Lengthen the WAL ahead of the commits: a sync takes twice as long if the file grew.

        Zeros are no valid frame, so SQLite writes over them as it does over old frames. It holds no
        lock on this file, so closing it drops none.
        """
        steps = [WAL_BYTES // share for share in (64, 16, 4, 1)]  # A short run pays for little.
        room = next(step for step in steps if step >= size)
        if steps[0] < size < room and db.attempt("BEGIN IMMEDIATE"):
            with self._path.open("r+b", buffering=0) as file:
                file.write(bytes(max(room - file.seek(0, os.SEEK_END), 0)))


def _checkpoint_and_unlock(writer: Connection, patience: float) -> bool:
    try:
        with closing(connect(writer.settings, writer.cache)) as db:
            prepare_to_write(db)
            start, waited = time.monotonic(), 0.0
            while True:
                with heartbeat.beating(db.settings.path):  # A scrub's WAL is the whole file.
                    busy, frames, copied = db.one("PRAGMA wal_checkpoint(PASSIVE)")
                if not busy and frames == copied:
                    # Readers that began before now still hold the WAL, for about as long.
                    time.sleep(min(patience, 0.01 + 2 * waited))
                    return True
                if waited >= patience:
                    return False
                time.sleep(0.002)
                waited = time.monotonic() - start
    finally:
        writer.rollback()
