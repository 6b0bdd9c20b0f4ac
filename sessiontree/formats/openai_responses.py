"""Reads an item of OpenAI's Responses API."""

from typing import Any

from sessiontree.formats.fields import (
    Json,
    arguments_at,
    content_at,
    each,
    json_text,
    malformed,
    media_from,
    optional_text,
    text_at,
)
from sessiontree.formats.openai_chat import read_file
from sessiontree.model.message import Message
from sessiontree.model.parts import Content, Image, Opaque, Reasoning, Text, ToolCall, ToolResult

FORMAT = "openai-responses"
PROVIDER = "openai"

OUTPUT_OF = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "computer_call": "computer_call_output",
    "local_shell_call": "local_shell_call_output",
    "shell_call": "shell_call_output",
    "apply_patch_call": "apply_patch_call_output",
    "tool_search_call": "tool_search_output",
}
"""The calls that the app runs, and the type of item that answers each."""

OUTPUTS = frozenset(OUTPUT_OF.values())
TEXT_BLOCKS = ("input_text", "output_text", "text")


def read(item: Json) -> Message:
    kind = optional_text(item, "type", "message")
    if kind in OUTPUT_OF and not is_hosted(item):
        return Message("assistant", (_call(item, kind),))
    if kind in OUTPUTS and not is_hosted(item):
        return Message("tool", (_result(item, kind),))
    if kind == "message" or (kind is None and ("role" in item or "id" not in item)):
        role = item.get("role")
        if role not in ("user", "assistant", "system", "developer"):
            raise malformed("message.role", "system, developer, user or assistant", role)
        required = role != "assistant"
        return Message(role, content_at(item, "content", "message", _block, required=required))
    if kind == "reasoning":
        return Message("assistant", (_reasoning(item),))
    if kind == "image_generation_call" and isinstance(item.get("result"), str):
        return Message("assistant", (Image(item["result"]),))
    if kind in _BLOCKS:  # No request could hold it as an item.
        raise malformed("message.type", "the type of an item, not of a content block", kind)
    if kind == "compaction":
        return Message("user", (Opaque(FORMAT, item),), kind="summary")
    return Message("user" if kind in _FROM_THE_APP else "assistant", (Opaque(FORMAT, item),))


def is_hosted(item: Json) -> bool:
    """Whether a call or output stands alone: the server ran it, or it is named, not paired."""
    if item.get("execution") == "server":
        return True
    return item.get("call_id") is None and (
        item["type"].startswith("tool_search") or (item["type"] in OUTPUTS and "name" in item)
    )


def call_id_key(output: Json) -> str:
    """The API's own type for a local shell's output has the call's id under "id"."""
    lacks_one = output["type"] == "local_shell_call_output" and "call_id" not in output
    return "id" if lacks_one else "call_id"


def _call(item: Json, kind: str) -> ToolCall:
    call_id = text_at(item, "call_id", "message")
    if kind == "function_call":
        name = text_at(item, "name", "message")
        return ToolCall(call_id, name, arguments_at(item, "arguments", "message"))
    if kind == "custom_tool_call":
        name = text_at(item, "name", "message")
        return ToolCall(call_id, name, optional_text(item, "input", "message") or "")
    action: Any = next((item[key] for key in _ACTION_KEYS if item.get(key) is not None), {})
    return ToolCall(call_id, kind.removesuffix("_call"), action)


def _result(item: Json, kind: str) -> ToolResult:
    call_id = text_at(item, call_id_key(item), "message")
    output: Any = item.get("tools" if kind == "tool_search_output" else "output")
    content: tuple[Content, ...]
    if isinstance(output, str):
        content = (Text(output),)
    elif output is None:
        if kind == "function_call_output" and "output" not in item:
            raise malformed("message.output", "text or a list", None)
        content = ()
    elif kind == "computer_call_output" and isinstance(output, dict):
        content = (_image(output, "message.output"),)
    elif kind in ("function_call_output", "custom_tool_call_output") and are_blocks(output):
        content = each(item, "output", "message", _block)
    else:
        content = (Text(json_text(output)),)
    return ToolResult(call_id, content, "error" if item.get("status") == "failed" else "success")


def are_blocks(output: object) -> bool:
    """Tells a list of content blocks from a tool's own JSON."""
    return isinstance(output, list) and all(isinstance(b, dict) and "type" in b for b in output)


def _reasoning(item: Json) -> Reasoning:
    texts = each(item, "content", "message", _thought) or each(item, "summary", "message", _thought)
    return Reasoning(
        "\n\n".join(texts),
        encrypted=optional_text(item, "encrypted_content", "message"),
        provider=PROVIDER,
        id=optional_text(item, "id", "message"),
    )


def _thought(block: Json, field: str) -> str:
    return optional_text(block, "text", field) or ""


def _block(block: Json, field: str) -> Content:
    kind = text_at(block, "type", field)
    if kind in TEXT_BLOCKS:
        return Text(text_at(block, "text", field))
    if kind == "refusal":
        return Text(text_at(block, "refusal", field))
    if kind == "input_image":
        return _image(block, field)
    return read_file(block, field) if kind == "input_file" else Opaque(FORMAT, block)


def _image(block: Json, field: str) -> Image:
    location = optional_text(block, "image_url", field) or optional_text(block, "file_id", field)
    return media_from(Image, location) if location else Image()


_BLOCKS = (*TEXT_BLOCKS, "refusal", "input_image", "input_file")
_ACTION_KEYS = ("action", "actions", "operation", "arguments")
_FROM_THE_APP = ("mcp_approval_response", "additional_tools", "compaction_trigger")
