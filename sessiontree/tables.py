"""The schema, as SQLModel classes. Use them with `repo.query` for your own read-only reports.

Times are microseconds since 1970. Each index is named for the question that it answers.
"""

from sqlalchemy import Index, MetaData, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class Table(SQLModel, registry=registry(metadata=MetaData())):
    """Has a registry of its own, so that an app's `create_all` does not make these tables."""


class StoreRow(Table, table=True):
    """The one row of counters and settings."""

    __tablename__ = "store"

    id: int = Field(primary_key=True)
    retired_seq: int  # no new entry takes a `seq` at or below this
    indexed_seq: int  # the search index holds the entries up to this
    erasures: int  # counts deletions and redactions; a change empties every process's cache
    rewritten: int  # how many of those the file has been rewritten for
    scrubbed: int  # and how many have left the WAL as well
    rollback_journal: bool


class SessionRow(Table, table=True):
    __tablename__ = "sessions"
    __table_args__ = (
        Index("sessions_by_key", "key", unique=True, sqlite_where=text("key IS NOT NULL")),
        Index("sessions_by_recency", "updated_us"),
        Index("sessions_by_leaf_run", "leaf_run"),
        Index("sessions_by_origin", "forked_from", sqlite_where=text("forked_from IS NOT NULL")),
    )

    id: str = Field(primary_key=True)
    leaf_seq: int | None
    leaf_run: int | None = Field(foreign_key="runs.run")
    revision: int
    created_us: int
    updated_us: int
    merged_leaf_id: str | None  # the leaf that the last import brought
    forked_from: str | None
    forked_at: str | None
    archived: bool
    key: str | None
    title: str | None
    agent: str | None
    model: str | None
    tags_json: str
    metadata_json: str


class FacetRow(Table, table=True):
    """A session has a tag, metadata value, agent or model, or is archived. It serves listings."""

    __tablename__ = "facets"
    __table_args__ = (Index("facets_by_hash", "facet"), {"sqlite_with_rowid": False})

    session_id: str = Field(primary_key=True, foreign_key="sessions.id", ondelete="CASCADE")
    facet: int = Field(primary_key=True)  # a CRC-32


class RunRow(Table, table=True):
    """An unbranched chain of entries, numbered by the `seq` of its first."""

    __tablename__ = "runs"
    __table_args__ = (Index("runs_by_parent", "parent_run", "parent_seq"),)

    run: int = Field(primary_key=True)
    position: int  # of its first entry
    parent_run: int | None = Field(foreign_key="runs.run")
    parent_seq: int | None
    parent_position: int | None
    level: int  # the number of runs above it
    jump: int  # a run further up, placed so that any is reached in O(log level) steps


class EntryRow(Table, table=True):
    """`body` comes last, so that reading the other columns never reads a long one."""

    __tablename__ = "entries"
    __table_args__ = (
        Index("entries_by_id", "entry_id", unique=True),
        Index("entries_by_place", "run", "position"),
        Index(
            "entries_by_message_id",
            "message_id",
            "root",
            sqlite_where=text("message_id IS NOT NULL"),
        ),
    )

    seq: int = Field(primary_key=True)
    entry_id: str
    parent_entry_id: str | None
    root: int  # the `seq` of the path's first entry
    run: int = Field(foreign_key="runs.run")
    position: int  # the number of messages on the path, this one included
    skipped: int  # how many logical indexes `checkpoint` has passed over on the path
    window_seq: int  # the path's latest compaction, or 0
    kind: str
    role: str | None
    format: str
    created_us: int
    checksum: int  # CRC-32 of `details` and `body`
    message_id: str | None
    details: str | None
    body: str


class TipRow(Table, table=True):
    """The end of a branch that a session has left. The current branch needs no row."""

    __tablename__ = "tips"
    __table_args__ = (Index("tips_by_run", "run"), {"sqlite_with_rowid": False})

    session_id: str = Field(primary_key=True, foreign_key="sessions.id", ondelete="CASCADE")
    run: int = Field(primary_key=True, foreign_key="runs.run")
    seq: int


class MarkRow(Table, table=True):
    """A session's label on an entry, or its exclusion of it."""

    __tablename__ = "marks"
    __table_args__ = (Index("marks_by_entry", "seq"), {"sqlite_with_rowid": False})

    session_id: str = Field(primary_key=True, foreign_key="sessions.id", ondelete="CASCADE")
    seq: int = Field(primary_key=True, foreign_key="entries.seq", ondelete="CASCADE")
    excluded: bool
    label: str | None


class DraftRow(Table, table=True):
    """A reply that is being streamed."""

    __tablename__ = "drafts"
    __table_args__ = (Index("drafts_by_session", "session_id"),)

    id: str = Field(primary_key=True)
    session_id: str = Field(foreign_key="sessions.id", ondelete="CASCADE")
    parent_seq: int
    owner: str
    expires_us: int
    details: str


class ChunkRow(Table, table=True):
    __tablename__ = "chunks"
    __table_args__ = (Index("chunks_by_draft", "draft_id"),)

    number: int = Field(primary_key=True)
    draft_id: str = Field(foreign_key="drafts.id", ondelete="CASCADE")
    part: str


class TurnRow(Table, table=True):
    """The lease on a session's turn."""

    __tablename__ = "turns"

    session_id: str = Field(primary_key=True, foreign_key="sessions.id", ondelete="CASCADE")
    id: str
    owner: str
    expires_us: int
    cancelled: bool
    attempt: int | None
    reason: str | None
    next_us: int | None


class NoticeRow(Table, table=True):
    """The latest change of each kind that watchers cannot see in `sessions.updated_us`."""

    __tablename__ = "notices"
    __table_args__ = (Index("notices_by_session", "session_id", "kind", unique=True),)

    number: int = Field(primary_key=True)
    session_id: str
    kind: str
