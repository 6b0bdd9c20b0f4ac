"""The size of the context along a whole path, for charts."""

from collections.abc import Collection, Sequence

from sessiontree.context.shape import SHAPING_KINDS, Layout, Shape
from sessiontree.context.tokens import DEFAULT_ESTIMATOR, Estimator, Tally
from sessiontree.entry import Entry
from sessiontree.model.state import Compaction

_RESHAPING_KINDS = SHAPING_KINDS - {"model", "repair"}


def tokens_along(
    path: Sequence[Entry], excluded: Collection[str] = (), estimator: Estimator = DEFAULT_ESTIMATOR
) -> list[int]:
    """The context's token count after each entry of `path`, which starts at the root.

    Caps on a whole request are not applied. An entry that reshapes the context, such as a
    compaction or a prune, costs one pass over its window; any other costs one step.
    """
    index_of = {entry.entry_id: index for index, entry in enumerate(path)}
    excluded = frozenset(excluded)

    def lookup(ids: Collection[str]) -> list[Entry]:
        return [path[i] for i in sorted(index_of[i] for i in ids if i in index_of)]

    layout, counted = Layout(Shape((), lookup, excluded)), Tally(estimator)
    start, counts = 0, []
    for index, entry in enumerate(path):
        if entry.kind == "compaction":
            start = min(index_of.get(entry.body_as(Compaction).first_kept_id or "", index), index)
        if entry.kind in _RESHAPING_KINDS:
            tail = tuple(path[start : index + 1])
            layout, counted = Layout.of(Shape(tail, lookup, excluded), tail), Tally(estimator)
            items = list(layout.items)
        else:
            items = layout.place([entry])
        for item in items:
            counted.add(item)
        counts.append(counted.tokens)
    return counts
