"""Every error that the package raises.

SessionTreeError
├── InvalidInputError
│   ├── InvalidMessageError
│   ├── LimitError
│   ├── MalformedIdError
│   └── IdVersionError
├── NotFoundError
│   ├── SessionNotFoundError
│   └── EntryNotFoundError
├── ConflictError
│   └── StalePlanError
├── SummaryError
├── InvalidHistoryError
├── TurnBusyError
├── TurnCancelledError
├── MissingExtraError
└── StoreError
    ├── LockTimeoutError
    ├── ScrubPendingError
    ├── ClosedError
    ├── ReadOnlyError
    ├── DiskFullError
    ├── ForeignFileError
    ├── NewerFileError
    └── DamagedError
"""


class SessionTreeError(Exception):
    """The root of the hierarchy. The ids and the field at fault are attributes, where known."""

    def __init__(
        self,
        message: str,
        *,
        session_id: str | None = None,
        entry_id: str | None = None,
        field: str | None = None,
    ) -> None:
        super().__init__(message)
        self.session_id = session_id
        self.entry_id = entry_id
        self.field = field


class InvalidInputError(SessionTreeError, ValueError):
    """An argument was refused, and nothing was written."""


class InvalidMessageError(InvalidInputError):
    """A message does not have the shape of its format."""


class LimitError(InvalidInputError):
    """A value is too large or too deeply nested."""


class MalformedIdError(InvalidInputError):
    """A session id is not a UUID."""


class IdVersionError(InvalidInputError):
    """A session id is a UUID, but not of version 7."""


class NotFoundError(SessionTreeError, LookupError):
    """Something that was named does not exist."""


class SessionNotFoundError(NotFoundError):
    """No session has this id or key."""


class EntryNotFoundError(NotFoundError):
    """The entry does not exist, or the session does not see it."""


class ConflictError(SessionTreeError):
    """The store is not in the state that the write expected, and nothing was written."""


class StalePlanError(ConflictError):
    """The context was replaced while its summary was being written."""


class SummaryError(SessionTreeError):
    """The summariser failed or returned no text. The session is as it was."""


class InvalidHistoryError(SessionTreeError):
    """The history cannot be sent as it stands."""


class TurnBusyError(SessionTreeError):
    """Someone else holds the session's turn."""


class TurnCancelledError(SessionTreeError):
    """The turn was cancelled, or its lease was lost."""


class MissingExtraError(SessionTreeError, ImportError):
    """An adapter's framework is not installed."""


class StoreError(SessionTreeError):
    """The file could not be read or written."""


class LockTimeoutError(StoreError, TimeoutError):
    """Another connection held the lock for too long. Nothing was written: it is safe to retry."""


class ScrubPendingError(StoreError):
    """An erasure is committed, but its bytes are still on disk until `repo.scrub()` succeeds."""


class ClosedError(StoreError):
    """The repository, transaction or stream is no longer open."""


class ReadOnlyError(StoreError):
    """The repository, its file or its folder cannot be written."""


class DiskFullError(StoreError):
    """There is no room for the write."""


class ForeignFileError(StoreError):
    """The file is not a sessiontree store. It was left untouched."""


class NewerFileError(StoreError):
    """A later release wrote the file. It was left untouched."""


class DamagedError(StoreError):
    """The file, or one entry in it, is corrupt."""
