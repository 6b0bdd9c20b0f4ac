"""Rewriting stored entries in place: the one exception to their never changing."""

from collections.abc import Iterable, Iterator

import msgspec

from sessiontree import redacting
from sessiontree.entry import Entry
from sessiontree.model.details import Details
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.records import Redaction
from sessiontree.model.values import decode, encode
from sessiontree.storage import (
    changes,
    claude_copies,
    deletion,
    drafts,
    entries,
    facets,
    paths,
    search_index,
    sessions,
)
from sessiontree.storage.connection import Connection

_CANDIDATES = r"""
    SELECT seq FROM entries
    WHERE instr(body, :clue) AND (instr(body, :plain) OR instr(body, '\u'))
    OR instr(details, :clue) AND (instr(details, :plain) OR instr(details, '\u'))
    OR instr(body, 'text/')"""  # An attached text file may hold the secret in base64.


def blank_entry(db: Connection, entry_id: str) -> Redaction:
    point = paths.require(db, entry_id)
    entry = entries.get(db, point.seq)
    _rewrite(db, entry, redacting.blank(entry, entries.role(db, entry.seq)))
    summaries = db.column(
        f"""{paths.BELOW}
        SELECT entry_id FROM below CROSS JOIN entries USING (run)
        WHERE seq >= first_seq AND seq != :seq
        AND (kind IN ('compaction', 'facts') OR instr(details, '"kind":"summary"')) ORDER BY seq""",
        {"run": point.run, "seq": point.seq},
    )
    entry_ids = [entry_id]
    for later in entries.by_ids(db, summaries):
        if later.kind == "compaction" and (new := redacting.without_copies(later, entry)):
            _rewrite(db, later, new)
            entry_ids.append(later.entry_id)
    session_ids = sessions.seeing(db, point)
    for line, new in claude_copies.remove(db, entry, session_ids):
        _rewrite(db, line, new)
        entry_ids.append(line.entry_id)
        session_ids += sessions.seeing(db, paths.at(db, line.seq))
    return _conclude(db, entry_ids, session_ids, summaries)


def replace_text(db: Connection, text: str) -> Redaction:
    redactor = redacting.Redactor(text)
    session_ids = [*_replace_in_sessions(db, redactor), *_replace_in_drafts(db, redactor)]
    entry_ids, summaries, first_of_run = [], [], dict[int, paths.Point]()
    db.executemany(
        "UPDATE entries SET message_id = ? WHERE seq = ?",
        [
            (redactor.text(message_id), seq)
            for seq, message_id in db.execute(
                "SELECT seq, message_id FROM entries WHERE instr(message_id, ?)", (redactor.clue,)
            )
        ],
    )
    for seq in db.column(_CANDIDATES, {"clue": redactor.clue, "plain": redactor.plain_clue}):
        entry, point = entries.get(db, seq), paths.at(db, seq)
        if new := redactor.entry(entry, entries.role(db, seq)):
            _rewrite(db, entry, new)
            entry_ids.append(entry.entry_id)
            summaries += [entry.entry_id] if entry.kind == "compaction" else []
            first_of_run.setdefault(point.run, point)
    for point in first_of_run.values():
        session_ids += sessions.seeing(db, point)
    return _conclude(db, entry_ids, session_ids, summaries)


def _replace_in_sessions(db: Connection, redactor: redacting.Redactor) -> Iterator[str]:
    def in_json(stored: str) -> str:
        value = decode(stored)
        redacted = redactor.value(value)
        return stored if redacted == value else encode(redacted, "metadata").decode()

    def in_origin(stored: str) -> str:  # An origin that was never imported is known by its key.
        return stored if sessions.find(db, "id", stored) else redactor.text(stored)

    for table, owner, column, redact in (
        ("sessions", "id", "key", redactor.text),
        ("sessions", "id", "forked_from", in_origin),
        ("sessions", "id", "title", redactor.text),
        ("sessions", "id", "agent", redactor.text),
        ("sessions", "id", "model", redactor.text),
        ("sessions", "id", "tags_json", in_json),
        ("sessions", "id", "metadata_json", in_json),
        ("marks", "session_id", "label", redactor.text),
        ("turns", "session_id", "reason", redactor.text),
    ):
        found = f"SELECT DISTINCT {owner}, {column} FROM {table} WHERE instr({column}, ?)"
        for session_id, old in db.execute(found, (redactor.clue,)).fetchall():
            if (new := redact(old)) == old:
                continue
            if column == "key" and sessions.find(db, "key", new):
                new += f" {session_id}"
            db.execute(
                f"UPDATE {table} SET {column} = ? WHERE {owner} = ? AND {column} = ?",
                (new, session_id, old),
            )
            if column in facets.COLUMNS:
                facets.refresh(db, session_id)
            yield session_id


def _replace_in_drafts(db: Connection, redactor: redacting.Redactor) -> Iterator[str]:
    for draft_id, session_id, details in db.execute(
        "SELECT id, session_id, details FROM drafts"
    ).fetchall():
        parts = drafts.parts(db, draft_id)  # Joined, since the secret may span chunks.
        redacted = tuple(map(redactor.typed, parts))
        cleaned = redactor.typed(msgspec.json.decode(details, type=Details))
        new_details = encode(cleaned, "details").decode()
        if (redacted, new_details) != (parts, details):
            drafts.rewrite(db, draft_id, new_details, [encode(part, "chunk") for part in redacted])
            yield session_id


def _rewrite(db: Connection, entry: Entry, new: NewEntry) -> None:
    search_index.forget(db, [entry.seq])
    db.execute(
        "UPDATE entries SET format = ?, checksum = ?,"
        " details = CAST(? AS TEXT), body = CAST(? AS TEXT) WHERE seq = ?",
        (new.format, entries.checksum(new.details, new.body), new.details, new.body, entry.seq),
    )
    search_index.restore(db, entry.seq)


def _conclude(
    db: Connection, entry_ids: list[str], session_ids: Iterable[str], summary_ids: list[str]
) -> Redaction:
    affected = tuple(dict.fromkeys(session_ids))
    for session_id in affected:
        db.execute("UPDATE sessions SET revision = revision + 1 WHERE id = ?", (session_id,))
        changes.announce(db, session_id, "updated")
    deletion.record_erasure(db)
    return Redaction(tuple(entry_ids), affected, tuple(summary_ids))
