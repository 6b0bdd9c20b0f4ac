"""Turning the linked lines of one Claude Code thread into a tree.

Most forks in the links are no branches: each of a reply's parallel calls parents its own result,
and progress lines hang beside results. So a reply's lines, with all that answers them, are gathered
into an exchange, and whatever follows any line of it follows the whole.
"""

from typing import Any

from sessiontree import Details
from sessiontree.errors import InvalidInputError
from sessiontree.formats.claude_code import CLEARED, Boundary
from sessiontree.importers.claude_records import Body, Record
from sessiontree.importers.ordering import ParentsFirst
from sessiontree.importers.reading import Reader
from sessiontree.importers.tree import START, Tree, time_of, usage_of
from sessiontree.transfer import Prune, Role, checked_body, encode_parsed

FORMAT = "anthropic"

_IN_EXCHANGE = -2  # The place of a line is known only once its exchange has ended.
_LONGEST_EXCHANGE = 500  # lines; only a writer that reuses one message id gets there
_NO_MODEL = "<synthetic>"

Line = tuple[Record, Body]


class Thread:
    def __init__(self, tree: Tree, reader: Reader) -> None:
        self.tree = tree
        self.places: dict[str, int] = {}  # where the children of each line go
        self._order = ParentsFirst[Record](self.places, self._place, _may_name_a_descendant)
        self._reader = reader
        self._own: dict[str, int] = {}  # the entry of each message, where that is not its place
        self._asides: set[str] = set()  # the lines that are no message
        self._moved: dict[int, int] = {}  # places whose children go after a late arrival
        self._boundaries: dict[str, Record] = {}  # for lines between a boundary and its summary
        self._results: dict[str, int] = {}  # by call id, since the last compaction
        self._previous: str | None = None
        self._before: dict[str, str | None] = {}  # for lines that came before their parent
        self._newest: Record | None = None
        self._time = self._newest_time = 0  # the line by which a record and its parents had come
        self._parent = START  # of the open exchange, which has these:
        self._lines: list[Line] = []
        self._members: list[str] = []
        self._unanswered = 0

    def read(self, record: Record, uuid: str) -> None:
        parent_id = record.parent_id
        if parent_id is not None and parent_id not in self.places:
            self._before[uuid] = self._previous
        self._time = record.line
        self._order.offer(record)
        newest = self._newest  # This line, or the last of those that were waiting for it.
        self._previous = newest.uuid if newest and self._newest_time == record.line else uuid

    def finish(self) -> None:
        self._order.finish()
        self._end_exchange()
        if self._newest:
            self.tree.leaf = self._resolve(self.places[self._newest.own_id])

    def _place(self, record: Record) -> None:
        uuid, parent_id, places = record.own_id, record.parent_id, self.places
        if parent_id is not None and parent_id not in places:
            parent_id, self._time = self._stand_in_parent(uuid), record.line
        if record.line > self._time:
            self._time = record.line
        if uuid in places:
            self._repeat(uuid, parent_id)
            return
        body = record.message
        in_exchange = parent_id is not None and places[parent_id] == _IN_EXCHANGE
        if not isinstance(body, Body):
            self._place_aside(record, parent_id, in_exchange)
            return
        if self._time >= self._newest_time:
            self._newest, self._newest_time = record, self._time
        if not (in_exchange and self._belongs(record, body)):
            self._end_exchange()
            parent = START if parent_id is None else self._resolve(places[parent_id])
            boundary = self._boundaries.get(parent_id or "")
            if record.is_compact_summary:
                places[uuid] = self._compact(parent, boundary, record, _text(body))
                return
            if boundary:
                parent = self._compact(parent, boundary, boundary, None)
            if record.type != "assistant":
                places[uuid] = self._add_alone(parent, record, body)
                return
            self._parent, self._unanswered = parent, 0
        self._lines.append((record, body))
        self._members.append(uuid)
        places[uuid] = _IN_EXCHANGE
        if not isinstance(body.content, str):
            for block in body.content:
                kind = block.get("type")
                self._unanswered += (kind == "tool_use") - (kind == "tool_result")

    def _belongs(self, record: Record, body: Body) -> bool:
        if record.type == "assistant":
            is_same = body.id is not None and body.id == self._lines[0][1].id
            return is_same and len(self._lines) < _LONGEST_EXCHANGE
        if record.is_compact_summary:
            return False
        is_injected = record.is_meta or record.type == "attachment"  # such as a skill's text
        return _has_result(body) or bool(
            is_injected and (self._unanswered > 0 or self._lines[-1][0].type != "assistant")
        )

    def _place_aside(self, record: Record, parent_id: str | None, in_exchange: bool) -> None:
        """A line that is no message passes its children on to its parent."""
        uuid, is_boundary = record.own_id, record.subtype == "compact_boundary"
        self._asides.add(uuid)
        if in_exchange and not (is_boundary or record.microcompact_metadata):
            self._members.append(uuid)
            self.places[uuid] = _IN_EXCHANGE
            return
        if in_exchange or is_boundary:
            self._end_exchange()
        if parent_id is not None:
            place = self.places[parent_id]
        else:
            place = self.tree.leaf if is_boundary else START
        if is_boundary:
            self._boundaries[uuid] = record
        elif parent_id in self._boundaries:
            self._boundaries[uuid] = self._boundaries[parent_id]
        elif record.microcompact_metadata:
            place = self._prune(place, record, record.microcompact_metadata)
        self.places[uuid] = place

    def _stand_in_parent(self, uuid: str) -> str | None:
        """The line before, for one whose parent is not in the file."""
        before = self._before.get(uuid)
        if before is None or before in self.places:
            return before
        return self._newest.uuid if self._newest else None

    def _repeat(self, uuid: str, parent_id: str | None) -> None:
        """Old lines that are written again behind a compaction lead on from there."""
        self._reader.report.ignored["repeated line"] += 1
        self._end_exchange()
        if parent_id is not None:
            place, window_of = self.places[parent_id], self.tree.window_of
            if window_of(place) > window_of(self.places[uuid]):
                self.places[uuid] = place

    def _resolve(self, place: int) -> int:
        while place in self._moved:
            place = self._moved[place]
        return place

    def _add_alone(self, parent: int, record: Record, body: Body) -> int:
        tree = self.tree
        if not (_has_result(body) and parent != START and tree.is_on_path(parent, tree.leaf)):
            return self._add_user(parent, record, body)
        leaf = tree.leaf  # A result that comes after the user has gone on is no branch.
        self._moved[leaf] = self._add_user(leaf, record, body)
        return tree.leaf

    def _add_user(self, parent: int, record: Record, body: Body) -> int:
        tree, (content, role) = self.tree, self._checked(record, "user", body.content)
        entry_id = tree.id_for(parent, record.own_id, content)
        details = Details(time=time_of(record.timestamp))
        place = tree.add(parent, entry_id, FORMAT, content, role, details)
        if not isinstance(body.content, str):
            for block in body.content:
                if block["type"] == "tool_result":
                    self._results[block["tool_use_id"]] = place
        return place

    def _checked(self, record: Record, role: str, content: object) -> tuple[bytes, Role | None]:
        try:
            return checked_body("message", FORMAT, {"role": role, "content": content})
        except InvalidInputError:
            self._reader.line = record.line
            raise

    def _end_exchange(self) -> None:
        """Store the reply as one message, and then what answered it."""
        if not self._lines:
            return
        reply = [line for line in self._lines if line[0].type == "assistant"]
        first = place = self._add_reply(self._parent, reply)
        owners = []
        for record, body in self._lines:
            if record.type != "assistant":
                place = self._add_user(place, record, body)
            owners.append((record.own_id, first if record.type == "assistant" else place))
        for uuid in self._members:
            self.places[uuid] = place
        for uuid, own in owners:
            if own != place:
                self._own[uuid] = own
        self._lines, self._members = [], []

    def _add_reply(self, parent: int, reply: list[Line]) -> int:
        """Its first line names it, and each further one makes a later version."""
        tree, (first, opening), (record, body) = self.tree, reply[0], reply[-1]
        blocks = body.content if first is record else [b for _, p in reply for b in _blocks(p)]
        content, role = self._checked(record, "assistant", blocks)
        entry_id = tree.id_for(parent, first.own_id, encode_parsed(opening.content), len(reply) - 1)
        details = Details(
            time=time_of(record.timestamp),
            model=None if body.model == _NO_MODEL else body.model,
            finish_reason=body.stop_reason,
            usage=usage_of(*body.usage.counts()) if body.usage else None,  # of all lines so far
        )
        place = tree.add(parent, entry_id, FORMAT, content, role, details)
        if record.is_api_error_message:  # Shown to the user, and never sent.
            tree.excluded.append(tree.ids[place])
        return place

    def _prune(self, parent: int, record: Record, cleared: Boundary) -> int:
        self._end_exchange()
        parent = self._resolve(parent)
        places = [self._results[i] for i in cleared.compacted_tool_ids if i in self._results]
        if not places:
            return parent
        prune = Prune(self.tree.ids_of(dict.fromkeys(places)), CLEARED)
        place = self.tree.add_state(
            parent, record.own_id, "prune", prune, time_of(record.timestamp)
        )
        if parent != START:
            self._moved[parent] = place
        return place

    def _compact(
        self, parent: int, boundary: Record | None, record: Record, summary: str | None
    ) -> int:
        tree = self.tree
        if boundary is None and parent == START:
            parent = tree.leaf
        about = (boundary and boundary.compact_metadata) or Boundary()
        kept = self._preserved(about, parent)
        is_tail = bool(kept) and len(list(tree.upwards(parent, kept[0]))) == len(kept)
        if boundary and about.preserved.anchor_uuid == boundary.uuid:
            is_tail = False  # These go before the summary.
        place = tree.add_compaction(
            parent,
            record.own_id,
            time_of(record.timestamp),
            summary=summary,
            first_kept_id=tree.ids[kept[0]] if is_tail else None,
            kept_ids=() if is_tail else tree.ids_of(kept),
            tokens_before=about.pre_tokens,
            tokens_after=about.post_tokens,
            trigger=about.trigger or "manual",
        )
        if is_tail:
            self._moved[parent] = place  # Later lines may name the last kept one as their parent.
        else:
            self._results.clear()
        return place

    def _preserved(self, about: Boundary, parent: int) -> list[int]:
        """The entries on the path that the compaction keeps, oldest first."""
        places = self.places
        if about.preserved_messages:
            uuids = (u for u in about.preserved_messages.uuids if u not in self._asides)
            wanted = {self._own.get(u, places[u]) for u in uuids if u in places}
            first = min(wanted, default=parent + 1)
            return sorted(wanted.intersection(self.tree.upwards(parent, first)))
        segment = about.preserved_segment
        if not (segment and segment.head_uuid in places and segment.tail_uuid in places):
            return []
        head = segment.head_uuid
        first = self._own.get(head, places[head]) + (head in self._asides)
        last = self._resolve(places[segment.tail_uuid])
        return sorted(place for place in self.tree.upwards(parent, first) if place <= last)


def _may_name_a_descendant(record: Record) -> bool:
    """A boundary's logical parent can be a kept line that is written only after the summary."""
    return record.parent_uuid is None


def _blocks(body: Body) -> list[dict[str, Any]]:
    content = body.content
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(body: Body) -> str:
    return "\n".join(str(block["text"]) for block in _blocks(body) if "text" in block)


def _has_result(body: Body) -> bool:
    return not isinstance(body.content, str) and any(
        block.get("type") == "tool_result" for block in body.content
    )
