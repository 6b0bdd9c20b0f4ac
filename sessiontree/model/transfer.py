"""A session on its way in from elsewhere, and what became of it."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from sessiontree.model.new_entry import NewEntry
from sessiontree.model.values import Value


class Transfer(Value, frozen=True, kw_only=True):
    """A session from elsewhere, for `repo.merge`. It is matched by `id`, else by `key`.

    `entries` have ids and parents, and come parents first. A parent, a tip or the leaf may also
    be an entry that is already stored. Each childless entry becomes a branch, as do `tip_ids`.
    Bodies are stored as they are: check them with `sessiontree.transfer.checked_body`.
    """

    entries: Iterable[NewEntry]
    leaf_id: str | None
    id: str | None = None
    key: str | None = None
    tip_ids: tuple[str, ...] = ()
    title: str | None = None
    former_titles: tuple[str, ...] = ()  # a stored title is replaced only if it is one of these
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = {}
    agent: str | None = None
    model: str | None = None
    archived: bool = False
    created_at: datetime | None = None
    updated_at: datetime | None = None
    forked_from: str | None = None  # a session's id or key
    forked_at: str | None = None  # with `hashed_ids`, the default is where the two paths part
    labels: Mapping[str, str] = {}
    excluded_ids: tuple[str, ...] = ()
    hashed_ids: bool = False  # an id implies its parent and content, so they are not compared


class Merged(Value, frozen=True):
    """What `repo.merge` did."""

    session_id: str
    created: bool
    entries_added: int
    changed: bool


def hashed_id(stem: str, depth: int, digest: str, version: int) -> str:
    """The id of an imported entry. Those of one path sort in its order, which suits the index.

    A tool can add to a reply after it was imported. It then has the same id but for `version`.
    """
    return f"{stem}-{depth:05x}{digest[:8]}-{version}-{digest[8:20]}"


HASHED_ID = re.compile(
    r"(?P<start>[0-9a-f]{8}-[0-9a-f]{13,})-(?P<version>[0-9]{1,9})-(?P<end>[0-9a-f]{12})"
)
