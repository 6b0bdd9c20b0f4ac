"""What OpenAI's Chat Completions API takes."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sessiontree.context.atoms import (
    REPLY,
    RESULT,
    SYSTEM,
    USER,
    Atom,
    Dialect,
    Note,
    as_blocks,
    is_blank,
    is_image_url,
)
from sessiontree.entry import Entry
from sessiontree.formats import openai_chat
from sessiontree.formats.fields import Json
from sessiontree.formats.writers import legal_name

_KINDS = {"system": SYSTEM, "developer": SYSTEM, "user": USER, "assistant": REPLY, "tool": RESULT}
_MEDIA = ("image_url", "input_audio", "file")


class OpenAIChat(Dialect):
    format = openai_chat.FORMAT
    max_id_length = 40

    def split(self, data: Json, entry: Entry, note: Note) -> Sequence[Atom] | None:
        kind, content = _KINDS.get(data["role"]), data.get("content")
        if kind is None or ("name" in data and _has_bad_name(data)):
            return None
        if type(content) is list:
            if not all(_fits(block, kind) for block in content):
                return None
            kept = [b for b in content if b["type"] != "text" or not is_blank(b["text"])]
            if len(kept) < len(content) or not kept:
                note("blank_content", entry)
                data = data | {"content": kept or None}
                content = kept or None
        if kind == RESULT:
            data = data | {"content": ""} if content is None else data
            return (Atom(RESULT, data, entry, (data["tool_call_id"],)),)
        if kind == REPLY:
            if data.get("function_call") or (data.get("refusal") and not content):
                return None
            if calls := data.get("tool_calls"):
                ids = [call["id"] for call in calls if _is_sound(call)]
                return (Atom(REPLY, data, entry, ids),) if len(ids) == len(calls) else None
            if calls is not None:  # An empty list is refused.
                data = {key: value for key, value in data.items() if key != "tool_calls"}
        if (not content or (type(content) is str and content.isspace())) and not data.get("audio"):
            note("blank_content", entry)
            return ()
        return (Atom(kind, data, entry),)

    def with_call_ids(self, reply: Atom, ids: Sequence[str]) -> Any:
        calls = zip(reply.data["tool_calls"], ids, strict=True)
        return reply.data | {"tool_calls": [call | {"id": call_id} for call, call_id in calls]}

    def as_answer(self, result: Atom, call_id: str, answer_type: str | None) -> Any:
        return result.data | {"tool_call_id": call_id}

    def assemble(self, atoms: Sequence[Atom]) -> list[Any]:
        messages: list[Json] = []
        for kind, group in groupby(atoms, key=lambda atom: atom.kind):
            run = [atom.data for atom in group]
            if kind == RESULT:
                run = _with_media_after(run)
            elif kind == REPLY and len(run) > 1:
                run = _with_calls_last(run)
            messages += run
        return messages


def _has_bad_name(data: Json) -> bool:
    return data["name"] is not None and legal_name(data["name"]) != data["name"]


def _fits(block: Json, kind: int) -> bool:
    if block["type"] == "refusal":
        return kind == REPLY
    if block["type"] not in _MEDIA:
        return True
    image = block.get("image_url")
    is_readable = image is None or (isinstance(image, dict) and is_image_url(image["url"]))
    return is_readable and kind in (USER, RESULT)


def _is_sound(call: Json) -> bool:
    if call.get("type") != "function":
        return bool(call.get("type"))
    name = call["function"]["name"]
    return type(call["function"].get("arguments")) is str and legal_name(name) == name


def _with_calls_last(replies: list[Json]) -> list[Json]:
    """Results must follow their calls at once, so the rest of a split reply joins the first."""
    first = next((i for i, reply in enumerate(replies) if reply.get("tool_calls")), len(replies))
    rest = replies[first:]
    if len(rest) < 2:
        return replies
    blocks = [block for reply in rest for block in as_blocks(reply.get("content"))]
    calls = [call for reply in rest for call in reply.get("tool_calls") or ()]
    content: Any = blocks or None
    if blocks and all(block["type"] == "text" for block in blocks):
        content = "\n".join(block["text"] for block in blocks)
    return [*replies[:first], rest[0] | {"content": content, "tool_calls": calls}]


def _with_media_after(results: list[Json]) -> list[Json]:
    """A tool message holds text only, so its media follow the results in a user message."""
    moved: list[Json] = []
    for index, result in enumerate(results):
        content = result["content"]
        if type(content) is list and (media := [b for b in content if b["type"] in _MEDIA]):
            kept = [block for block in content if block["type"] not in _MEDIA]
            results[index] = result | {"content": kept + as_blocks("[See the next user message.]")}
            moved += as_blocks(f"From the result of tool call {result['tool_call_id']}:") + media
    return [*results, {"role": "user", "content": moved}] if moved else results
