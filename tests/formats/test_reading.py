from collections import OrderedDict
from contextlib import suppress
from datetime import UTC, datetime
from random import Random

import pytest

from sessiontree import (
    Activity,
    Attachment,
    Chip,
    ControlSignal,
    Details,
    File,
    Image,
    Message,
    Reasoning,
    Target,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    open_sync,
)
from sessiontree.errors import InvalidInputError, InvalidMessageError
from sessiontree.formats import ingest, read
from sessiontree.model.parts import Opaque
from sessiontree.model.values import decode, encode
from tests.context.histories import PNG, STORED_FORMATS, troubled_path
from tests.context.paths import FORMATS, Path

CHAT, RESPONSES, ANTHROPIC = FORMATS
URL = f"data:image/png;base64,{PNG}"
CALL = Message.assistant(ToolCall("c", "ls", {"n": 1}))
FUNCTION = {"name": "ls", "arguments": '{"n": 1}'}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


@pytest.mark.parametrize(
    ("format", "data", "expected"),
    [
        (CHAT, {"role": "user", "content": "Hi", "name": "ann"}, Message.user("Hi", name="ann")),
        (CHAT, {"role": "assistant", "tool_calls": [{"id": "c", "function": FUNCTION}]}, CALL),
        (CHAT, {"role": "tool", "tool_call_id": "c", "content": "ok"}, Message.tool("c", "ok")),
        (CHAT, {"role": "assistant", "content": None, "refusal": "No."}, Message.assistant("No.")),
        (
            CHAT,
            {"role": "assistant", "content": "4", "reasoning_content": "2+2"},
            Message.assistant(Reasoning("2+2"), "4"),
        ),
        (
            CHAT,
            user({"type": "image_url", "image_url": {"url": URL}}),
            Message.user(Image(PNG, mime_type="image/png")),
        ),
        (RESPONSES, {"role": "developer", "content": "Be brief."}, Message.developer("Be brief.")),
        (RESPONSES, {"type": "function_call", "call_id": "c", **FUNCTION}, CALL),
        (
            RESPONSES,
            {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "{}"},
            Message.assistant(ToolCall("c", "patch", "{}")),
        ),
        (
            RESPONSES,
            {"type": "function_call_output", "call_id": "c", "output": {"a": 1}},
            Message.tool("c", '{"a":1}'),
        ),
        (
            RESPONSES,
            {
                "type": "reasoning",
                "id": "rs",
                "summary": [{"text": "hm"}],
                "encrypted_content": "x",
            },
            Message.assistant(Reasoning("hm", encrypted="x", provider="openai", id="rs")),
        ),
        (
            RESPONSES,
            user({"type": "input_file", "file_id": "file-1", "filename": "a.pdf"}),
            Message.user(File(source="file-1", name="a.pdf")),
        ),
        (
            ANTHROPIC,
            assistant({"type": "tool_use", "id": "c", "name": "ls", "input": {"n": 1}}),
            CALL,
        ),
        (
            ANTHROPIC,
            user({"type": "tool_result", "tool_use_id": "c", "content": "no", "is_error": True}),
            Message.tool("c", "no", outcome="error"),
        ),
        (
            ANTHROPIC,
            user({"type": "tool_result", "tool_use_id": "c"}, {"type": "text", "text": "Next."}),
            Message.user(ToolResult("c"), "Next."),
        ),
        (
            ANTHROPIC,
            assistant({"type": "thinking", "thinking": "hm", "signature": "s"}),
            Message.assistant(Reasoning("hm", "s", provider="anthropic")),
        ),
    ],
)
def test_provider_json_is_stored_as_given_and_reads_as_a_message(format, data, expected):
    entry = Path().add(data, format)
    assert (entry.data, entry.message) == (data, expected)


@pytest.mark.parametrize("text", ['{"cut', "[1]", "[" * 5000, '{"a":' * 300 + "1" + "}" * 300])
def test_arguments_that_are_not_a_usable_object_stay_text(text):
    call = {"type": "function_call", "call_id": "c", "name": "ls", "arguments": text}
    assert read(RESPONSES, call).tool_calls[0].arguments == text


@pytest.mark.parametrize("format", FORMATS)
def test_an_unknown_block_is_kept(format):
    block = {"type": "hologram", "depth": 3}
    assert read(format, user(block)).parts == (Opaque(format, block),)


@pytest.mark.parametrize(
    ("format", "data", "field"),
    [
        (CHAT, "Hi", "message"),
        (CHAT, {"content": "Hi"}, "message.role"),
        (CHAT, {"role": "user"}, "message.content"),
        (CHAT, {"role": "tool", "content": "ok"}, "message.tool_call_id"),
        (
            CHAT,
            {"role": "assistant", "tool_calls": [{"id": "c"}]},
            "message.tool_calls[0].function",
        ),
        (RESPONSES, {"type": "function_call", **FUNCTION}, "message.call_id"),
        (RESPONSES, {"type": "function_call_output", "call_id": "c"}, "message.output"),
        (RESPONSES, user({"type": "input_text", "text": 5}), "message.content[0].text"),
        (ANTHROPIC, {"role": "tool", "content": "ok"}, "message.role"),
        (ANTHROPIC, assistant({"type": "tool_use", "name": "ls"}), "message.content[0].id"),
        (ANTHROPIC, user("Hi"), "message.content[0]"),
        (None, Message.user(Text(5)), "message.parts[0].text"),
        (None, Message("robot"), "message.role"),
        (None, Message.user("Hi", usage=Usage("many")), "details.usage.input"),
        (None, {"role": "user", "content": "Hi"}, "format"),
        ("gemini", {"role": "user", "content": "Hi"}, "format"),
    ],
)
def test_a_malformed_message_is_refused_with_its_field_named(format, data, field):
    with pytest.raises(InvalidMessageError) as caught:
        ingest(data, format)
    assert caught.value.field == field
    assert field in str(caught.value)


def test_tuples_and_other_mappings_are_taken_as_json():
    data = {"role": "user", "content": (OrderedDict(type="text", text="Hi"),)}
    assert Path().add(data, CHAT).message == Message.user("Hi")


def test_details_are_stored_beside_the_body():
    time = datetime(2026, 1, 1, tzinfo=UTC)
    (new,) = ingest(Message.user("Hi", message_id="m", time=time), details=Details(model="small"))
    assert set(decode(new.body)) == {"role", "parts"}
    assert set(decode(new.details)) == {"message_id", "time", "model"}
    assert (new.message_id, new.created_us) == ("m", time.timestamp() * 1e6)
    assert ingest(Message.user("Hi"))[0].details is None


def test_annotations_and_attachments_survive_a_reopen_and_are_never_sent(path):
    activity = Activity("SECRET", chips=(Chip("k", "l"),), targets=(Target("file", line=3),))
    message = Message.user(
        "See", Attachment("ref:1", "a.csv"), activity=activity, control=ControlSignal("SECRET")
    )
    with open_sync(path) as repo:
        repo.get_or_create("key").append(message)
    with open_sync(path) as repo:
        context = repo.get("key").context()
    assert context.messages == [message]
    assert not any("SECRET" in str(context.render(format)) for format in FORMATS)


def mutated(rng, value):
    """`value` with one thing somewhere in it removed or swapped for other JSON."""
    junk = [
        None,
        True,
        0,
        1.5,
        "",
        "text",
        "tool_use",
        "reasoning",
        [],
        [[]],
        [{}],
        {},
        {"type": []},
    ]
    if not isinstance(value, (dict, list)) or not value or rng.random() < 0.1:
        return rng.choice(junk)
    copy, key = (
        value.copy(),
        rng.choice(list(value if isinstance(value, dict) else range(len(value)))),
    )
    if rng.random() < 0.15:
        del copy[key]
    else:
        copy[key] = mutated(rng, value[key])
    return copy


@pytest.mark.parametrize("format", STORED_FORMATS)
def test_any_json_is_either_refused_cleanly_or_can_be_rendered(format):
    accepted = 0
    for seed in range(120):
        rng, path = Random(seed), Path()
        for entry in troubled_path(rng, [format]):
            for _ in range(3):
                data = decode(encode(mutated(rng, entry.data), "data"))
                with suppress(InvalidInputError):
                    path.add(data, format)
        accepted += len(path)
        context = path.context()
        assert context.tokens >= 0
        for target in FORMATS:
            assert encode(context.render(target, item_ids="omit"), "request")
    assert accepted > 300
