"""The page of one branch, for other people. What it is not to show is never put into it."""

from sessiontree import Entry, Repository, Session, Sync
from sessiontree.explorer.content import UNTITLED, Content
from sessiontree.explorer.page import Node, Page, Thread


def page(session: Session[Sync], at: str | None) -> Page:
    def read(snapshot: Repository[Sync]) -> tuple[str, list[Entry], frozenset[str]]:
        same = snapshot.get(session.id)
        return same.info().title or UNTITLED, same.path(at=at), same.exclusions()

    title, path, excluded = session.repository.snapshot(read)
    content, nodes = Content(shared=True), [Node("start", -1, "start")]
    has_withheld = False
    for entry in path:
        message = entry.message
        # A message of the kind "summary" is how an abandoned branch is carried over.
        is_carried = entry.kind == "message" and message.kind == "summary"
        is_withheld = is_carried or entry.entry_id in excluded or entry.kind == "facts"
        has_withheld |= is_withheld or message.redacted
        if is_withheld or entry.kind not in ("message", "compaction"):
            continue
        node = content.node(entry, message, str(len(nodes)), len(nodes) - 1)
        if entry.kind == "compaction" and has_withheld:
            node.parts = []  # The summary may repeat what is withheld.
        nodes.append(node)
    _number_calls(nodes)
    return Page(title, nodes, [Thread(len(nodes) - 1)], content.images, shared=True)


def _number_calls(nodes: list[Node]) -> None:
    numbers: dict[str, str] = {}
    for part in (part for node in nodes for part in node.parts):
        if part.call is not None:
            part.call = numbers.setdefault(part.call, str(len(numbers)))
