"""Putting the chunks of a streamed reply together."""

from collections.abc import Iterable

from msgspec.structs import asdict

from sessiontree.model.parts import Part, Reasoning, Text


def join_chunks(chunks: Iterable[Part]) -> tuple[Part, ...]:
    """Text continues text, and reasoning continues reasoning until that is signed."""
    groups: list[list[Part]] = []
    for chunk in chunks:
        if groups and _continues(groups[-1][-1], chunk):
            groups[-1].append(chunk)
        else:
            groups.append([chunk])
    return tuple(map(_joined, groups))


def _continues(last: Part, chunk: Part) -> bool:
    if isinstance(last, Reasoning):
        return isinstance(chunk, Reasoning) and not (last.signature or last.encrypted)
    return isinstance(last, Text) and isinstance(chunk, Text)


def _joined(group: list[Part]) -> Part:
    if len(group) == 1:
        return group[0]
    chunks = [asdict(chunk) for chunk in group]
    fields = {name: value for chunk in chunks for name, value in chunk.items() if value}
    fields["text"] = "".join(chunk["text"] for chunk in chunks)
    return type(group[0])(**fields)
