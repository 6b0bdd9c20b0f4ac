"""A session's history and window, read through the cache so that a turn costs what is new.

A cached view is a stretch of one path. Entries never change and row numbers are never reused, so
the part of it that the session's path still shares is right, whoever has written since.
"""

from bisect import bisect_right
from collections.abc import Collection
from operator import attrgetter

from msgspec.structs import replace

from sessiontree.context.shape import is_shown_as_stored
from sessiontree.context.window import Window
from sessiontree.entry import Entry
from sessiontree.errors import DamagedError
from sessiontree.model.state import Compaction
from sessiontree.model.values import Value
from sessiontree.storage import entries, marks, paths
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START, Point


class _View(Value, frozen=True):
    after: Point
    leaf: Point
    entries: list[Entry]
    body_bytes: int
    window: Window | None = None
    made_for: tuple[str, int] | None = None  # the session and revision that `window` is of
    kept_bytes: int = 0  # of the entries that `window` keeps from before `after`


def history(head: Head, leaf: Point) -> list[Entry]:
    """Every message of the path to `leaf`, as the caller's own list."""
    cached = _cached(head, "history")
    if cached and cached.leaf == leaf:
        return cached.entries.copy()
    view = _advance(head, cached, START, leaf, messages_only=True)
    _remember(head, "history", view, view.body_bytes + 500 * len(view.entries))
    return view.entries.copy()


def window(head: Head, leaf: Point) -> Window:
    """What the model sees at `leaf`. Nothing behind the latest compaction is scanned."""
    db, made_for = head.db, (head.id, head.revision)
    cached = _cached(head, "window")
    if cached and cached.leaf.window_seq != leaf.window_seq:
        cached = None
    previous = cached.window if cached and cached.made_for == made_for else None
    if cached and previous is not None and cached.leaf == leaf:
        return previous

    looked_up: list[Entry] = []

    def lookup(entry_ids: Collection[str]) -> list[Entry]:
        found = entries.by_ids(db, entry_ids)
        looked_up.extend(found)
        return found

    after = cached.after if cached else _before_window(head, leaf)
    view = _advance(head, cached, after, leaf, messages_only=False)
    if cached and previous is not None and paths.is_ancestor(db, cached.leaf, leaf):
        built = previous.extended(view.entries[len(cached.entries) :], lookup)
        kept_bytes = cached.kept_bytes + _size(looked_up)
    else:
        built = Window.build(view.entries, lookup, marks.excluded_ids(head))
        kept_bytes = _size(looked_up)
    view = replace(view, window=built, made_for=made_for, kept_bytes=kept_bytes)
    # A window also holds its entries decoded and rendered.
    _remember(head, "window", view, 4 * (view.body_bytes + kept_bytes) + 1024 * len(view.entries))
    return built


def recent(head: Head, count: int) -> list[Entry]:
    """The window's last `count` items, without reading the window where that can be spared."""
    db, leaf = head.db, head.leaf
    if count < leaf.position:
        end = entries.between(db, paths.prefix(db, leaf, leaf.position - count), leaf)
        role, excluded = entries.role(db, end[0].seq), marks.excluded_ids(head)
        if is_shown_as_stored(end, role, excluded) and _was_never_clipped(head):
            return [entry for entry in end if entry.kind == "message"]
    return list(window(head, leaf).items[-count:])


def _was_never_clipped(head: Head) -> bool:
    db, key = head.db, (head.id, "unclipped")
    if not (head.revision or head.forked_from):  # Setting a clip raises the revision.
        return True
    checked: Point = db.cache.get(key, head.erasures) or START
    if checked.seq and not paths.exists(db, checked):
        checked = START
    after = paths.common_ancestor(db, checked, head.leaf)
    if any(kind == "clip" for _, kind in paths.between(db, "e.seq, e.kind", after, head.leaf)):
        return False
    if not db.writing:
        db.cache.put(key, head.erasures, head.leaf, 500)
    return True


def _before_window(head: Head, leaf: Point) -> Point:
    if not leaf.window_seq:
        return START
    compaction = entries.get(head.db, leaf.window_seq)
    first_id = compaction.body_as(Compaction).first_kept_id or compaction.entry_id
    first = paths.find_on_path(head.db, first_id, leaf)
    if first is None:
        raise compaction.damaged(DamagedError(f"it keeps {first_id!r}, which is not on its path"))
    return paths.parent(head.db, first)


def _advance(
    head: Head, cached: _View | None, after: Point, leaf: Point, *, messages_only: bool
) -> _View:
    """Return the path from `after` to `leaf`, reading only what `cached` does not share."""
    shared: list[Entry] = []
    size, read_from = 0, after
    if cached and paths.exists(head.db, cached.leaf):
        fork = paths.common_ancestor(head.db, cached.leaf, leaf)
        if fork.seq > after.seq:
            count = bisect_right(cached.entries, fork.seq, key=attrgetter("seq"))
            read_from, shared = fork, cached.entries[:count]
            size = cached.body_bytes - _size(cached.entries[count:])
    fresh = entries.between(head.db, read_from, leaf, messages_only)
    return _View(after, leaf, shared + fresh, size + _size(fresh))


def _size(stored: list[Entry]) -> int:
    bodies, details = map(attrgetter("body"), stored), map(attrgetter("details_json"), stored)
    return sum(map(len, bodies)) + sum(map(len, filter(None, details)))


def _cached(head: Head, name: str) -> _View | None:
    """A fork that has no view yet starts from its source's."""
    cache = head.db.cache
    view: _View | None = cache.get((head.id, name), head.erasures)
    return view or cache.get((head.forked_from, name), head.erasures)


def _remember(head: Head, name: str, view: _View, weight: int) -> None:
    if not head.db.writing and view.leaf is head.leaf and view.entries:
        head.db.cache.put((head.id, name), head.erasures, view, weight)
