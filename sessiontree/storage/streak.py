"""What a writer knows without asking, while the file has had nothing but its own appends.

SQLite itself says when that ends: `data_version` moves when another connection commits, and
`total_changes` counts each row that this one writes. So no other operation has to report here.
"""

from typing import Any

_MOST_SESSIONS = 1000


class Streak:
    def __init__(self) -> None:
        self.committed_at: int | None = None  # the `data_version` of the last transaction
        self.last_seq = 0
        self._changes = 0
        self._states: dict[str, Any] = {}

    def resume(self, data_version: int) -> bool:
        """Whether this writer's last transaction committed, and is still the file's last."""
        known, self.committed_at = self.committed_at, None
        if data_version != known:
            self.end()
        return data_version == known

    def recall(self, session_id: str, changes: int) -> Any:
        """The state of a session as it was last read or saved, or None if that may not hold."""
        if changes != self._changes:
            self.end()
        return self._states.get(session_id)

    def remember(self, session_id: str, state: Any, last_seq: int, changes: int) -> None:
        """Call only if all that was written since `recall` is this session's row and entries."""
        if len(self._states) > _MOST_SESSIONS:
            self.end()
        self._states[session_id] = state
        self.last_seq, self._changes = last_seq, changes

    def end(self) -> None:
        """Call after rolling back to a savepoint too, which neither counter shows."""
        self._states.clear()
