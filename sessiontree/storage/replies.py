"""Which context a reply was written in, where the path alone would give a wrong idea of that.

A reply's thinking and usage hold only for the request that it answers. So a process remembers the
requests that it renders, and puts a note before a reply if the path does not show what it saw.
"""

from collections.abc import Callable, Sequence
from functools import partial

from sessiontree.context.shape import REWRITING_KINDS
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.state import Exclusions, Overtaken
from sessiontree.model.values import Value, encode
from sessiontree.storage import entries, marks, paths, views
from sessiontree.storage.head import Head
from sessiontree.storage.paths import Point


class _Request(Value, frozen=True):
    leaf: Point
    revision: int
    excluded: frozenset[str]
    unnoted: Exclusions | None  # what the path must say before the reply


def recorder(head: Head, leaf: Point, window: Window) -> Callable[[], None]:
    """What to call, at any later time, when the window at `leaf` is rendered as a request."""
    request = _Request(leaf, head.revision, window.shape.excluded, _unnoted(window))
    return partial(head.db.cache.add_request, head.id, request)


def extend(head: Head, news: Sequence[NewEntry]) -> list[Entry]:
    """`head.extend` for messages that may be a model's reply."""
    if head.revision or head.forked_from:  # Else nothing has ever changed or been excluded.
        head.extend(notes(head, head.leaf, news))
    return head.extend(news)


def notes(
    head: Head, parent: Point, news: Sequence[NewEntry], began_at: Point | None = None
) -> list[NewEntry]:
    """What must be stored between `parent` and `news`. A stream knows where it `began_at`."""
    is_reply = bool(news) and news[0].role == "assistant"
    known = head.db.cache.requests(head.id) if is_reply else []
    level = [request for request in known if request.leaf.position == parent.position > 0]
    requests = [request for request in level if _is_above(head, request.leaf, parent)]
    # Of several requests, the reply may answer any.
    is_overtaken = any(_is_outdated(head, request, parent) for request in requests)
    if level and level[-1] not in requests:
        is_overtaken |= _saw_a_change_off_the_path(head, level[-1], parent)
    if began_at and _is_rewritten(head, began_at, parent):
        is_overtaken = True
    if not requests and any(map(_may_think, news)) and marks.excluded_ids(head):
        is_overtaken |= _unnoted(views.window(head, parent)) is not None
    if is_overtaken:
        note = _note("overtaken", Overtaken(len(news)))
    elif unnoted := requests and requests[-1].unnoted:
        note = _note("exclusions", unnoted)
    else:
        return []
    return [] if entries.same_content(entries.get(head.db, parent.seq), note) else [note]


def _saw_a_change_off_the_path(head: Head, request: _Request, parent: Point) -> bool:
    """Such as a compaction after the same last message, which was undone or is passed by."""
    if not paths.exists(head.db, request.leaf):
        return False
    shared = paths.common_ancestor(head.db, request.leaf, parent)
    return shared.position == parent.position and _is_rewritten(head, shared, request.leaf)


def _is_above(head: Head, point: Point, parent: Point) -> bool:
    db = head.db
    return point == parent or (paths.exists(db, point) and paths.is_ancestor(db, point, parent))


def _is_outdated(head: Head, request: _Request, parent: Point) -> bool:
    return request.revision != head.revision and (
        request.excluded != marks.excluded_ids(head) or _is_rewritten(head, request.leaf, parent)
    )


def _is_rewritten(head: Head, since: Point, parent: Point) -> bool:
    return any(entry.kind in REWRITING_KINDS for entry in entries.between(head.db, since, parent))


def _unnoted(window: Window) -> Exclusions | None:
    entry_ids = tuple(entry.entry_id for entry in window.excluded)
    return None if window.shape.noted_exclusions == set(entry_ids) else Exclusions(entry_ids)


def _may_think(new: NewEntry) -> bool:
    signs = b'"signature"', b'"redacted_thinking"', b'"encrypted"'
    return new.role == "assistant" and any(sign in new.body for sign in signs)


def _note(kind: str, body: Value) -> NewEntry:
    return NewEntry(kind, NEUTRAL, encode(body, kind))
