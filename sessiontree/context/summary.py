"""What a summariser is asked. The steps are a generator, so sync and async code can drive them."""

from collections.abc import Generator, Iterable, Iterator

from sessiontree.context.clip import clip_text
from sessiontree.context.policy import CompactionPolicy
from sessiontree.context.tokens import Estimator
from sessiontree.errors import InvalidInputError, SummaryError
from sessiontree.formats.fields import describe, json_text
from sessiontree.model.message import Message
from sessiontree.model.parts import Attachment, File, Image, Part, Text, ToolCall, ToolResult
from sessiontree.model.state import ModelInfo
from sessiontree.model.values import clean_text

Steps = Generator[str, object, str]
"""Yields each prompt, takes the summariser's answer to it, and returns the summary."""

_SEPARATOR = "\n\n"
_SMALLEST_ROOM = 16
_SMALLEST_DEFAULT_ROOM = 500  # A limit that leaves less is the app's own: no model is so small.


def summary_steps(
    messages: Iterable[Message],
    previous: str | None,
    policy: CompactionPolicy,
    model: ModelInfo | None,
) -> Steps:
    """Summarise in parts that each fit the summariser, and merge those until one is left."""
    estimator = policy.estimator
    limit = (model.token_limit if model else None) or policy.max_tokens
    size = policy.input_tokens or (100_000 if limit is None else limit * 3 // 4)
    prompts = (policy.prompt, policy.merge_prompt)
    room = size - max(estimator.text(prompt + _SEPARATOR) for prompt in prompts)
    if policy.input_tokens is None:
        room = max(room, _SMALLEST_DEFAULT_ROOM)
    elif room < _SMALLEST_ROOM:
        problem = "input_tokens leaves no room beside the prompt"
        raise InvalidInputError(problem, field="input_tokens")
    guard = min(policy.message_tokens or room // 2, room - 1)
    blocks = [*_slices(f"[earlier summary]\n{previous}", room - 1, estimator)] if previous else []
    blocks += [_within(text, guard, estimator) for m in messages if (text := _transcribed(m))]
    prompt = policy.prompt
    while True:
        summaries = []
        for part in _packed(blocks, room, estimator):
            summaries.append(checked_summary((yield _SEPARATOR.join([prompt, *part]))))
        if len(summaries) == 1:
            return summaries[0]
        # Any two fit one prompt, so each round at least halves their number.
        blocks = summaries
        if len(_packed(blocks, room, estimator)) > (len(blocks) + 1) // 2:
            blocks = [_within(text, room // 2 - 1, estimator) for text in summaries]
        prompt = policy.merge_prompt


def checked_summary(summary: object) -> str:
    if not isinstance(summary, str):
        raise SummaryError(f"a summary must be text, not {type(summary).__name__}", field="summary")
    if not summary.strip():
        raise SummaryError("the summary is blank", field="summary")
    return clean_text(summary, "summary")


def bullets(summary: str) -> list[str]:
    lines = (line.strip() for line in summary.splitlines())
    return [line[2:].strip() for line in lines if line.startswith("- ")]


def _transcribed(message: Message) -> str:
    body = "\n".join(filter(None, map(_described, message.parts)))
    speaker = f"{message.role} {message.name}" if message.name else message.role
    return f"[{speaker}]\n{body}" if body.strip() else ""


def _described(part: Part) -> str:
    if isinstance(part, ToolCall):
        return f"(calls {part.name} as {part.id}) {json_text(part.arguments)}"
    if isinstance(part, ToolResult):
        content = "\n".join(filter(None, map(_described, part.content)))
        return f"({part.outcome} from {part.call_id}) {content}"
    if isinstance(part, (Image, File, Attachment)):
        return describe(part)
    return part.text if isinstance(part, Text) else ""


def _within(text: str, tokens: int, estimator: Estimator) -> str:
    shown, size = text, len(text.encode())
    while (count := estimator.text(shown)) > tokens and size:
        size = min(size - 1, size * tokens // count)
        shown = clip_text(text, size, "middle")[0]
    return shown


def _slices(text: str, tokens: int, estimator: Estimator) -> Iterator[str]:
    """All of `text`, in pieces that each fit."""
    if len(text) < 2 or estimator.text(text) <= tokens:
        yield text
    else:
        yield from _slices(text[: len(text) // 2], tokens, estimator)
        yield from _slices(text[len(text) // 2 :], tokens, estimator)


def _packed(blocks: list[str], room: int, estimator: Estimator) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    used = 0
    for block in blocks:
        size = estimator.text(block) + 1  # The separator.
        if parts[-1] and used + size > room:
            parts.append([])
            used = 0
        parts[-1].append(block)
        used += size
    return parts
