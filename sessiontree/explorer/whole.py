"""The page of a whole tree, for its owner."""

import shlex
from pathlib import Path

from sessiontree import Repository, Sync
from sessiontree.explorer.content import UNTITLED, Content
from sessiontree.explorer.contexts import Contexts
from sessiontree.explorer.family import Family, Member
from sessiontree.explorer.page import Node, Page, Thread
from sessiontree.formats.titles import title_of


def page(repo: Repository[Sync], session_id: str) -> Page:
    family = repo.snapshot(lambda snapshot: Family(snapshot, session_id))
    content = Content()
    nodes = [_node(family, index, content) for index in range(len(family.places))]
    contexts = Contexts(family, content)
    for node, sent in zip(nodes, contexts.sent, strict=True):
        node.sent = sent
    sessions = [_thread(family, member, repo.path) for member in family.members]
    info, leaf, _ = family.members[0]
    title = title_of(info, (entry.message for entry in family.path(leaf))) or UNTITLED
    return Page(title, nodes, sessions, content.images, contexts.items)


def _node(family: Family, index: int, content: Content) -> Node:
    entry, parent, member = family.places[index]
    if index == 0:
        return Node("start", parent, "start")
    if entry is None:
        info, source = family.members[member].info, family.places[parent].entry
        node_id = f"fork:{info.id}:{source.entry_id if source else ''}"
        node = Node(node_id, parent, "fork", time=int(info.created_at.timestamp()))
        # A fork takes its source's title, which then does not tell the two apart.
        has_own_title = info.title != family.members[family.places[parent].member].info.title
        node.name = (has_own_title and info.title) or info.key or f"Fork {info.id[-8:]}"
    else:
        node = content.node(entry, family.message(index), entry.entry_id, parent)
        node.label = " · ".join(dict.fromkeys(family.labels.get(node.id, ()))) or None
        if (quoted := shlex.quote(node.id)) != node.id:
            node.quoted_id = quoted
    node.session = member
    return node


def _thread(family: Family, member: Member, store: Path | None) -> Thread:
    info = member.info
    excluded = sorted(family.index[i] for i in member.excluded_ids if i in family.index)
    thread = Thread(member.leaf, excluded)
    if store:
        words = ["sessiontree", "--db", str(store.absolute()), "fork", info.id, "--at"]
        # A path can hold bytes that are not UTF-8, which a page cannot.
        thread.fork_command = shlex.join(words).encode(errors="replace").decode()
    return thread
