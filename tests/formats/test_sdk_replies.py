"""Reply objects, built the way each SDK builds them from a response body."""

import pytest
from anthropic.types import Message as AnthropicMessage
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ParsedChatCompletionMessage
from openai.types.responses import Response, ResponseOutputText

from sessiontree import Usage
from sessiontree.errors import InvalidMessageError

CALL = {"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
CHAT_MESSAGE = {"role": "assistant", "content": None, "tool_calls": [CALL]}
COMPLETION = ChatCompletion.construct(
    object="chat.completion",
    model="small",
    choices=[{"index": 0, "finish_reason": "tool_calls", "message": CHAT_MESSAGE}],
    usage={
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 5},
    },
)
OUTPUT = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"},
    {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "ls", "arguments": "{}"},
]
RESPONSE = Response.construct(
    object="response",
    model="small",
    status="completed",
    output=OUTPUT,
    usage={"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}},
)
BLOCKS = [
    {"type": "thinking", "thinking": "hm", "signature": "s"},
    {"type": "text", "text": "Hello.", "newer_field": 1},
]
ANTHROPIC = AnthropicMessage.construct(
    type="message",
    id="msg_1",
    role="assistant",
    model="small",
    content=BLOCKS,
    stop_reason="end_turn",
    usage={
        "input_tokens": 10,
        "output_tokens": 20,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
    },
)


@pytest.mark.parametrize(
    ("reply", "format", "data", "finish_reason", "usage"),
    [
        (COMPLETION, "openai-chat", [CHAT_MESSAGE], "tool_calls", Usage(100, 20, 5, 60)),
        (RESPONSE, "openai-responses", OUTPUT, "completed", Usage(100, 20, 0, 60)),
        (
            ANTHROPIC,
            "anthropic",
            [{"role": "assistant", "content": BLOCKS}],
            "end_turn",
            Usage(100, 20, 0, 60, 30),
        ),
    ],
)
async def test_a_reply_is_stored_with_its_usage_once(
    session, reply, format, data, finish_reason, usage
):
    last = await session.append(reply)
    assert [(e.format, e.data) for e in await session.history()] == [(format, d) for d in data]
    assert (last.message.model, last.message.finish_reason) == ("small", finish_reason)
    assert await session.usage() == usage


async def test_parts_of_replies_can_be_appended(session):
    await session.extend([COMPLETION.choices[0].message, *RESPONSE.output])
    await session.append({"role": "assistant", "content": ANTHROPIC.content}, format="anthropic")
    expected = [CHAT_MESSAGE, *OUTPUT, {"role": "assistant", "content": BLOCKS}]
    assert [entry.data for entry in await session.history()] == expected


async def test_appending_a_reply_again_with_its_message_id_stores_no_item_twice(session):
    await session.append(RESPONSE, message_id="m")
    await session.append(RESPONSE, message_id="m")
    assert len(await session.history()) == len(OUTPUT)


async def test_what_the_parse_helper_adds_is_not_stored(session):
    reply = ParsedChatCompletionMessage[dict](role="assistant", content="{}", parsed={})
    assert (await session.append(reply)).data == {"role": "assistant", "content": "{}"}


async def test_a_chunk_of_a_stream_is_refused(session):
    chunk = ChatCompletionChunk.construct(choices=[{"index": 0, "delta": {"content": "H"}}])
    with pytest.raises(InvalidMessageError, match="finished message"):
        await session.append(chunk)


def test_a_completion_without_a_message_is_refused(sync_session):
    with pytest.raises(InvalidMessageError, match="finished message"):
        sync_session.append(ChatCompletion.construct(choices=[{"index": 0, "message": None}]))


def test_a_content_block_is_not_taken_for_an_item(sync_session):
    block = ResponseOutputText(type="output_text", text="Hello", annotations=[])
    with pytest.raises(InvalidMessageError, match="content block"):
        sync_session.append(block)
