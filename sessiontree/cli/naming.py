"""Short forms of ids. They are the ids' ends, as UUIDv7s made together share their start."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from sessiontree import Repository, Session, Sync
from sessiontree.cli.terminal import Failure
from sessiontree.errors import NotFoundError

_PRINTED, _SHORTEST = 8, 4
_MOST_CANDIDATES = 10


def short(session_id: str) -> str:
    return session_id[-_PRINTED:]


def short_forms(entry_ids: Iterable[str]) -> dict[str, str]:
    """For each id, an end that no other has and that cannot be taken for an option."""
    forms: dict[str, str] = {}
    left, length = list(entry_ids), _PRINTED
    while left:
        counts = Counter(entry_id[-length:] for entry_id in left)
        for entry_id in left:
            end = entry_id[-length:]
            if end == entry_id or (counts[end] == 1 and not end.startswith("-")):
                forms[entry_id] = end
        left, length = [each for each in left if each not in forms], length + length // 4
    return forms


def find_session(repo: Repository[Sync], name: str) -> Session[Sync]:
    with suppress(NotFoundError):
        return repo.get(name)
    lowered = name.lower()
    alike = repo.sessions(id_contains=lowered, archived=None)
    found = [info for info in alike if short(info.id) == lowered] or [
        info for info in alike if _fits(lowered, info.id, short(info.id))
    ]
    candidates = {info.id: info.title or info.key or "" for info in found}
    return repo.get(_only(candidates, name, "session", "`sessiontree list` shows the sessions."))


def find_entry(session: Session[Sync], name: str) -> str:
    with suppress(NotFoundError):
        return session.entry(name).entry_id
    nodes = session.outline(id_contains=name)
    forms = short_forms(node.entry_id for node in nodes)
    found = [node for node in nodes if forms[node.entry_id] == name] or [
        node for node in nodes if _fits(name, node.entry_id, forms[node.entry_id])
    ]
    candidates = {node.entry_id: node.role or node.kind for node in found}
    hint = f"`sessiontree tree {short(session.id)} --all` shows this session's entries."
    return _only(candidates, name, "entry", hint)


def optional_entry(session: Session[Sync], name: str | None) -> str | None:
    return None if name is None else find_entry(session, name)


def _fits(name: str, full_id: str, printed: str) -> bool:
    is_an_end = full_id.endswith(name) or full_id.startswith(name) or printed.startswith(name)
    return is_an_end and len(name) >= _SHORTEST


def _only(candidates: dict[str, str], name: str, kind: str, hint: str) -> str:
    if not candidates:
        raise Failure(f"no {kind} matches {name!r}", hint)
    if len(candidates) > 1:
        lines = [f"  {full_id}  {about}".rstrip() for full_id, about in candidates.items()]
        if len(lines) > _MOST_CANDIDATES:
            lines[_MOST_CANDIDATES:] = [f"  and {len(lines) - _MOST_CANDIDATES:,} more"]
        raise Failure(f"{name!r} is ambiguous: it matches more than one {kind}", *lines)
    return next(iter(candidates))
