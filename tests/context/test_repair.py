"""Tool pairs, blank content and misplaced blocks."""

import msgspec
import pytest

from sessiontree import Attachment, Details, File, Image, Message, ToolCall, open_sync
from sessiontree.context.convert import OUTCOME_UNKNOWN
from sessiontree.errors import DamagedError, InvalidHistoryError, InvalidInputError
from sessiontree.model.parts import Instructions, ToolResult
from tests.context.histories import PNG
from tests.context.paths import FORMATS, kinds, path_of, rendered, sent
from tests.provider_rules import blocks_of

ASK = Message.user("Go.")
each_format = pytest.mark.parametrize("format", FORMATS)


def calls(*ids, **details):
    return Message.assistant(*(ToolCall(i, "ls", {}) for i in ids), **details)


def outline(context):
    """A chat request as short strings."""
    return [
        f"{m['tool_call_id']}={m['content'].replace(f'[error] {OUTCOME_UNKNOWN}', '?')}"
        if m["role"] == "tool"
        else ",".join(call["id"] for call in m.get("tool_calls", ())) or m["content"]
        for m in sent(context, "openai-chat")
    ]


def test_an_unanswered_call_gets_an_unknown_outcome_after_a_reopen(path):
    with open_sync(path) as repo:
        repo.get_or_create("key").extend([ASK, calls("a", "b"), Message.tool("a", "ok")])
    with open_sync(path) as repo:
        session = repo.get("key")
        session.append(Message.user("Well?"))
        context = session.context()
        assert len(session.history()) == 4
    assert outline(context) == ["Go.", "a,b", "a=ok", "b=?", "Well?"]
    assert [(r.kind, r.call_id) for r in context.repairs()] == [("unanswered_call", "b")]
    assert sent(context, "anthropic")[2]["content"][1]["is_error"]


@each_format
def test_repairing_twice_changes_nothing(format):
    path = path_of(ASK, calls("a", "b.c"), Message.tool("a"), ASK, Message.tool("x"))
    once = sent(path.context(), format)
    assert rendered(format, *once) == once


def test_a_late_result_takes_the_place_of_the_unknown_outcome():
    context = path_of(ASK, calls("a"), Message.user("Well?"), Message.tool("a", "ok")).context()
    assert outline(context) == ["Go.", "a", "a=ok", "Well?"]
    assert kinds(context) == ["moved_result"]


def test_orphan_and_duplicate_results_are_left_out():
    results = [Message.tool("a", "first"), Message.tool("a", "again"), Message.tool("x", "stray")]
    context = path_of(ASK, calls("a"), *results).context()
    assert outline(context) == ["Go.", "a", "a=first"]
    assert kinds(context) == ["duplicate_result", "orphan_result"]


def test_a_reply_that_follows_a_crash_stays_behind_the_unknown_outcome_it_saw():
    context = path_of(ASK, calls("a"), calls("b"), Message.tool("b", "ok")).context()
    assert outline(context) == ["Go.", "a", "a=?", "b", "b=ok"]


def test_a_reply_that_is_split_over_entries_is_joined():
    path = path_of(ASK, calls("a"), calls("b"), Message.tool("b", "2"), Message.tool("a", "1"))
    assert outline(path.context()) == ["Go.", "a,b", "b=2", "a=1"]


def test_reused_ids_are_mapped_and_each_call_keeps_its_own_result():
    one, two, three = (Message.tool("a", text) for text in "123")
    lines = outline(path_of(ASK, calls("a"), one, calls("a", "a"), two, three).context())
    second, third = lines[3].split(",")
    assert lines[1:] == ["a", "a=1", f"{second},{third}", f"{second}=2", f"{third}=3"]


def test_an_id_is_changed_only_for_the_provider_that_refuses_it():
    context = path_of(ASK, calls("fc|1"), Message.tool("fc|1", "ok")).context()
    assert outline(context) == ["Go.", "fc|1", "fc|1=ok"]
    assert sent(context, "anthropic")[1]["content"][0]["id"].startswith("fc_1_")


@each_format
def test_thousands_of_unanswered_calls_with_one_id_render(format):
    context = path_of(*[ASK, calls("same")] * 1500, calls(*["same"] * 1500)).context()
    assert str(sent(context, format)).count(OUTCOME_UNKNOWN) == 3000


@pytest.mark.parametrize("kind", ["custom_tool", "computer", "shell", "local_shell", "apply_patch"])
def test_each_kind_of_responses_call_gets_its_own_kind_of_output(kind):
    call = {"type": f"{kind}_call", "call_id": "c", "name": "n", "input": "", "action": {}}
    assert rendered("openai-responses", call)[1]["type"] == f"{kind}_call_output"


async def test_an_adopted_repair_is_no_longer_reported_and_yields_to_a_real_result(session):
    await session.extend([ASK, calls("a"), Message.user("Well?"), Message.tool("stray")])
    before = await session.context()
    assert await session.adopt_repairs() == before.repairs() != []
    after = await session.context()
    assert after.repairs() == await session.adopt_repairs() == []
    assert all(after.render(format) == before.render(format) for format in FORMATS)
    assert (await session.history())[-1].message.tool_results[0].text == OUTCOME_UNKNOWN
    after.check()
    await session.append(Message.tool("a", "ok"))
    assert outline(await session.context()) == ["Go.", "a", "a=ok", "Well?"]


def test_a_calls_status_follows_from_the_path():
    path = path_of(ASK, calls("a", "b", "c"))

    def statuses():
        return [state.status for state in path.context().tool_calls]

    assert statuses() == ["pending"] * 3
    path.add(Message.tool("a"))
    path.add(Message.tool("b", outcome="denied"))
    assert statuses() == ["completed", "error", "running"]
    assert path.context().pending_calls == [ToolCall("c", "ls", {})]
    path.add(ASK)
    assert statuses() == ["completed", "error", "error"]
    assert path.context().pending_calls == []


@each_format
@pytest.mark.parametrize("stored_as", FORMATS)
def test_blank_turns_are_not_sent_and_an_empty_result_still_answers(stored_as, format):
    blanks = [{"role": r, "content": c} for r in ("user", "assistant") for c in ("", " \n", [])]
    rest = [ASK, calls("a"), Message.tool("a", "")]
    context = path_of(*blanks, *rest, *blanks, format=stored_as).context()
    assert sent(context, format) == rendered(format, *rest)
    assert kinds(context, format) == ["blank_content"] * 12


@each_format
def test_a_lone_surrogate_is_sent_as_the_replacement_character(format):
    call = Message.assistant(ToolCall("a", "ls", {"k\ud800": "v\udc00"}))
    text = str(rendered(format, Message.user("x\ud800"), call))
    assert all(f"{letter}\ufffd" in text for letter in "xkv")


def test_arguments_that_are_not_an_object_are_sent_inside_one():
    call = {"type": "function_call", "call_id": "c", "name": "a.b", "arguments": '{"cut'}
    use = rendered("anthropic", call, stored_as="openai-responses")[1]["content"][0]
    assert (use["name"], use["input"]) == ("a_b", {"input": '{"cut'})


def test_images_in_tool_results_follow_them_in_a_chat_request():
    results = Message.tool("a", "Shot.", Image(PNG)), Message.tool("b", "ok")
    messages = rendered("openai-chat", ASK, calls("a", "b"), *results)
    assert [m["role"] for m in messages] == ["user", "assistant", "tool", "tool", "user"]
    assert messages[-1]["content"][1]["image_url"]["url"] == f"data:image/png;base64,{PNG}"


@each_format
def test_media_that_a_provider_cannot_take_become_text(format):
    svg, notes = Image("PHN2Zz4=", mime_type="image/svg+xml"), File("aGVsbG8=", None, "text/plain")
    text = str(rendered(format, Message.user(svg, notes)))
    assert "[image not shown: image/svg+xml]" in text
    assert "hello" in text


def test_an_attachment_renders_through_the_resolver_or_as_a_placeholder():
    context = path_of(Message.user(Attachment("blob:1", "a.png", size=9))).context()
    assert outline(context) == ["[attachment not shown: a.png, 9 bytes]"]
    for data in (PNG, PNG[:-4] + "BBB="):
        (message,) = sent(
            context, "anthropic", resolve={Attachment("blob:1", "a.png", size=9): Image(data)}.get
        )
        assert message["content"][0]["source"]["data"] == data


def test_anthropic_gets_leading_system_text_apart_and_later_text_in_place():
    first = Message.user(Instructions("Be kind."), "Hi")
    path = path_of(Message.developer("Be brief."), first, Message.system("Now rhyme."))
    request = path.context().render("anthropic")
    assert request["system"] == "Be brief.\n\nBe kind."
    assert blocks_of(request["messages"][1])[0]["text"] == "<system>\nNow rhyme.\n</system>"


def test_a_message_that_mixes_results_and_a_request_is_split():
    path = path_of(ASK, calls("a"), Message.user("Next.", ToolResult("a")))
    assert outline(path.context()) == ["Go.", "a", "a=", "Next."]


def test_anthropic_gets_a_user_message_first_and_no_white_space_last():
    first, last = rendered("anthropic", Message.assistant("Hello. "))
    assert (first["role"], last["content"]) == ("user", "Hello.")


def test_a_server_tool_call_is_sent_while_its_turn_lasts_and_not_after():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    paused = {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, search]}
    assert rendered("anthropic", ASK, paused)[1] == paused
    assert rendered("anthropic", ASK, paused, ASK)[1]["content"] == paused["content"][:1]


def test_an_unknown_item_goes_to_its_own_format_only():
    context = path_of(ASK, {"type": "hologram"}, format="openai-responses").context()
    assert sent(context, "openai-responses")[1] == {"type": "hologram"}
    assert outline(context) == ["Go."]
    assert kinds(context, "openai-chat") == ["foreign_block"]


def test_an_interrupted_reply_is_sent_as_far_as_it_got():
    path = path_of(ASK)
    path.add(Message.assistant("Half a"), details=Details(interrupted=True))
    assert outline(path.context()) == ["Go.", "Half a"]


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([], "empty"),
        ([Message.system("Be brief."), Message.user()], "empty"),
        ([ASK, calls("a")], "without a result"),
        ([ASK, Message.tool("a")], "without a call"),
        ([ASK, Message.assistant(ToolCall("a", "ls", "{")), Message.tool("a")], "arguments"),
        ([ASK, Message.assistant(ToolCall("a", "", {})), Message.tool("a")], "illegal name"),
        ([ASK, {"type": "hologram"}], "does not support"),
    ],
)
def test_the_strict_check_raises_where_rendering_repairs(messages, problem):
    with pytest.raises(InvalidHistoryError, match=problem):
        path_of(*messages, format="openai-responses").context().check("anthropic")


@each_format
@pytest.mark.parametrize("body", [b'{"role":', b"[]", b'{"role":"user","content":[7]}', b'"\xff"'])
def test_a_damaged_entry_is_named_and_can_be_excluded(format, body):
    path = path_of(ASK, {"role": "user", "content": "Hi"}, format=format)
    path[1] = msgspec.structs.replace(path[1], body=body)
    with pytest.raises(DamagedError) as caught:
        path.context().render(format)
    assert caught.value.entry_id == path[1].entry_id
    assert len(sent(path.context([path[1].entry_id]), format)) == 1


def test_an_unknown_format_is_refused():
    with pytest.raises(InvalidInputError, match="openai-chat"):
        path_of(ASK).context().render("gemini")


@each_format
def test_an_empty_context_renders_no_messages(format):
    assert list(path_of().context().render(format).values()) == [[]]


def scribble(value):
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, (dict, list)):
            scribble(item)
    value.clear()


@each_format
def test_changing_what_was_handed_out_changes_no_later_read(format):
    messages = rendered(format, ASK, Message.assistant(ToolCall("a", "ls", {"n": [1]})))
    context = path_of(*messages, format=format).context()
    for _ in range(3):
        assert sent(context, format) == context.as_stored(format) == messages
        assert context.messages[1].tool_calls[0].arguments == {"n": [1]}
        scribble(context.render(format))
        scribble(context.as_stored(format))
        scribble(context.messages[1].tool_calls[0].arguments)
        scribble(context.tool_calls[0].call.arguments)


def test_items_as_stored_are_not_repaired():
    items = [{"type": "reasoning"}, {"type": "function_call_output", "call_id": "x", "output": ""}]
    context = path_of(*items, ASK, format="openai-responses").context()
    assert context.as_stored("openai-responses") == [*items, {"role": "user", "content": "Go."}]
