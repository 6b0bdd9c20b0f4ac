"""What to call a session that has no title. It is never stored, so redaction leaves no copy."""

import re
from collections.abc import Iterable
from itertools import islice

from sessiontree.model.message import Message
from sessiontree.model.parts import Text
from sessiontree.model.records import SessionInfo

_LENGTH = 80
OPENING_MESSAGES = 12
# What coding agents send in the user's name.
_INJECTED = re.compile(r"\s*(</?[\w-]+[ >]|# AGENTS\.md|Caveat: |Base directory for this skill|$)")
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"


def title_of(info: SessionInfo, messages: Iterable[Message]) -> str | None:
    """Its title, else a key that a person chose, else how `messages` begin."""
    is_imported = (info.key or "").startswith(f"{info.agent}:")
    return info.title or (None if is_imported else info.key) or _opening(messages) or info.key


def _opening(messages: Iterable[Message]) -> str | None:
    """The first thing that the user typed, if it comes early."""
    command = ""
    for message in islice(messages, OPENING_MESSAGES):
        if message.role == "assistant" and command:  # One such as /clear gets no reply.
            break
        for part in message.parts if message.role == "user" else ():
            if isinstance(part, Text):
                if not _INJECTED.match(part.text):
                    return one_line(part.text.rpartition(_AFTER_EDITOR_CONTEXT)[2], _LENGTH)
                command = " ".join(_COMMAND.findall(part.text)) or command
    return one_line(command, _LENGTH)


def one_line(text: str, length: int = 160) -> str:
    words = " ".join(text[: 10 * length].split())
    return words if len(words) <= length else words[: length - 1] + "…"
