"""What the store reports about sessions and trees, without message bodies."""

from datetime import datetime
from typing import Any, Literal

from sessiontree.model.details import Usage
from sessiontree.model.message import Role
from sessiontree.model.values import Value


class SessionInfo(Value, frozen=True):
    """A session's record. `metadata` is the caller's own copy."""

    id: str
    key: str | None
    title: str | None
    tags: tuple[str, ...]
    metadata: dict[str, Any]
    agent: str | None
    model: str | None
    archived: bool
    created_at: datetime
    updated_at: datetime
    message_count: int
    leaf_id: str | None
    revision: int  # rises whenever the context is replaced instead of extended
    forked_from: str | None  # the source session, which may since have been deleted
    forked_at: str | None  # the last entry shared with it
    cursor: str  # pass as `after=` to continue a listing behind this session


class Node(Value, frozen=True):
    """One entry of an outline."""

    entry_id: str
    parent_entry_id: str | None
    kind: str
    role: Role | None
    created_at: datetime
    label: str | None
    excluded: bool
    on_path: bool
    message_id: str | None
    skipped: int  # how many logical indexes `checkpoint` has passed over on the path to it


class Change(Value, frozen=True):
    """One event of `repo.watch()`. Changes of one kind in quick succession may arrive as one."""

    kind: Literal["updated", "deleted", "draft", "status"]
    session_id: str


class Status(Value, frozen=True):
    """Whether someone holds a session's turn."""

    state: Literal["idle", "busy", "retrying"] = "idle"
    attempt: int | None = None
    reason: str | None = None
    next_at: datetime | None = None


class Problem(Value, frozen=True):
    """One finding of `repo.verify()`."""

    description: str
    session_id: str | None = None
    entry_id: str | None = None

    def __str__(self) -> str:
        return self.description


class Hit(Value, frozen=True):
    """One result of `repo.search`. An entry that forks share is one hit, which names them all."""

    session_id: str  # the oldest session that sees the entry, or the one that was asked for
    entry_id: str
    snippet: str
    role: Role | None
    created_at: datetime
    session_ids: tuple[str, ...]


class Redaction(Value, frozen=True):
    """What `repo.redact` changed, and what may still tell of it."""

    entry_ids: tuple[str, ...]  # the entries that were rewritten
    session_ids: tuple[str, ...]  # the sessions that see one, or whose own fields were rewritten
    summary_ids: tuple[str, ...]  # later summaries, which may have been written from the entry


class Stats(Value, frozen=True):
    """The size of a store. An entry that forks share counts once."""

    sessions: int
    entries: int
    messages: int
    compactions: int
    branches: int
    file_bytes: int


class UsageRow(Value, frozen=True):
    """The tokens of the replies that have one session, model or day in common."""

    key: str | None
    replies: int
    usage: Usage
