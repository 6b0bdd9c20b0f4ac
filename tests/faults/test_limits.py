"""Each stated limit, at its real size, in a process with a cap on its memory and CPU time."""

import resource
import sys
import zipfile

import pytest

import sessiontree
from sessiontree import Message, errors
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from tests.faults import children

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")

MIB = 1 << 20


def capped(check, path, mebibytes, seconds):
    for limit, amount in (resource.RLIMIT_DATA, mebibytes * MIB), (resource.RLIMIT_CPU, seconds):
        resource.setrlimit(limit, (amount, amount))
    with sessiontree.open_sync(path) as repo:
        check(repo, path.with_name("input"))


def the_largest_message_goes_in_and_out(repo, file):
    text = "word " * (64 * MIB // 5 - 20)
    session = repo.create()
    session.append(Message.user(text))
    assert session.render("anthropic")["messages"][0]["content"] == text
    export_jsonl(repo, file)
    with sessiontree.open_sync(file.with_name("other.db")) as other:
        assert import_paths(other, file).entries_added == 1


def values_past_the_limits_are_refused(repo, file):
    deep, doubling = [], ["x"]
    for _ in range(100_000):
        deep = [deep]
    for _ in range(100):
        doubling = [doubling, doubling]
    session = repo.create()
    for value in ("x" * 65 * MIB, ["x" * MIB] * 100_000, [[0] * 300] * 300_000, deep, doubling):
        with pytest.raises(errors.LimitError):
            session.append_custom(value)
    with pytest.raises(errors.LimitError):
        repo.search("word " * MIB)


def refusal(repo, file):
    (error,) = import_paths(repo, file).errors
    assert repo.sessions() == []
    return error.message


def a_line_of_two_gibibytes_is_refused(repo, file):
    with file.open("wb") as stream:
        stream.write(b'{"role": "user", "content": "hi"}\n{"role": "user", "content": "')
        stream.truncate(2048 * MIB)
    assert "128 MiB" in refusal(repo, file)


def endless_nesting_in_a_file_is_refused(repo, file):
    content = "[" * 5_000_000 + "]" * 5_000_000
    file.write_text(f'{{"role": "user", "content": "hi"}}\n{{"role": "user", "x": {content}}}\n')
    assert "200 levels" in refusal(repo, file)


def a_zip_bomb_is_refused(repo, file):
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as member,
    ):
        member.writelines([b"[", *[b" " * MIB] * 400, b"]"])
    assert "200 times" in refusal(repo, file)


def the_cap_stops_a_glutton(repo, file):
    with pytest.raises(MemoryError):
        bytearray(500 * MIB)


@pytest.mark.parametrize(
    ("check", "mebibytes", "seconds"),
    [
        (the_largest_message_goes_in_and_out, 1000, 30),
        (values_past_the_limits_are_refused, 300, 10),
        (a_line_of_two_gibibytes_is_refused, 500, 10),
        (endless_nesting_in_a_file_is_refused, 300, 10),
        (a_zip_bomb_is_refused, 300, 20),
        (the_cap_stops_a_glutton, 300, 10),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_under_a_cap(unchecked_path, check, mebibytes, seconds):
    children.run(capped, check, unchecked_path, mebibytes, seconds)
