"""Random histories, each from a seed: sound ones, and ones with every fault we know of."""

import json
from datetime import UTC, datetime

from sessiontree.context import compaction
from sessiontree.context.policy import CompactionPolicy, PrunePolicy
from sessiontree.context.prune import plan_prune
from sessiontree.context.window import Window
from sessiontree.model.details import Details, Usage
from sessiontree.model.message import Message
from sessiontree.model.parts import (
    Attachment,
    File,
    Image,
    Instructions,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from sessiontree.model.state import Clip, Compaction, Fact, Facts, Pin
from tests.context.paths import FORMATS, Path

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PNG = "iVBORw0KGgoAAAA="
STORED_FORMATS = (*FORMATS, "sessiontree")


class Writer:
    """Writes turns in each format's own spelling. `faults` is the chance of each oddity."""

    def __init__(self, rng, faults):
        self.rng, self.faults, self.count = rng, faults, 0

    def odd(self):
        return self.rng.random() < self.faults

    def maybe(self, *values):
        return list(values) if self.rng.random() < 0.5 else []

    def unique(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def text(self):
        if self.odd():
            return self.rng.choice(["", " ", "\n", "ends in space ", "é\x00😀"])
        return self.unique("text ") + " word" * self.rng.choice([0, 0, 3, 60])

    def call(self):
        odd_ids = ["", "same", "same", "a|b.c", "x" * 50, "y" * 90, "ü"]
        call_id = self.rng.choice(odd_ids) if self.odd() else self.unique("call_")
        name = self.rng.choice(["a.b c", "", "n" * 80]) if self.odd() else "tool"
        arguments = self.rng.choice(['{"cut', "[1]", ""]) if self.odd() else '{"n":1}'
        return call_id, name, arguments

    def item_id(self, prefix):
        return self.rng.choice(["rs_same", "__fake_id__"]) if self.odd() else self.unique(prefix)

    def mime_type(self):
        return "image/svg+xml" if self.odd() else "image/png"

    def blocks(self, format, *, images=True):
        url = f"data:{self.mime_type()};base64,{PNG}"
        source = {"type": "base64", "media_type": self.mime_type(), "data": PNG}
        text = {"type": "input_text" if format == "openai-responses" else "text"}
        image = {
            "openai-chat": {"type": "image_url", "image_url": {"url": url}},
            "openai-responses": {"type": "input_image", "image_url": url, "detail": "auto"},
            "anthropic": {"type": "image", "source": source},
        }[format]
        if self.odd():
            return self.maybe(image) + self.maybe({"type": "novel", "x": 1})
        return [text | {"text": self.text()}, *(self.maybe(image) if images else [])]

    def content(self, format, **options):
        return self.text() if self.rng.random() < 0.6 else self.blocks(format, **options)

    def parts(self):
        media = [Image(PNG), File(PNG), Attachment("ref"), Image(source="file-1")]
        return [Text(self.text()), *self.maybe(self.rng.choice(media))]

    def user(self, format, role="user"):
        if format == "sessiontree":
            strays = [Instructions(self.text()), Opaque("anthropic", {"type": "tool_use"})]
            strays += [Opaque("anthropic", {"type": "server_tool_use", "id": "s"})]
            extra = [self.rng.choice(strays)] if self.odd() else []
            return [Message(role, (*self.parts(), *extra), "a b" if self.odd() else None)]
        return [{"role": role, "content": self.content(format, images=role == "user")}]

    def reply(self, format, calls):
        return getattr(self, format.replace("openai-", "") + "_reply")(calls)

    def chat_reply(self, calls):
        message = {"role": "assistant", "content": self.text(), "unknown": 1}
        if calls or self.odd():
            message["content"] = self.rng.choice([None, self.text()])
            message["tool_calls"] = [
                {"id": i, "type": "function", "function": {"name": name, "arguments": arguments}}
                for i, name, arguments in calls
            ]
        return [message]

    def responses_reply(self, calls):
        thought = {"type": "reasoning", "summary": []}
        if not self.odd():
            thought |= {"id": self.item_id("rs_"), "encrypted_content": "gAAA"}
        text = [{"type": "output_text", "text": self.text(), "annotations": []}]
        said = {"type": "message", "role": "assistant", "id": self.item_id("msg_"), "content": text}
        items = self.maybe(thought) + self.maybe(
            {"type": "web_search_call", "id": self.unique("w")}
        )
        items += self.maybe(said) if calls else [said]
        for call_id, name, arguments in calls:
            item = {"type": "function_call", "name": name, "arguments": arguments}
            if self.odd():
                custom = {"type": "custom_tool_call", "name": name, "input": "free text"}
                others = [{"type": f"{kind}_call"} for kind in ("computer", "shell", "apply_patch")]
                item = self.rng.choice([custom, *others])
            items.append(item | {"call_id": call_id, "id": self.item_id("fc_")})
        return items + ([{"type": "novel"}] if self.odd() else [])

    def anthropic_reply(self, calls):
        signature = "" if self.odd() else self.unique("sig")
        blocks = self.maybe({"type": "thinking", "thinking": "hm", "signature": signature})
        search = self.unique("srvtoolu_")
        blocks += self.maybe(
            {"type": "server_tool_use", "id": search, "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "tool_use_id": search, "content": []},
        )
        blocks.append({"type": "text", "text": self.text()})
        for call_id, name, arguments in calls:
            given = json.loads(arguments) if arguments == '{"n":1}' else arguments
            blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": given})
        if self.odd():
            blocks = self.rng.sample(blocks, self.rng.randint(0, len(blocks)))
        if self.odd():
            return [{"role": "assistant", "content": [block]} for block in blocks]
        return [{"role": "assistant", "content": blocks}]

    def sessiontree_reply(self, calls):
        thoughts = [
            Reasoning("hm", signature="sig", provider="anthropic"),
            Reasoning(encrypted="gAAA", provider="openai", id=self.unique("rs_")),
            Reasoning("plain"),
        ]
        parts = [*self.maybe(self.rng.choice(thoughts)), *self.parts()]
        parts += [ToolCall(*call) for call in calls]
        if self.odd():
            parts += [ToolResult(call[0]) for call in calls]
            self.rng.shuffle(parts)
        return [Message.assistant(*parts)]

    def results(self, format, ids):
        if format == "anthropic":
            blocks = [
                {"type": "tool_result", "tool_use_id": i, "content": self.content(format)}
                | ({"is_error": True} if self.odd() else {})
                for i in ids
            ]
            blocks += self.maybe({"type": "text", "text": self.text()}) if ids else []
            if self.odd():
                self.rng.shuffle(blocks)
            return [{"role": "user", "content": blocks}] if blocks else []
        if format == "openai-chat":
            contents = [self.content(format, images=False) for _ in ids]
            pairs = zip(ids, contents, strict=True)
            return [{"role": "tool", "tool_call_id": i, "content": c} for i, c in pairs]
        if format == "openai-responses":
            kind = "function_call_output"
            return [{"type": kind, "call_id": i, "output": self.content(format)} for i in ids]
        return [Message.tool(i, *self.parts(), outcome=self.outcome()) for i in ids]

    def outcome(self):
        return self.rng.choice(["success", "success", "error", "denied"])


def sound_turns(rng, format, count=6):
    """A well-formed conversation, as the batches in which an app would append it."""
    writer = Writer(rng, faults=0)
    turns = [writer.user(format)]
    for _ in range(count):
        calls = [writer.call() for _ in range(rng.choice([0, 1, 3]))]
        turns.append(writer.reply(format, calls) + writer.results(format, [c[0] for c in calls]))
        if not calls or rng.random() < 0.3:
            turns.append(writer.user(format))
    return turns


def troubled_path(rng, formats):
    """A path with interruptions, late and stray results, prunes and compactions."""
    writer, path, owed = Writer(rng, faults=rng.choice([0.05, 0.2])), Path(), ["stray"]

    def add(format, values):
        for value in values:
            if not writer.odd():
                details = [None, None, Details(usage=Usage(900, 9)), Details(interrupted=True)]
                path.add(value, format, rng.choice(details))

    for _ in range(rng.randint(1, 14)):
        format, roll = rng.choice(formats), rng.random()
        if roll < 0.25:
            add(format, writer.user(format, rng.choice(["user"] * 4 + ["system"])))
        elif roll < 0.7:
            calls = [writer.call() for _ in range(rng.choice([0, 1, 1, 3]))]
            add(format, writer.reply(format, calls))
            owed += [call[0] for call in calls]
            answered = [call[0] for call in calls if not writer.odd()]
            format = rng.choice(formats)
            add(format, writer.results(format, rng.sample(answered, len(answered))))
        elif roll < 0.82:
            add(format, writer.results(format, [rng.choice(owed)]))
        elif path:
            reshape(rng, path)
    return path


def reshape(rng, path):
    """Append one of the entries that change the context without being a message."""
    window, roll = Window.of_path(path), rng.random()
    if roll < 0.35:
        policy = CompactionPolicy(keep_last=rng.randint(0, 5), keep_user_tokens=rng.choice([0, 30]))
        plan = compaction.plan(window, policy, "manual")
        if isinstance(plan, compaction.Plan):
            path.state("compaction", compaction.conclude(plan, window, "The summary.", NOW))
    elif roll < 0.5:  # An imported compaction can cut anywhere.
        first_kept_id = rng.choice(path).entry_id
        path.state("compaction", Compaction(generation=1, first_kept_id=first_kept_id))
    elif roll < 0.7:
        policy = PrunePolicy(keep_turns=0, keep_tokens=rng.choice([0, 90]), min_freed_tokens=0)
        if body := plan_prune(window, CompactionPolicy(prune=policy), None)[0]:
            path.state("prune", body)
    elif roll < 0.8:
        path.state("facts", Facts((Fact(f"fact {len(path)}", NOW),), 3))
    elif roll < 0.9:
        path.state("pin", Pin(rng.choice(path).entry_id, pinned=rng.random() < 0.8))
    else:
        path.state("clip", Clip(max_output_bytes=rng.choice([1, 100]), max_content_bytes=200))
