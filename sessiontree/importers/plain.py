"""Reads plain provider messages: request bodies or bare messages, as an array or one a line."""

import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sessiontree.errors import InvalidInputError
from sessiontree.importers.job import Job
from sessiontree.importers.reading import ANY, parse
from sessiontree.importers.tree import Tree
from sessiontree.transfer import Transfer, encode_parsed

NAME = "messages"

_CHAT, _RESPONSES, _ANTHROPIC = "openai-chat", "openai-responses", "anthropic"
_CHAT_KEYS = ("tool_calls", "function_call", "refusal", "annotations", "name", "reasoning_content")
_FORMAT_OF_BLOCK = {
    **dict.fromkeys(("image_url", "input_audio", "file", "refusal"), _CHAT),
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), _RESPONSES),
    "text": None,
}
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_MESSAGES_LOOKED_AT = 50  # for the format of those that could be in any


def recognises(record: dict[str, Any]) -> bool:
    return any(map(_is_message, (_messages_of(record) or [record])[:_MESSAGES_LOOKED_AT]))


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and (
        (value.get("role") in _ROLES and ("content" in value or "tool_calls" in value))
        or (value.get("type") == "function_call" and "call_id" in value)
    )


def read(job: Job) -> Iterator[Transfer]:
    reader = job.reader
    values = reader.records(ANY) if reader.has_lines else (parse(v, ANY) for v in reader.values())
    first = next(values)
    values = chain([first], values)
    if _messages_of(first) is None:
        yield _conversation(job, 1, {}, values)
        return
    for number, value in enumerate(values, 1):
        with job.conversation(number):
            if (messages := _messages_of(value)) is None:
                raise InvalidInputError("it has no list of messages")
            yield _conversation(job, number, value if isinstance(value, dict) else {}, messages)


def _messages_of(value: object) -> list[Any] | None:
    if isinstance(value, dict) and "role" not in value:
        value = value.get("messages", value.get("input"))
    return value if isinstance(value, list) else None


def _conversation(job: Job, number: int, request: dict[str, Any], given: Iterable[Any]) -> Transfer:
    reader = job.reader
    messages = ((message, reader.line) for message in given)
    first = list(islice(messages, _MESSAGES_LOOKED_AT))
    model = request.get("model") if isinstance(request.get("model"), str) else None
    usual = next(filter(None, (_format_of(message) for message, _ in first)), None)
    if usual is None:
        is_anthropic = "system" in request or str(model).startswith("claude")
        usual = _RESPONSES if "input" in request else _ANTHROPIC if is_anthropic else _CHAT

    # With no id to go by, a conversation is known by its file, its place there, and its opening.
    opening = encode_parsed([message for message, _ in first[:1]])
    where = os.fsencode(f"{os.path.realpath(job.source.path)}\0{number}\0")
    name = sha256(where + opening).hexdigest()[:24]
    tree = Tree(NAME, job.spool(), seed=name)
    for key, format in (("system", _ANTHROPIC), ("instructions", _RESPONSES)):
        if request.get(key):
            tree.add_json(tree.leaf, "", format, {"role": "system", "content": request[key]})
    for index, (message, line) in enumerate(chain(first, messages)):
        try:
            tree.add_json(tree.leaf, "", _format_of(message) or usual, message)
        except InvalidInputError as error:
            reader.line = line
            raise type(error)(f"message {index + 1}: {error}") from error
    title = request.get("title")
    if not isinstance(title, str):
        title = Path(job.source.path).stem + (f" {number}" if number > 1 else "")
    return tree.transfer(name, [title], model=model)


def _format_of(message: object) -> str | None:
    """None for a message that reads the same in every format."""
    if not isinstance(message, dict):
        return None
    if message.get("type", "message") != "message":
        return _RESPONSES
    content = message.get("content")
    for block in content if isinstance(content, list) else ():
        kind = block.get("type") if isinstance(block, dict) else None
        if isinstance(kind, str) and (format := _FORMAT_OF_BLOCK.get(kind, _ANTHROPIC)):
            return format
    if message.get("role") in ("tool", "function") or any(key in message for key in _CHAT_KEYS):
        return _CHAT
    return None
