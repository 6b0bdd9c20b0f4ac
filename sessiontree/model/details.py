"""What is known about a message beyond its content. It is stored beside the body, never sent."""

from datetime import datetime
from typing import Any, Literal

from sessiontree.model.values import Value


class Usage(Value, frozen=True):
    """Token counts. `input` includes both cache counts, and `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, f) + getattr(other, f) for f in self.__struct_fields__))


class Chip(Value, frozen=True):
    kind: str
    label: str
    value: str | None = None
    tone: str | None = None


class Target(Value, frozen=True):
    kind: str
    label: str | None = None
    uri: str | None = None
    path: str | None = None
    line: int | None = None


class Activity(Value, frozen=True):
    """How a UI should present a step."""

    label: str
    description: str | None = None
    renderer: str | None = None
    chips: tuple[Chip, ...] = ()
    targets: tuple[Target, ...] = ()
    payload: Any = None


class ControlSignal(Value, frozen=True):
    """A tool call that steered the agent loop."""

    name: str
    call_id: str | None = None
    disposition: str | None = None
    output_text: str | None = None
    arguments_hash: str | None = None
    payload: Any = None


class ClipReport(Value, frozen=True):
    """What was cut from a tool result, and the entry that has all of it."""

    original_bytes: int
    original_lines: int
    visible_bytes: int
    visible_lines: int
    strategy: Literal["head", "tail", "middle"]
    sha256: str
    entry_id: str | None = None
    call_id: str | None = None


class Details(Value, frozen=True, kw_only=True):
    """The fields of `Message` that can accompany a message in any format."""

    kind: Literal["normal", "summary", "control"] = "normal"
    message_id: str | None = None
    time: datetime | None = None
    model: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    interrupted: bool = False
    redacted: bool = False
    activity: Activity | None = None
    control: ControlSignal | None = None
    clips: tuple[ClipReport, ...] = ()


def says_redacted(details_json: bytes | None) -> bool:
    """Reads that one flag of stored `Details` without decoding them."""
    return b'"redacted":true' in (details_json or b"")
