"""What an import did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["created", "updated", "unchanged"]


@dataclass(frozen=True)
class ImportedSession:
    session_id: str
    title: str | None
    status: Status
    entries_added: int


@dataclass(frozen=True)
class ImportProblem:
    """Why a file, or one conversation in it, was not imported."""

    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.message}"


@dataclass
class FileReport:
    path: str  # a member of a zip is "export.zip/conversations.json"
    format: str | None = None  # None if it is not a transcript
    sessions: list[ImportedSession] = field(default_factory=list)
    errors: list[ImportProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # such as a half-written last line
    unknown: Counter[str] = field(default_factory=Counter)  # record types that we do not know
    ignored: Counter[str] = field(default_factory=Counter)  # known ones that hold no message

    @property
    def status(self) -> Literal["imported", "unchanged", "skipped", "failed"]:
        if self.errors:
            return "failed"
        if self.format is None:
            return "skipped"
        return "imported" if any(s.status != "unchanged" for s in self.sessions) else "unchanged"


@dataclass
class ImportReport:
    """The outcome for each file, and the totals. A session is listed once in the totals."""

    files: list[FileReport] = field(default_factory=list)

    @property
    def created(self) -> list[str]:
        return self._session_ids("created")

    @property
    def updated(self) -> list[str]:
        return self._session_ids("updated")

    @property
    def unchanged(self) -> list[str]:
        return self._session_ids("unchanged")

    @property
    def entries_added(self) -> int:
        return sum(session.entries_added for file in self.files for session in file.sessions)

    @property
    def errors(self) -> list[ImportProblem]:
        return [error for file in self.files for error in file.errors]

    @property
    def unknown(self) -> Counter[str]:
        return sum((file.unknown for file in self.files if file.unknown), Counter())

    def _session_ids(self, status: Status) -> list[str]:
        found: dict[str, Status] = {}
        for session in (session for file in self.files for session in file.sessions):
            if found.get(session.session_id, "unchanged") == "unchanged":
                found[session.session_id] = session.status
        return [session_id for session_id, own in found.items() if own == status]
