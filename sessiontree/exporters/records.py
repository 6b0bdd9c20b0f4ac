"""The lines of an export: a header, each session's entries and then its record, and an end.

A session's record comes last, so that a file that is cut short yields no partial session.
"""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

VERSION = 1

# Between the years 1 and 9999, with a margin for time zones.
Microseconds = Annotated[int, Meta(ge=-62_135_500_000_000_000, le=253_402_200_000_000_000)]


class Header(Struct, tag="sessiontree"):
    version: int


class EntryRecord(Struct, tag="entry", omit_defaults=True, kw_only=True, gc=False):
    id: str
    parent: str | None
    kind: str
    format: str
    created_us: Microseconds
    message_id: str | None = None
    skipped: Annotated[int, Meta(ge=0, le=2**62)] = 0
    details: Raw = Raw()
    data: Raw


class SessionRecord(Struct, tag="session", omit_defaults=True):
    id: str
    leaf: str | None
    tips: tuple[str, ...]
    created_at: Annotated[datetime, Meta(tz=True)]
    updated_at: Annotated[datetime, Meta(tz=True)]
    key: str | None = None
    title: str | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}
    agent: str | None = None
    model: str | None = None
    archived: bool = False
    forked_from: str | None = None
    forked_at: str | None = None
    labels: dict[str, str] = {}
    excluded: tuple[str, ...] = ()


class End(Struct, tag="end"):
    sessions: int


SAME_FIELDS = (
    "id", "key", "title", "tags", "metadata", "agent", "model", "archived", "created_at",
    "updated_at", "forked_from", "forked_at",
)  # fmt: skip
"""What `SessionRecord`, `SessionInfo` and `Transfer` all call by the same name."""
