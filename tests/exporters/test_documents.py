import io
import json
import stat

import pytest
from markdown_it import MarkdownIt

from sessiontree import Message, ToolCall
from sessiontree.errors import InvalidInputError, StoreError
from sessiontree.exporters import export_jsonl, export_markdown, export_request
from sessiontree.exporters.files import writing_to

MARKUP = "<b>x</b> ![i](p.png) [l](p) *e* &amp; `c`\n````\n# heading\n<script>\n~~~\n\x1b[31m\r"


def markdown_of(session, at=None):
    buffer = io.BytesIO()
    export_markdown(session, buffer, at)
    return buffer.getvalue().decode()


def test_markdown_shows_one_branch_with_its_calls(sync_session):
    question = sync_session.append(Message.user("question"))
    old = sync_session.append(Message.assistant("old"))
    sync_session.append(Message.assistant(ToolCall("c", "ls", {"n": 1})), parent=question.entry_id)
    sync_session.append(Message.tool("c", "a.txt"))
    fences = [t.content for t in MarkdownIt().parse(markdown_of(sync_session)) if t.type == "fence"]
    assert fences == ["question\n", '{\n  "n": 1\n}\n', "a.txt\n"]
    assert "old" in markdown_of(sync_session, at=old.entry_id)


def test_stored_text_stays_text_in_markdown(sync_session):
    sync_session.update(title=MARKUP)
    call = ToolCall(MARKUP, MARKUP, MARKUP)
    entry = sync_session.append(Message.assistant(MARKUP, call, model=MARKUP, name=MARKUP))
    sync_session.label(entry.entry_id, MARKUP)
    text = markdown_of(sync_session)
    tokens = MarkdownIt().parse(text)
    assert [t.tag for t in tokens if t.type.endswith("_open")] == ["h1", "h2", "p"]
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline == {"text", "strong_open", "strong_close"}
    shown = MARKUP.replace("\x1b", "\\x1b").replace("\r", "\\x0d") + "\n"
    assert [t.content for t in tokens if t.type == "fence"] == [shown, shown]


async def test_a_request_is_what_the_context_renders(session, tmp_path):
    first, _ = await session.extend([Message.user("é"), Message.assistant("b")])
    await export_request(session, tmp_path / "request.json", "openai-chat", at=first.entry_id)
    request = json.loads((tmp_path / "request.json").read_bytes())
    assert request == {"messages": [{"role": "user", "content": "é"}]}


def test_a_file_is_private_even_where_a_public_one_was(sync_repo, tmp_path):
    target = tmp_path / "out"
    target.touch(0o644)
    export_jsonl(sync_repo, target)
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyError), writing_to(tmp_path / "out", None) as file:
        file.write(b"new")
        raise KeyError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize("name", ["chat.db", "chat.db-wal", "chat.db-journal", "link"])
def test_the_store_is_never_overwritten(sync_repo, sync_session, path, name):
    path.with_name("link").symlink_to(path)
    target = path.with_name(name)
    for export in (
        lambda: export_jsonl(sync_repo, target),
        lambda: export_markdown(sync_session, target),
        lambda: export_request(sync_session, target, "anthropic"),
    ):
        with pytest.raises(InvalidInputError, match="store itself"):
            export()


@pytest.mark.parametrize("name", ["missing/out", "."])
def test_a_path_that_cannot_be_written_is_a_typed_error(sync_repo, tmp_path, name):
    with pytest.raises(StoreError, match="cannot be written"):
        export_jsonl(sync_repo, tmp_path / name)


SKILL = "<command-message>fix</command-message>\n<command-name>/fix</command-name>"


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        (["<environment_context>x</environment_context>", "why?"], "why?"),
        (["<command-name>/clear</command-name>", "why?"], "why?"),
        (
            [f"{SKILL}<command-args>it</command-args>", "Base directory for this skill: /"],
            "/fix it",
        ),
        (["# Context from my IDE setup:\n\n## My request for Codex:\nwhy?"], "why?"),
    ],
)
def test_an_imported_session_is_named_by_what_the_user_typed(sync_repo, prompts, title):
    session = sync_repo.create("tool:1", agent="tool")
    session.extend([*map(Message.user, prompts), Message.assistant("So."), Message.user("Later.")])
    assert markdown_of(session).startswith(f"# {title}\n")


def test_markdown_marks_an_excluded_message(sync_session):
    sync_session.append(Message.user("sent"))
    sync_session.exclude(sync_session.append(Message.user("aside")).entry_id)
    headings = [line for line in markdown_of(sync_session).splitlines() if line.startswith("## ")]
    assert [line.endswith("excluded") for line in headings] == [False, True]
