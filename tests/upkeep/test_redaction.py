import json
from base64 import b64decode, b64encode

import pytest

from sessiontree import (
    Activity,
    Chip,
    File,
    Image,
    Message,
    Reasoning,
    errors,
)
from sessiontree.transfer import NewEntry, Transfer
from tests.provider_rules import CHECKERS, problems
from tests.upkeep.probes import in_another_process, indexed_words, on_disk

SECRET = "zq7secret7qz"
PNG = "iVBORw0KGgo" + "A" * 101


def exchange(format, text):
    """A question, a call with its reasoning, the result and an answer, all holding `text`."""
    arguments = {"account_id": text, text: [text]}
    if format == "anthropic":
        thought = {"type": "thinking", "thinking": text, "signature": "c2lnbmVk"}
        call = {"type": "tool_use", "id": "c1", "name": "run", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": "c1", "content": text}
        middle = [
            {"role": "assistant", "content": [thought, call]},
            {"role": "user", "content": [result]},
        ]
    elif format == "openai-chat":
        function = {"name": "run", "arguments": json.dumps(arguments)}
        call = {"id": "c1", "type": "function", "function": function}
        middle = [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": text},
        ]
    else:
        summary = [{"type": "summary_text", "text": text}]
        call = {"call_id": "c1", "name": "run", "arguments": json.dumps(arguments)}
        middle = [
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "c2ln"},
            {"type": "function_call", "id": "fc_1", **call},
            {"type": "function_call_output", "call_id": "c1", "output": text},
        ]
    return [{"role": "user", "content": text}, *middle, {"role": "assistant", "content": text}]


def requests(session):
    """The context as each provider would get it, which each must accept."""
    rendered = {format: session.context().render(format) for format in CHECKERS}
    assert [problems(*item) for item in rendered.items()] == [[]] * len(CHECKERS)
    return json.dumps(rendered, ensure_ascii=False)


def test_text_is_replaced_wherever_it_is_stored(sync_repo, path):
    session = sync_repo.create(
        SECRET, title=SECRET, tags=[SECRET], metadata={SECRET: [SECRET]}, agent=SECRET
    )
    activity = Activity(SECRET, chips=(Chip(SECRET, SECRET),), payload={"type": SECRET})
    first = session.append(Message.user(f"use {SECRET}.", activity=activity, message_id=SECRET))
    session.label(first.entry_id, SECRET)
    session.append_custom({"status": SECRET}, message_id=f"custom {SECRET}")
    session.set_model(SECRET)
    session.add_facts(SECRET)
    session.start_window(exchange("anthropic", SECRET), format="anthropic", summary=SECRET)
    sync_repo.search(SECRET)
    with session.stream() as reply:
        reply.write(SECRET[:5])
        reply.write(SECRET[5:])
        report = sync_repo.redact(text=SECRET)
        assert on_disk(path, SECRET, SECRET[5:]) == []
        reply.write(" goes on")
    assert [e.message.text for e in session.history()] == ["use [redacted].", "[redacted] goes on"]
    assert report.session_ids == (session.id,)
    assert report.summary_ids == (session.path()[-2].entry_id,)
    assert SECRET not in indexed_words(path)
    assert SECRET not in requests(session)


@pytest.mark.parametrize("format", CHECKERS)
@pytest.mark.parametrize("secret", [SECRET, 'pa"ss\\wörd/<7>\n', "密码是这个"])
def test_a_redacted_history_is_still_accepted(sync_repo, sync_session, format, secret):
    stored = sync_session.extend(exchange(format, f"key {secret} end"), format=format)
    requests(sync_session)
    assert sync_repo.redact(text=secret).entry_ids == tuple(entry.entry_id for entry in stored)
    sent = requests(sync_session)
    assert sent.count("key ") == sent.count("key [redacted] end") > 0
    assert "c2ln" not in sent  # A signature does not fit the changed reasoning.


@pytest.mark.parametrize("format", CHECKERS)
@pytest.mark.parametrize("word", ["user", "type", "content", "e", "c1", "run", '"'])
def test_a_word_of_the_format_is_redacted_from_the_text_alone(
    sync_repo, sync_session, format, word
):
    stored = sync_session.extend(exchange(format, f"X {word} Y"), format=format)
    sync_session.set_summary(f"X {word} Y")
    sync_repo.redact(text=word)
    history = sync_session.history()
    assert [e.message.role for e in history] == [e.message.role for e in stored]
    assert history[0].message.text == history[-1].message.text == "X [redacted] Y"
    assert history[-2].message.tool_results[0].text == "X [redacted] Y"
    requests(sync_session)


@pytest.mark.parametrize("format", CHECKERS)
def test_blanking_any_entry_leaves_calls_answered(sync_repo, format):
    for index in range(len(exchange(format, ""))):
        session = sync_repo.create()
        entry = session.extend(exchange(format, SECRET), format=format)[index]
        sync_repo.redact(entry.entry_id, scrub=False)
        blanked = session.entry(entry.entry_id)
        assert SECRET not in json.dumps(blanked.data)
        assert blanked.details.redacted
        assert "outcome unknown" not in requests(session).lower()


def test_unknown_fields_and_the_format_stay(sync_repo, sync_session):
    sync_session.append({"role": "user", "content": SECRET, "x": 1}, format="openai-chat")
    sync_repo.redact(text=SECRET)
    assert sync_session.leaf().data == {"role": "user", "content": "[redacted]", "x": 1}


def test_a_number_in_arguments_leaves_them_valid(sync_repo, sync_session):
    call = {"type": "function_call", "call_id": "c", "name": "pay", "arguments": '{"pin": 4821}'}
    sync_session.append(call, format="openai-responses")
    sync_repo.redact(text="4821")
    assert sync_session.leaf().message.tool_calls[0].arguments == {"pin": "[redacted]"}


def test_a_chance_match_in_base64_spoils_neither_image_nor_signature(sync_repo, sync_session):
    parts = Reasoning("hm", signature=f"{PNG}Anna", provider="anthropic"), Image(f"{PNG}Anna")
    sync_session.append(Message.assistant(*parts, "Anna"))
    sync_repo.redact(text="Anna")
    assert sync_session.leaf().message.parts == Message.assistant(*parts, "[redacted]").parts


def test_an_image_whose_address_held_the_text_becomes_the_mark(sync_repo, sync_session):
    sync_session.append(Message.user(Image(source=f"https://example.com/a.png?key={SECRET}")))
    sync_repo.redact(text=SECRET)
    assert sync_session.leaf().message.parts == Message.user("[redacted]").parts


def test_an_attached_text_file_is_redacted_inside(sync_repo, sync_session):
    data = b64encode(f"KEY={SECRET}\n".encode()).decode()
    sync_session.append(Message.user(File(data, mime_type="text/plain")))
    sync_repo.redact(text=SECRET)
    assert b64decode(sync_session.leaf().message.parts[0].data) == b"KEY=[redacted]\n"


@pytest.mark.parametrize("secret", ["k=1 é'x", 'a"b/c\n', "密码"])
def test_text_is_found_however_an_import_escaped_it(sync_repo, secret):
    escaped = "".join(c if c.isascii() and c.isalnum() else f"\\u{ord(c):04X}" for c in secret)
    for number, spelling in enumerate((escaped, json.dumps(secret, ensure_ascii=False)[1:-1])):
        new = NewEntry("custom", "sessiontree", f'"<{spelling}>"'.encode(), entry_id=str(number))
        sync_repo.merge(Transfer(entries=[new], leaf_id=new.entry_id))
    sync_repo.redact(text=secret)
    assert [entry.data for entry in sync_repo.entries(["0", "1"])] == ["<[redacted]>"] * 2


def test_redacting_twice_changes_nothing(sync_repo, sync_session):
    sync_session.append(Message.user("act now"))
    sync_repo.redact(text="act")
    assert sync_repo.redact(text="act").entry_ids == ()
    assert sync_session.leaf().message.text == "[redacted] now"


def test_keys_stay_unique(sync_repo):
    sync_repo.create("[redacted]")
    sync_repo.create(SECRET)
    sync_repo.redact(text=SECRET)
    assert len({info.key for info in sync_repo.sessions()} - {SECRET}) == 2


def test_blanking_reports_forks_and_later_summaries(sync_repo, sync_session, path):
    sync_session.append(Message.user("first"))
    early = sync_session.fork()
    entry = sync_session.append(Message.assistant(SECRET))
    late = sync_session.fork()
    late.set_summary("A key was given.")
    sync_repo.search(SECRET)
    report = sync_repo.redact(entry.entry_id)
    assert report.session_ids == (sync_session.id, late.id)
    assert report.summary_ids == (late.leaf().entry_id,)
    assert (early.info().revision, sync_session.info().revision) == (0, 1)
    assert on_disk(path, SECRET) == []
    assert SECRET not in indexed_words(path)


def test_a_summary_facts_and_a_custom_entry_can_be_blanked(sync_repo, sync_session, path):
    sync_session.append(Message.user("first"))
    sync_session.append_custom([SECRET])
    sync_session.add_facts(SECRET)
    sync_session.start_window([Message.user(SECRET)], summary=SECRET)
    for entry in sync_session.path()[1:]:
        sync_repo.redact(entry.entry_id)
    assert on_disk(path, SECRET) == []
    requests(sync_session)


def test_a_retried_append_does_not_bring_the_text_back(sync_repo, sync_session):
    def append():
        sync_session.append(Message.user(SECRET), message_id="m")
        sync_session.append_custom(SECRET, message_id="c")

    append()
    sync_repo.redact(text=SECRET)
    append()
    assert [SECRET in entry.body.decode() for entry in sync_session.path()] == [False, False]


def test_importing_again_does_not_undo_a_redaction(sync_repo, path):
    body = json.dumps({"role": "user", "content": SECRET}).encode()
    entry = NewEntry("message", "openai-chat", body, "user", entry_id="e1")
    transfer = Transfer(entries=[entry], leaf_id="e1", key="k", title=SECRET, labels={"e1": SECRET})
    sync_repo.merge(transfer)
    sync_repo.redact(text=SECRET)
    assert not sync_repo.merge(transfer).changed
    assert on_disk(path, SECRET) == []


async def test_no_cache_serves_what_another_process_redacted(session, path):
    await session.append(Message.user(SECRET))
    assert SECRET in str((await session.context()).render("anthropic"))
    assert (await session.history())[0].message.text == SECRET
    in_another_process(path, f"repo.redact(text={SECRET!r})")
    assert SECRET not in str((await session.context()).render("anthropic"))
    assert (await session.history())[0].message.text == "[redacted]"
    assert on_disk(path, SECRET) == []


def test_text_that_was_already_replaced_leaves_the_disk_too(sync_repo, sync_session, path):
    sync_session.append(Message.user(SECRET))
    sync_repo.search(SECRET)
    sync_session.update_last("harmless")
    assert sync_repo.redact(text=SECRET).entry_ids == ()
    assert on_disk(path, SECRET) == []


@pytest.mark.parametrize("bad", [{}, {"text": ""}, {"entry_id": "e", "text": "x"}, {"text": 5}])
def test_redact_needs_exactly_one_target(sync_repo, bad):
    with pytest.raises(errors.InvalidInputError):
        sync_repo.redact(**bad)


def test_the_key_of_an_origin_that_was_never_imported_is_redacted(sync_repo, path):
    sync_repo.merge(Transfer(entries=[], leaf_id=None, key="fork", forked_from=f"tool:{SECRET}"))
    source = sync_repo.create()
    fork = source.fork()
    sync_repo.redact(text=SECRET)
    assert on_disk(path, SECRET) == []
    sync_repo.redact(text=source.id[-12:])
    assert fork.origin().id == source.id
