"""Ids and times. Neither orders anything: order comes from the links between entries."""

import time
from datetime import UTC, datetime, timedelta

import uuid_utils

from sessiontree.errors import IdVersionError, InvalidInputError, MalformedIdError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def new_id() -> str:
    return str(uuid_utils.uuid7())


def parse_session_id(value: object) -> str:
    """Return the canonical spelling of a UUIDv7."""
    text = str(value)
    try:
        parsed = uuid_utils.UUID(text)
    except ValueError as error:
        raise MalformedIdError(f"session id {text!r} is not a UUID", session_id=text) from error
    if parsed.version != 7:
        raise IdVersionError(
            f"session id {text!r} is a UUID of version {parsed.version}, not 7", session_id=text
        )
    return str(parsed)


def now() -> int:
    """Microseconds since 1970, the unit of every stored time."""
    return time.time_ns() // 1000


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def to_microseconds(moment: datetime, field: str = "time") -> int:
    """A naive `moment` is local time, as elsewhere in Python."""
    if not isinstance(moment, datetime):
        raise InvalidInputError(f"{field} must be a datetime, not {moment!r}", field=field)
    try:
        # Going by way of UTC refuses the times that `to_datetime` could not give back.
        return (moment.astimezone(UTC) - _EPOCH) // _MICROSECOND
    except (OverflowError, ValueError, OSError) as error:
        raise InvalidInputError(f"{field} is out of range: {moment}", field=field) from error


def optional_microseconds(moment: datetime | None, field: str) -> int | None:
    return None if moment is None else to_microseconds(moment, field)
