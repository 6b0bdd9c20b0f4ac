"""Bringing in the transcripts of other tools, and the package's own exports."""

import os
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any, overload

from sessiontree import Repository, Sync
from sessiontree.importers.importing import Import, Progress
from sessiontree.importers.report import FileReport, ImportedSession, ImportProblem, ImportReport

__all__ = ["FileReport", "ImportProblem", "ImportReport", "ImportedSession", "import_paths"]

_Paths = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


@overload
def import_paths(
    repo: Repository[Sync], paths: _Paths, *, progress: Progress | None = None
) -> ImportReport: ...
@overload
def import_paths(
    repo: Repository, paths: _Paths, *, progress: Progress | None = None
) -> Coroutine[Any, Any, ImportReport]: ...
def import_paths(repo: Repository[Any], paths: _Paths, *, progress: Progress | None = None) -> Any:
    """Import files, folders and zips. It blocks or is awaited, as `repo`'s own methods are.

    Each conversation is stored whole or not at all, and only what is new is added. Bad input is
    reported and not raised. `progress(done_bytes, total_bytes)` is called on the import's thread.
    """
    named = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    found = [Path(path).expanduser() for path in named]
    return repo.run(lambda blocking: Import(blocking, progress).run(found))
