"""The first schema. `sessiontree/tables.py` explains each table and column."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    _create_store()
    _create_tree()
    _create_sessions()
    _create_live_state()


def _create_store() -> None:
    op.create_table(
        "store",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Integer, "retired_seq", "indexed_seq", "erasures", "rewritten", "scrubbed"),
        *_required(sa.Boolean, "rollback_journal"),
    )
    op.execute("INSERT INTO store VALUES (1, 0, 0, 0, 0, 0, FALSE)")
    op.execute("CREATE VIRTUAL TABLE search USING fts5(text, content='', tokenize='unicode61')")


def _create_tree() -> None:
    op.create_table(
        "runs",
        sa.Column("run", sa.Integer, primary_key=True),
        *_required(sa.Integer, "position"),
        sa.Column("parent_run", sa.Integer, sa.ForeignKey("runs.run")),
        *_optional(sa.Integer, "parent_seq", "parent_position"),
        *_required(sa.Integer, "level", "jump"),
        sa.Index("runs_by_parent", "parent_run", "parent_seq"),
    )
    op.create_table(
        "entries",
        sa.Column("seq", sa.Integer, primary_key=True),
        *_required(sa.String, "entry_id"),
        *_optional(sa.String, "parent_entry_id"),
        *_required(sa.Integer, "root"),
        sa.Column("run", sa.Integer, sa.ForeignKey("runs.run"), nullable=False),
        *_required(sa.Integer, "position", "skipped", "window_seq"),
        *_required(sa.String, "kind"),
        *_optional(sa.String, "role"),
        *_required(sa.String, "format"),
        *_required(sa.Integer, "created_us", "checksum"),
        *_optional(sa.String, "message_id", "details"),
        *_required(sa.String, "body"),
        sa.Index("entries_by_id", "entry_id", unique=True),
        sa.Index("entries_by_place", "run", "position"),
        _sparse_index("entries_by_message_id", "message_id", "root"),
    )


def _create_sessions() -> None:
    op.create_table(
        "sessions",
        sa.Column("id", sa.String, primary_key=True),
        *_optional(sa.Integer, "leaf_seq"),
        sa.Column("leaf_run", sa.Integer, sa.ForeignKey("runs.run")),
        *_required(sa.Integer, "revision", "created_us", "updated_us"),
        *_optional(sa.String, "merged_leaf_id", "forked_from", "forked_at"),
        *_required(sa.Boolean, "archived"),
        *_optional(sa.String, "key", "title", "agent", "model"),
        *_required(sa.String, "tags_json", "metadata_json"),
        _sparse_index("sessions_by_key", "key", unique=True),
        sa.Index("sessions_by_recency", "updated_us"),
        sa.Index("sessions_by_leaf_run", "leaf_run"),
        _sparse_index("sessions_by_origin", "forked_from"),
    )
    op.create_table(
        "facets",
        _session_id(primary_key=True),
        sa.Column("facet", sa.Integer, primary_key=True),
        sa.Index("facets_by_hash", "facet"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tips",
        _session_id(primary_key=True),
        sa.Column("run", sa.Integer, sa.ForeignKey("runs.run"), primary_key=True),
        *_required(sa.Integer, "seq"),
        sa.Index("tips_by_run", "run"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "marks",
        _session_id(primary_key=True),
        sa.Column("seq", sa.Integer, _cascade("entries.seq"), primary_key=True),
        *_required(sa.Boolean, "excluded"),
        *_optional(sa.String, "label"),
        sa.Index("marks_by_entry", "seq"),
        sqlite_with_rowid=False,
    )


def _create_live_state() -> None:
    op.create_table(
        "drafts",
        sa.Column("id", sa.String, primary_key=True),
        _session_id(),
        *_required(sa.Integer, "parent_seq"),
        *_required(sa.String, "owner"),
        *_required(sa.Integer, "expires_us"),
        *_required(sa.String, "details"),
        sa.Index("drafts_by_session", "session_id"),
    )
    op.create_table(
        "chunks",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("draft_id", sa.String, _cascade("drafts.id"), nullable=False),
        *_required(sa.String, "part"),
        sa.Index("chunks_by_draft", "draft_id"),
    )
    op.create_table(
        "turns",
        _session_id(primary_key=True),
        *_required(sa.String, "id", "owner"),
        *_required(sa.Integer, "expires_us"),
        *_required(sa.Boolean, "cancelled"),
        *_optional(sa.Integer, "attempt"),
        *_optional(sa.String, "reason"),
        *_optional(sa.Integer, "next_us"),
    )
    op.create_table(
        "notices",
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(sa.String, "session_id", "kind"),
        sa.Index("notices_by_session", "session_id", "kind", unique=True),
    )


def _required(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name in names]


def _optional(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type) for name in names]


def _cascade(target: str) -> sa.ForeignKey:
    return sa.ForeignKey(target, ondelete="CASCADE")


def _session_id(primary_key: bool = False) -> sa.Column[str]:
    return sa.Column(
        "session_id", sa.String, _cascade("sessions.id"), primary_key=primary_key, nullable=False
    )


def _sparse_index(name: str, column: str, *more: str, unique: bool = False) -> sa.Index:
    where = sa.text(f"{column} IS NOT NULL")
    return sa.Index(name, column, *more, unique=unique, sqlite_where=where)
