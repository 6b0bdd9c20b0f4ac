"""Small transcripts in each tool's format, and ways to look at what was stored."""

import json


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def stamp(second):
    return f"2025-03-01T10:{second // 60:02}:{second % 60:02}.000Z"


def timed(records):
    return [{"timestamp": stamp(number)} | record for number, record in enumerate(records)]


def words(messages):
    """Each message's text, calls and results, as one short string."""
    return [" ".join(filter(None, map(_word, getattr(m, "message", m).parts))) for m in messages]


def _word(part):
    kind = type(part).__name__
    if kind == "ToolCall":
        return f"call:{part.id}"
    return f"result:{part.call_id}" if kind == "ToolResult" else getattr(part, "text", f"<{kind}>")


def snapshot(repo):
    """All that an export must carry."""
    found = {}
    for info in repo.sessions(archived=None):
        session = repo.get(info.id)
        outline = session.outline()
        entries = repo.entries(node.entry_id for node in outline)
        fields = {n: getattr(info, n) for n in info.__struct_fields__ if n != "revision"}
        contents = [(e.entry_id, e.format, e.details_json, e.body) for e in entries]
        leaves = [leaf.entry_id for leaf in session.leaves()]
        found[info.id] = fields, outline, contents, leaves, session.context().render("anthropic")
    return found


def outcome(repo):
    """The same for two stores that hold the same conversations, whenever they took them in."""
    found = {"entries": repo.stats().entries}
    for session_id, (fields, outline, *rest) in snapshot(repo).items():
        places = [(node.entry_id, node.on_path, node.label, node.excluded) for node in outline]
        found[session_id] = fields | {"cursor": None}, places, *rest
    return found


# Claude Code


def line(kind, uuid, parent, **fields):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s1", **fields}


def user(uuid, parent, content=None, **fields):
    message = {"role": "user", "content": content or uuid}
    return line("user", uuid, parent, message=message, **fields)


def reply(uuid, parent, message_id=None, *, call=None, output=5, **fields):
    block = {"type": "text", "text": uuid}
    if call:
        block = {"type": "tool_use", "id": call, "name": "ls", "input": {}}
    usage = {"input_tokens": 1, "cache_read_input_tokens": 99, "output_tokens": output}
    message = {"id": message_id or uuid, "role": "assistant", "model": "big", "usage": usage}
    return line("assistant", uuid, parent, message=message | {"content": [block]}, **fields)


def result(uuid, parent, call):
    return user(uuid, parent, [{"type": "tool_result", "tool_use_id": call, "content": "done"}])


def boundary(uuid, logical_parent, **metadata):
    about = {"trigger": "auto", "preTokens": 900, **metadata}
    fields = {"logicalParentUuid": logical_parent, "compactMetadata": about}
    return line("system", uuid, None, subtype="compact_boundary", **fields)


CLAUDE = timed([
    user("ask", None, cwd="/app"),
    reply("look", "ask", "m1", output=1),
    reply("a", "look", "m1", call="A", output=2),
    line("progress", "p", "a"),
    reply("b", "a", "m1", call="B", output=3),
    result("rb", "b", "B"),
    reply("c", "rb", "m1", call="C", output=30),
    result("rc", "c", "C"),
    result("ra", "a", "A"),
    reply("done", "ra"),
    user("more", "done"),
    reply("sure", "more"),
    boundary("cut", "sure"),
    user("summary", "cut", "café so far", isCompactSummary=True),
    user("next", "summary"),
    reply("end", "next"),
])  # fmt: skip


# Codex


def envelope(kind, **payload):
    return {"type": kind, "payload": payload}


def meta(thread, **fields):
    return envelope("session_meta", id=thread, cwd="/app", **fields)


def said(role, text):
    block = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return envelope("response_item", type="message", role=role, content=[block])


def event(type, **fields):
    return envelope("event_msg", type=type, **fields)


def tokens(last, total):
    counts = {"last_token_usage": {"input_tokens": last}}
    return event("token_count", info=counts | {"total_token_usage": {"input_tokens": total}})


CODEX = timed([
    meta("t1"),
    envelope("turn_context", model="big"),
    said("user", "café?"),
    event("user_message", message="café?"),
    envelope("response_item", type="function_call", call_id="A", name="ls", arguments="{}"),
    tokens(10, 10),
    envelope("response_item", type="function_call_output", call_id="A", output="done"),
    said("assistant", "yes"),
    tokens(10, 10),
    tokens(20, 30),
    said("user", "more"),
    said("assistant", "sure"),
])  # fmt: skip


# pi


def pi_header(id="p1", **fields):
    return {"type": "session", "version": 3, "id": id, "cwd": "/app", **fields}


def pi_entry(type, id, parent, **fields):
    return {"type": type, "id": id, "parentId": parent, **fields}


def pi_said(id, parent, role="user", **fields):
    message = {"role": role, "content": [{"type": "text", "text": id}]} | fields
    return pi_entry("message", id, parent, message=message)


PI = timed([
    pi_header(),
    pi_entry("model_change", "m", None, modelId="big"),
    pi_said("café?", "m"),
    pi_said("a", "café?", "assistant", content=[{"type": "toolCall", "id": "A", "name": "ls"}]),
    pi_said("done", "a", "toolResult", toolCallId="A"),
    pi_said("yes", "done", "assistant", model="big", usage={"input": 1, "cacheRead": 9}),
    pi_said("more", "yes"),
    pi_entry("compaction", "c", "more", summary="so far", firstKeptEntryId="more", tokensBefore=9),
    pi_said("sure", "c", "assistant"),
])  # fmt: skip


# ChatGPT


def node(parent, role, *parts, content=None, **fields):
    content = content or {"content_type": "text", "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


def conversation(id, current, **nodes):
    mapping = {"root": {"parent": None, "message": None}, **nodes}
    times = {"create_time": 1_700_000_000.5, "update_time": 1_700_000_100}
    return {"id": id, "title": f"Chat {id}", "current_node": current, "mapping": mapping, **times}


CHATGPT = [
    conversation(
        "c1",
        "first",
        hidden=node("root", "system", ""),
        ask=node("hidden", "user", "café?", create_time=1_700_000_001),
        first=node("ask", "assistant", "yes", metadata={"model_slug": "big"}),
        second=node("ask", "assistant", "no"),
    )
]

PLAIN = [
    {"role": "user", "content": "café?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "A", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
        ],
    },
    {"role": "tool", "tool_call_id": "A", "content": "done"},
    {"role": "assistant", "content": "yes"},
]

ALL = {"claude-code": CLAUDE, "codex": CODEX, "pi": PI, "chatgpt": CHATGPT, "messages": PLAIN}
