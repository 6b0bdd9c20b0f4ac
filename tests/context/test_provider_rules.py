"""The checker that judges the renderer can fail."""

import pytest

from tests.provider_rules import problems

USER = {"role": "user", "content": "Hi"}
TEXT = {"type": "text", "text": "Hi"}
FUNCTION = {"name": "ls", "arguments": "{}"}
CHAT_RESULT = {"role": "tool", "tool_call_id": "c", "content": "ok"}
CALL = {"type": "function_call", "call_id": "c", **FUNCTION}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "ok"}
USE = {"type": "tool_use", "id": "c", "name": "ls", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "c"}


def chat_call(call_id="c"):
    call = {"id": call_id, "type": "function", "function": FUNCTION}
    return {"role": "assistant", "tool_calls": [call]}


def said(role, *blocks):
    return {"role": role, "content": list(blocks)}


@pytest.mark.parametrize(
    ("format", "messages", "problem"),
    [
        ("openai-chat", [], "no messages"),
        ("openai-chat", [USER, chat_call(), USER, CHAT_RESULT], "unanswered"),
        ("openai-chat", [USER, CHAT_RESULT], "without a call"),
        ("openai-chat", [chat_call("x" * 41)], "illegal or reused"),
        ("openai-chat", [chat_call(), CHAT_RESULT] * 2, "illegal or reused"),
        ("openai-chat", [{"role": "assistant", "content": None}], "no content"),
        ("openai-chat", [USER | {"content": "\ud800"}], "not JSON"),
        ("openai-responses", [USER, CALL], "unanswered"),
        ("openai-responses", [USER, OUTPUT], "without a call"),
        ("openai-responses", [CALL | {"type": "custom_tool_call"}, OUTPUT], "of its kind"),
        ("openai-responses", [{"type": "reasoning", "id": "r", "summary": []}, USER], "led to"),
        ("openai-responses", [USER | {"id": "m"}] * 2, "duplicate item id"),
        ("openai-responses", [said("assistant", TEXT | {"type": "input_text"})], "not allowed"),
        ("anthropic", [said("assistant", TEXT)], "first message"),
        ("anthropic", [USER, said("assistant", USE), USER], "has results for []"),
        ("anthropic", [USER, said("assistant", USE), said("user", TEXT, RESULT)], "after other"),
        ("anthropic", [USER, said("assistant", USE | {"id": "a.b"})], "illegal or reused"),
        ("anthropic", [said("user", TEXT | {"text": " "})], "blank text"),
        ("anthropic", [USER, said("assistant", {"type": "thinking"}, TEXT)], "unsigned"),
        ("anthropic", [USER, said("system", TEXT)], "role 'system'"),
        ("anthropic", [USER, said("assistant", USE | {"type": "server_tool_use"}), USER], "server"),
    ],
)
def test_a_broken_rule_is_found(format, messages, problem):
    request = {"input" if format == "openai-responses" else "messages": messages}
    assert any(problem in found for found in problems(format, request))
