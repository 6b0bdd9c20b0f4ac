"""A stored entry. It holds encoded JSON and decodes on demand, so it can be shared freely."""

from datetime import datetime
from typing import Any, TypeVar

import msgspec

from sessiontree import formats
from sessiontree.errors import DamagedError, InvalidInputError
from sessiontree.model.details import Details
from sessiontree.model.ids import to_datetime
from sessiontree.model.message import Message
from sessiontree.model.state import Compaction
from sessiontree.model.values import decode

T = TypeVar("T")


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One node of the tree. Each use of `data` or `message` gives the caller a new copy."""

    seq: int  # the row number: it rises along every path, and is never reused
    entry_id: str
    parent_entry_id: str | None
    kind: str
    format: str
    created_us: int
    details_json: bytes | None
    body: bytes

    @property
    def created_at(self) -> datetime:
        return to_datetime(self.created_us)

    @property
    def data(self) -> Any:
        """The JSON as it was given."""
        try:
            return decode(self.body)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self.damaged(error) from error

    @property
    def details(self) -> Details:
        """What is stored beside the body: usage, model, annotations and the like."""
        return self._decode(self.details_json, Details) if self.details_json else Details()

    @property
    def message(self) -> Message:
        """The neutral form. A compaction reads as its summary; other kinds have no parts."""
        if self.kind == "compaction":
            summary = self.body_as(Compaction).summary
            return Message.user(*([summary] if summary else []), kind="summary")
        if self.kind != "message":
            return Message("system", kind="control")
        try:
            return formats.read(self.format, self.data, self.details if self.details_json else None)
        except InvalidInputError as error:
            raise self.damaged(error) from error

    def body_as(self, shape: type[T]) -> T:
        return self._decode(self.body, shape)

    def damaged(self, cause: Exception) -> DamagedError:
        return DamagedError(f"entry {self.entry_id!r} is damaged: {cause}", entry_id=self.entry_id)

    def _decode(self, json: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(json, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self.damaged(error) from error

    def __repr__(self) -> str:
        body = self.body[:60].decode(errors="ignore") + ("…" if len(self.body) > 60 else "")
        return f"<Entry {self.entry_id!r} {self.kind} {body!r}>"
