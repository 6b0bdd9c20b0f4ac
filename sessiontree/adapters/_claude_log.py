"""A Claude Code log as a tree, and back.

Each line is one entry, with the line's `uuid` as its `message_id`: a message if the model sees it,
else a custom entry. Lines follow one another as they were written, so parallel calls and progress
lines make no branches. Only going back to an earlier line does. The log is then all of the
session's branches, in the order of writing.
"""

import hashlib
import json
from contextlib import suppress
from itertools import takewhile
from typing import Any

import msgspec
from msgspec.structs import astuple

from sessiontree import Details, Entry, Message, Session, Sync, Usage, formats
from sessiontree.errors import InvalidMessageError
from sessiontree.formats.claude_code import CLEARED, FORMAT, Boundary, reply_id
from sessiontree.formats.sdk import anthropic_usage
from sessiontree.formats.writers import write_anthropic
from sessiontree.transfer import NEUTRAL, NewEntry, Prune, Role, Transfer

Line = dict[str, Any]

_NO_UUID = "line:"
_REPLY_SPAN = 64  # how many messages back the earlier lines of a reply are looked for


def write(session: Session[Sync], batch: list[Line], *, is_subagent: bool) -> list[Line]:
    """Store the lines that are not there yet, and return them."""
    ids = _message_ids(batch)
    taken = set(session.find(filter(None, ids)))
    new: list[tuple[Line, str | None]] = []
    for line, message_id in zip(batch, ids, strict=True):
        if message_id not in taken:
            new.append((line, message_id))
            taken.update(filter(None, [message_id]))
    last_of_reply = {reply_id(line): line for line, _ in new}
    previous = None
    for line, message_id in new:
        is_own = is_subagent or not line.get("isSidechain")
        message = _message(line) if is_own else None
        if is_own and _is_linked(line):
            follows_on = previous is not None and line["parentUuid"] == previous
            if not follows_on and not (message and message.tool_results):
                _go_back(session, line)
            previous = line["uuid"]
        if message and message.kind != "summary":
            counts = reply_id(line) is None or last_of_reply[reply_id(line)] is line
            details = _details(session, line, counts) if message.role == "assistant" else None
            entry = session.append(line, format=FORMAT, message_id=message_id, details=details)
            if line.get("isApiErrorMessage"):  # Claude shows it to the user and never sends it.
                session.exclude(entry.entry_id)
            continue
        entry = session.append_custom({FORMAT: line}, message_id=message_id)
        if message and message.text.strip():
            _start_window(session, line, message.text)
        elif is_own and line.get("subtype") == "microcompact_boundary":
            _clear_results(session, line, entry)
    return [line for line, _ in new]


def read(session: Session[Sync], session_id: str) -> list[Line]:
    """The log, less any branch newer than the current one: Claude would resume from that."""
    nodes = {node.entry_id: node for node in session.outline()}
    last_uuid: dict[str | None, str | None] = {}  # of the linked lines on the path to each entry
    found: list[tuple[Line, bool]] = []
    end = 0
    for entry in session.repository.entries(nodes):
        node, line = nodes[entry.entry_id], _stored_line(entry)
        parent = last_uuid[entry.entry_id] = last_uuid.get(entry.parent_entry_id)
        if line is None and (line := _stand_in(entry, node.message_id)):
            time = entry.created_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            line |= {"parentUuid": parent, "sessionId": session_id, "timestamp": time}
        if line is None:
            continue
        found.append((line, node.on_path))
        if _is_linked(line) and (entry.kind == "message" or not line.get("isSidechain")):
            last_uuid[entry.entry_id] = line["uuid"]
            end = len(found) if node.on_path else end
    return [line for index, (line, on_path) in enumerate(found) if on_path or index < end]


def _message_ids(batch: list[Line]) -> list[str | None]:
    """A line with no uuid is known by its batch, if that has a uuid to mark it as a retry."""
    uuids = [line["uuid"] if isinstance(line.get("uuid"), str) else None for line in batch]
    if all(uuids) or not any(uuids):
        return [uuid or None for uuid in uuids]
    outline = [uuid or line for uuid, line in zip(uuids, batch, strict=True)]
    digest = hashlib.sha256(json.dumps(outline, default=str).encode()).hexdigest()[:24]
    return [uuid or f"{_NO_UUID}{digest}:{index}" for index, uuid in enumerate(uuids)]


def _message(line: Line) -> Message | None:
    if line.get("type") in ("user", "assistant"):
        with suppress(InvalidMessageError):
            return formats.read(FORMAT, line)
    return None


def _is_linked(line: Line) -> bool:
    return (
        isinstance(line.get("uuid"), str)
        and isinstance(line.get("parentUuid", False), str | None)
        and line.get("type") != "progress"
    )


def _stored_line(entry: Entry) -> Line | None:
    data = entry.data if entry.format == FORMAT or entry.kind == "custom" else None
    if entry.kind == "custom":
        data = data.get(FORMAT) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else None


def _go_back(session: Session[Sync], line: Line) -> None:
    """Move the leaf if `line` goes on from an earlier point, leaving later turns behind."""
    leaf, parent_uuid = session.leaf(), line["parentUuid"]
    if leaf is None or _is_boundary(line):
        return
    if parent_uuid is None:
        later, reply = session.path(), None
    elif parent := session.find([parent_uuid]).get(parent_uuid):
        diff = session.diff(parent.entry_id, leaf.entry_id)
        if diff.left:
            session.branch(parent.entry_id)
            return
        later = list(diff.right)
        before = session.history(at=parent.entry_id, limit=_REPLY_SPAN) if later else []
        reply = next(filter(None, map(_reply_of, reversed(before))), None)
    else:
        return
    if first_left := next((e for e in later if _is_left_behind(e, parent_uuid, reply)), None):
        session.branch(first_left.parent_entry_id)


def _is_left_behind(entry: Entry, parent_uuid: str | None, parent_reply: str | None) -> bool:
    """False for what belongs with the parent though written after it, as parallel calls are."""
    line = _stored_line(entry) or {}
    if _is_boundary(line):
        return parent_uuid not in _kept_uuids(line)[-1:]
    if entry.kind != "message" or line.get("isMeta") or entry.message.tool_results:
        return False
    return parent_reply is None or reply_id(line) != parent_reply


def _reply_of(entry: Entry) -> str | None:
    return reply_id(entry.data) if entry.format == FORMAT else None


def _is_boundary(line: Line) -> bool:
    return line.get("subtype") == "compact_boundary"


def _about(boundary: Line, key: str = "compactMetadata") -> Boundary:
    try:
        return msgspec.convert(boundary.get(key), Boundary)
    except msgspec.ValidationError:
        return Boundary()  # A line is stored whatever it holds.


def _kept_uuids(boundary: Line) -> list[str]:
    kept = _about(boundary).preserved
    return kept.uuids or [uuid for uuid in (kept.head_uuid, kept.tail_uuid) if uuid]


def _start_window(session: Session[Sync], line: Line, summary: str) -> None:
    earlier = filter(None, map(_stored_line, reversed(session.path()[:-1])))
    since_last_summary = takewhile(lambda other: not other.get("isCompactSummary"), earlier)
    boundary = next(filter(_is_boundary, since_last_summary), {})
    seqs = [entry.seq for entry in session.find(_kept_uuids(boundary)).values()]
    in_context = session.context().entries if seqs else []
    kept = [entry for entry in in_context if min(seqs) <= entry.seq <= max(seqs)]
    if kept and _about(boundary).preserved.anchor_uuid != line.get("uuid"):
        session.start_window(kept, summary=summary)  # The kept lines precede the summary.
    else:
        count = sum(entry.seq >= kept[0].seq for entry in in_context) if kept else 0
        session.start_window(summary=summary, keep_last=count)


def _clear_results(session: Session[Sync], line: Line, leaf: Entry) -> None:
    call_ids = _about(line, "microcompactMetadata").compacted_tool_ids
    cleared = tuple(
        entry.entry_id
        for entry in (session.context().entries if call_ids else ())
        if any(result.call_id in call_ids for result in entry.message.tool_results)
    )
    if cleared:
        body = msgspec.json.encode(Prune(cleared, CLEARED))
        new_id = f"{leaf.entry_id}:prune"
        new = NewEntry("prune", NEUTRAL, body, entry_id=new_id, parent_entry_id=leaf.entry_id)
        session.repository.merge(Transfer(id=session.id, entries=[new], leaf_id=new_id))
        session.branch(new_id)


def _details(session: Session[Sync], line: Line, counts: bool) -> Details:
    message = line["message"]
    texts = {key: value for key, value in message.items() if isinstance(value, str)}
    return Details(
        model=texts.get("model"),
        finish_reason=texts.get("stop_reason"),
        usage=_new_usage(session, line) if counts else None,
    )


def _new_usage(session: Session[Sync], line: Line) -> Usage | None:
    """Each line of a reply has its usage so far. Take off what an earlier batch has recorded."""
    try:
        total = anthropic_usage(line["message"].get("usage"))
    except InvalidMessageError:
        return None
    recorded, reply = Usage(), reply_id(line)
    for entry in reversed(session.history(limit=_REPLY_SPAN) if reply else []):
        if usage := entry.details.usage:
            if _reply_of(entry) != reply:
                break
            recorded += usage
    new = Usage(*(max(a - b, 0) for a, b in zip(astuple(total), astuple(recorded), strict=True)))
    return None if new == Usage() else new


def _stand_in(entry: Entry, message_id: str | None) -> Line | None:
    """A line for a message that was added or blanked directly, so that the chain stays whole."""
    is_blanked = entry.details.redacted and message_id and not message_id.startswith(_NO_UUID)
    uuid = message_id if is_blanked else entry.entry_id
    if entry.kind != "message":
        line = {"type": "system", "subtype": "informational", "content": "[redacted]", "uuid": uuid}
        return line if is_blanked and entry.kind == "custom" else None
    message = entry.message
    role: Role = "assistant" if message.role == "assistant" else "user"
    written = write_anthropic(Message(role, message.parts))
    content = written[0]["content"] if written else []
    if role == "assistant" and isinstance(content, str):
        content = [{"type": "text", "text": content}]
    return {"type": role, "uuid": uuid, "message": {"role": role, "content": content}}
