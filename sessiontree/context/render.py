"""From items to the keyword arguments of a request."""

from collections.abc import Callable
from typing import Any

import msgspec

from sessiontree.context.atoms import OTHER, REPLY, THOUGHT, Atom, Dialect
from sessiontree.context.convert import contents_for, write
from sessiontree.context.items import Media, replace_media, showing
from sessiontree.context.memo import Entries, Memos
from sessiontree.context.sequencer import Sequencer
from sessiontree.errors import InvalidInputError
from sessiontree.formats.fields import Json
from sessiontree.model.new_entry import NEUTRAL
from sessiontree.model.parts import Attachment, File, Image, Text

Resolver = Callable[[Attachment], str | Text | Image | File | None]


class _Progress(msgspec.Struct, frozen=True):
    """A sequence so far, with the messages of its first `settled` atoms."""

    sequencer: Sequencer
    messages: list[Json] = []
    settled: int = 0


def render(items: Entries, dialect: Dialect, memos: Memos) -> Json:
    """The caller's own copy of the request."""
    if not items:
        return {dialect.key: []}
    if _is_cheap_first_use(items, dialect, memos):
        sequencer = _fed(Sequencer(dialect), items, memos)
        return dialect.request(dialect.assemble(sequencer.finished().atoms))
    progress = _progress(items, dialect, memos)
    rest = progress.sequencer.finished().atoms[progress.settled :]
    request: Json = msgspec.to_builtins(dialect.request(progress.messages + dialect.assemble(rest)))
    return request


def sequenced(items: Entries, dialect: Dialect, memos: Memos) -> Sequencer:
    return _progress(items, dialect, memos).sequencer.finished()


def as_stored(items: Entries, dialect: Dialect, memos: Memos) -> list[Json]:
    """The caller's own copy of each item, converted only if it is in another format."""
    format = dialect.format

    def step(known: list[Json] | None, new: Entries) -> list[Json]:
        found, converted = list(known or ()), set[int]()
        for item, content in zip(new, contents_for(format, new, memos.decoded(new)), strict=True):
            if item.format == format:
                found.append(content)
                continue
            start = len(found)
            found += write(content, item, format, lambda *_: None)
            converted.update(range(start, len(found)))
        return dialect.with_matching_results(found, converted) if converted else found

    if _is_cheap_first_use(items, dialect, memos):
        return step(None, items)
    copies: list[Json] = msgspec.to_builtins(memos.advance("json", format, items, step))
    return copies


def resolved(items: Entries, resolve: Resolver) -> Entries:
    """The items with what `resolve` gives for each attachment."""

    def stand_in(part: Media) -> Any:
        found = resolve(part) if isinstance(part, Attachment) else None
        if found is not None and not isinstance(found, (str, Text, Image, File)):
            message = f"resolve must give text, an Image, a File or None, not {found!r}"
            raise InvalidInputError(message, field="resolve")
        return part if found is None else found

    return tuple(
        showing(item, replace_media(item.message, stand_in))
        if item.format == NEUTRAL and b'"attachment"' in item.body
        else item
        for item in items
    )


def _is_cheap_first_use(items: Entries, dialect: Dialect, memos: Memos) -> bool:
    """Many windows are rendered once, and keeping nothing from that time saves a copy.

    But a conversion is too dear to do twice. The last item tells whether one is likely.
    """
    is_first, memos.used_before = not memos.used_before, True
    return is_first and (not items or items[-1].format == dialect.format)


def _fed(sequencer: Sequencer, items: Entries, memos: Memos) -> Sequencer:
    contents = contents_for(sequencer.dialect.format, items, memos.decoded(items))
    return sequencer.feed(items, contents)


def _progress(items: Entries, dialect: Dialect, memos: Memos) -> _Progress:
    def step(known: _Progress | None, new: Entries) -> _Progress:
        sequencer = _fed(known.sequencer.copy() if known else Sequencer(dialect), new, memos)
        if known is None or sequencer.rewritten_from < known.settled:
            known = _Progress(sequencer)
        settled = _last_reply(sequencer.atoms, known.settled)
        more = dialect.assemble(sequencer.atoms[known.settled : settled])
        return _Progress(sequencer, known.messages + more, settled)

    return memos.advance("json", dialect, items, step)


def _last_reply(atoms: list[Atom], floor: int) -> int:
    """Where the last reply starts. Only a late result changes anything before it."""
    index = len(atoms) - 1
    while index > floor and atoms[index].kind != REPLY:
        index -= 1
    while index > floor and atoms[index - 1].kind in (REPLY, THOUGHT, OTHER):
        index -= 1
    return max(index, floor)
