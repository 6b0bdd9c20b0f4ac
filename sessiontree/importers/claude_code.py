"""Reads a Claude Code transcript: the main thread, and each subagent's as a session of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from sessiontree.errors import InvalidInputError
from sessiontree.importers.claude_records import BOOKKEEPING, TITLES, Body, Record
from sessiontree.importers.claude_thread import Thread
from sessiontree.importers.job import Job
from sessiontree.importers.reading import convert
from sessiontree.importers.tree import Tree, without_none
from sessiontree.transfer import Transfer

NAME = "claude-code"

_decoder = msgspec.json.Decoder(Record, strict=False)


def recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    if not isinstance(kind, str):
        return False
    if "uuid" in record and ("parentUuid" in record or "sessionId" in record):
        return True
    has_id = any(key in record for key in ("sessionId", "leafUuid", "messageId"))
    return has_id and (kind in BOOKKEEPING or kind in TITLES)


def read(job: Job) -> Iterator[Transfer]:
    reader, report = job.reader, job.report
    threads: dict[str | None, Thread] = {}  # by subagent
    session_ids: dict[str | None, str] = {}
    metadata: dict[str | None, dict[str, str | None]] = {}
    sidechains: dict[str | None, str] = {}
    titles: list[Record] = []
    origin = None
    for record in reader.records(_decoder, known=("user", "assistant", "system")):
        kind, uuid = record.type, record.uuid
        if kind in ("user", "assistant"):
            if not (uuid and isinstance(record.message, Body)):
                raise InvalidInputError(f"the {kind} record has no {'message' if uuid else 'uuid'}")
        elif kind in TITLES:
            titles.append(record)
        else:
            record.message = _typed_by_the_user(record) if uuid else None
            if not (record.message or record.compact_metadata or record.microcompact_metadata):
                (report.ignored if kind in BOOKKEEPING else report.unknown)[kind] += 1
        if not uuid:
            continue
        agent = None
        if record.is_sidechain and not (agent := record.agent_id):
            agent = sidechains[uuid] = sidechains.get(record.parent_id, uuid)
        if agent not in threads:
            threads[agent] = Thread(Tree(NAME, job.spool()), reader)
        if record.session_id:  # The last counts: a resumed session begins with another's lines.
            session_ids[agent] = record.session_id
        if isinstance(record.forked_from, dict):
            origin = record.forked_from.get("sessionId")
        if record.cwd and agent not in metadata:
            metadata[agent] = {"cwd": record.cwd, "git_branch": record.git_branch or None}
        record.line = reader.line
        threads[agent].read(record, uuid)
    for thread in threads.values():
        thread.finish()
    for agent, thread in threads.items():
        if thread.tree.ids:
            main = session_ids.get(agent) or Path(job.source.path).stem
            parent = {"parent_session": agent and f"{NAME}:{main}"}
            yield thread.tree.transfer(
                f"{main}/{agent}" if agent else main,
                _titles(titles, thread, is_main=not agent) or [_title_elsewhere(job, thread)],
                forked_from=f"{NAME}:{origin}" if origin and origin != main and not agent else None,
                metadata=without_none(metadata.get(agent, {}) | parent),
            )


def _typed_by_the_user(record: Record) -> Body | None:
    """A prompt that was queued during a turn, or a slash command, neither of which is a `user`."""
    if record.attachment and record.attachment.type == "queued_command":
        return convert({"content": record.attachment.prompt or ""}, Body)
    if record.subtype == "local_command" and isinstance(record.content, str):
        return Body(record.content)
    return None


def _titles(titles: list[Record], thread: Thread, *, is_main: bool) -> list[object]:
    # A summary names its leaf, which is often in another session's file.
    own = [r for r in titles if r.leaf_uuid in thread.places or (is_main and not r.leaf_uuid)]
    own.sort(key=lambda record: TITLES.index(record.type))
    return [record.custom_title or record.ai_title or record.summary for record in own]


def _title_elsewhere(job: Job, thread: Thread) -> str | None:
    titles = job.titles.of_claude_leaves(job.source)
    return next(filter(None, map(titles.get, reversed(thread.places))), None) if titles else None
