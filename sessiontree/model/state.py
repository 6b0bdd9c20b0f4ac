"""The bodies of the entries that shape the prompt without being messages.

They are on the path, so going back to an entry restores the state of that moment. They name other
entries by id, which holds across export and import. A "repair" entry has an empty body: it accepts
the repairs of everything before it.
"""

from datetime import datetime
from typing import Any

from sessiontree.model.values import Value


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
    pins: tuple[Pin, ...] = ()
    prunes: tuple[Prune, ...] = ()
    tokens_before: int | None = None
    tokens_after: int | None = None
    trigger: str = "manual"
