"""An entry that is checked and encoded, but not yet stored."""

from sessiontree.model.message import Role
from sessiontree.model.values import Value

NEUTRAL = "sessiontree"
"""The format name of `Message` and of the package's own entry bodies."""


class NewEntry(Value, frozen=True, gc=False):
    """`kind` is "message", "compaction", "custom", or one of the kinds in `model.state`.

    Encoding happens in the caller's thread, before the write is queued, so that changing an
    argument afterwards changes nothing.
    """

    kind: str
    format: str
    body: bytes  # JSON
    role: Role | None = None
    details: bytes | None = None  # JSON of `Details`
    message_id: str | None = None
    entry_id: str | None = None  # minted if None
    parent_entry_id: str | None = None  # read by `repo.merge` only
    created_us: int | None = None  # now if None
    skipped: int = 0  # as in `Node`; the parent's if that is more
