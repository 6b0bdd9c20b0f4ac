"""The lease on a session's turn."""

from typing import Any

from sessiontree.errors import TurnBusyError
from sessiontree.model import ids
from sessiontree.model.records import Status
from sessiontree.storage import changes, owners
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import Head


def take(head: Head, turn_id: str, expires_us: int) -> None:
    if status(head).state != "idle":
        raise TurnBusyError(f"session {head.id!r} is in the middle of a turn", session_id=head.id)
    head.db.execute(
        "REPLACE INTO turns VALUES (?, ?, ?, ?, FALSE, NULL, NULL, NULL)",
        (head.id, turn_id, owners.this_process(), expires_us),
    )
    changes.announce(head.db, head.id, "status")


def status(head: Head) -> Status:
    row = head.db.one(
        "SELECT id, owner, expires_us, attempt, reason, next_us FROM turns WHERE session_id = ?",
        (head.id,),
    )
    if row is None or owners.is_abandoned(*row[:3]):
        return Status()
    attempt, reason, next_us = row[3:]
    if attempt is None:
        return Status("busy")
    return Status("retrying", attempt, reason, ids.to_datetime(next_us))


def is_held(db: Connection, session_id: str, turn_id: str) -> bool:
    """False once the turn is cancelled or has passed to someone else."""
    sql = "SELECT 1 FROM turns WHERE session_id = ? AND id = ? AND NOT cancelled"
    return bool(db.one(sql, (session_id, turn_id)))


def update(db: Connection, session_id: str, turn_id: str, **columns: Any) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    db.execute(
        f"UPDATE turns SET {assignments} WHERE session_id = ? AND id = ?",
        (*columns.values(), session_id, turn_id),
    )
    if "attempt" in columns:
        changes.announce(db, session_id, "status")


def cancel(head: Head) -> bool:
    head.db.execute("UPDATE turns SET cancelled = TRUE WHERE session_id = ?", (head.id,))
    return status(head).state != "idle"


def release(db: Connection, session_id: str, turn_id: str) -> None:
    sql = "DELETE FROM turns WHERE session_id = ? AND id = ?"
    if db.execute(sql, (session_id, turn_id)).rowcount:
        changes.announce(db, session_id, "status")
