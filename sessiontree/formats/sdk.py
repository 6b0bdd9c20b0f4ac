"""Reply objects of the official `openai` and `anthropic` packages, without importing either."""

from typing import Any

import msgspec

from sessiontree.formats import anthropic, openai_chat, openai_responses
from sessiontree.formats.fields import Json, malformed
from sessiontree.model.details import Details, Usage


def is_sdk_object(value: object) -> bool:
    return _module(value) is not None


def unpack(reply: Any) -> tuple[str, list[Json], Details]:
    """The format of a reply, its messages, and what it says about them."""
    module, data = _module(reply) or "", _dump(reply)
    usage = data.get("usage")
    if module.startswith("anthropic."):
        details = Details(
            model=data.get("model"),
            finish_reason=data.get("stop_reason"),
            usage=anthropic_usage(usage) if usage else None,
        )
        content = getattr(reply, "content", None)
        message = {"role": data.get("role"), "content": with_plain_objects(content)}
        return anthropic.FORMAT, [message], details
    if module.startswith("openai.types.chat."):
        choice = data["choices"][0] if data.get("choices") else data
        if "delta" in choice or "choices" in choice or choice.get("message", choice) is None:
            raise malformed("message.choices[0].message", "a finished message", None)
        details = Details(
            model=data.get("model"),
            finish_reason=choice.get("finish_reason"),
            usage=_openai_usage(usage, "prompt", "completion") if usage else None,
        )
        return openai_chat.FORMAT, [_without_parsed(choice.get("message", choice))], details
    if "sequence_number" in data:
        raise malformed("message", "a response or an output item", data.get("type"))
    if "type" in data or "output" not in data:
        return openai_responses.FORMAT, [data], Details()
    details = Details(
        model=data.get("model"),
        finish_reason=(data.get("incomplete_details") or {}).get("reason") or data.get("status"),
        usage=_openai_usage(usage, "input", "output") if usage else None,
    )
    return openai_responses.FORMAT, [_dump(item) for item in reply.output or ()], details


def with_plain_objects(value: Any, levels: int = 4) -> Any:
    """A copy of a message, with JSON in place of the SDK objects among its blocks or calls."""
    if isinstance(value, dict) and levels:
        return {key: with_plain_objects(item, levels - 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and levels:
        return [with_plain_objects(item, levels - 1) for item in value]
    return _dump(value) if is_sdk_object(value) else value


def _module(value: object) -> str | None:
    if not hasattr(type(value), "model_dump"):
        return None
    modules = (base.__module__ for base in type(value).__mro__)
    return next((m for m in modules if m.startswith(("openai.types.", "anthropic.types."))), None)


def _dump(value: Any) -> Json:
    """The JSON that the SDK itself would send for this object."""
    exclude = getattr(value, "__api_exclude__", None)
    data: Json = value.model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude=exclude, warnings=False
    )
    return data


def _without_parsed(message: Json) -> Json:
    """Drop what the SDK's `parse` and `stream` helpers add to a chat message."""
    message.pop("parsed", None)
    for call in message.get("tool_calls") or ():
        (call.get("function") or {}).pop("parsed_arguments", None)
    return message


def _openai_usage(usage: Json, sent: str, received: str) -> Usage:
    cache = usage.get(f"{sent}_tokens_details") or {}
    return Usage(
        input=usage.get(f"{sent}_tokens") or 0,
        output=usage.get(f"{received}_tokens") or 0,
        reasoning=(usage.get(f"{received}_tokens_details") or {}).get("reasoning_tokens") or 0,
        cache_read=cache.get("cached_tokens") or 0,
        cache_write=cache.get("cache_write_tokens") or 0,
    )


class _Thinking(msgspec.Struct, gc=False):
    thinking_tokens: int | None = None


class AnthropicTokens(msgspec.Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _Thinking | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def counts(self) -> tuple[int, ...]:
        """In the order of `Usage`. Anthropic counts cached tokens apart from `input_tokens`."""
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        thinking = self.output_tokens_details.thinking_tokens if self.output_tokens_details else 0
        sent = (self.input_tokens or 0) + read + written
        return sent, self.output_tokens or 0, thinking or 0, read, written


def anthropic_usage(usage: object) -> Usage:
    try:
        return Usage(*msgspec.convert(usage, AnthropicTokens).counts())
    except msgspec.ValidationError as error:
        raise malformed("message.usage", "counts of tokens", usage) from error
