"""Reads a Codex rollout. It has no links, so items are chained in the order of the file."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sessiontree import Details, Usage
from sessiontree.errors import InvalidInputError
from sessiontree.importers.job import Job
from sessiontree.importers.reading import Reader, convert, parse
from sessiontree.importers.report import FileReport
from sessiontree.importers.tree import Tree, time_of, usage_of, without_none
from sessiontree.transfer import Inline, Role, Transfer, checked_body

NAME = "codex"
FORMAT = "openai-responses"

_BOOKKEEPING = ("world_state", "inter_agent_communication_metadata", "state", "token_usage_record")
_FROM_THE_MODEL = frozenset({
    "custom_tool_call", "function_call", "image_generation_call", "local_shell_call", "reasoning",
    "tool_search_call", "web_search_call",
})  # fmt: skip
_ITEMS = _FROM_THE_MODEL | {
    "agent_message", "compaction", "custom_tool_call_output", "function_call_output", "message",
    "local_shell_call_output", "tool_search_output",
}  # fmt: skip
_NEVER_SENT = "ghost_snapshot"
_INJECTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|turn_aborted|skill"
    r"|subagent_notification|user_shell_command|hook_prompt|goal_context)[ >])",
    re.IGNORECASE,
)
_KEPT_PROMPT_BYTES = 4 * 20_000  # of the newest prompts, by a compaction that lists no history
_LONGEST_LINEAGE = 200
_MOST_HELD = 500  # items, while the usage of the reply before them has yet to come


class _Line(Struct, gc=False):
    type: str | None = None
    timestamp: Any = None
    ordinal: int | None = None
    payload: Raw = Raw()


class _Base(Struct):
    thread_id: str
    end_ordinal_exclusive: int


class _Meta(Struct):
    id: str
    timestamp: Any = None
    cwd: str | None = None
    git: dict[str, Any] | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: _Base | None = None


class _Tokens(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None


class _Counts(Struct, gc=False):
    total_token_usage: _Tokens | None = None
    last_token_usage: _Tokens | None = None


class _Event(Struct, gc=False):
    type: str = ""
    info: _Counts | str | None = None
    num_turns: int | None = None
    thread_name: str | None = None


class _Turn(Struct, gc=False):
    model: str | None = None


class _Mail(Struct):
    author: str = ""
    recipient: str = ""
    content: str | None = None
    encrypted_content: str | None = None


class _Compacted(Struct):
    message: str | None = None
    replacement_history: list[dict[str, Any]] | None = None


_Json = dict[str, Any]
_lines, _objects = msgspec.json.Decoder(_Line), msgspec.json.Decoder(_Json)
_events, _turns = msgspec.json.Decoder(_Event, strict=False), msgspec.json.Decoder(_Turn)


def recognises(record: _Json) -> bool:
    if isinstance(record.get("payload"), dict):
        return record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context")
    return _is_bare_header(record) or _is_name(record) or record.get("record_type") == "state"


def read(job: Job) -> Iterator[Transfer]:
    rollout = _Rollout(job)
    rollout.read(job.reader)
    rollout.release()
    tree, meta = rollout.tree, rollout.meta
    if not tree.ids:
        return
    meta = meta or _Meta(job.source.path)
    metadata = {
        "cwd": meta.cwd,
        "git_branch": (meta.git or {}).get("branch"),
        "parent_session": meta.parent_thread_id and f"{NAME}:{meta.parent_thread_id}",
    }
    yield tree.transfer(
        meta.id,
        [*rollout.titles, *job.titles.of_codex_threads.get(meta.id, ())],
        model=rollout.model,
        metadata=without_none(metadata),
        created_at=time_of(meta.timestamp),
        forked_from=meta.forked_from_id and f"{NAME}:{meta.forked_from_id}",
    )


def _is_bare_header(record: _Json) -> bool:
    """Rollouts of mid-2025 have no envelope: a header, and then the items themselves."""
    return record.keys() >= {"id", "timestamp"} and record.keys() <= {
        "id", "timestamp", "instructions", "git",
    }  # fmt: skip


def _is_name(record: _Json) -> bool:
    """A line of the index, from which `Titles` takes the names of threads."""
    return record.keys() >= {"id", "thread_name", "updated_at"}


def _delivered(mail: _Mail) -> _Json:
    """The item as which the model reads another agent's message."""
    content = [{"type": "input_text", "text": mail.content}] if mail.content else []
    if mail.encrypted_content:
        content.append({"type": "encrypted_content", "encrypted_content": mail.encrypted_content})
    parties = {"author": mail.author, "recipient": mail.recipient}
    return {"type": "agent_message", **parties, "content": content}


class _Rollout:
    def __init__(self, job: Job) -> None:
        self.tree = Tree(NAME, job.spool(), seed=job.source.path)
        self.meta: _Meta | None = None
        self.titles: list[str | None] = []
        self.model: str | None = None
        self._job = job
        self._lineage = [job.source.path]
        self._prompts: list[tuple[int, int]] = []  # the place and size of those on the path
        self._held: list[tuple[bytes, Role | None, Details]] = []  # from the model's last item on
        self._total: _Tokens | None = None

    def read(self, reader: Reader, end: int | None = None) -> None:
        """Take in the records before the ordinal `end`."""
        report = reader.report
        for number, line in enumerate(reader.records(_lines)):
            if end is not None and (number if line.ordinal is None else line.ordinal) >= end:
                return
            kind = line.type
            if kind == "event_msg":
                self._event(parse(line.payload, _events), line, report)
            elif kind == "response_item":
                self._item(parse(line.payload, _objects), time_of(line.timestamp), report)
            elif kind == "turn_context":
                self.model = parse(line.payload, _turns).model or self.model
            elif kind == "session_meta":
                self._header(convert(parse(line.payload, _objects), _Meta))
            elif kind == "compacted":
                self._compact(convert(parse(line.payload, _objects), _Compacted), line)
            elif kind == "inter_agent_communication":
                mail = convert(parse(line.payload, _objects), _Mail)
                self._item(_delivered(mail), time_of(line.timestamp), report)
            elif kind in _BOOKKEEPING:
                report.ignored[kind] += 1
            elif line.payload:
                report.unknown[str(kind)] += 1
            else:
                self._bare(parse(reader.text, _objects), report)

    def release(self, usage: Usage | None = None) -> None:
        """Add the items that are held. With its usage, the first is a later version of itself."""
        tree = self.tree
        for body, role, details in self._held:
            entry_id = tree.id_for(tree.leaf, "", body, version=1 if usage else 0)
            if usage:
                details, usage = msgspec.structs.replace(details, usage=usage), None
            tree.add(tree.leaf, entry_id, FORMAT, body, role, details)
        self._held.clear()

    def _bare(self, record: _Json, report: FileReport) -> None:
        if _is_bare_header(record):
            self._header(convert(record, _Meta))
        elif _is_name(record):
            report.ignored["thread name"] += 1
        elif "record_type" in record:
            report.ignored["state"] += 1
        elif isinstance(record.get("type"), str) and record["type"] in _ITEMS:
            self._item(record, time_of(self.meta and self.meta.timestamp), report)
        else:
            report.unknown[str(record.get("type"))] += 1

    def _header(self, meta: _Meta) -> None:
        """A fork repeats its source's header after its own, so the last names the first thread."""
        self.meta = self.meta or meta
        if not (self.tree.ids or self._held):
            self.tree.seed = meta.forked_from_id or meta.id
            if meta.history_base:
                self._inherit(meta.history_base)

    def _inherit(self, base: _Base) -> None:
        source = self._job.sources.companion(base.thread_id)
        if source is None or source.path in self._lineage:
            self._job.report.notes.append(
                f"its earlier history is in the rollout {base.thread_id}, which was not given"
            )
            return
        if len(self._lineage) > _LONGEST_LINEAGE:
            raise InvalidInputError(f"its history spans more than {_LONGEST_LINEAGE} files")
        self._lineage.append(source.path)
        with source.open() as (file, _):
            reader = Reader(file, FileReport(source.path))
            try:
                self.read(reader, base.end_ordinal_exclusive)
            except InvalidInputError as error:
                raise InvalidInputError(f"in {source.path}:{reader.line}: {error}") from error

    def _item(self, item: _Json, time: datetime | None, report: FileReport) -> None:
        tree, kind, role = self.tree, str(item.get("type", "message")), item.get("role")
        if kind not in _ITEMS:
            if kind == _NEVER_SENT:
                report.ignored[kind] += 1
                return
            report.unknown[f"response_item:{kind}"] += 1  # It is stored all the same.
        is_models = role == "assistant" or kind in _FROM_THE_MODEL
        details = Details(time=time, model=self.model if is_models else None)
        if is_models or len(self._held) == _MOST_HELD:
            self.release()
        is_held = is_models or bool(self._held)
        self._held.append((*checked_body("message", FORMAT, item), details))
        if kind == "agent_message" or (role == "user" and kind == "message"):
            texts = _texts(item.get("content"))
            if not any(map(_INJECTED.match, texts)):
                self.release()
                self._prompts.append((tree.leaf, sum(map(len, texts))))
        if not is_held:
            self.release()

    def _event(self, event: _Event, line: _Line, report: FileReport) -> None:
        if event.type == "token_count":
            if isinstance(event.info, _Counts):
                self._count(event.info)
        elif event.type == "thread_rolled_back":
            self._roll_back(event.num_turns or 0, time_of(line.timestamp))
        elif event.type == "thread_name_updated":
            self.titles.append(event.thread_name)
        else:  # The display log, which repeats the items.
            report.ignored["event_msg"] += 1

    def _count(self, counts: _Counts) -> None:
        """The same counts are logged again and again until the next reply."""
        total, self._total = self._total, counts.total_token_usage
        if counts.last_token_usage and (not total or total != self._total):
            self.release(usage_of(*msgspec.structs.astuple(counts.last_token_usage)))

    def _roll_back(self, turns: int, time: datetime | None) -> None:
        if turns > 0 and self._prompts:
            self.release()
            first_dropped, _ = self._prompts[-turns:][0]
            del self._prompts[-turns:]
            self.tree.leaf = self.tree.parents[first_dropped]
            if time:
                self.tree.note_time(time)

    def _compact(self, compacted: _Compacted, line: _Line) -> None:
        self.release()
        fields: _Json
        if compacted.replacement_history is None:
            fields = {"summary": compacted.message or None, "kept_ids": self._newest_prompts()}
        else:
            items = [i for i in compacted.replacement_history if i.get("type") != _NEVER_SENT]
            fields = {"replacement": tuple(Inline(FORMAT, item) for item in items)}
        self.tree.add_compaction(self.tree.leaf, "", time_of(line.timestamp), **fields)

    def _newest_prompts(self) -> tuple[str, ...]:
        kept, room = [], _KEPT_PROMPT_BYTES
        for place, size in reversed(self._prompts):
            if (room := room - max(size, 4)) < 0:
                break
            kept.append(place)
        return self.tree.ids_of(reversed(kept))


def _texts(content: object) -> list[str]:
    if not isinstance(content, list):
        return [content] if isinstance(content, str) else []
    return [b["text"] for b in content if isinstance(b, dict) and isinstance(b.get("text"), str)]
