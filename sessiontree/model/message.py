"""The neutral message: what every stored format can be read as."""

from typing import Any, Literal, Self

from sessiontree.model.details import Details
from sessiontree.model.parts import Content, Outcome, Part, Text, ToolCall, ToolResult

Role = Literal["system", "developer", "user", "assistant", "tool"]


class Message(Details, frozen=True):
    """A role and ordered parts, with the optional fields of `Details`.

    The constructors take text or parts, and those fields as keywords:
    `Message.assistant("Looking.", ToolCall("c1", "ls", {}), model="small-1")`.
    """

    role: Role
    parts: tuple[Part, ...] = ()
    name: str | None = None

    @classmethod
    def system(cls, *content: str | Part, **details: Any) -> Self:
        return cls("system", _as_parts(content), **details)

    @classmethod
    def developer(cls, *content: str | Part, **details: Any) -> Self:
        return cls("developer", _as_parts(content), **details)

    @classmethod
    def user(cls, *content: str | Part, **details: Any) -> Self:
        return cls("user", _as_parts(content), **details)

    @classmethod
    def assistant(cls, *content: str | Part, **details: Any) -> Self:
        return cls("assistant", _as_parts(content), **details)

    @classmethod
    def tool(
        cls, call_id: str, *content: str | Content, outcome: Outcome = "success", **details: Any
    ) -> Self:
        """The result of one tool call."""
        return cls("tool", (ToolResult(call_id, _as_parts(content), outcome),), **details)

    @property
    def text(self) -> str:
        """The text parts, one a line. Reasoning and tool results are not included."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))

    @property
    def tool_results(self) -> tuple[ToolResult, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolResult))


def _as_parts(content: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([Text(item) if isinstance(item, str) else item for item in content])
