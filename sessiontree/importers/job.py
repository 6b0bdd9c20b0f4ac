"""What the reader of a format has to work with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sessiontree import Repository, Sync
from sessiontree.errors import InvalidInputError
from sessiontree.importers.reading import Reader
from sessiontree.importers.report import FileReport, ImportProblem
from sessiontree.importers.sources import Source, Sources
from sessiontree.importers.spool import Spool
from sessiontree.importers.titles import Titles


@dataclass(frozen=True)
class Job:
    """The import of one file."""

    repo: Repository[Sync]
    sources: Sources
    titles: Titles
    source: Source
    reader: Reader
    report: FileReport

    def spool(self) -> Spool:
        return Spool(self.repo.path and self.repo.path.parent)

    def fail(self, message: str) -> None:
        self.report.errors.append(
            ImportProblem(self.report.path, self.reader.line or None, message)
        )

    @contextmanager
    def conversation(self, number: int) -> Iterator[None]:
        """Report a fault in one of a file's conversations, and go on to the next."""
        try:
            yield
        except InvalidInputError as error:
            self.fail(f"conversation {number}: {error}")
