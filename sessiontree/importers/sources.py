"""The files behind the paths that the user names: in folders, in zips, and compressed."""

import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from sessiontree.errors import InvalidInputError, LimitError
from sessiontree.exporters.files import is_part_of_store
from sessiontree.importers.report import FileReport, ImportProblem

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_EXPANSION = 200  # times the compressed size
ALWAYS_ALLOWED_BYTES = 64 << 20
MAX_ZIP_MEMBERS = 200_000

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)

_BUFFER_BYTES = 1 << 18
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]+|[0-9a-f-]{36}(?=\.jsonl(\.zst)?$)")


@dataclass(frozen=True)
class Source:
    path: str  # as it is reported
    size: int
    open_raw: Callable[[], IO[bytes]]
    is_named: bool = False  # by the user, and not just found in a folder

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
        """The content, and a function that tells how much of `size` has been read."""
        with self.open_raw() as raw:
            is_compressed = raw.read(4) == _ZSTD_MAGIC
            raw.seek(0)
            if is_compressed:
                yield io.BufferedReader(_Expanding(raw, self.size), _BUFFER_BYTES), raw.tell
            else:
                yield raw, raw.tell


class Sources:
    """Everything that one import may read. Paths that are not to be read are in `unread`."""

    def __init__(self, paths: Iterable[Path], store: Path | None, stack: ExitStack) -> None:
        self.files: list[Source] = []
        self.unread: list[FileReport] = []
        self._store, self._stack = store, stack
        self._named_folders: set[Path] = set()
        for path in paths:
            if os.path.isdir(path):  # noqa: PTH112 (never raises)
                for found in self._walk(path):
                    self._add(found, is_named=False)
            else:
                self._named_folders.add(path.parent)
                self._add(path, is_named=True)

    def companion(self, file_id: str) -> Source | None:
        """The file that a transcript refers to by an id, which its name holds."""
        return self._by_id.get(file_id)

    @cached_property
    def _by_id(self) -> dict[str, Source]:
        beside = [
            _on_disk(path)
            for folder in self._named_folders
            for path in folder.glob("*")
            if _FILE_ID.search(path.name) and not path.is_symlink() and self._is_readable(path)
        ]
        names = ((_FILE_ID.search(Path(file.path).name), file) for file in beside + self.files)
        return {found[0]: file for found, file in names if found}

    def _walk(self, root: Path) -> Iterator[Path]:
        for folder, inner, names in os.walk(root, onerror=lambda e: self._fail(e.filename, e)):
            inner.sort()
            yield from filter(self._is_readable, (Path(folder, name) for name in sorted(names)))

    def _is_readable(self, path: Path) -> bool:
        return os.path.isfile(path) and not is_part_of_store(path, self._store)  # noqa: PTH113

    def _add(self, path: Path, *, is_named: bool) -> None:
        try:
            if is_named and is_part_of_store(path, self._store):
                raise InvalidInputError("this is the store itself")
            source = _on_disk(path, is_named) if path.is_file() else self._copy_of_pipe(path)
            if not is_named and _may_be_a_database(path):
                self.unread.append(FileReport(str(path)))
                return
            with source.open_raw() as file:
                is_zip = file.read(4) == b"PK\3\4"
            self.files += self._members(source) if is_zip else [source]
        except (*READ_ERRORS, ValueError, NotImplementedError) as error:
            self._fail(str(path), error)

    def _copy_of_pipe(self, path: Path) -> Source:
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with path.open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        size = copy.tell()

        def reopen() -> IO[bytes]:
            copy.seek(0)
            copy.flush()
            os.lseek(copy.fileno(), 0, os.SEEK_SET)
            return os.fdopen(os.dup(copy.fileno()), "rb")

        return Source(str(path), size, reopen, is_named=True)

    def _members(self, source: Source) -> list[Source]:
        archive = zipfile.ZipFile(self._stack.enter_context(source.open_raw()))
        members = [member for member in archive.infolist() if not member.is_dir()]
        if len(members) > MAX_ZIP_MEMBERS:
            raise LimitError(f"the zip has more than the limit of {MAX_ZIP_MEMBERS:,} files")
        _check_expansion(sum(member.file_size for member in members), source.size)
        return [
            Source(f"{source.path}/{m.filename}", m.file_size, partial(_open_member, archive, m))
            for m in sorted(members, key=lambda member: member.filename)
        ]

    def _fail(self, path: str, error: Exception) -> None:
        self.unread.append(FileReport(path, errors=[ImportProblem(path, None, reason(error))]))


def reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "the file ends too soon"


def _may_be_a_database(path: Path) -> bool:
    """Another store of this process may be live, and closing its file would drop its locks."""
    return path.name.endswith(("-wal", "-shm")) or Path(f"{path}-wal").exists()


def _on_disk(path: Path, is_named: bool = False) -> Source:
    return Source(str(path), path.stat().st_size, lambda: path.open("rb", _BUFFER_BYTES), is_named)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise InvalidInputError("it is encrypted: unpack the zip first")
    # zipfile bounds the memory of these two methods only.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidInputError("it is compressed by an unusual method: unpack the zip first")
    try:
        return io.BufferedReader(archive.open(member), _BUFFER_BYTES)  # type: ignore[type-var]
    except (ValueError, NotImplementedError) as error:
        raise zipfile.BadZipFile(error) from error


def _check_expansion(expanded: int, compressed: int) -> None:
    if expanded > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * compressed):
        raise LimitError(f"it expands to more than the limit of {MAX_EXPANSION} times its size")


class _Expanding(io.RawIOBase):
    """A Zstandard file, which does not say beforehand how large it is."""

    def __init__(self, raw: IO[bytes], size: int) -> None:
        self._file, self._size = zstd.ZstdFile(raw), size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        _check_expansion(self._file.tell(), self._size)
        return self._file.readinto(buffer)
