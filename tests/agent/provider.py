"""A loopback stand-in for both providers. Like them, it answers an invalid history with a 400.

Its model reads `file` after each prompt, and then answers in words.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.provider_rules import problems

WORDS = ["The ", "file ", "is ", "fine."]


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.window = 1_000_000
        self.file = "notes.txt"
        self.always_calls = False
        self.faults = []  # one is used up by each answer in words: "hang", "drop" or a status
        self.accepted, self.rejected, self.summaries = [], [], 0
        self.released = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        provider = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_openai = self.path.endswith("/chat/completions")
        self.tokens = len(json.dumps(request["messages"])) // 4 + 100
        found = problems("openai-chat" if is_openai else "anthropic", request)
        if self.tokens > provider.window:
            found.append(f"{self.tokens} tokens do not fit")
        if request["messages"][-1]["role"] == "assistant":
            found.append("this model has no prefill")
        if found:
            provider.rejected.append(found)
            return self.send_json(400, {"error": {"message": str(found)}})
        if not request.get("stream"):
            provider.summaries += 1
            message = {"role": "assistant", "content": "The user asked about a file. " * 10}
            return self.send_json(200, {"choices": [{"index": 0, "message": message}]})
        provider.accepted.append(request)
        last = request["messages"][-1]
        has_result = last["role"] == "tool" or "tool_use_id" in last["content"][-1]
        calls = provider.always_calls or not has_result
        fault = provider.faults.pop(0) if provider.faults and not calls else None
        if isinstance(fault, int):
            return self.send_json(fault, {"error": {"message": "try again"}})
        call_id = f"call_{len(provider.accepted)}" if calls else None
        return self.send_events((self.openai if is_openai else self.anthropic)(call_id), fault)

    def send_json(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def send_events(self, events, fault):
        lines = [f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in events]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(sum(map(len, lines))))
        self.end_headers()
        if fault:
            lines = lines[: next(i for i, line in enumerate(lines) if f'"{WORDS[2]}"' in line)]
        self.wfile.write("".join(lines).encode())
        if fault == "hang":
            self.server.released.wait(60)

    def openai(self, call_id):
        def chunk(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return {"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}

        yield chunk({"role": "assistant"})
        if call_id:
            function = {"name": "read", "arguments": json.dumps({"path": self.server.file})}
            call = {"index": 0, "id": call_id, "type": "function", "function": function}
            yield chunk({"tool_calls": [call]})
        else:
            yield from (chunk({"content": word}) for word in WORDS)
        yield chunk({}, "tool_calls" if call_id else "stop")
        usage = {"prompt_tokens": self.tokens, "completion_tokens": 20, "total_tokens": 0}
        yield chunk({}) | {"choices": [], "usage": usage}

    def anthropic(self, call_id):
        def block(index, start, deltas):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}

        usage = {"input_tokens": self.tokens, "output_tokens": 20}
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage}}
        thought = {"type": "thinking_delta", "thinking": "Hmm."}
        signature = {"type": "signature_delta", "signature": "signed"}
        yield from block(0, {"type": "thinking", "thinking": ""}, [thought, signature])
        if call_id:
            start = {"type": "tool_use", "id": call_id, "name": "read", "input": {}}
            yield from block(1, start, [{"type": "input_json_delta", "partial_json": '{"n": 1}'}])
        else:
            deltas = [{"type": "text_delta", "text": word} for word in WORDS]
            yield from block(1, {"type": "text", "text": ""}, deltas)
        stop = {"stop_reason": "tool_use" if call_id else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}
