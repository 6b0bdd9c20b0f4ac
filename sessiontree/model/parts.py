"""The parts that a message is made of."""

from typing import Any, Literal

from sessiontree.model.values import Value


class Text(Value, frozen=True, tag="text"):
    text: str


class Instructions(Value, frozen=True, tag="instructions"):
    """System text inside a message of another role, as some frameworks store it."""

    text: str


class Reasoning(Value, frozen=True, tag="reasoning"):
    """A model's thinking. Only the provider that made it can read it back."""

    text: str = ""
    signature: str | None = None
    encrypted: str | None = None
    provider: str | None = None
    model: str | None = None
    id: str | None = None


class _Media(Value, frozen=True):
    data: str | None = None  # base64
    source: str | None = None  # a URL, or a provider's file id
    mime_type: str | None = None
    name: str | None = None


class Image(_Media, frozen=True, tag="image"):
    """An image, as base64 `data` or a `source`."""


class File(_Media, frozen=True, tag="file"):
    """A document, as base64 `data` or a `source`."""


class Attachment(Value, frozen=True, tag="attachment"):
    """A reference that only the app can resolve. The store never opens it."""

    reference: str
    name: str | None = None
    mime_type: str | None = None
    size: int | None = None


class Opaque(Value, frozen=True, tag="opaque"):
    """A provider block that has no neutral form. It is sent to its own format only."""

    format: str
    data: Any


class ToolCall(Value, frozen=True, tag="tool_call"):
    """`arguments` is parsed JSON, or the text as given where that is not a JSON object."""

    id: str
    name: str
    arguments: Any


Content = Text | Image | File | Attachment | Opaque
Outcome = Literal["success", "error", "denied"]


class ToolResult(Value, frozen=True, tag="tool_result"):
    call_id: str
    content: tuple[Content, ...] = ()
    outcome: Outcome = "success"

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


Part = Content | Instructions | Reasoning | ToolCall | ToolResult
