"""Replies that are being streamed: a row for each chunk, sealed into one entry at the end."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict, replace

from sessiontree import formats
from sessiontree.entry import Entry
from sessiontree.errors import ConflictError
from sessiontree.model import ids
from sessiontree.model.chunks import join_chunks
from sessiontree.model.details import Details
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.parts import Part
from sessiontree.model.values import encode
from sessiontree.storage import changes, edits, owners, paths, replies
from sessiontree.storage.connection import Connection
from sessiontree.storage.head import NEXT_UPDATE, Head, has_expired

_SILENCE_US = 3600 * 10**6  # After this, a draft is abandoned even if its process id is in use.
_ADD_CHUNK = "INSERT INTO chunks VALUES (NULL, ?, CAST(? AS TEXT))"

_decode_part = msgspec.json.Decoder(Part).decode


def begin(head: Head, draft_id: str, details: bytes) -> None:
    expires_us = ids.now() + _SILENCE_US
    head.db.execute(
        "INSERT INTO drafts VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT))",
        (draft_id, head.id, head.leaf.seq, owners.this_process(), expires_us, details),
    )
    _keep_from_expiring(head.db, head.id)


def add(db: Connection, session_id: str, draft_id: str, part: bytes) -> None:
    renewal = (ids.now() + _SILENCE_US, draft_id)
    if not db.execute("UPDATE drafts SET expires_us = ? WHERE id = ?", renewal).rowcount:
        raise _gone(session_id)
    db.execute(_ADD_CHUNK, (draft_id, part))
    changes.announce(db, session_id, "draft")
    _keep_from_expiring(db, session_id)


def rewrite(db: Connection, draft_id: str, details: str, new_parts: list[bytes]) -> None:
    """Marks it redacted: a signature that is yet to come would not fit the new text."""
    marked = encode(replace(msgspec.json.decode(details, type=Details), redacted=True), "details")
    db.execute("UPDATE drafts SET details = ? WHERE id = ?", (marked.decode(), draft_id))
    db.execute("DELETE FROM chunks WHERE draft_id = ?", (draft_id,))
    db.executemany(_ADD_CHUNK, [(draft_id, part) for part in new_parts])


def ids_of(head: Head) -> list[str]:
    return head.db.column("SELECT id FROM drafts WHERE session_id = ? ORDER BY rowid", (head.id,))


def message(db: Connection, draft_id: str, interrupted: bool = False) -> Message:
    stored = db.value("SELECT details FROM drafts WHERE id = ?", (draft_id,))
    details = asdict(msgspec.json.decode(stored, type=Details))
    if interrupted:  # The caller's id is left for the retry that completes the reply.
        details.update(interrupted=True, message_id=None)
    return Message("assistant", parts(db, draft_id), **details)


def parts(db: Connection, draft_id: str) -> tuple[Part, ...]:
    chunks = db.column("SELECT part FROM chunks WHERE draft_id = ? ORDER BY number", (draft_id,))
    return join_chunks(map(_decode_part, chunks))


def seal(
    head: Head, draft_id: str, final: Sequence[NewEntry] | None = None, interrupted: bool = False
) -> Entry | None:
    """Replace the draft by `final`, or by what was streamed. Nothing streamed gives no entry."""
    db = head.db
    parent_seq = db.value("SELECT parent_seq FROM drafts WHERE id = ?", (draft_id,))
    if parent_seq is None:
        if interrupted:
            return None
        raise _gone(head.id)
    if final is None:
        streamed = message(db, draft_id, interrupted=interrupted)
        final = formats.ingest(streamed) if streamed.parts else []
    db.execute("DELETE FROM drafts WHERE id = ?", (draft_id,))
    changes.announce(db, head.id, "draft")
    if not final:
        return None
    point = paths.at(db, parent_seq)
    # A compaction or other state written meanwhile does not make the reply a branch.
    if point.position == head.leaf.position and head.on_path(point):
        head.extend(replies.notes(head, head.leaf, final, began_at=point))
        return edits.append(head, final)[-1]
    return head.add_branch(point, [*replies.notes(head, point, final), *final])[-1]


def abandoned(db: Connection, session_id: str | None = None) -> list[tuple[str, str]]:
    """The session and id of each draft whose writer is gone."""
    rows = db.execute(
        "SELECT session_id, id, owner, expires_us FROM drafts"
        " WHERE session_id = coalesce(?, session_id) ORDER BY rowid",
        (session_id,),
    )
    return [row[:2] for row in rows if owners.is_abandoned(*row[1:])]


def recover(db: Connection, session_id: str | None = None) -> None:
    """Seal abandoned drafts as interrupted replies."""
    for owner_id, draft_id in abandoned(db, session_id):
        head = Head(db, owner_id, expire=False)
        updated_us = db.value("SELECT updated_us FROM sessions WHERE id = ?", (owner_id,))
        seal(head, draft_id, interrupted=True)
        head.save()
        if has_expired(db, updated_us):  # Tidying up is no use of the session: it stays expired.
            db.execute("UPDATE sessions SET updated_us = ? WHERE id = ?", (updated_us, owner_id))


def _keep_from_expiring(db: Connection, session_id: str) -> None:
    """A session is not idle while a reply arrives."""
    if (ttl_us := db.settings.ttl_us) is not None:
        now = ids.now()
        db.execute(
            f"UPDATE sessions SET updated_us = {NEXT_UPDATE} WHERE id = ? AND updated_us >= ?",
            (now, session_id, now - ttl_us),
        )


def _gone(session_id: str) -> ConflictError:
    return ConflictError(
        "the reply's draft is gone: its session or its parent was deleted", session_id=session_id
    )
