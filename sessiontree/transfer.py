"""What it takes to write an importer or exporter: the values of `repo.merge`, and their checks."""

from datetime import datetime
from typing import Any

import msgspec

from sessiontree import formats
from sessiontree.errors import InvalidInputError
from sessiontree.model import state
from sessiontree.model.ids import to_microseconds
from sessiontree.model.message import Role
from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.parts import Part
from sessiontree.model.state import Compaction, Inline, Prune
from sessiontree.model.transfer import Merged, Transfer, hashed_id
from sessiontree.model.values import MAX_BYTES, MAX_DEPTH, clean_text, encode

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "NEUTRAL",
    "Compaction",
    "Inline",
    "Merged",
    "NewEntry",
    "Part",
    "Prune",
    "Role",
    "Transfer",
    "checked_body",
    "clean_text",
    "encode_parsed",
    "hashed_id",
    "to_microseconds",
]

_FLAT = frozenset({str, int, float, bool, type(None), datetime})
_encode = msgspec.json.Encoder().encode


def checked_body(kind: str, format: str, data: Any) -> tuple[bytes, Role | None]:
    """Encode parsed JSON as the body of an entry of this kind, and give a message's role."""
    body = encode_parsed(data)
    if kind == "message":
        return body, formats.read(format, data).role
    if kind in state.BODY_TYPES:
        try:
            value: object = msgspec.json.decode(body, type=state.BODY_TYPES[kind])
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"the {kind} is not valid: {error}", field=kind) from error
        for inline in value.replacement if isinstance(value, Compaction) else ():
            formats.read(inline.format, inline.data)
    return body, None


def encode_parsed(value: Any) -> bytes:
    """Encode what came from a JSON parser, which needs no check but for size and nesting."""
    try:
        body = _encode(value)
        if len(body) <= 2 * MAX_DEPTH or (
            len(body) <= MAX_BYTES and _is_shallow((value,), MAX_DEPTH)
        ):
            return body
    except (UnicodeEncodeError, RecursionError):
        pass
    return encode(value, "message")  # It mends a lone surrogate, or names the fault.


def _is_shallow(items: Any, levels: int) -> bool:
    for item in items:
        if type(item) not in _FLAT:
            inner = item.values() if type(item) is dict else item
            if isinstance(item, msgspec.Struct):
                inner = msgspec.structs.astuple(item)
            if not (levels and _is_shallow(inner, levels - 1)):
                return False
    return True
