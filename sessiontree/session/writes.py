"""The writes that shape a session's tree. Each is atomic, and can join a `transaction()`.

All take `expected_leaf`: unless that entry still marks the last message, they raise
`ConflictError` and write nothing.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from sessiontree.entry import Entry
from sessiontree.model.details import Details
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NEUTRAL, NewEntry
from sessiontree.model.parts import Text, ToolResult
from sessiontree.model.values import clean_text, encode, whole_number
from sessiontree.session.inputs import MessageInput, from_message, from_messages
from sessiontree.session.steps import Expected, Step, write
from sessiontree.storage import deletion, edits, marks, sessions
from sessiontree.storage.head import Head
from sessiontree.storage.paths import START


class TreeWrites:
    @write
    def append(
        self,
        message: MessageInput,
        *,
        format: str | None = None,
        parent: str | None = None,
        entry_id: str | None = None,
        message_id: str | None = None,
        details: Details | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[Entry]:
        """Add a message under the leaf, or under `parent`, and make it the leaf.

        A repeat of a `message_id` that is on the path writes nothing and returns the stored entry.
        A reply of several Responses items becomes several entries, of which this returns the last.
        """
        news = from_message(message, format, details, message_id)
        if entry_id is not None:
            news[-1] = msgspec.structs.replace(news[-1], entry_id=clean_text(entry_id, "entry_id"))
        return Step(lambda head: edits.append(head, news, parent)[-1], expected_leaf)

    @write
    def extend(
        self,
        messages: Iterable[MessageInput],
        *,
        format: str | None = None,
        parent: str | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[list[Entry]]:
        """Append all of the messages, or none."""
        news = from_messages(messages, format)
        return Step(lambda head: edits.append(head, news, parent), expected_leaf)

    @write
    def append_custom(
        self,
        data: Any,
        *,
        entry_id: str | None = None,
        message_id: str | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[Entry]:
        """Put the app's own JSON on the path. The model never sees it, nor does `history()`."""
        new = NewEntry(
            "custom",
            NEUTRAL,
            encode(data, "data"),
            entry_id=None if entry_id is None else clean_text(entry_id, "entry_id"),
            message_id=None if message_id is None else clean_text(message_id, "message_id"),
        )
        return Step(lambda head: edits.append(head, [new])[0], expected_leaf)

    @write
    def branch(self, entry_id: str | None, *, expected_leaf: Expected = UNSET) -> Step[None]:
        """Move the leaf to an entry of this session, or before the first. Nothing is lost."""
        return Step(
            lambda head: head.move_to(START if entry_id is None else head.require(entry_id)),
            expected_leaf,
        )

    @write
    def adopt(self, entry_id: str, *, expected_leaf: Expected = UNSET) -> Step[None]:
        """Like `branch`, but to any entry of the store, such as a fork's later work."""
        return Step(lambda head: edits.adopt(head, entry_id), expected_leaf)

    @write
    def edit(
        self,
        entry_id: str,
        message: MessageInput,
        *,
        format: str | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[Entry]:
        """Start a branch that has `message` in the place of an entry."""
        news = from_message(message, format)
        return Step(lambda head: edits.edit(head, entry_id, news)[-1], expected_leaf)

    @write
    def update_last(
        self, content: MessageInput, *, format: str | None = None, expected_leaf: Expected = UNSET
    ) -> Step[Entry]:
        """Replace the last message by another, or its text by new text.

        The old entry is removed, unless something else refers to it: then it stays as a branch.
        """
        news = None if isinstance(content, str) else from_message(content, format)

        def apply(head: Head) -> Entry:
            old = edits.last_message(head)
            replacement = news or from_message(_with_text(old.message, str(content)), None)
            return edits.replace_last(head, old, replacement)[-1]

        return Step(apply, expected_leaf)

    @write
    def truncate(self, count: int, *, expected_leaf: Expected = UNSET) -> Step[None]:
        """Keep the first `count` messages, clamped to what there is. The rest become a branch."""
        count = whole_number(count, "count", minimum=None)
        return Step(lambda head: edits.truncate(head, count), expected_leaf)

    @write
    def pop(self, *, expected_leaf: Expected = UNSET) -> Step[Entry | None]:
        """Drop the last message from the path and return it, or None if there is none."""
        return Step(edits.pop, expected_leaf)

    @write
    def clear(self, *, expected_leaf: Expected = UNSET) -> Step[None]:
        """Empty the path, summary and facts included. What was there becomes a branch."""
        return Step(lambda head: head.move_to(START), expected_leaf)

    @write
    def replace(
        self,
        messages: Iterable[MessageInput],
        metadata: Mapping[str, Any] | None = None,
        *,
        format: str | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[list[Entry]]:
        """Make `messages` the whole history. The prefix that it shares is not stored again."""
        news, columns = from_messages(messages, format), _metadata(metadata)

        def apply(head: Head) -> list[Entry]:
            sessions.update(head, columns)
            return edits.replace(head, news)

        return Step(apply, expected_leaf)

    @write
    def checkpoint(
        self,
        from_index: int,
        messages: Iterable[MessageInput],
        metadata: Mapping[str, Any] | None = None,
        *,
        format: str | None = None,
        expected_leaf: Expected = UNSET,
    ) -> Step[list[Entry]]:
        """Save the messages from `from_index` on together with `metadata`. It is safe to repeat.

        `from_index` is the caller's own count, and may be ahead of the store's.
        """
        from_index = whole_number(from_index, "from_index")
        news, columns = from_messages(messages, format), _metadata(metadata)

        def apply(head: Head) -> list[Entry]:
            sessions.update(head, columns)
            return edits.checkpoint(head, from_index, news)

        return Step(apply, expected_leaf)

    @write
    def update(
        self,
        *,
        title: str | UnsetType | None = UNSET,
        key: str | UnsetType | None = UNSET,
        tags: Iterable[str] | UnsetType = UNSET,
        metadata: Mapping[str, Any] | UnsetType = UNSET,
        agent: str | UnsetType | None = UNSET,
        model: str | UnsetType | None = UNSET,
        archived: bool | UnsetType = UNSET,
        expected_leaf: Expected = UNSET,
    ) -> Step[None]:
        """Replace the fields that are given."""
        columns = sessions.to_columns(
            title=title,
            key=key,
            tags=tags,
            metadata=metadata,
            agent=agent,
            model=model,
            archived=archived,
        )
        return Step(lambda head: sessions.update(head, columns), expected_leaf)

    @write
    def label(
        self, entry_id: str, label: str | None, *, expected_leaf: Expected = UNSET
    ) -> Step[None]:
        """Name an entry in this session. None or "" removes the name."""
        text = None if label is None else clean_text(label, "label") or None
        return Step(lambda head: marks.set_label(head, head.require(entry_id), text), expected_leaf)

    @write
    def exclude(
        self, entry_id: str, excluded: bool = True, *, expected_leaf: Expected = UNSET
    ) -> Step[None]:
        """Keep an entry from the model, on every branch and in later forks."""
        return Step(lambda head: edits.exclude(head, entry_id, bool(excluded)), expected_leaf)

    @write
    def delete_branch(self, entry_id: str, *, expected_leaf: Expected = UNSET) -> Step[int]:
        """Erase an entry and all below it, and return how many entries left the store.

        An abandoned branch goes whole, back to where it parts from another. On the current path,
        the entries above this one stay. Entries that another session sees stay for that session.
        """
        return Step(
            lambda head: deletion.delete_branch(head, head.require(entry_id)), expected_leaf
        )


def _metadata(metadata: Mapping[str, Any] | None) -> sessions.Columns:
    return {} if metadata is None else sessions.to_columns(metadata=metadata)


def _with_text(message: Message, text: str) -> Message:
    """Put `text` where the message's text was. Its other parts and its details stay."""
    parts = list(message.parts)
    if parts and isinstance(parts[-1], ToolResult):
        parts[-1] = msgspec.structs.replace(parts[-1], content=(Text(text),))
    else:
        place = next((i for i, part in enumerate(parts) if isinstance(part, Text)), len(parts))
        parts[place:] = [Text(text), *(p for p in parts[place:] if not isinstance(p, Text))]
    return msgspec.structs.replace(message, parts=tuple(parts), interrupted=False)
