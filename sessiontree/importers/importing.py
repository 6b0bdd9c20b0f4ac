"""Running an import: reading each file, and storing its conversations in shared commits."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import cast

from sessiontree import Repository, Sync
from sessiontree.errors import ConflictError, InvalidInputError, NotFoundError, StoreError
from sessiontree.importers.job import Job
from sessiontree.importers.reading import Reader
from sessiontree.importers.recognition import recognise
from sessiontree.importers.report import (
    FileReport,
    ImportedSession,
    ImportProblem,
    ImportReport,
    Status,
)
from sessiontree.importers.sources import READ_ERRORS, Source, Sources, reason
from sessiontree.importers.spool import Spool
from sessiontree.importers.titles import Titles
from sessiontree.transfer import Transfer

Progress = Callable[[int, int], object]

_BYTES_PER_COMMIT = 8 << 20  # half of what the writer caches
_BYTES_IN_BACKGROUND = 32 << 20
_SESSIONS_PER_COMMIT = 200


class Import:
    def __init__(self, repo: Repository[Sync], progress: Progress | None) -> None:
        self._repo = repo
        self._progress = progress or (lambda done, total: None)
        self._done = self._shown = self._total = 0
        self._waiting: list[tuple[Transfer, FileReport]] = []
        self._waiting_bytes = 0
        self._writer = ThreadPoolExecutor(1, "sessiontree-import")
        self._callers_error: Exception | None = None
        self._storing: Future[None] | None = None

    def run(self, paths: Iterable[Path]) -> ImportReport:
        with self._writer, ExitStack() as stack:
            sources = Sources(paths, self._repo.path, stack)
            report, titles = ImportReport(sources.unread), Titles(sources.files)
            self._total = sum(source.size for source in sources.files)
            for source in sources.files:
                report.files.append(self._read(sources, titles, source))
                self._done += source.size
                self._show(0)
            self._commit()
            self._wait()
        return report

    def _read(self, sources: Sources, titles: Titles, source: Source) -> FileReport:
        report, reader = FileReport(source.path), None
        try:
            with source.open() as (file, position):
                reader = Reader(file, report, lambda: self._show(min(position(), source.size)))
                self._take(Job(self._repo, sources, titles, source, reader, report))
        except (InvalidInputError, *READ_ERRORS) as error:
            if isinstance(error, StoreError) or error is self._callers_error:
                raise  # It is not the file's fault.
            line = reader.line if reader and isinstance(error, InvalidInputError) else 0
            report.errors.append(ImportProblem(source.path, line or None, reason(error)))
        return report

    def _take(self, job: Job) -> None:
        format = recognise(job.reader, job.source)
        if format is None:
            return
        job.report.format = format.NAME
        for transfer in format.read(job):
            self._waiting.append((transfer, job.report))
            self._waiting_bytes += cast(Spool, transfer.entries).size
            if (
                self._waiting_bytes > _BYTES_PER_COMMIT
                or len(self._waiting) >= _SESSIONS_PER_COMMIT
            ):
                self._commit()

    def _commit(self) -> None:
        """Store what is waiting, and read on while the commit goes to disk.

        Reading during the inserts too would gain nothing: it starves them of Python's global lock.
        """
        is_long = self._waiting_bytes > _BYTES_IN_BACKGROUND
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        self._wait()
        inserted = Event()
        if is_long:  # On this thread, Ctrl-C can stop it.
            self._store(waiting, inserted)
        elif waiting:
            self._storing = self._writer.submit(self._store, waiting, inserted)
            self._storing.add_done_callback(lambda _: inserted.set())
            inserted.wait()

    def _wait(self) -> None:
        if self._storing:
            self._storing.result()

    def _store(self, waiting: list[tuple[Transfer, FileReport]], inserted: Event) -> None:
        def work(repo: Repository[Sync]) -> list[ImportedSession | Exception]:
            outcomes = [_merge(repo, transfer) for transfer, _ in waiting]
            inserted.set()
            return outcomes

        outcomes = self._repo.atomic(work)
        for (transfer, report), outcome in zip(waiting, outcomes, strict=True):
            if isinstance(outcome, ImportedSession):
                report.sessions.append(outcome)
            else:
                message = f"session {transfer.id or transfer.key}: {outcome}"
                report.errors.append(ImportProblem(report.path, None, message))

    def _show(self, within_file: int) -> None:
        if self._done + within_file > self._shown:  # Each file's start is read twice.
            self._shown = self._done + within_file
            try:
                self._progress(self._shown, self._total)
            except Exception as error:
                self._callers_error = error
                raise


def _merge(repo: Repository[Sync], transfer: Transfer) -> ImportedSession | Exception:
    try:
        merged = repo.merge(transfer)
    except (InvalidInputError, ConflictError, NotFoundError) as error:
        return error
    status: Status = "created" if merged.created else "updated" if merged.changed else "unchanged"
    return ImportedSession(merged.session_id, transfer.title, status, merged.entries_added)
