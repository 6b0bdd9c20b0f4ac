"""The bodies of the entries that shape the prompt without being messages.

They are on the path, so going back to an entry restores the state of that moment. They name other
entries by id, which holds across export and import. A "repair" entry has an empty body: it accepts
the repairs of everything before it.
"""

from datetime import datetime
from typing import Any, Literal

from sessiontree.errors import InvalidInputError
from sessiontree.model.values import Value, whole_number


def check_counts(value: Value, minimum: int, *fields: str) -> None:
    """Refuse a field that is neither None nor an integer of at least `minimum`."""
    for field in fields:
        if getattr(value, field) is not None:
            whole_number(getattr(value, field), field, minimum=minimum)


class Inline(Value, frozen=True):
    """A message that is held inside a compaction instead of being an entry."""

    format: str
    data: Any


class Fact(Value, frozen=True):
    text: str
    time: datetime


class Facts(Value, frozen=True):
    """The body of a "facts" entry: add these, then keep the newest `maximum`."""

    added: tuple[Fact, ...]
    maximum: int


class Prune(Value, frozen=True):
    """The body of a "prune" entry: the tool output and media of these entries are not sent."""

    entry_ids: tuple[str, ...]
    placeholder: str
    spared_call_ids: tuple[str, ...] = ()


class Pin(Value, frozen=True):
    """The body of a "pin" entry. `group_ids` are the calls and results that go with the entry."""

    entry_id: str
    pinned: bool = True
    group_ids: tuple[str, ...] = ()


class ModelInfo(Value, frozen=True):
    """The body of a "model" entry: the model from here on, and its limits in tokens."""

    name: str
    context_limit: int | None = None
    input_limit: int | None = None
    output_limit: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, 1, "context_limit", "input_limit", "output_limit")

    @property
    def token_limit(self) -> int | None:
        """The most that a request may hold: the input limit, or the context less a reserve."""
        if self.input_limit or not self.context_limit:
            return self.input_limit
        reserve = min(self.output_limit or self.context_limit // 4, self.context_limit // 2)
        return self.context_limit - min(reserve, 32_000)


class Clip(Value, frozen=True, kw_only=True):
    """Caps on what is sent, and the body of a "clip" entry. The stored entries stay whole."""

    max_messages: int | None = None  # of the conversation: system messages and summary are extra
    max_content_bytes: int | None = None  # of each text that a user or the model wrote
    max_output_bytes: int | None = None  # of the text of each tool result
    max_request_bytes: int | None = None
    strategy: Literal["head", "tail", "middle"] = "middle"  # "middle" keeps both ends

    def __post_init__(self) -> None:
        check_counts(self, 1, *self.__struct_fields__[:4])
        if self.strategy not in ("head", "tail", "middle"):
            message = f"strategy must be head, tail or middle, not {self.strategy!r}"
            raise InvalidInputError(message, field="strategy")


class Compaction(Value, frozen=True, kw_only=True):
    """The body of a "compaction" entry, which starts a window.

    The window reads the path from `first_kept_id` on, or from the compaction itself if that is
    None. What is still in force from further back is repeated here, so that reads can stop there.
    """

    generation: int
    previous_id: str | None = None
    first_kept_id: str | None = None
    kept_ids: tuple[str, ...] = ()
    instruction_ids: tuple[str, ...] = ()  # entries of which only the `Instructions` are kept
    summary: str | None = None
    replacement: tuple[Inline, ...] = ()
    facts: tuple[Fact, ...] = ()
    model: ModelInfo | None = None
    clip: Clip | None = None
    pins: tuple[Pin, ...] = ()
    prunes: tuple[Prune, ...] = ()
    tokens_before: int | None = None
    tokens_after: int | None = None
    trigger: str = "manual"


class Overtaken(Value, frozen=True):
    """The body of an "overtaken" entry: the next messages were asked for in an earlier context."""

    count: int = 1


class Exclusions(Value, frozen=True):
    """The body of an "exclusions" entry: the replies from here on were written without these.

    Excluding holds for a whole session, so this is how a path knows what each reply has seen.
    """

    entry_ids: tuple[str, ...] = ()


BODY_TYPES: dict[str, type[Value]] = {
    "clip": Clip,
    "compaction": Compaction,
    "exclusions": Exclusions,
    "facts": Facts,
    "model": ModelInfo,
    "overtaken": Overtaken,
    "pin": Pin,
    "prune": Prune,
}
"""The type of the body, for each kind of entry that has one."""
