"""A repository as the Claude Agent SDK's `SessionStore`.

Each transcript, a subagent's too, is the session with the key `tree_key(key)`.
"""

from typing import Any, cast
from urllib.parse import quote, unquote

from sessiontree import Repository, Session, SessionInfo, Sync
from sessiontree.adapters import _claude_log as log
from sessiontree.adapters._shared import needs_extra, require_async, session_or_none
from sessiontree.errors import InvalidInputError
from sessiontree.formats.claude_code import SUMMARY

with needs_extra("claude-agent"):
    from claude_agent_sdk import (
        SessionKey,
        SessionListSubkeysKey,
        SessionStore,
        SessionStoreEntry,
        SessionStoreListEntry,
        SessionSummaryEntry,
        fold_session_summary,
    )


def tree_key(key: SessionKey | SessionListSubkeysKey) -> str:
    """The key of a transcript's session. Any session with such a key is a transcript."""
    main = _project_prefix(key["project_key"]) + quote(key["session_id"], safe="")
    return f"{main}/{subpath}" if (subpath := key.get("subpath")) else main


class TreeSessionStore(SessionStore):
    """Pass it as `ClaudeAgentOptions(session_store=...)`.

    `delete` rewrites the file so that the erased text is gone. With `scrub=False`, that rewrite is
    left for a later `repo.scrub()`.
    """

    def __init__(self, repo: Repository, *, scrub: bool = True) -> None:
        require_async(repo, Repository, "repo")
        self.repo = repo
        self._scrub = scrub

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        """Store a batch whole or not at all. A line whose `uuid` is stored already is ignored."""
        if not isinstance(entries, (list, tuple)) or not all(isinstance(e, dict) for e in entries):
            raise InvalidInputError("entries must be a list of JSON objects", field="entries")
        batch, is_subagent = cast(list[log.Line], list(entries)), bool(key.get("subpath"))

        def write(repo: Repository[Sync]) -> None:
            session = repo.get_or_create(tree_key(key))
            summary = None if is_subagent else _summary(repo, session.info(), key)
            new = log.write(session, batch, is_subagent=is_subagent)
            if new and summary:
                _describe(session, fold_session_summary(summary, key, cast(Any, new)), new)

        if batch:
            await self.repo.atomic(write)

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        """The whole log in order, with what was compacted or rewound."""

        def read(repo: Repository[Sync]) -> Any:
            session = session_or_none(repo, tree_key(key))
            return log.read(session, key["session_id"]) if session else None

        return cast(list[SessionStoreEntry] | None, await self.repo.snapshot(read))

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        found = await self.repo.snapshot(lambda repo: _main_sessions(repo, project_key))
        return [{"session_id": name, "mtime": _mtime(info)} for name, info in found.items()]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        return await self.repo.snapshot(
            lambda repo: [
                _summary(repo, info, {"project_key": project_key, "session_id": name})
                for name, info in _main_sessions(repo, project_key).items()
            ]
        )

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        return list(await self.repo.snapshot(lambda repo: _below(repo, f"{tree_key(key)}/")))

    async def delete(self, key: SessionKey) -> None:
        """Erase a transcript, and with a main one its subagents'."""

        def erase(repo: Repository[Sync]) -> None:
            below = {} if key.get("subpath") else _below(repo, f"{tree_key(key)}/")
            doomed = [session_or_none(repo, tree_key(key)), *below.values()]
            repo.delete(*(session.id for session in doomed if session), scrub=self._scrub)

        await self.repo.atomic(erase)


def _project_prefix(project_key: str) -> str:
    return f"claude-agent:{quote(project_key, safe='')}/"


def _below(repo: Repository[Sync], prefix: str) -> dict[str, SessionInfo]:
    found = repo.sessions(key_prefix=prefix, archived=None)
    return {(info.key or "").removeprefix(prefix): info for info in found}


def _main_sessions(repo: Repository[Sync], project_key: str) -> dict[str, SessionInfo]:
    found = _below(repo, _project_prefix(project_key))
    return {unquote(name): info for name, info in found.items() if "/" not in name}


def _mtime(info: SessionInfo) -> int:
    return int(info.updated_at.timestamp() * 1000)


def _stamp(info: SessionInfo) -> str:
    """Changes when the session is forked, truncated or redacted, which outdates its summary."""
    return f"{info.id}:{info.revision}"


def _summary(repo: Repository[Sync], info: SessionInfo, key: SessionKey) -> SessionSummaryEntry:
    stored = info.metadata.get(SUMMARY, {})
    if info.leaf_id and stored.get("stamp") == _stamp(info):  # An expired one has no leaf.
        data = stored["data"]
    else:
        lines = log.read(repo.get(info.id), key["session_id"])
        data = fold_session_summary(None, key, cast(Any, lines))["data"]
    return {"session_id": key["session_id"], "mtime": _mtime(info), "data": data}


def _describe(session: Session[Sync], summary: SessionSummaryEntry, new: list[log.Line]) -> None:
    info = session.info()
    title = info.title
    for line in new:
        named = line.get("customTitle") or (None if title else line.get("aiTitle"))
        title = named if isinstance(named, str) else title
    stored = {"stamp": _stamp(info), "data": summary["data"]}
    session.update(title=title, metadata=info.metadata | {SUMMARY: stored})
