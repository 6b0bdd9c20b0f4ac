"""The explorer: a conversation as one HTML page that needs no server and makes no request."""

from collections.abc import Coroutine
from typing import Any, overload

from sessiontree import Repository, Session, Sync
from sessiontree.explorer import document, sharing, whole
from sessiontree.exporters.files import Destination

__all__ = ["write_branch", "write_explorer"]


@overload
def write_explorer(repo: Repository[Sync], session: Session[Sync], file: Destination) -> None: ...
@overload
def write_explorer(
    repo: Repository, session: Session, file: Destination
) -> Coroutine[Any, Any, None]: ...
def write_explorer(repo: Repository[Any], session: Session[Any], file: Destination) -> Any:
    """Write a session's whole tree, with its forks and what the model sees at each entry.

    `file` is a path or a binary file. The page holds everything: to share, use `write_branch`.
    """
    return repo.run(
        lambda blocking: document.write(whole.page(blocking, session.id), file, repo.path)
    )


@overload
def write_branch(
    session: Session, file: Destination, at: str | None = None
) -> Coroutine[Any, Any, None]: ...
@overload
def write_branch(session: Session[Sync], file: Destination, at: str | None = None) -> None: ...
def write_branch(session: Session[Any], file: Destination, at: str | None = None) -> Any:
    """Write the messages on the path to the leaf, or to `at`, as a page to share.

    Nothing of other branches, forks, excluded or custom entries is in it, nor any id or label.
    """
    store = session.repository.path
    return session.run(lambda blocking: document.write(sharing.page(blocking, at), file, store))
