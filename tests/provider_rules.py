"""The providers' rules for a request, written from their documents and apart from the renderer.

`problems(format, request)` lists every rule that the keyword arguments of a request break.
"""

import json
import re
from itertools import groupby

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}\Z")
IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}


def problems(format, request):
    try:
        json.dumps(request, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as error:
        return [f"the request is not JSON: {error}"]
    return list(CHECKERS[format](request))


def blank(text):
    return not isinstance(text, str) or not text.strip()


def bad_image_url(url):
    match = re.match(r"data:([^;,]*);base64,.|https?://", url or "")
    return not match or (match[1] is not None and match[1] not in IMAGE_TYPES)


def chat(request):
    messages = request["messages"]
    if not messages:
        yield "no messages"
    owed, seen = set(), set()
    for index, message in enumerate(messages):
        role, content, at = message.get("role"), message.get("content"), f"messages[{index}]"
        if role not in ("system", "developer", "user", "assistant", "tool"):
            yield f"{at}: unknown role {role!r}"
        if message.get("name") is not None and not NAME.match(message["name"]):
            yield f"{at}: illegal speaker name"
        if role == "tool":
            if message.get("tool_call_id") not in owed:
                yield f"{at}: result without a call just before it"
            owed.discard(message.get("tool_call_id"))
            if content is None:
                yield f"{at}: result without content"
        elif owed:
            yield f"{at}: unanswered calls {sorted(owed)}"
            owed = set()
        calls = message.get("tool_calls")
        if calls == []:
            yield f"{at}: empty tool_calls"
        for call in calls or ():
            if not 0 < len(call["id"]) <= 40 or call["id"] in seen:
                yield f"{at}: illegal or reused call id {call['id']!r}"
            if call["type"] == "function":
                if not NAME.match(call["function"]["name"]):
                    yield f"{at}: illegal tool name"
                if not isinstance(call["function"].get("arguments"), str):
                    yield f"{at}: arguments are not text"
            owed.add(call["id"])
            seen.add(call["id"])
        if isinstance(content, list):
            yield from chat_blocks(content, role, at)
        elif role != "tool" and not calls and not message.get("audio") and blank(content):
            yield f"{at}: no content"
    if owed:
        yield f"unanswered calls {sorted(owed)} at the end"


def chat_blocks(blocks, role, at):
    if not blocks:
        yield f"{at}: empty content list"
    for block in blocks:
        if block["type"] == "text" and blank(block["text"]):
            yield f"{at}: blank text"
        if block["type"] in ("image_url", "file", "input_audio") and role != "user":
            yield f"{at}: {block['type']} outside a user message"
        if block["type"] == "image_url" and bad_image_url(block["image_url"]["url"]):
            yield f"{at}: unreadable image"
        if block["type"] in ("thinking", "tool_use", "tool_result", "input_text", "output_text"):
            yield f"{at}: {block['type']} is of another API"


ANSWERS = {
    "function_call": {"function_call_output"},
    "custom_tool_call": {"custom_tool_call_output"},
    "computer_call": {"computer_call_output"},
    "shell_call": {"shell_call_output"},
    "local_shell_call": {"local_shell_call_output", "function_call_output"},
    "apply_patch_call": {"apply_patch_call_output"},
    "tool_search_call": {"tool_search_output"},
}


def responses(request):
    items = request["input"]
    if not items:
        yield "no input"
    owed, seen, item_ids = {}, set(), set()
    for index, item in enumerate(items):
        kind, at = item.get("type") or "message", f"input[{index}]"
        call_id = item.get("call_id")
        if item.get("execution") == "server":
            continue
        if item.get("id") and not kind.endswith("shell_call_output"):
            if item["id"] in item_ids:
                yield f"{at}: duplicate item id {item['id']!r}"
            item_ids.add(item["id"])
        if kind in ANSWERS:
            if not 0 < len(call_id) <= 64 or call_id in seen:
                yield f"{at}: illegal or reused call id {call_id!r}"
            if "name" in item and not NAME.match(item["name"]):
                yield f"{at}: illegal tool name"
            if kind == "function_call" and not isinstance(item.get("arguments"), str):
                yield f"{at}: arguments are not text"
            owed[call_id] = kind
            seen.add(call_id)
        elif any(kind in kinds for kinds in ANSWERS.values()):
            if kind not in ANSWERS.get(owed.pop(call_id or item.get("id"), None), ()):
                yield f"{at}: {kind} without a call of its kind"
            if kind in ("function_call_output", "custom_tool_call_output"):
                yield from responses_content(item.get("output"), "tool", at)
        elif kind == "reasoning":
            yield from responses_reasoning(item, items[index + 1 : index + 2], at)
        elif kind == "message" and "role" in item:
            if item["role"] not in ("user", "assistant", "system", "developer"):
                yield f"{at}: unknown role"
            yield from responses_content(item.get("content"), item["role"], at)
    if owed:
        yield f"unanswered calls {sorted(owed)}"


def responses_reasoning(item, following, at):
    if not item.get("id") and not item.get("encrypted_content"):
        yield f"{at}: reasoning with neither id nor encrypted content"
    if not isinstance(item.get("summary"), list):
        yield f"{at}: reasoning without a summary list"
    follower = following[0] if following else {"role": "user"}
    if follower.get("role", "assistant") != "assistant" or follower.get("type", "").endswith(
        "_output"
    ):
        yield f"{at}: reasoning without the item that it led to"


def responses_content(content, role, at):
    if not isinstance(content, list):
        if not isinstance(content, str) or (role != "tool" and blank(content)):
            yield f"{at}: no content"
        return
    if not content:
        yield f"{at}: empty content list"
    for block in content:
        kind = block["type"]
        wrong = ("input_",) if role == "assistant" else ("output_", "refusal")
        if kind.startswith(wrong) or kind in ("text", "image", "image_url", "tool_use"):
            yield f"{at}: {kind} is not allowed for {role}"
        if kind.endswith("_text") and blank(block["text"]):
            yield f"{at}: blank text"
        if kind == "input_image" and not block.get("file_id"):  # noqa: SIM102
            if bad_image_url(block.get("image_url")):
                yield f"{at}: unreadable image"


def anthropic(request):
    messages, system = request["messages"], request.get("system", "absent")
    if isinstance(system, list):
        if not system or any(b["type"] != "text" or blank(b["text"]) for b in system):
            yield "system: only text that is not blank"
    elif blank(system):
        yield "system: blank"
    if not messages or messages[0]["role"] != "user":
        yield "the first message is not the user's"
    owed, seen, served = set(), set(), set()
    for index, message in enumerate(messages):
        role, blocks, at = message["role"], blocks_of(message), f"messages[{index}]"
        if role not in ("user", "assistant"):
            yield f"{at}: role {role!r}"
        if not blocks:
            yield f"{at}: empty"
        kinds = [block["type"] for block in blocks]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(owed) or (owed and role != "user"):
            yield f"{at}: has results for {answered}, but the calls before it are {sorted(owed)}"
        if [k for k, _ in groupby(kind == "tool_result" for kind in kinds)][1:2] == [True]:
            yield f"{at}: a result after other content"
        if kinds[-1:] in (["thinking"], ["redacted_thinking"]):
            yield f"{at}: ends in thinking"
        if role == "user" and served and len(answered) < len(blocks):
            yield f"{at}: server tool calls {sorted(served)} have no result"
            served = set()
        owed = set()
        for block in blocks:
            yield from anthropic_block(block, role, at)
            if block["type"] == "tool_use":
                if not NAME.match(block["id"]) or block["id"] in seen:
                    yield f"{at}: illegal or reused call id {block['id']!r}"
                owed.add(block["id"])
                seen.add(block["id"])
            elif block["type"] in ("server_tool_use", "mcp_tool_use"):
                served.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                if block["tool_use_id"] not in served:
                    yield f"{at}: server tool result without its call"
                served.discard(block["tool_use_id"])
    if owed:
        yield f"unanswered calls {sorted(owed)} at the end"
    if messages and messages[-1]["role"] == "assistant":
        text = (blocks_of(messages[-1]) or [{}])[-1].get("text", "")
        if text != text.rstrip():
            yield "the final assistant message ends in white space"


def blocks_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def anthropic_block(block, role, at):
    kind = block["type"]
    only_for = {"tool_use": "assistant", "thinking": "assistant", "image": "user"}
    only_for |= {"redacted_thinking": "assistant", "tool_result": "user", "document": "user"}
    if only_for.get(kind, role) != role or kind in ("image_url", "input_text", "output_text"):
        yield f"{at}: {kind} is not allowed for {role}"
    if kind == "text" and blank(block["text"]):
        yield f"{at}: blank text"
    if kind == "thinking" and not block.get("signature"):
        yield f"{at}: unsigned thinking"
    if kind == "tool_use" and not (NAME.match(block["name"]) and isinstance(block["input"], dict)):
        yield f"{at}: illegal tool name, or input that is not an object"
    if kind == "image" and block["source"].get("media_type", "image/png") not in IMAGE_TYPES:
        yield f"{at}: unreadable image"
    if kind == "tool_result":
        if block.get("is_error") and not block.get("content"):
            yield f"{at}: an error result with no content"
        for inner in blocks_of(block):
            yield from anthropic_block(inner, role, at)


CHECKERS = {"openai-chat": chat, "openai-responses": responses, "anthropic": anthropic}
