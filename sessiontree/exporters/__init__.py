"""Getting conversations out. Each function blocks or is awaited, as the handle's own methods are.

`file` is a binary file object, or a path, which is written whole or not at all with mode 0600.
"""

from collections.abc import Coroutine, Iterable
from typing import Any, overload

import msgspec

from sessiontree import Repository, Session, Sync
from sessiontree.exporters import jsonl, markdown
from sessiontree.exporters.files import Destination, writing_to
from sessiontree.exporters.jsonl import Named

__all__ = ["export_jsonl", "export_markdown", "export_request"]

_Sessions = Iterable[Named] | Named | None


@overload
def export_jsonl(repo: Repository[Sync], file: Destination, sessions: _Sessions = None) -> int: ...
@overload
def export_jsonl(
    repo: Repository, file: Destination, sessions: _Sessions = None
) -> Coroutine[Any, Any, int]: ...
def export_jsonl(repo: Repository[Any], file: Destination, sessions: _Sessions = None) -> Any:
    """Write whole trees, for `import_paths` to read elsewhere. Return the number of sessions.

    `sessions` are handles, records, ids or keys. The default is all, archived ones too.
    """

    def work(repo: Repository[Sync]) -> int:
        ids = jsonl.session_ids(repo, sessions)
        with writing_to(file, repo.path) as opened:
            jsonl.write(repo, opened, ids)
        return len(ids)

    return repo.run(work)


@overload
def export_markdown(session: Session[Sync], file: Destination, at: str | None = None) -> None: ...
@overload
def export_markdown(
    session: Session, file: Destination, at: str | None = None
) -> Coroutine[Any, Any, None]: ...
def export_markdown(session: Session[Any], file: Destination, at: str | None = None) -> Any:
    """Write the branch that ends at the leaf, or at the entry `at`, for people to read."""

    def work(session: Session[Sync]) -> None:
        blocks = markdown.blocks(
            session.info(), session.path(at=at), session.labels(), session.exclusions()
        )
        with writing_to(file, session.repository.path) as opened:
            opened.writelines(f"{block}\n\n".encode() for block in blocks)

    return session.run(work)


@overload
def export_request(
    session: Session[Sync], file: Destination, format: str, at: str | None = None
) -> None: ...
@overload
def export_request(
    session: Session, file: Destination, format: str, at: str | None = None
) -> Coroutine[Any, Any, None]: ...
def export_request(
    session: Session[Any], file: Destination, format: str, at: str | None = None
) -> Any:
    """Write the context at the leaf, or at the entry `at`, as a provider's request in JSON."""

    def work(session: Session[Sync]) -> None:
        request = msgspec.json.encode(session.context(at=at).render(format))
        with writing_to(file, session.repository.path) as opened:
            opened.write(msgspec.json.format(request) + b"\n")

    return session.run(work)
