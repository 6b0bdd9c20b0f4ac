import json

import pytest

from sessiontree.importers import import_paths
from tests.importers.samples import PLAIN, words, write

ANTHROPIC = {
    "system": "Be brief.",
    "messages": [
        {"role": "user", "content": "hi"},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "A", "name": "x", "input": {}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "A", "content": "1"}]},
    ],
}
RESPONSES = {
    "input": [
        {"role": "user", "content": "hi"},
        {"type": "function_call", "call_id": "A", "name": "x", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "A", "output": "1"},
    ]
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("format", "body"),
    [
        ("openai-chat", {"messages": PLAIN}),
        ("anthropic", ANTHROPIC),
        ("openai-responses", RESPONSES),
    ],
)
def test_a_request_comes_back_as_it_was(sync_repo, file, format, body, indent):
    file.write_text(json.dumps(body, indent=indent))
    [session_id] = import_paths(sync_repo, file).created
    assert sync_repo.get(session_id).context().render(format) == body


@pytest.mark.parametrize("records", [PLAIN, [PLAIN]], ids=["lines", "array"])
def test_bare_messages_are_one_conversation(load, records):
    assert words(load(records).history()) == ["café?", "call:A", "result:A", "yes"]


def test_a_request_with_a_message_on_each_line_keeps_its_system_text(sync_repo, file):
    lines = ",\n".join(map(json.dumps, ANTHROPIC["messages"]))
    file.write_text(f'{{"system": "Be brief.",\n"messages": [\n{lines}\n]}}')
    [session_id] = import_paths(sync_repo, file).created
    assert sync_repo.get(session_id).context().render("anthropic") == ANTHROPIC


def test_each_request_in_a_file_is_a_conversation(load):
    load([{"messages": PLAIN}, {"messages": PLAIN[:1]}, ANTHROPIC])
    assert len(load.report.created) == 3


def test_equal_files_in_two_places_are_two_conversations(sync_repo, file):
    write(file, PLAIN), write(file.parent / "other" / file.name, PLAIN)
    assert len(import_paths(sync_repo, file.parent).created) == 2
