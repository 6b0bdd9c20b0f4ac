"""What holds for every command."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sessiontree
from sessiontree import Message, Reasoning, ToolCall, Usage
from sessiontree.cli import cli
from sessiontree.cli.naming import short_forms

COMMANDS = cli.list_commands(click.Context(cli))
READING = ["list", "show k", "tree k", "search word", "stats", "verify", "export"]
CONTROLS = "\x1b]0;x\x07\x1b[2J\x9b2J\x08\rz\x7f\u202e\u2066"
HOSTILE = f"word [blink]{CONTROLS}[/nothing] :smile:"


def controls_in(text):
    return set(CONTROLS) & set(re.sub(r"[ -~]", "", text))


def test_db_may_stand_before_or_after_the_command_and_beats_the_environment(run, chat, tmp_path):
    sessiontree.open_sync(other := tmp_path / "other.db").close()
    assert run("list").lines
    assert run("--db", other, "list").lines == run("list", "--db", other).lines == []


@pytest.mark.parametrize("command", [*READING, "view k", "fork k", "delete k -y", "backup b"])
def test_a_missing_store_is_an_error_and_is_not_made(run, tmp_path, command):
    result = run(*command.split(), "--db", tmp_path / "new" / "a.db", status=1)
    assert (result.out, "does not exist" in result.err) == ("", True)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("command", READING)
def test_reading_leaves_no_file_behind(run, path, surroundings, command):
    with sessiontree.open_sync(path) as repo:
        repo.create("k").append(Message.user("word"))
    assert run(*command.split()).out
    assert [*path.parent.iterdir(), *surroundings.iterdir()] == [path]


@pytest.mark.parametrize("command", READING)
def test_another_kind_of_file_is_refused_untouched(run, tmp_path, command):
    (other := tmp_path / "notes.txt").write_text("Shopping list\n" * 99)
    assert "is not a store" in run(*command.split(), "--db", other, status=1).err
    assert other.read_text() == "Shopping list\n" * 99


@pytest.mark.parametrize(
    "command",
    [
        "nonsense",
        "show",
        "truncate k many",
        "search x --since soon",
        "search x --since 0001-01-01",
        "fork k --at a --before b",
        "export --format markdown",
        "export k --at a",
        "redact",
        "redact a --text b",
        "delete a b --branch c",
        "import no-such-file",
        "list --db=",
    ],
)
def test_wrong_usage_exits_with_2(run, command):
    result = run(*command.split(), status=2)
    assert (result.out, result.err[:7]) == ("", "error: ")


def test_a_session_is_named_by_id_key_or_either_end(run, chat):
    for name in (chat.id, chat.id.upper(), "primes", chat.id[-4:], chat.id[-8:-4], chat.id[:8]):
        assert run("show", name, "--json").json["session"]["id"] == chat.id
    assert "no session matches" in run("show", chat.id[-3:], status=1).err


def test_an_ambiguous_name_lists_the_candidates(run, sync_repo, chat):
    other = sync_repo.create()
    assert {chat.id, other.id} <= set(run("show", chat.id[:4], status=1).err.split())
    listed = run("branch", "primes", "entry-r", status=1).err.split()
    assert {"entry-result", "entry-right"} <= set(listed)


@given(st.sets(st.text("a-", min_size=1, max_size=12).map(lambda start: start + "-a" * 4)))
def test_a_short_form_names_one_entry_and_is_no_option(ids):
    for entry_id, form in short_forms(ids).items():
        alike = [other for other in ids if other.endswith(form)]
        assert form == entry_id or (alike == [entry_id] and not form.startswith("-"))


@pytest.fixture
def hostile(sync_repo):
    session = sync_repo.create("k", title=HOSTILE, agent=CONTROLS, tags=[HOSTILE], model=HOSTILE)
    session.append(Message.user(HOSTILE), entry_id=CONTROLS)
    session.label(CONTROLS, HOSTILE)
    parts = Reasoning(HOSTILE), ToolCall("c", HOSTILE, {HOSTILE: HOSTILE})
    session.append(Message.assistant(*parts, model=HOSTILE, usage=Usage(1)))
    session.append(Message.tool("c", HOSTILE))
    session.append_custom(HOSTILE)


@pytest.mark.parametrize("command", ["list", "show k", "tree k", "search word", "stats"])
def test_stored_controls_and_markup_reach_no_pipe_or_terminal(run, in_terminal, hostile, command):
    piped, as_json = run(*command.split()).out, run(*command.split(), "--json").out
    shown = re.sub(r"\x1b\[[\d;]*m", "", in_terminal(*command.split()))
    assert controls_in(piped + as_json + shown) == set()
    assert "[blink]" in piped
    assert "[blink]" in shown


@pytest.mark.parametrize("format", ["jsonl", "markdown", "html", "anthropic"])
def test_a_printed_export_holds_no_controls(run, hostile, format):
    assert controls_in(run("export", "k", "--format", format).out) == set()


def test_errors_and_questions_hold_no_controls(run, hostile, tmp_path):
    (bad := tmp_path / f"{CONTROLS}\udcff.json").write_text('[{"role": "user", "content": 5}]')
    printed = [
        run("show", CONTROLS, status=1),
        run("list", "--db", tmp_path / CONTROLS, status=1),
        run("list", CONTROLS, status=2),
        run(f"--{CONTROLS}", status=2),
        run("delete", "k", status=1),
        run("redact", CONTROLS, status=1),
        run("import", bad, status=1),
        run("import", bad, "--json", status=1),
    ]
    assert controls_in("".join(result.out + result.err for result in printed)) == set()


def test_a_terminal_gets_colour_unless_no_color_is_set(in_terminal, chat, monkeypatch):
    assert "\x1b[" in in_terminal("tree", "primes")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in in_terminal("tree", "primes")


def test_a_closed_pipe_ends_the_command_quietly(path, sync_session):
    sync_session.extend([Message.user("x" * 1000)] * 500)
    for name in ("show", "export"):
        command = [sys.executable, "-m", "sessiontree", name, sync_session.id, "--db", path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.readline()
            process.stdout.close()
            assert process.stderr.read() == b""


@pytest.mark.parametrize("redirection", ["<&-", ">&-", "2>&-"])
def test_a_closed_stream_gives_no_traceback(path, sync_session, redirection):
    script = f'"$0" -m sessiontree delete "$1" --db "$2" {redirection}'
    command = ["sh", "-c", script, sys.executable, sync_session.id, path]
    result = subprocess.run(command, input="", capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)


def test_list_loads_no_other_commands_libraries(path):
    command = [sys.executable, "-X", "importtime", "-m", "sessiontree", "list", "--db", path]
    loaded = set(subprocess.run(command, capture_output=True, text=True).stderr.split())
    assert "click" in loaded
    assert not loaded & {"sqlalchemy", "jinja2", "ijson", "pygments", "rich.progress"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_option_is_documented(name):
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")
    everywhere, *sections = page.split("\n### ")
    (section,) = (text for text in sections if text.startswith(f"`{name}`"))
    for parameter in cli.get_command(click.Context(cli), name).params:
        if isinstance(parameter, click.Option):
            assert parameter.help
            for spelling in parameter.opts:
                assert re.search(rf"`{spelling}[` ]", everywhere if spelling == "--db" else section)
