"""Reads a pi session, of version 1 (a list) or later (a tree), as neutral messages."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from sessiontree import Details, Image, Message, Opaque, Reasoning, Text, ToolCall, ToolResult
from sessiontree.errors import InvalidInputError
from sessiontree.importers.job import Job
from sessiontree.importers.ordering import ParentsFirst
from sessiontree.importers.reading import convert
from sessiontree.importers.tree import START, Tree, time_of, usage_of, without_none
from sessiontree.transfer import NEUTRAL, Inline, Prune, Transfer

NAME = "pi"

_BOOKKEEPING = ("thinking_level_change", "active_tools_change")
_BRANCH_HEADING = "Summary of a branch that this conversation came back from:"

_Blocks = str | list[dict[str, Any]] | None


class _Tokens(Struct, rename="camel", gc=False):
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None


class _Message(Struct, rename="camel", gc=False):
    role: str
    content: _Blocks = None
    sections: Any = None
    api: str | None = None
    provider: str | None = None
    model: str | None = None
    usage: _Tokens | None = None
    stop_reason: str | None = None
    tool_call_id: str = ""
    is_error: bool | None = None
    summary: str = ""
    command: str = ""
    output: str | None = None
    exit_code: int | None = None
    cancelled: bool | None = None
    exclude_from_context: bool | None = None


class _Record(Struct, rename="camel", gc=False):
    type: str
    id: str | None = None
    link: str | UnsetType | None = msgspec.field(default=UNSET, name="parentId")
    timestamp: Any = None
    message: _Message | str | None = None
    content: Any = None
    summary: str | None = None
    first_kept_entry_id: str | None = None
    first_kept_entry_index: int | None = None
    retained_tail: list[_Message] | None = None
    tokens_before: int | None = None
    model_id: str | None = None
    target_id: str | None = None
    replacement: Any = None
    label: str | None = None
    name: str | None = None
    custom_type: str | None = None
    data: Any = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None
    line: Any = 0  # ours

    @property
    def own_id(self) -> str:
        return self.id or ""

    @property
    def parent_id(self) -> str | None:
        return self.link or None


_decoder = msgspec.json.Decoder(_Record, strict=False)


def recognises(record: dict[str, Any]) -> bool:
    if record.get("type") == "session":
        return "id" in record and ("cwd" in record or "timestamp" in record)
    return record.get("type") == "message" and record.keys() >= {"message", "timestamp"}


def read(job: Job) -> Iterator[Transfer]:
    records = job.reader.records(
        _decoder, known=("session", "message", "compaction", "branch_summary")
    )
    header = next(records, None)
    if header is None or header.type != "session" or not header.id:
        raise InvalidInputError("the session's header is missing")
    session = _Session(job, header.model_id)
    order, previous = ParentsFirst[_Record](session.places, session.place), None
    for index, record in enumerate(records, 1):
        record.id, record.line = record.id or f"#{index}", job.reader.line
        if record.link is UNSET:
            record.link = previous
        if record.first_kept_entry_index is not None and not record.first_kept_entry_id:
            record.first_kept_entry_id = f"#{record.first_kept_entry_index}"
        order.offer(record)
        previous = record.id
    order.finish()
    tree = session.tree
    if not (tree.ids and previous):
        return
    tree.leaf = session.places[previous]
    origin = header.parent_session or header.branched_from
    yield tree.transfer(
        header.id,
        session.titles,
        metadata=without_none({"cwd": header.cwd}),
        created_at=time_of(header.timestamp),
        labels=session.labels(),
        forked_from=origin and f"{NAME}:{PureWindowsPath(origin).stem.rpartition('_')[2]}",
    )


class _Session:
    def __init__(self, job: Job, model: str | None) -> None:
        self.tree = Tree(NAME, job.spool())
        self.tree.model = model
        self.places: dict[str, int] = {}
        self.titles: list[str | None] = []
        self._job = job
        self._asides: set[str] = set()  # the records that made no entry
        self._results: set[int] = set()
        self._labels: dict[str, str | None] = {}

    def place(self, record: _Record) -> None:
        if record.own_id in self.places:
            self._job.report.ignored["repeated line"] += 1
            return
        parent = self.places.get(record.parent_id, self.tree.leaf) if record.parent_id else START
        try:
            place = self._add(parent, record)
        except InvalidInputError:
            self._job.reader.line = record.line
            raise
        if place is None:
            self._asides.add(record.own_id)
            if time := time_of(record.timestamp):
                self.tree.note_time(time)
        self.places[record.own_id] = parent if place is None else place

    def labels(self) -> dict[str, str]:
        places = ((self.places.get(target, START), text) for target, text in self._labels.items())
        return {self.tree.ids[place]: text for place, text in places if text and place != START}

    def _add(self, parent: int, record: _Record) -> int | None:
        # The time names an entry, since pi gives new ids to a file that it migrates.
        tree, kind, name = self.tree, record.type, str(record.timestamp)
        report, source = self._job.report, record.message
        if kind == "message" and not isinstance(source, _Message):
            raise InvalidInputError("the message record has no message")
        if kind == "custom_message":
            source = convert({"role": "custom", "content": record.content}, _Message)
        elif kind == "branch_summary":
            source = _Message("branchSummary", summary=record.summary or "")
        elif kind != "message":
            source = None
        if isinstance(source, _Message):
            return self._add_message(parent, name, record, source)
        if kind == "compaction":
            return self._compact(parent, name, record)
        if kind == "context_edit":
            return self._edit(parent, name, record)
        if kind == "custom":
            data = {"customType": record.custom_type, "data": record.data}
            return tree.add_state(parent, name, "custom", data, time_of(record.timestamp))
        if kind == "model_change":
            tree.model = record.model_id or tree.model
        elif kind == "session_info":
            self.titles.append(record.name)
        elif kind == "label":
            self._labels[record.target_id or ""] = record.label
        else:
            (report.ignored if kind in _BOOKKEEPING else report.unknown)[kind] += 1
        return None

    def _add_message(self, parent: int, name: str, record: _Record, source: _Message) -> int:
        message = _neutral(source)
        if message is None:
            # Kept, but never sent. A system message is a patch to pi's own prompt.
            if source.role != "system":
                self._job.report.unknown[f"message:{source.role}"] += 1
            data = {"role": source.role, "content": source.content}
            data |= without_none({"sections": source.sections})
            return self.tree.add_state(parent, name, "custom", data, time_of(record.timestamp))
        usage = None
        if tokens := source.usage:
            read, written = tokens.cache_read or 0, tokens.cache_write or 0
            usage = usage_of((tokens.input or 0) + read + written, tokens.output, 0, read, written)
        details = Details(
            kind="summary" if source.summary else "normal",
            time=time_of(record.timestamp),
            model=source.model,
            finish_reason=source.stop_reason,
            usage=usage,
            interrupted=source.stop_reason == "aborted",
        )
        place = self.tree.add_message(parent, name, message, details)
        if message.parts and not _is_sent(source):
            self.tree.excluded.append(self.tree.ids[place])
        if message.role == "tool":
            self._results.add(place)
        return place

    def _edit(self, parent: int, name: str, record: _Record) -> int | None:
        """pi can leave an earlier message out of the context, or send other text for it."""
        tree, target_id, time = self.tree, record.target_id or "", time_of(record.timestamp)
        target = START if target_id in self._asides else self.places.get(target_id, START)
        if target != START and record.replacement is None:
            tree.excluded.append(tree.ids[target])
            return None
        if target in self._results and isinstance(record.replacement, dict):
            parts = _parts(convert(record.replacement | {"role": "toolResult"}, _Message))
            prune = Prune((tree.ids[target],), Message("user", parts).text)
            return tree.add_state(parent, name, "prune", prune, time)
        self._job.report.unknown["context_edit"] += 1  # Kept, but not applied.
        data = {"targetId": tree.id_of(target), "replacement": record.replacement}
        return tree.add_state(parent, name, "custom", data, time)

    def _compact(self, parent: int, name: str, record: _Record) -> int:
        tree, kept_id = self.tree, record.first_kept_entry_id or ""
        fields: dict[str, Any] = {"summary": record.summary or None}
        if kept_id in self.places and tree.is_on_path(self.places[kept_id], parent):
            first = self.places[kept_id] + (kept_id in self._asides)
            fields["first_kept_id"] = tree.id_of(min(tree.upwards(parent, first), default=START))
        elif record.retained_tail:
            # A replacement goes before the summary, so the summary has to be part of it.
            tail = (_neutral(source) for source in record.retained_tail if _is_sent(source))
            messages = [Message.user(record.summary or ""), *filter(None, tail)]
            fields = {"replacement": tuple(Inline(NEUTRAL, message) for message in messages)}
        time = time_of(record.timestamp)
        return tree.add_compaction(parent, name, time, tokens_before=record.tokens_before, **fields)


def _is_sent(source: _Message) -> bool:
    return not (source.exclude_from_context or source.stop_reason in ("aborted", "error"))


def _neutral(source: _Message) -> Message | None:
    role = source.role
    if role == "assistant":
        return Message("assistant", _parts(source))
    if role == "toolResult":
        content = tuple(p for p in _parts(source) if isinstance(p, (Text, Image, Opaque)))
        result = ToolResult(source.tool_call_id, content, "error" if source.is_error else "success")
        return Message("tool", (result,))
    if role in ("user", "custom", "hookMessage"):
        return Message("user", _parts(source))
    if role == "branchSummary":
        return Message.user(f"{_BRANCH_HEADING}\n\n{source.summary}")
    if role == "compactionSummary":
        return Message.user(source.summary)
    return Message.user(_shell_text(source)) if role == "bashExecution" else None


def _shell_text(source: _Message) -> str:
    text = f"Ran `{source.command}`\n```\n{source.output or ''}\n```"
    if source.cancelled:
        return f"{text}\nIt was cancelled."
    return f"{text}\nIt exited with code {source.exit_code}." if source.exit_code else text


def _parts(source: _Message) -> tuple[Any, ...]:
    if isinstance(source.content, str):
        return (Text(source.content),)
    return tuple([_part(block, source) for block in source.content or ()])


def _part(block: dict[str, Any], source: _Message) -> object:
    kind = block.get("type")
    if kind == "text":
        return Text(_text(block, "text"))
    if kind == "toolCall":
        return ToolCall(_text(block, "id"), _text(block, "name"), block.get("arguments", {}))
    if kind == "image":
        return Image(_text(block, "data"), mime_type=_text(block, "mimeType") or None)
    return _reasoning(block, source) if kind == "thinking" else Opaque(NAME, block)


def _reasoning(block: dict[str, Any], source: _Message) -> Reasoning:
    text, signature = _text(block, "thinking"), _text(block, "thinkingSignature") or None
    if source.provider == "anthropic" and block.get("redacted"):
        return Reasoning(encrypted=signature, provider="anthropic", model=source.model)
    if signature and (source.provider or "").startswith("openai"):
        with suppress(ValueError, AttributeError, RecursionError):
            item = json.loads(signature)  # There, the signature is the whole Responses item.
            encrypted, item_id = _text(item, "encrypted_content"), _text(item, "id")
            return Reasoning(text, None, encrypted or None, "openai", source.model, item_id or None)
    return Reasoning(text, signature, provider=source.provider, model=source.model)


def _text(block: dict[str, Any], key: str) -> str:
    value = block.get(key)
    if value is not None and not isinstance(value, str):
        raise InvalidInputError(f"the {key} of a block must be text, not {type(value).__name__}")
    return value or ""
