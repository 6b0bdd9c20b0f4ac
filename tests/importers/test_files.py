"""Files as people really have them, damaged ones, and those past the limits."""

import asyncio
import json
import os
import threading
import zipfile

import pytest

import sessiontree
from sessiontree.errors import ReadOnlyError
from sessiontree.importers import import_paths, reading, sources
from tests.importers.samples import ALL, CLAUDE, CODEX, PI, reply, user, words, write


@pytest.mark.parametrize("format", ALL)
def test_a_bom_crlf_and_blank_lines_change_nothing(load, sync_repo, file, format):
    session = load(ALL[format])
    file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n \r\n"))
    assert import_paths(sync_repo, file).unchanged == [session.id]


@pytest.mark.parametrize("format", ALL)
def test_a_lone_surrogate_becomes_the_replacement_character(sync_repo, file, format):
    file.write_text(write(file, ALL[format]).read_text().replace("\\u00e9", "\\ud83d"))
    [session_id] = import_paths(sync_repo, file).created
    assert "caf\ufffd" in " ".join(words(sync_repo.get(session_id).path()))


def test_a_half_written_last_line_is_left_out_with_a_note(sync_repo, file):
    file.write_bytes(write(file, CODEX).read_bytes()[:-20])
    [outcome] = import_paths(sync_repo, file).files
    assert (outcome.status, len(outcome.notes)) == ("imported", 1)
    assert words(sync_repo.get("codex:t1").history())[-1] == "more"


def test_a_file_cut_at_any_byte_is_no_error(sync_repo, file):
    last = user("q", None, "é😀", cost=-1.5e-9, isMeta=False, more=[None, True])
    for ascii in (True, False):
        content = json.dumps(last, ensure_ascii=ascii).encode()
        for end in range(1, len(content)):
            file.write_bytes(json.dumps(CLAUDE[0]).encode() + b"\n" + content[:end] + b"\0" * ascii)
            assert import_paths(sync_repo, file).errors == [], content[:end]


def test_a_last_line_that_is_whole_but_damaged_is_reported(sync_repo, file):
    file.write_bytes(write(file, CODEX).read_bytes()[:-2] + b",}")
    assert [error.line for error in import_paths(sync_repo, file).errors] == [len(CODEX)]


def test_an_array_is_read_the_same_wherever_a_chunk_ends(load, monkeypatch):
    chats = [[ALL["chatgpt"][0] | {"title": "😀\\", "x": [-1.5e-9, False, None]}]]
    session = load(chats)
    for size in range(1, 60):
        monkeypatch.setattr(reading, "_CHUNK_BYTES", size)
        assert load(chats).id == session.id and load.report.entries_added == 0


@pytest.mark.parametrize("damage", [b'{"type": "us', b'{"type": "\xff"}', b"oops", b'{"a": NaN}'])
@pytest.mark.parametrize("at", [0, 3])
@pytest.mark.parametrize("format", ["claude-code", "codex", "pi", "messages"])
def test_damage_is_reported_by_line_and_does_not_stop_a_folder(sync_repo, file, format, at, damage):
    lines = write(file, ALL[format]).read_bytes().splitlines()
    file.write_bytes(b"\n".join([*lines[:at], damage, *lines[at:]]))
    write(file.with_name("sound.json"), ALL["chatgpt"])
    report = import_paths(sync_repo, file.parent)
    assert [(error.path, error.line) for error in report.errors] == [(str(file), at + 1)]
    assert [info.key for info in sync_repo.sessions()] == ["chatgpt:c1"]


def test_a_malformed_block_is_reported_on_its_own_line(sync_repo, file):
    bad = reply("a", "q")
    bad["message"]["content"] = [{"type": "tool_use"}]
    [error] = import_paths(sync_repo, write(file, [user("q", None), bad, user("r", "a")])).errors
    assert str(error).startswith(f"{file}:2: message.content[0].id must be text")


def test_parents_in_a_loop_are_refused(sync_repo, file):
    [error] = import_paths(sync_repo, write(file, [user("a", "b"), user("b", "a")])).errors
    assert "loop" in error.message


def test_other_files_are_skipped_in_a_folder_but_refused_by_name(sync_repo, file):
    for name, content in {"a.md": "# Hi", "b.json": '{"a": 1}', "c": "", "d.ini": "[x]"}.items():
        file.with_name(name).write_text(content)
    assert {each.status for each in import_paths(sync_repo, file.parent).files} == {"skipped"}
    report = import_paths(sync_repo, [file.with_name("a.md"), file.with_name("missing")])
    assert sorted(error.message[:12] for error in report.errors) == ["No such file", "this is not "]


def test_utf_16_is_refused_with_the_remedy(sync_repo, file):
    file.write_text(write(file, CODEX).read_text(), "utf-16")
    assert "save it as UTF-8" in import_paths(sync_repo, file).errors[0].message


def test_the_store_is_never_opened_as_a_transcript(sync_repo, path, file):
    sync_repo.create()
    file.with_name("link").symlink_to(path)
    write(file, PI)
    assert [each.path for each in import_paths(sync_repo, path.parent).files] == [str(file)]
    assert "store itself" in import_paths(sync_repo, path).errors[0].message


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_when_named_and_passed_over_in_a_folder(sync_repo, file):
    os.mkfifo(file)
    assert import_paths(sync_repo, file.parent).files == []
    threading.Thread(target=write, args=(file, PI), daemon=True).start()
    assert len(import_paths(sync_repo, file).created) == 1


@pytest.mark.parametrize("as_array", [False, True])
def test_a_record_past_the_limit_is_refused(sync_repo, file, monkeypatch, as_array):
    monkeypatch.setattr(reading, "MAX_RECORD_BYTES", 2 << 20)
    messages = [{"role": "user", "content": "hi"}, {"role": "user", "content": "x" * (3 << 20)}]
    [error] = import_paths(sync_repo, write(file, [messages] if as_array else messages)).errors
    assert "limit of 2 MiB" in error.message


@pytest.mark.parametrize("depth", [250, 100_000])
def test_nesting_past_the_limit_is_refused(sync_repo, file, depth):
    deep = '{"a":' * depth + "1" + "}" * depth
    file.write_text(write(file, CLAUDE).read_text().replace('"input": {}', f'"input": {deep}'))
    [error] = import_paths(sync_repo, file).errors
    assert "200 levels" in error.message


def test_archives_that_expand_past_the_limit_are_refused(sync_repo, file, monkeypatch):
    monkeypatch.setattr(sources, "ALWAYS_ALLOWED_BYTES", 1000)
    content = write(file, CODEX).read_bytes() + b" " * 5_000_000
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.jsonl", content)
    file.with_name("log.zst").write_bytes(sources.zstd.compress(content))
    errors = import_paths(sync_repo, file.parent).errors
    assert ["200 times" in error.message for error in errors] == [True, True]


def test_a_store_that_cannot_be_written_raises(path, file):
    with sessiontree.open_sync(path, read_only=True) as repo, pytest.raises(ReadOnlyError):
        import_paths(repo, write(file, PI))


def test_an_import_can_be_part_of_a_transaction(sync_repo, file):
    def work(repo):
        assert len(import_paths(repo, write(file, CLAUDE)).created) == 1
        raise KeyError

    with pytest.raises(KeyError):
        sync_repo.atomic(work)
    assert sync_repo.sessions() == []


def test_an_error_in_the_progress_callback_is_the_callers(sync_repo, file):
    def progress(done, total):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        import_paths(sync_repo, write(file, [ALL["chatgpt"]]), progress=progress)


async def test_an_async_import_reports_progress_while_the_loop_runs(repo, file):
    loop, seen = asyncio.get_running_loop(), []

    def progress(done, total):
        seen.append((done, total))
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(10)

    size = write(file, CODEX).stat().st_size
    write(file.with_name("copy"), CODEX)
    report = await import_paths(repo, [file.parent], progress=progress)
    assert seen == [(size, 2 * size), (2 * size, 2 * size)]
    assert (report.created, report.unchanged) == ([(await repo.get("codex:t1")).id], [])
