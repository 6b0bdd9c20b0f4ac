"""What OpenAI's Responses API takes."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from sessiontree.context.atoms import (
    LOST,
    OTHER,
    REPLY,
    RESULT,
    SYSTEM,
    THOUGHT,
    USER,
    Atom,
    Dialect,
    Note,
    is_blank,
    is_image_url,
)
from sessiontree.entry import Entry
from sessiontree.formats import openai_responses
from sessiontree.formats.fields import Json, json_text
from sessiontree.formats.openai_responses import (
    OUTPUT_OF,
    OUTPUTS,
    are_blocks,
    call_id_key,
    is_hosted,
)
from sessiontree.formats.writers import legal_name

_KINDS = {"system": SYSTEM, "developer": SYSTEM, "user": USER, "assistant": REPLY}
_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_INPUT_BLOCKS = ("input_text", "input_image", "input_file")
_OUTPUT_BLOCKS = ("output_text", "refusal")
_ID_PREFIXES = {
    "message": "msg",
    "function_call": "fc",
    "function_call_output": "fco",
    "custom_tool_call": "ctc",
    "custom_tool_call_output": "ctco",
}
_NOT_AN_ID = "__fake_id__"  # What the OpenAI Agents SDK gives the items of other providers.
_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+k"
    "cQAAAABJRU5ErkJggg=="
)


class OpenAIResponses(Dialect):
    format = openai_responses.FORMAT
    key = "input"
    needs_own_follower = True

    def split(self, data: Json, entry: Entry, note: Note) -> Sequence[Atom] | None:
        kind, item_id = data.get("type"), data.get("id")
        if item_id is not None and (item_id == _NOT_AN_ID or type(item_id) is not str):
            data, item_id = _without(data, "id"), None
        if kind in _ARGUMENTS:
            name = data["name"]
            if type(data.get(_ARGUMENTS[kind])) is not str or legal_name(name) != name:
                return None
            return (Atom(REPLY, data, entry, (data["call_id"],), OUTPUT_OF[kind], item_id),)
        if kind in _TEXT_OUTPUTS and (call_id := data.get("call_id")) is not None:
            if type(output := data.get("output")) is not str:
                blocks = _tidy(output, RESULT, entry, note) if are_blocks(output) else None
                if blocks is None:
                    return None
                data = data | {"output": blocks or ""}
            return (Atom(RESULT, data, entry, (call_id,), kind, item_id),)
        if kind == "reasoning":
            if item_id or data.get("encrypted_content"):
                data = data if "summary" in data else data | {"summary": []}
                return (Atom(THOUGHT, data, entry, (), None, item_id),)
            note("unsigned_reasoning", entry)
            return (Atom(LOST, None, entry),)
        if kind == "message" or (kind is None and "role" in data):
            return _message(data, entry, item_id, note)
        return (_other(data, entry, item_id),)

    def with_call_ids(self, reply: Atom, ids: Sequence[str]) -> Any:
        return reply.data | {"call_id": ids[0]}

    def as_answer(self, result: Atom, call_id: str, answer_type: str | None) -> Any:
        data = result.data
        if answer_type is None or answer_type == result.answer_type:
            return data | {call_id_key(data): call_id}
        return _retyped(data.get("output") or "", call_id, answer_type)

    def with_matching_results(self, messages: list[Json], indexes: set[int]) -> list[Json]:
        wanted: dict[str, str] = {}
        matched = messages.copy()
        for index, item in enumerate(messages):
            kind, call_id = item.get("type"), str(item.get("call_id"))
            if kind in OUTPUT_OF:
                wanted[call_id] = OUTPUT_OF[kind]
            elif index in indexes and kind in OUTPUTS and wanted.get(call_id, kind) != kind:
                matched[index] = _retyped(item.get("output") or "", call_id, wanted[call_id])
        return matched

    def without_item_id(self, atom: Atom) -> Any:
        can_do_without = atom.ids or atom.kind == OTHER or "role" in atom.data
        return _without(atom.data, "id") if can_do_without else None


def without_ids(items: list[Json]) -> list[Json]:
    """The items for a server that stores nothing. Reasoning that is only an id goes with it."""
    return [
        _without(item, "id") if _type(item) in (*_ID_PREFIXES, "reasoning") else item
        for item in items
        if _type(item) != "reasoning" or item.get("encrypted_content")
    ]


def with_ids(items: list[Json]) -> list[Json]:
    """Give each message, call and output an id that follows from all the items up to it."""
    digest, filled = sha256(), []
    for item in items:
        digest.update(json_text(item).encode())
        prefix = None if item.get("id") else _ID_PREFIXES.get(_type(item))
        filled.append(item | {"id": f"{prefix}_{digest.hexdigest()[:32]}"} if prefix else item)
    return filled


def _type(item: Json) -> str:
    return str(item.get("type") or ("message" if "role" in item else "item_reference"))


def _message(data: Json, entry: Entry, item_id: str | None, note: Note) -> Sequence[Atom] | None:
    kind, content = _KINDS[data["role"]], data.get("content")
    if type(content) is list:
        blocks = _tidy(content, kind, entry, note)
        if blocks is None:
            return None
        if len(blocks) < len(content):
            data, content = data | {"content": blocks}, blocks
    if not content or (type(content) is str and content.isspace()):
        note("blank_content", entry)
        return ()
    return (Atom(kind, data, entry, (), None, item_id),)


def _tidy(blocks: Any, kind: int, entry: Entry, note: Note) -> list[Json] | None:
    """The blocks that are not blank, or None if one does not belong in an item of this kind."""
    misfits, kept = _INPUT_BLOCKS if kind == REPLY else _OUTPUT_BLOCKS, []
    for block in blocks:
        block_type = block["type"]
        if block_type in misfits or block_type == "text":
            return None
        if block_type == "input_image":
            if not block.get("file_id") and not is_image_url(block.get("image_url")):
                return None
        elif block_type in ("input_text", "output_text") and is_blank(block["text"]):
            note("blank_content", entry)
            continue
        kept.append(block)
    return kept


def _other(data: Json, entry: Entry, item_id: str | None) -> Atom:
    kind = _type(data)
    if kind in OUTPUT_OF and not is_hosted(data):
        return Atom(REPLY, data, entry, (data["call_id"],), OUTPUT_OF[kind], item_id)
    if kind in OUTPUTS and not is_hosted(data):
        key = call_id_key(data)
        return Atom(RESULT, data, entry, (data[key],), kind, None if key == "id" else item_id)
    if kind.endswith("_call"):
        return Atom(REPLY, data, entry, (), None, item_id)
    return Atom(OTHER, data, entry, (), None, None if kind == "item_reference" else item_id)


def _retyped(output: Any, call_id: str, kind: str) -> Json:
    """An output in the shape that its call asks for."""
    blocks = output if are_blocks(output) else []
    if kind in _TEXT_OUTPUTS and blocks:
        return {"type": kind, "call_id": call_id, "output": blocks}
    text = "\n".join(str(block["text"]) for block in blocks if "text" in block)
    text = output if isinstance(output, str) else text if blocks else json_text(output)
    failed = text.startswith(("[error]", "[denied]"))
    fields: Json = {"output": text}
    if kind == "computer_call_output":
        urls = (block["image_url"] for block in blocks if block.get("image_url"))
        fields = {"output": {"type": "computer_screenshot", "image_url": next(urls, _BLANK_SCREEN)}}
    elif kind == "shell_call_output":
        outcome = {"type": "exit", "exit_code": int(failed)}
        fields = {"output": [{"stdout": text, "stderr": "", "outcome": outcome}]}
    elif kind == "apply_patch_call_output":
        fields["status"] = "failed" if failed else "completed"
    elif kind == "tool_search_output":
        fields = {"execution": "client", "tools": []}
    return {"type": kind, "call_id": call_id, **fields}


def _without(data: Json, key: str) -> Json:
    return {name: value for name, value in data.items() if name != key}
