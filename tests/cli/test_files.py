"""`import`, `export`, `view` and `backup`."""

import json
import subprocess
import sys

import pytest

MESSAGES = [{"role": "user", "content": "Hello there"}, {"role": "assistant", "content": "Hi"}]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "good.json").write_text(json.dumps(MESSAGES))
    return tmp_path / "logs"


def test_importing_again_adds_nothing(run, folder):
    assert "1 new session, 0 updated, 0 unchanged; 2 entries added." in run("import", folder).lines
    again = run("import", folder, "--json").json
    assert (again["entries_added"], again["files"][0]["status"]) == (0, "unchanged")


def test_import_makes_the_default_store(run, folder, surroundings, monkeypatch):
    monkeypatch.delenv("SESSIONTREE_DB")
    assert run("list", "--json").json == list(surroundings.iterdir()) == []
    run("import", folder)
    assert len(run("list").lines) == len(list(surroundings.rglob("sessions.db"))) == 1


def test_a_bad_file_fails_the_import_but_not_its_neighbours(run, folder):
    (folder / "bad.json").write_text(json.dumps([*MESSAGES, {"role": "user", "content": 5}]))
    assert "bad.json" in run("import", folder, status=1).err
    assert len(run("list").lines) == 1


def test_importing_no_transcript_at_all_is_an_error(run, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no transcript" in run("import", tmp_path / "empty", status=1).err


def test_a_printed_export_imports_as_the_same_tree(run, chat, tmp_path):
    chat.append({"role": "user", "content": "\x9b\u202e é"}, format="openai-chat")
    (tmp_path / "all.jsonl").write_text(run("export").out, "utf-8")
    run("import", tmp_path / "all.jsonl", "--db", tmp_path / "other.db")
    for command in ("tree", "show"):
        there = run(command, "primes", "--json", "--db", tmp_path / "other.db")
        assert there.json["entries"] == run(command, "primes", "--json").json["entries"]


def test_export_a_request(run, chat):
    request = run("export", "primes", "--format", "anthropic", "--at", "wrong").json
    assert request == chat.context(at="entry-wrong").render("anthropic")


@pytest.mark.parametrize(("name", "start"), [("a.md", "# On primes"), ("a.html", "<!doctype")])
def test_the_files_name_implies_the_format_of_one_branch(run, chat, tmp_path, name, start):
    run("export", "primes", "--output", tmp_path / name)
    text = (tmp_path / name).read_text("utf-8")
    assert text.lower().startswith(start.lower())
    assert ("Seven." in text, "Nine." in text) == (True, False)
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", ["export --output", "view primes --output", "backup"])
def test_no_output_overwrites_the_store(run, chat, path, command):
    run(*command.split(), path, status=1)
    assert len(run("list").lines) == 1


def test_view_with_an_output_opens_nothing(run, chat, tmp_path, surroundings):
    run("view", "primes", "--output", tmp_path / "page.html")
    assert "Nine." in (tmp_path / "page.html").read_text("utf-8")
    assert list(surroundings.iterdir()) == []


def test_view_opens_a_page_that_an_erasure_removes(run, chat, surroundings):
    # `webbrowser` reads BROWSER once for each process.
    subprocess.run([sys.executable, "-m", "sessiontree", "view", "primes"], check=True)
    (page,) = surroundings.rglob("*.html")
    assert (surroundings / "opened").read_text().strip() == page.as_uri()
    run("delete", "primes", "--yes")
    assert not page.exists()


def test_a_backup_is_a_store(run, chat, tmp_path):
    run("backup", tmp_path / "copy.db")
    assert run("--db", tmp_path / "copy.db", "list").out == run("list").out
