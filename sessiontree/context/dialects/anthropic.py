"""What Anthropic's Messages API takes."""

import re
from collections.abc import Sequence
from typing import Any

from sessiontree.context.atoms import (
    OPENING,
    REPLY,
    RESULT,
    SYSTEM,
    THOUGHT,
    USER,
    Atom,
    Dialect,
    Note,
    as_blocks,
    is_blank,
)
from sessiontree.context.items import is_stale
from sessiontree.entry import Entry
from sessiontree.formats import anthropic
from sessiontree.formats.fields import IMAGE_TYPES, Json
from sessiontree.formats.writers import legal_name

_KINDS = {"system": SYSTEM, "user": USER, "assistant": REPLY}
_THINKING = ("thinking", "redacted_thinking")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_NOT_FROM_USER = ("tool_use", *_THINKING, *_SERVER_CALLS)
_NOT_FROM_ASSISTANT = ("tool_result", "image", "document")


class Anthropic(Dialect):
    format = anthropic.FORMAT
    id_pattern = re.compile(r"[a-zA-Z0-9_-]+")

    def split(self, data: Json, entry: Entry, note: Note) -> Sequence[Atom] | None:
        kind, content = _KINDS[data["role"]], data["content"]
        if len(data) > 2 and data.get("type") == "message":  # A whole response, not a message.
            data = {"role": data["role"], "content": content}
        if not content or (type(content) is str and content.isspace()):
            note("blank_content", entry)
            return ()
        if type(content) is str:
            return (Atom(kind, data, entry),)
        if kind == REPLY:
            return _reply(data, entry, note)
        blocks = _tidy(content, entry, note)
        if blocks is None or (kind == SYSTEM and any(b["type"] != "text" for b in blocks)):
            return None
        atoms, rest = [], []
        for block in blocks:
            if block["type"] != "tool_result":
                rest.append(block)
                continue
            if rest:
                note("moved_result", entry)
            atoms.append(Atom(RESULT, _holding(data, [block]), entry, (block["tool_use_id"],)))
        return [*atoms, Atom(kind, _holding(data, rest), entry)] if rest else atoms

    def with_call_ids(self, reply: Atom, ids: Sequence[str]) -> Any:
        unused, blocks = iter(ids), reply.data["content"]
        renamed = [b | {"id": next(unused)} if b["type"] == "tool_use" else b for b in blocks]
        return _holding(reply.data, renamed)

    def as_answer(self, result: Atom, call_id: str, answer_type: str | None) -> Any:
        return _holding(result.data, [result.data["content"][0] | {"tool_use_id": call_id}])

    def without_bound_reasoning(self, atom: Atom) -> Any:
        content = atom.data["content"]
        if type(content) is str:
            return atom.data
        return _holding(atom.data, [b for b in content if b["type"] not in _THINKING])

    def server_tools(self, data: Any) -> list[tuple[str, bool]]:
        found = [(_server_tool_id(block), block["type"]) for block in data["content"]]
        return [(tool_id, kind not in _SERVER_CALLS) for tool_id, kind in found if tool_id]

    def without_server_tool(self, data: Any, tool_id: str) -> Any:
        return _holding(data, [b for b in data["content"] if _server_tool_id(b) != tool_id])

    def assemble(self, atoms: Sequence[Atom]) -> list[Any]:
        """Results share one message, and so does a reply from its thinking or first call on."""
        turns: list[list[Json]] = []
        last: Atom | None = None
        has_calls = begun = False
        for atom in atoms:
            kind, data = atom.kind, atom.data
            begun = begun or kind != SYSTEM
            if not data["content"]:
                last = None if last and last.kind == RESULT else last
                continue
            if last is None:
                joins = False
            elif kind in (REPLY, THOUGHT):
                joins = has_calls or last.kind == THOUGHT
            else:
                is_rest = kind == USER and atom.entry is last.entry
                joins = last.kind == RESULT and (kind == RESULT or is_rest)
            if joins:
                turns[-1].append(data)
            else:
                turns.append([_as_user(data) if kind == SYSTEM and begun else data])
            has_calls = kind in (REPLY, THOUGHT) and (has_calls or bool(atom.ids))
            last = atom
        messages = [turn[0] if len(turn) == 1 else _joined(turn) for turn in turns]
        if any(atom.has_server_tools for atom in atoms):
            return [m for m in map(_without_trailing_thinking, messages) if m["content"]]
        return messages

    def request(self, messages: list[Json]) -> Json:
        count = next((i for i, m in enumerate(messages) if m["role"] != "system"), len(messages))
        system, messages = messages[:count], messages[count:]
        if not messages or messages[0]["role"] != "user":
            messages.insert(0, {"role": "user", "content": OPENING})
        if messages[-1]["role"] == "assistant":
            messages[-1] = _without_trailing_space(messages[-1])
        if not system:
            return {"messages": messages}
        if all(type(message["content"]) is str for message in system):
            return {"messages": messages, "system": "\n\n".join(m["content"] for m in system)}
        return {"messages": messages, "system": _joined(system)["content"]}


def _reply(data: Json, entry: Entry, note: Note) -> Sequence[Atom] | None:
    kept: list[Json] = []
    ids: list[str] = []
    has_server_tools, end = False, 0
    for block in data["content"]:
        kind = block["type"]
        if kind in _THINKING:
            if not block.get("signature" if kind == "thinking" else "data"):
                note("unsigned_reasoning", entry)
            elif is_stale(entry):
                note("invalidated_reasoning", entry)
            else:
                kept.append(block)
            continue
        if kind == "text":
            if is_blank(block["text"]):
                note("blank_content", entry)
                continue
        elif kind == "tool_use":
            if type(block.get("input")) is not dict or legal_name(block["name"]) != block["name"]:
                return None
            ids.append(block["id"])
        elif kind in _NOT_FROM_ASSISTANT:
            return None
        elif _server_tool_id(block):
            has_server_tools = True
        kept.append(block)
        end = len(kept)
    atoms = [Atom(REPLY, _holding(data, kept[:end]), entry, ids, None, None, has_server_tools)]
    if end < len(kept):  # A message may not end in thinking.
        atoms.append(Atom(THOUGHT, _holding(data, kept[end:]), entry))
    return atoms if end else atoms[1:]


def _tidy(blocks: list[Json], entry: Entry, note: Note) -> list[Json] | None:
    """A user's blocks without the blank ones, or None if one does not belong there."""
    kept = []
    for block in blocks:
        kind = block["type"]
        if kind == "tool_result":
            result = _result(block, entry, note)
            if result is None:
                return None
            kept.append(result)
        elif kind in _NOT_FROM_USER or (kind == "image" and not _is_readable(block["source"])):
            return None
        elif kind == "text" and is_blank(block["text"]):
            note("blank_content", entry)
        else:
            kept.append(block)
    return kept


def _result(block: Json, entry: Entry, note: Note) -> Json | None:
    content = block.get("content", "")
    if type(content) is list:
        content = _tidy(content, entry, note)
        if content is None:
            return None
    elif content is None or content.isspace():
        content = ""
    if not content and block.get("is_error"):
        content = "[error]"  # An error may not be empty.
    return block if content == block.get("content", "") else block | {"content": content}


def _is_readable(source: Json) -> bool:
    if source.get("type") != "base64":
        return source.get("type") != "text"
    return source.get("media_type") in IMAGE_TYPES and bool(source["data"])


def _server_tool_id(block: Json) -> str | None:
    kind = block["type"]
    tool_id = block.get("id") if kind in _SERVER_CALLS else None
    if kind.endswith("_tool_result"):
        tool_id = block.get("tool_use_id")
    return tool_id if isinstance(tool_id, str) else None


def _holding(message: Json, blocks: list[Json]) -> Json:
    return message if blocks == message["content"] else message | {"content": blocks}


def _joined(messages: list[Json]) -> Json:
    return messages[0] | {"content": [b for m in messages for b in as_blocks(m["content"])]}


def _as_user(system: Json) -> Json:
    """Few models take a system message in mid-conversation, and moving it would spoil caches."""
    blocks = as_blocks(system["content"])
    tagged = [block | {"text": f"<system>\n{block['text']}\n</system>"} for block in blocks]
    return {"role": "user", "content": tagged}


def _without_trailing_thinking(message: Json) -> Json:
    """What is left to remove where thinking led only to a server tool call that had to go."""
    blocks = message["content"]
    end = len(blocks)
    while type(blocks) is list and end and blocks[end - 1]["type"] in _THINKING:
        end -= 1
    return _holding(message, blocks[:end])


def _without_trailing_space(reply: Json) -> Json:
    """A final assistant message is continued by the model, and may not end in white space."""
    content = reply["content"]
    if type(content) is str:
        return reply | {"content": content.rstrip()}
    if content[-1]["type"] != "text":
        return reply
    return _holding(reply, [*content[:-1], content[-1] | {"text": content[-1]["text"].rstrip()}])
