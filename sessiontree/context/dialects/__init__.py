"""Each provider's rules for a request."""

from sessiontree.context.atoms import Dialect
from sessiontree.context.dialects.anthropic import Anthropic
from sessiontree.context.dialects.openai_chat import OpenAIChat
from sessiontree.context.dialects.openai_responses import OpenAIResponses
from sessiontree.errors import InvalidInputError

_DIALECTS = {dialect.format: dialect for dialect in (OpenAIChat(), OpenAIResponses(), Anthropic())}


def dialect_of(format: str) -> Dialect:
    if not isinstance(format, str) or format not in _DIALECTS:
        known = ", ".join(_DIALECTS)
        raise InvalidInputError(f"format must be one of {known}, not {format!r}", field="format")
    return _DIALECTS[format]
