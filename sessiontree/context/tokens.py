"""How many tokens a context holds: what the provider last reported, and an estimate of the rest."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from sessiontree.context.items import is_stale
from sessiontree.context.memo import Entries, Memos
from sessiontree.entry import Entry
from sessiontree.formats import openai_responses
from sessiontree.formats.fields import json_text
from sessiontree.model.arguments import require, require_function
from sessiontree.model.message import Message
from sessiontree.model.parts import (
    Attachment,
    File,
    Image,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from sessiontree.model.values import Value, whole_number


class Estimator(Value, frozen=True, kw_only=True):
    """How to count what no provider has counted. By default, text is UTF-8 bytes / 4."""

    count_text: Callable[[str], int] | None = None
    image_tokens: int = 1500
    file_tokens: int = 1000
    server_counts_reasoning: bool = False  # whether usage covers OpenAI's earlier reasoning

    def __post_init__(self) -> None:
        whole_number(self.image_tokens, "image_tokens")
        whole_number(self.file_tokens, "file_tokens")
        require(self.server_counts_reasoning, bool, "server_counts_reasoning")
        require_function(self.count_text, "count_text")

    def text(self, text: str) -> int:
        if self.count_text:
            return self.count_text(text)
        return (len(text if text.isascii() else text.encode(errors="replace")) + 3) // 4

    def message(self, message: Message) -> int:
        return sum(map(self.part, message.parts))

    def part(self, part: Part) -> int:
        if type(part) is Text:
            return self.text(part.text)
        if isinstance(part, ToolResult):
            return sum(map(self.part, part.content))
        if isinstance(part, ToolCall):
            return self.text(part.name + json_text(part.arguments))
        if isinstance(part, Image):
            return self.image_tokens
        if isinstance(part, (File, Attachment)):
            is_image = (part.mime_type or "").startswith("image/")
            return self.image_tokens if is_image else self.file_tokens
        if isinstance(part, Opaque):
            return self.text(json_text(part.data))
        if isinstance(part, Reasoning) and part.encrypted:
            return len(part.encrypted) * 3 // 16  # Base64 holds 3 bytes in 4 characters.
        return self.text(part.text)


DEFAULT_ESTIMATOR = Estimator()


class Tally(msgspec.Struct):
    """A running count over items."""

    estimator: Estimator
    sizes: list[int] = []  # the estimate of each item
    estimate: int = 0
    correction: int = 0  # what the last usage that still holds adds to the estimate
    earlier_reasoning: int = 0  # encrypted, from before the last user message
    recent_reasoning: int = 0

    @property
    def tokens(self) -> int:
        return self.estimate + self.correction

    def add(self, item: Entry, message: Message) -> None:
        self.sizes.append(self.estimator.message(message))
        self.estimate += self.sizes[-1]
        if message.role == "user":
            self.earlier_reasoning += self.recent_reasoning
            self.recent_reasoning = 0
        if message.role != "assistant":
            return
        if not self.estimator.server_counts_reasoning:
            self.recent_reasoning += sum(map(self.estimator.part, _encrypted_by_openai(message)))
        if message.usage and message.usage.input:
            reported = message.usage.input + message.usage.output + self.earlier_reasoning
            self.correction = 0 if is_stale(item) else reported - self.estimate


def tally(items: Entries, messages: Sequence[Message], estimator: Estimator, memos: Memos) -> Tally:
    def step(known: Tally | None, new: Sequence[Entry]) -> Tally:
        counted = replace(known, sizes=known.sizes.copy()) if known else Tally(estimator)
        for item, message in zip(new, messages[len(items) - len(new) :], strict=True):
            counted.add(item, message)
        return counted

    return memos.advance("tokens", estimator, items, step)


def _encrypted_by_openai(message: Message) -> list[Reasoning]:
    return [
        part
        for part in message.parts
        if isinstance(part, Reasoning)
        and part.encrypted
        and part.provider == openai_responses.PROVIDER
    ]
