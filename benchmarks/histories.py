"""Generated transcripts with the records and proportions of real ones.

Each writer yields the text of one conversation in pieces, without end.
"""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta
from itertools import count

_WORDS = ["def", "return", "self", "import", "value", "the", "of", "result", "=", "(name)", "if"]
_WORDS += ["message", "for", "in", "None", "{", "}", "\n", "\n   ", '"text"', "items[0]", "café"]


class Maker:
    def __init__(self, seed=0):
        self._rng = random.Random(seed)
        self._corpus = " ".join(self._rng.choices(_WORDS, k=200_000))
        self._clock = count()

    def text(self, typical_bytes):
        size = 10 + int(self._rng.expovariate(1 / typical_bytes))
        start = self._rng.randrange(len(self._corpus) // 2)
        return self._corpus[start : start + size] + "."

    def id(self):
        return str(uuid.UUID(int=self._rng.getrandbits(128), version=4))

    def time(self):
        return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self._clock))

    def stamp(self):
        return self.time().isoformat(timespec="milliseconds").replace("+00:00", "Z")


def claude_code(make):
    shared = {"isSidechain": False, "userType": "external", "cwd": "/home/dev/project"}
    shared |= {"sessionId": make.id(), "version": "2.1.36", "gitBranch": "main", "slug": "a-b-c"}
    last = None

    def line(type, is_aside=False, **fields):
        nonlocal last
        record = {"parentUuid": last, **shared, "type": type, **fields}
        record |= {"uuid": make.id(), "timestamp": make.stamp()}
        last = last if is_aside else record["uuid"]
        return _line(record)

    while True:
        yield line("user", message={"role": "user", "content": make.text(300)})
        for step in range(8):
            usage = {"input_tokens": 3, "cache_creation_input_tokens": 900, "output_tokens": 90}
            usage |= {"cache_read_input_tokens": 40_000, "service_tier": "standard"}
            usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h": 900}
            reply = {"model": "claude-x", "id": make.id(), "type": "message", "role": "assistant"}
            reply |= {"stop_reason": None, "stop_sequence": None, "usage": usage}
            text = {"type": "text", "text": make.text(250)}
            yield line("assistant", message=reply | {"content": [text]}, requestId=make.id())
            for _ in range(1 + step % 2):
                call_id, output = make.id(), make.text(3000)
                call = {"type": "tool_use", "id": call_id, "name": "Bash"}
                call["input"] = {"command": make.text(500), "description": make.text(30)}
                yield line("assistant", message=reply | {"content": [call]}, requestId=make.id())
                progress = {"type": "bash_progress", "output": make.text(2000), "totalLines": 9}
                yield line("progress", is_aside=True, data=progress, toolUseID=call_id)
                result = {"tool_use_id": call_id, "type": "tool_result", "content": output}
                message = {"role": "user", "content": [result]}
                yield line("user", message=message, toolUseResult={"stdout": output, "stderr": ""})


def codex(make):
    def line(envelope, **payload):
        return _line({"timestamp": make.stamp(), "type": envelope, "payload": payload})

    def say(role, block, event, text):
        content = [{"type": block, "text": text}]
        item = line("response_item", type="message", role=role, content=content)
        return item + line("event_msg", type=event, message=text)

    yield line("session_meta", id=make.id(), cwd="/home/dev", base_instructions=make.text(12_000))
    for turn in count():
        yield line("turn_context", model="gpt-x", cwd="/home/dev", instructions=make.text(2000))
        yield say("user", "input_text", "user_message", make.text(300))
        for step in range(12):
            call_id, output = make.id(), make.text(2500)
            yield line("response_item", type="reasoning", summary=[], encrypted_content="gA" * 500)
            call = {"name": "sh", "arguments": json.dumps({"cmd": make.text(300)})}
            yield line("response_item", type="function_call", call_id=call_id, **call)
            last = {"input_tokens": 40_000, "cached_input_tokens": 30_000, "output_tokens": 90}
            last |= {"reasoning_output_tokens": 40, "total_tokens": 40_090}
            total = last | {"input_tokens": 12 * turn + step}
            info = {"total_token_usage": total, "last_token_usage": last, "context_window": 258_400}
            limit = {"used_percent": 1.0, "window_minutes": 300, "resets_at": 1_785_958_530}
            limits = {"limit_id": "codex", "primary": limit, "secondary": limit, "plan_type": "pro"}
            yield line("event_msg", type="token_count", info=info, rate_limits=limits)
            end = {"command": ["sh", "-c", make.text(300)], "aggregated_output": output}
            yield line("event_msg", type="exec_command_end", call_id=call_id, exit_code=0, **end)
            yield line("response_item", type="function_call_output", call_id=call_id, output=output)
        yield say("assistant", "output_text", "agent_message", make.text(600))


def pi(make):
    yield _line({"type": "session", "version": 3, "id": make.id(), "timestamp": make.stamp()})
    ids = count()

    def line(role, content, **fields):
        number = next(ids)
        link = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number else None}
        message = {"role": role, "content": content, **fields, "timestamp": 1_765_233_665_294}
        return _line({"type": "message", **link, "timestamp": make.stamp(), "message": message})

    usage = {"input": 3, "output": 90, "cacheRead": 40_000, "cacheWrite": 900}
    usage["cost"] = {name: tokens * 1.1e-6 for name, tokens in usage.items()}
    reply = {"api": "anthropic-messages", "provider": "anthropic", "model": "claude-x"}
    while True:
        yield line("user", [{"type": "text", "text": make.text(300)}])
        for _ in range(8):
            call = {"type": "toolCall", "id": make.id(), "name": "bash"}
            call["arguments"] = {"command": make.text(700)}
            content = [{"type": "text", "text": make.text(250)}, call]
            yield line("assistant", content, **reply, usage=usage, stopReason="toolUse")
            output = [{"type": "text", "text": make.text(3000)}]
            yield line("toolResult", output, toolCallId=call["id"], toolName="bash", isError=False)


def chatgpt(make):
    """Yields whole conversations, each an item of the export's array."""
    while True:
        last, mapping = "root", {"root": {"message": None, "parent": None, "children": []}}
        for number in range(20):
            role, node_id = ("user", "assistant")[number % 2], make.id()
            metadata = {"finish_details": {"type": "stop", "stop_tokens": [200_002]}}
            metadata |= {"is_complete": True, "citations": [], "content_references": []}
            metadata |= {"model_slug": "gpt-x", "parent_id": last, "request_id": make.id()}
            message = {"id": node_id, "author": {"role": role, "name": None, "metadata": {}}}
            message |= {"create_time": make.time().timestamp(), "update_time": None}
            text = make.text(300 if role == "user" else 2000)
            message |= {"content": {"content_type": "text", "parts": [text]}, "weight": 1.0}
            message |= {"status": "finished_successfully", "metadata": metadata, "recipient": "all"}
            mapping[node_id] = {"id": node_id, "message": message, "parent": last, "children": []}
            mapping[last]["children"].append(node_id)
            last = node_id
        record = {"title": make.text(20), "mapping": mapping, "current_node": last}
        yield json.dumps(record | {"conversation_id": make.id()}).encode()


def _line(record):
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
