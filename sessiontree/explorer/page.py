"""The data that a page's script reads. Only a `Part.html` is markup: all other text is raw."""

from typing import Literal

import msgspec


class _Record(msgspec.Struct, omit_defaults=True, gc=False):
    pass


class Part(_Record):
    type: Literal["text", "plain", "reasoning", "call", "result", "image", "file", "data"]
    html: str | None = None
    text: str | None = None
    name: str | None = None
    call: str | None = None  # the id that ties a result to its call
    fields: list[tuple[str, str]] | None = None  # a call's arguments
    outcome: str | None = None
    parts: "list[Part] | None" = None  # of a result
    image: int | None = None  # in `Page.images`


class Item(_Record):
    """A message as the model is sent it. It has `parts` only if they are not its node's."""

    node: int
    tokens: int
    origin: str = "entry"
    pinned: bool = False
    pruned: bool = False
    clipped: bool = False
    role: str | None = None
    parts: list[Part] | None = None


Finding = tuple[str, int, str | None]
"""A repair: its kind, its node and its call id."""


class Capped(_Record):
    """A whole context, under a cap on the request."""

    tokens: int
    items: list[int]
    repairs: list[Finding]


class Sent(_Record):
    """The context after a node, as a change to the context after its parent.

    Items are indexes of `Page.items`. In `splice`, a pair is a stretch of the parent's list.
    """

    tokens: int
    limit: int | None = None
    append: list[int] = []
    splice: list[int | tuple[int, int]] | None = None
    repairs_added: list[Finding] = []
    repairs_dropped: list[Finding] = []
    has_cap: bool = False
    capped: Capped | None = None


class Node(_Record):
    """An entry, or a mark of the page's own: the "start" of the tree, or of a "fork"."""

    id: str
    parent: int
    kind: str = "message"
    role: str | None = None
    name: str | None = None  # the speaker, or the headline of what is not a message
    parts: list[Part] = []
    time: int | None = None  # in seconds since 1970
    notes: list[str] = []  # the model, its usage and the like
    flags: list[str] = []
    generation: int | None = None
    session: int = 0  # the first of `Page.sessions` that sees it
    label: str | None = None
    quoted_id: str | None = None  # for a shell, where `id` will not do
    sent: Sent | None = None


class Thread(_Record):
    """A session, or one of its forks."""

    leaf: int
    excluded: list[int] = []
    fork_command: str | None = None  # lacks only the entry id


class Page(_Record, omit_defaults=False):
    """Nodes come parents first, and the first is the start."""

    title: str
    nodes: list[Node]
    sessions: list[Thread]
    images: list[str]
    items: list[Item] = []
    shared: bool = False
