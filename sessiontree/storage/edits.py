"""The writes that change a session's path."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from sessiontree.entry import Entry
from sessiontree.errors import ConflictError, EntryNotFoundError
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.values import encode, same_json
from sessiontree.storage import deletion, entries, marks, paths, replies, views
from sessiontree.storage.head import Head


def append(head: Head, news: Sequence[NewEntry], parent_id: str | None = None) -> list[Entry]:
    """Append under the leaf or `parent_id`. A repeat yields the entry that is already there."""
    parent = None if parent_id is None else head.require(parent_id)
    if parent is None and not any(map(_has_message_id, news)):
        return replies.extend(head, news)
    stored = []
    for new in news:
        entry = _repeated(head, new)
        if entry is None and parent:
            head.move_to(parent)
            entry = _repeated(head, new)
        parent = None
        stored.append(entry or replies.extend(head, [new])[0])
    return stored


def edit(head: Head, entry_id: str, news: Sequence[NewEntry]) -> list[Entry]:
    head.move_to(paths.parent(head.db, head.require(entry_id)))
    return append(head, news)


def adopt(head: Head, entry_id: str) -> None:
    point = paths.require(head.db, entry_id)
    if not head.sees(point):
        marks.adopt_exclusions(head, point)
        head.keep([point])
    head.move_to(point)


def exclude(head: Head, entry_id: str, excluded: bool) -> None:
    marks.set_excluded(head, head.require(entry_id), excluded)


def truncate(head: Head, count: int) -> None:
    if max(count, 0) < head.leaf.position:
        head.move_to(paths.prefix(head.db, head.leaf, max(count, 0)))


def pop(head: Head) -> Entry | None:
    if not head.leaf.position:
        return None
    before = paths.prefix(head.db, head.leaf, head.leaf.position - 1)
    (last,) = entries.between(head.db, before, head.leaf, messages_only=True)
    head.move_to(before)
    return last


def replace(head: Head, news: Sequence[NewEntry]) -> list[Entry]:
    stored = views.history(head, paths.prefix(head.db, head.leaf, len(news)))
    shared = 0
    for entry, new in zip(stored, news, strict=False):
        if not (entries.same_content(entry, new) and _has_details(entry, new)):
            break
        shared += 1
    truncate(head, shared)
    return stored[:shared] + replies.extend(head, news[shared:])


def checkpoint(head: Head, from_index: int, news: Sequence[NewEntry]) -> list[Entry]:
    db, leaf = head.db, head.leaf
    count = leaf.position + leaf.skipped
    overlap = paths.prefix(db, leaf, leaf.position - max(count - from_index, 0))
    taken = {p.position + p.skipped - 1: p.seq for p in paths.messages_after(db, overlap, leaf)}
    stored: list[Entry] = []
    for index, new in enumerate(news, from_index):
        if index >= count:
            first = structs.replace(new, skipped=leaf.skipped + index - count)
            return stored + replies.extend(head, [first, *news[len(stored) + 1 :]])
        entry = entries.get(db, taken[index]) if index in taken else None
        if entry is None or not entries.same_content(entry, new):
            why = "holds other content" if entry else "was passed over by an earlier checkpoint"
            raise ConflictError(
                f"index {index} {why}",
                session_id=head.id,
                entry_id=entry.entry_id if entry else None,
            )
        stored.append(entry)
    return stored


def last_message(head: Head) -> Entry:
    if not head.leaf.position:
        raise EntryNotFoundError(f"session {head.id!r} has no messages", session_id=head.id)
    return entries.newest_messages(head.db, head.leaf, 1)[0]


def replace_last(head: Head, old: Entry, news: Sequence[NewEntry]) -> list[Entry]:
    point = paths.at(head.db, old.seq)
    parent = paths.parent(head.db, point)
    later = entries.between(head.db, point, head.leaf)
    head.move_to(parent)
    if not _is_referred_to(head, point):
        head.drop_tips([point])
        head.save()
        deletion.collect(head.db, [point.run])
    first = head.append(structs.replace(news[0], skipped=point.skipped))
    stored = [first, *append(head, news[1:])]
    renamed = {old.entry_id: first.entry_id}
    for entry in later:  # State written after the old message, such as a compaction, still holds.
        body = entry.body if entry.kind == "custom" else encode(_relinked(entry.data, renamed), "")
        copy = head.append(NewEntry(entry.kind, entry.format, body, details=entry.details_json))
        renamed[entry.entry_id] = copy.entry_id
    return stored


def _relinked(value: Any, renamed: dict[str, str], key: str = "") -> Any:
    """The body of a state entry, with other ids for the entries that it names."""
    if isinstance(value, dict) and key != "replacement":
        return {name: _relinked(item, renamed, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_relinked(item, renamed, key) for item in value]
    names_an_entry = key.endswith(("_id", "_ids")) and "call" not in key
    return renamed.get(value, value) if names_an_entry else value


def _is_referred_to(head: Head, point: paths.Point) -> bool:
    """By a child, a mark or a draft. `collect` itself spares what another session needs."""
    return bool(
        paths.children(head.db, point)
        or head.db.one("SELECT 1 FROM marks WHERE seq = ?", (point.seq,))
        or head.db.one("SELECT 1 FROM drafts WHERE parent_seq = ?", (point.seq,))
    )


def _has_message_id(new: NewEntry) -> bool:
    return new.message_id is not None


def _repeated(head: Head, new: NewEntry) -> Entry | None:
    if new.message_id is None:
        return None
    entry = entries.with_message_id(head.db, head.leaf, new.message_id)
    if entry and not entries.same_content(entry, new) and not entry.details.redacted:
        raise ConflictError(
            f"message_id {new.message_id!r} is already on the path, with other content",
            session_id=head.id,
            entry_id=entry.entry_id,
        )
    return entry


def _has_details(entry: Entry, new: NewEntry) -> bool:
    """Saving a message again without its details does not take them away."""
    return new.details is None or same_json(entry.details_json or b"{}", new.details)
