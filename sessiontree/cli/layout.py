"""Laying a tree out as lines, in time linear in its size.

At each parting one child carries on in its parent's column and the others are indented. That child
is the one on the current path, else the largest, so the indent is logarithmic in the size.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from sessiontree.results import Node

_LONGEST_UNFOLDED, _KEPT_AT_EACH_END = 8, 2

_Children = dict[str | None, list[Node]]


class Row(NamedTuple):
    rails: str
    node: Node | None  # None where `folded` entries are left out
    folded: int = 0


def lay_out(nodes: Sequence[Node], notable: Container[str], fold: bool) -> Iterator[Row]:
    """`nodes` come parents first. Folding spares partings, ends and the `notable` ids."""
    children = _main_child_last(nodes)

    def is_plain(node: Node) -> bool:
        has_one_child = len(children[node.entry_id]) == 1
        is_only_child = len(children[node.parent_entry_id]) == 1
        return has_one_child and is_only_child and node.entry_id not in notable

    def column(first: Node, depth: int) -> Iterator[Row]:
        rails = "│ " * depth
        for plain, group in groupby(_main_line(first, children), is_plain):
            run = list(group)
            if plain and fold and len(run) > _LONGEST_UNFOLDED:
                yield from (Row(rails, node) for node in run[:_KEPT_AT_EACH_END])
                yield Row(rails, None, len(run) - 2 * _KEPT_AT_EACH_END)
                run = run[-_KEPT_AT_EACH_END:]
            for node in run:
                yield Row(rails[:-2] + "├─" if depth and node is first else rails, node)
                for side in children[node.entry_id][:-1]:
                    yield from column(side, depth + 1)

    for root in children[None]:
        yield from column(root, 0 if root is children[None][-1] else 1)


def _main_child_last(nodes: Sequence[Node]) -> _Children:
    children: _Children = defaultdict(list)
    sizes: dict[str | None, int] = defaultdict(lambda: 1)
    for node in nodes:
        children[node.parent_entry_id].append(node)
    for node in reversed(nodes):
        sizes[node.parent_entry_id] += sizes[node.entry_id]
    for siblings in children.values():
        if len(siblings) > 1:
            main = max(reversed(siblings), key=lambda node: (node.on_path, sizes[node.entry_id]))
            siblings.sort(key=lambda node: node is main)
    return children


def _main_line(node: Node, children: _Children) -> Iterator[Node]:
    yield node
    while below := children[node.entry_id]:
        yield (node := below[-1])
