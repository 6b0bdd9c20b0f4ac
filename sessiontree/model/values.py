"""JSON that comes back equal: checking, encoding and decoding.

msgspec alone would turn NaN into null, bytes into base64 and integer keys into text. `encode`
refuses such values instead, and names the field.
"""

import json
import math
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import astuple

from sessiontree.errors import InvalidInputError, LimitError

MAX_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 200


class Value(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """The base of the package's frozen values."""


def clean_text(text: object, field: str) -> str:
    """Return `text` as a plain `str`, with each lone surrogate replaced by U+FFFD."""
    if not isinstance(text, str):
        raise InvalidInputError(f"{field} must be text, not {type(text).__name__}", field=field)
    if len(text) > MAX_BYTES:
        raise _too_large(field)
    if text.isascii():
        return str.__str__(text)  # A member of a string enum would format as its name.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_number(number: object, field: str, *, minimum: int | None = 0) -> int:
    """Return `number`, capped at a size that SQLite can bind and no store can reach."""
    if not isinstance(number, int) or (minimum is not None and number < minimum):
        bound = "" if minimum is None else f" of at least {minimum}"
        raise InvalidInputError(f"{field} must be an integer{bound}, not {number!r}", field=field)
    return min(number, 2**62)


def seconds(duration: object, field: str) -> float:
    """Return a number or a timedelta as seconds, capped at a thousand years."""
    number = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(number, (int, float)) or not number >= 0:
        raise InvalidInputError(f"{field} must be 0 or more seconds, not {duration!r}", field=field)
    return min(number, 3e10)


def encode(value: object, field: str) -> bytes:
    """Return `value` as JSON, or raise an error that names the part of `field` at fault."""
    try:
        _measure(value, MAX_DEPTH, {}, isinstance(value, Value))
        body = _encode(value)
    except _Refusal as refusal:
        where = field + "".join(reversed(refusal.path))
        raise refusal.error(f"{where} {refusal.reason}", field=where) from None
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value, enc_hook=_as_builtin)
        text = json.dumps(plain, ensure_ascii=False, separators=(",", ":"))
        body = clean_text(text, field).encode()
    if len(body) > MAX_BYTES:
        raise _too_large(field)
    return body


def encode_as(
    value: object, shape: Any, field: str, error: type[InvalidInputError] = InvalidInputError
) -> bytes:
    """Like `encode`, and check the result against a type: constructors of values do not."""
    body = encode(value, field)
    try:
        msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as cause:
        raise mistyped(cause, field, error) from cause
    return body


def mistyped(
    cause: msgspec.ValidationError, field: str, error: type[InvalidInputError]
) -> InvalidInputError:
    """An error that names the part of `field` that msgspec refused."""
    if path := re.search(r"at `\$([^`]*)`$", str(cause)):
        field += path[1]
    if missing := re.match(r"Object missing required field `(\w+)`", str(cause)):
        field += f".{missing[1]}"
    return error(f"{field} is not valid: {cause}", field=field)


def same_json(left: bytes, right: bytes) -> bool:
    """Whether two documents are equal, whatever the order of their keys."""
    return left == right or _sorted(decode(left)) == _sorted(decode(right))


class _Refusal(Exception):
    """Collects the path to a bad value as the stack unwinds, so that good values pay nothing."""

    def __init__(self, reason: str, error: type[InvalidInputError] = InvalidInputError) -> None:
        self.reason = reason
        self.error = error
        self.path: list[str] = []


def _measure(value: Any, levels: int, sizes: dict[tuple[int, int], int], typed: bool) -> int:
    """Check `value` and return a lower bound on its encoded size.

    `sizes` remembers containers, so that one shared a million times is walked once. `typed` holds
    while the walk is in the declared fields of a `Value`, the only place for more than plain JSON.
    """
    items: Any
    if type(value) is dict or (not isinstance(value, _NOT_MAPPINGS) and isinstance(value, Mapping)):
        _check_keys(value)
        items, typed = value.items(), False
    elif isinstance(value, (list, tuple)):
        items = enumerate(value)
    elif typed and isinstance(value, Value):
        items = zip(value.__struct_fields__, astuple(value), strict=True)
    else:
        return _measure_scalar(value, typed)
    if not levels:
        raise _Refusal(f"is nested more than {MAX_DEPTH} levels deep", LimitError)
    if sizes and (size := sizes.get((id(value), levels))):
        return size
    size = 2 if typed else 2 * len(value)  # At least a character and a comma for each item.
    for key, item in items:
        if size > MAX_BYTES:
            break
        if type(item) is str:
            size += len(item)
        elif item is not None:
            try:
                size += _measure(item, levels - 1, sizes, typed) - 1
            except _Refusal as refusal:
                if refusal.error is not LimitError:
                    refusal.path.append(f"[{key}]" if isinstance(key, int) else f".{key}")
                raise
    if size > MAX_BYTES:
        raise _Refusal(_TOO_LARGE, LimitError)
    if levels < MAX_DEPTH:
        sizes[id(value), levels] = size
    return size


def _measure_scalar(value: object, typed: bool) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise _Refusal(f"is {value}, which JSON cannot hold")
    if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
        raise _Refusal("is an integer too long to be read back")
    if value is None or isinstance(value, (int, float)) or (typed and isinstance(value, datetime)):
        return 1
    raise _Refusal(f"is of type {type(value).__name__}, which is not JSON")


def _check_keys(mapping: Mapping[Any, object]) -> None:
    try:
        if "".join(mapping).isascii():
            return
    except TypeError:
        key = next(key for key in mapping if not isinstance(key, str))
        raise _Refusal(f"has the key {key!r}, but JSON keys are text") from None
    if len({clean_text(key, "key") for key in mapping}) < len(mapping):
        raise _Refusal("has keys that differ only in lone surrogates")


def _as_builtin(value: object) -> object:
    """Convert the subclasses that `_measure` admits and msgspec does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    return int.__int__(value) if isinstance(value, int) else float(value)  # type: ignore[arg-type]


def _too_large(field: str) -> LimitError:
    return LimitError(f"{field} {_TOO_LARGE}", field=field)


_TOO_LARGE = f"is larger than the limit of {MAX_BYTES >> 20} MiB"
_NOT_MAPPINGS = (list, tuple, int, float, Value)  # Ruling these out first is quicker than the ABC.
_MAX_INTEGER_BITS = 14_000  # Just under the 4,300 digits that Python converts to and from text.
_encode = msgspec.json.Encoder(enc_hook=_as_builtin).encode
_sorted = msgspec.json.Encoder(order="sorted").encode
decode = msgspec.json.Decoder().decode
