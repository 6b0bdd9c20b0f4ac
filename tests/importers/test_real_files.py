"""Public transcripts of each tool, checked against independent counts of their records."""

import json
import os

import pytest

import sessiontree
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from tests.importers.samples import outcome, snapshot
from tests.provider_rules import problems

CUTS = int(os.environ.get("IMPORT_CUTS", 15))  # in each file; 2000 cuts after every line


@pytest.fixture(scope="module")
def imported(transcripts):
    counts = json.loads((transcripts / "counts.json").read_text())["files"]
    with sessiontree.open_sync(":memory:") as repo:
        report = import_paths(repo, transcripts)
        assert (report.errors, report.unknown) == ([], {})
        files = {file.path: file for file in report.files if file.format}
        assert len(files) == len(counts)
        sessions = {
            name: [repo.get(each.session_id) for each in files[str(transcripts / name)].sessions]
            for name in counts
        }
        yield repo, sessions, counts


def tally(repo, sessions):
    entries = repo.entries(node.entry_id for session in sessions for node in session.outline())
    messages = [entry.message for entry in entries if entry.kind == "message"]
    # The counts take a generated image for a call, though there is nothing to answer.
    hosted = sum(entry.data.get("type") == "image_generation_call" for entry in entries)
    return {
        "tool_calls": hosted + sum(len(message.tool_calls) for message in messages),
        "tool_results": sum(len(message.tool_results) for message in messages),
        "compactions": sum(entry.kind == "compaction" for entry in entries),
        "assistant": sum(message.role == "assistant" for message in messages),
        "user": sum(message.role == "user" for message in messages),
        "leaves": sum(len(session.leaves()) for session in sessions),
    }


def expected(tool, counts):
    found = {key: counts[key] for key in ("tool_calls", "compactions")}
    found["tool_results"] = counts.get("tool_results", counts["tool_calls"])
    if tool == "claude-code":
        rewinds = counts["branch_point_shapes"].get("system->user+user", 0)
        users = counts["user_records"] - counts["compact_summaries"]
        return found | {
            "assistant": counts["assistant_message_ids"],
            "user": users,
            "leaves": 1 + rewinds,
        }
    if tool == "codex":
        return found | {"user": counts["user_records"], "leaves": 1}
    found |= {"assistant": counts["assistant_records"], "leaves": counts["leaves"]}
    return found if tool == "pi" else found | {"user": counts["user_records"]}


def test_each_file_agrees_with_its_counts(imported):
    repo, sessions, counts = imported
    for name, own in sessions.items():
        wanted = expected(name.partition("/")[0], counts[name])
        assert {key: tally(repo, own)[key] for key in wanted} == wanted, name


@pytest.mark.parametrize("format", ["anthropic", "openai-chat", "openai-responses"])
def test_every_branch_renders_as_a_valid_request(imported, format):
    for name, sessions in imported[1].items():
        for session in sessions:
            for leaf in session.leaves():
                request = session.context(at=leaf.entry_id).render(format)
                assert problems(format, request) == [], name


def test_importing_again_changes_nothing(imported, transcripts):
    report = import_paths(imported[0], transcripts)
    assert report.created == report.updated == []


def test_everything_survives_export_and_import(imported, sync_repo, file):
    export_jsonl(imported[0], file)
    assert import_paths(sync_repo, file).errors == []
    assert snapshot(sync_repo) == snapshot(imported[0])


def test_files_imported_as_they_grow_end_as_if_imported_whole(transcripts, file):
    for source in transcripts.glob("*/*.jsonl"):
        lines = source.read_bytes().splitlines(keepends=True)
        with sessiontree.open_sync(":memory:") as grown, sessiontree.open_sync(":memory:") as whole:
            for end in [*range(1, len(lines), 1 + len(lines) // CUTS), len(lines)]:
                file.write_bytes(b"".join(lines[:end]))
                assert import_paths(grown, file).errors == []
            import_paths(whole, file)
            assert outcome(grown) == outcome(whole), source.name
