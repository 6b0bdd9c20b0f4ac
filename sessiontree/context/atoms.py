"""The terms in which the order of a request is checked, whatever its format."""

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import msgspec

from sessiontree.entry import Entry
from sessiontree.formats.fields import IMAGE_TYPES, Json
from sessiontree.model.values import Value

# What an atom is. THOUGHT is reasoning that needs a REPLY after it, and LOST marks the place of
# reasoning that cannot be sent. OTHER has no rules that we know of, and stays where it is.
SYSTEM, USER, RESULT, REPLY, THOUGHT, LOST, OTHER = range(7)
OF_A_REPLY = (REPLY, THOUGHT)

RepairKind = Literal[
    "unanswered_call",
    "orphan_result",
    "duplicate_result",
    "moved_result",
    "changed_call_id",
    "blank_content",
    "unsigned_reasoning",
    "foreign_reasoning",
    "orphaned_reasoning",
    "invalidated_reasoning",
    "foreign_block",
    "unpaired_server_tool",
    "removed_item_id",
    "rewritten",
]


class Repair(Value, frozen=True):
    """One way in which a request differs from the stored entry."""

    kind: RepairKind
    entry_id: str
    call_id: str | None = None


Note = Callable[[RepairKind, Entry], None]


class Atom(msgspec.Struct, gc=False):
    """The smallest part of a request that moves as a whole. It is replaced, never changed."""

    kind: int
    data: Any
    entry: Entry
    ids: Sequence[str] = ()  # of the calls that it makes, or the call that it answers
    answer_type: str | None = None  # the type of result that it needs, or is
    item_id: str | None = None  # which the provider wants once only, and beside its reasoning
    has_server_tools: bool = False
    made_up: bool = False


class Dialect:
    """One provider's rules for single messages. `Sequencer` has the rules between them."""

    format: ClassVar[str]
    key: ClassVar[str] = "messages"  # of the request
    max_id_length: ClassVar[int] = 64
    id_pattern: ClassVar[re.Pattern[str] | None] = None
    needs_own_follower: ClassVar[bool] = False  # must reasoning precede the very item it led to?

    def split(self, data: Any, entry: Entry, note: Note) -> Sequence[Atom] | None:
        """The atoms of a message in this format, or None if it must be written anew."""
        raise NotImplementedError

    def with_call_ids(self, reply: Atom, ids: Sequence[str]) -> Any:
        """The data of `reply` with other ids for its calls."""
        return reply.data

    def as_answer(self, result: Atom, call_id: str, answer_type: str | None) -> Any:
        """The data of `result` for a call with this id and type."""
        return result.data

    def with_matching_results(self, messages: list[Json], indexes: set[int]) -> list[Json]:
        """`messages`, in which the results at `indexes` have the type that their calls ask for."""
        return messages

    def without_item_id(self, atom: Atom) -> Any:
        """The data of `atom` without its item id, or None if it cannot do without."""
        return atom.data

    def without_bound_reasoning(self, atom: Atom) -> Any:
        """The data of `atom` for a request in which something before it has changed."""
        return atom.data

    def server_tools(self, data: Any) -> list[tuple[str, bool]]:
        """The id of each server tool block, and whether it is the result."""
        return []

    def without_server_tool(self, data: Any, tool_id: str) -> Any:
        return data

    def assemble(self, atoms: Sequence[Atom]) -> list[Any]:
        """The messages for atoms in a valid order, which start the request or start a reply."""
        return [atom.data for atom in atoms]

    def request(self, messages: list[Json]) -> Json:
        return {self.key: messages or [{"role": "user", "content": OPENING}]}


OPENING = "(The conversation continues.)"
"""The user message of a request that would otherwise lack one to start with."""


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def is_image_url(url: object) -> bool:
    return isinstance(url, str) and url.startswith(_IMAGE_URLS) and not url.endswith(",")


def as_blocks(content: Any) -> list[Json]:
    """Content as a list, in the spelling that Anthropic and Chat Completions share."""
    if isinstance(content, str):
        return [] if is_blank(content) else [{"type": "text", "text": content}]
    return list(content or ())


_IMAGE_URLS = ("https://", "http://", *(f"data:{mime};" for mime in IMAGE_TYPES))
