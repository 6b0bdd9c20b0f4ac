"""The Claude Agent SDK's store, through the SDK's own store functions. Its CLI never starts."""

import asyncio
import json
import uuid
from contextlib import AsyncExitStack

import claude_agent_sdk as sdk
import pytest
from claude_agent_sdk.testing import run_session_store_conformance

import sessiontree
from sessiontree import Message, Usage
from sessiontree.adapters.claude_agent import TreeSessionStore, tree_key
from sessiontree.errors import InvalidInputError
from tests.provider_rules import problems
from tests.upkeep.probes import on_disk

SESSION_ID = str(uuid.UUID(int=1, version=4))
FOLDER = "/projects/demo"
KEY = {"project_key": sdk.project_key_for_directory(FOLDER), "session_id": SESSION_ID}


def line(kind, name, parent, **fields):
    return {"type": kind, "uuid": name, "parentUuid": parent, "sessionId": SESSION_ID, **fields}


def user(name, parent, content=None, **fields):
    return line(
        "user", name, parent, message={"role": "user", "content": content or name}, **fields
    )


def assistant(name, parent, block=None, reply=None, **message):
    content = [block or {"type": "text", "text": name}]
    message |= {"id": reply or f"msg_{name}", "role": "assistant", "content": content}
    return line("assistant", name, parent, message=message)


def call(name, parent, reply):
    return assistant(
        name, parent, {"type": "tool_use", "id": name, "name": "ls", "input": {}}, reply
    )


def result(name, of):
    return user(name, of, [{"type": "tool_result", "tool_use_id": of, "content": name}])


def compaction(**metadata):
    return [
        line("system", "edge", None, subtype="compact_boundary", compactMetadata=metadata),
        user("summary", "edge", isCompactSummary=True),
    ]


TURNS = [user("q1", None), assistant("a1", "q1"), user("q2", "a1"), assistant("a2", "q2")]


@pytest.fixture
def store(repo):
    return TreeSessionStore(repo)


@pytest.fixture(params=[1, 1000], ids=["line by line", "one batch"])
def mirror(request, store):
    """Append a log, check that it loads back equal, and give its session."""

    async def mirror(lines):
        for start in range(0, len(lines), request.param):
            await store.append(KEY, lines[start : start + request.param])
        assert await store.load(KEY) == lines
        return await store.repo.get(tree_key(KEY))

    return mirror


async def texts(session):
    return [message.text for message in (await session.context()).messages]


async def resumed(store, session_id=SESSION_ID):
    found = await sdk.get_session_messages_from_store(store, session_id, FOLDER)
    return [message.uuid for message in found]


async def test_the_sdks_conformance_suite_passes_with_nothing_skipped(tmp_path):
    repos = []
    async with AsyncExitStack() as stack:

        async def fresh():
            opening = sessiontree.open(tmp_path / f"{len(repos)}.db")
            repos.append(await stack.enter_async_context(opening))
            return TreeSessionStore(repos[-1])

        await run_session_store_conformance(fresh)
        assert len(repos) == 15  # A probe, and each of the 14 contracts.
        assert [await repo.verify() for repo in repos] == [[]] * 15


async def test_a_retried_batch_is_stored_once(store):
    batch = [{"type": "queue-operation"}, *TURNS, {"type": "queue-operation"}]
    await asyncio.gather(store.append(KEY, batch), store.append(KEY, batch))
    await store.append(KEY, batch)
    assert await store.load(KEY) == batch


async def test_a_line_that_was_rewound_is_not_stored_again(store):
    await store.append(KEY, [*TURNS, user("other", "a1")])
    await store.append(KEY, [TURNS[2] | {"slug": "changed"}, TURNS[2], {"type": "tag", "tag": "x"}])
    assert await store.load(KEY) == [*TURNS, user("other", "a1"), {"type": "tag", "tag": "x"}]


async def test_batches_without_any_uuid_may_repeat(mirror):
    await mirror([{"type": "tag", "tag": tag} for tag in "abaa"])


async def test_a_batch_with_a_bad_line_writes_nothing(store, repo):
    with pytest.raises(InvalidInputError, match="nan"):
        await store.append(KEY, [*TURNS, {"type": "x", "cost": float("nan")}])
    assert await store.load(KEY) is None


async def test_lines_of_any_shape_come_back(mirror):
    await mirror(
        [
            {"type": "user"},
            {"type": "user", "uuid": 5, "parentUuid": [], "message": "text"},
            {"type": "assistant", "uuid": "", "message": {"role": "assistant", "content": 3}},
            assistant("a", "gone", usage={"input_tokens": "many"}, model=4),
            *compaction(preservedMessages={"uuids": 7}),
            user("blank", "summary", " ", isCompactSummary=True),
        ]
    )


async def test_slashes_in_keys_keep_sessions_apart(store):
    keys = [
        {"project_key": "a/b", "session_id": "c"},
        {"project_key": "a", "session_id": "b/c"},
        {"project_key": "a", "session_id": "b", "subpath": "c"},
    ]
    for number, key in enumerate(keys):
        await store.append(key, [{"type": "x", "n": number}])
    assert [(await store.load(key))[0]["n"] for key in keys] == [0, 1, 2]
    assert [found["session_id"] for found in await store.list_sessions("a")] == ["b/c"]


async def test_a_compaction_starts_a_window_and_keeps_the_history(mirror):
    session = await mirror([*TURNS, *compaction(), user("q3", "summary")])
    assert await texts(session) == ["summary", "q3"]
    assert [e.message.text for e in await session.history()] == ["q1", "a1", "q2", "a2", "q3"]


@pytest.mark.parametrize("parent", ["summary", "a2"])
@pytest.mark.parametrize(
    "kept",
    [
        {"preservedMessages": {"anchorUuid": "summary", "uuids": ["q2", "a2"]}},
        {"preservedSegment": {"anchorUuid": "summary", "headUuid": "q2", "tailUuid": "a2"}},
    ],
)
async def test_preserved_messages_follow_the_summary(mirror, kept, parent):
    session = await mirror([*TURNS, *compaction(**kept), user("q3", parent)])
    assert await texts(session) == ["summary", "q2", "a2", "q3"]


async def test_messages_anchored_at_the_boundary_precede_the_summary(mirror):
    kept = {"anchorUuid": "edge", "uuids": ["q1", "a1"]}
    session = await mirror([*TURNS, *compaction(preservedMessages=kept)])
    assert await texts(session) == ["q1", "a1", "summary"]


@pytest.mark.parametrize(
    ("more", "context"),
    [
        ([user("q3", "a1")], ["q1", "a1", "q3"]),
        ([user("q3", None)], ["q3"]),
        ([assistant("a3", "q2")], ["q1", "a1", "q2", "a3"]),
        ([*compaction(), user("q3", "a2")], ["q1", "a1", "q2", "a2", "q3"]),
        ([user("q3", "a1"), user("q4", "a2")], ["q1", "a1", "q2", "a2", "q4"]),
    ],
)
async def test_a_rewind_becomes_a_branch(store, mirror, more, context):
    session = await mirror([*TURNS, *more])
    assert await texts(session) == await resumed(store) == context
    assert len(await session.leaves()) == 2


async def test_parallel_calls_and_progress_make_no_branch(mirror):
    calls = [user("q", None), call("c1", "q", "m"), call("c2", "c1", "m")]
    results = [line("progress", "p", "c1"), result("r1", "c1"), result("r2", "c2")]
    session = await mirror([*calls, *results, assistant("done", "r1")])
    context = await session.context()
    assert [state.status for state in context.tool_calls] == ["completed"] * 2
    assert len(await session.leaves()) == 1
    assert problems("openai-chat", context.render("openai-chat")) == []


async def test_cleared_results_and_api_errors_are_not_sent(mirror):
    cleared = {
        "subtype": "microcompact_boundary",
        "microcompactMetadata": {"compactedToolIds": ["c1"]},
    }
    calls = [user("q", None), call("c1", "q", "m1"), result("r1", "c1")]
    calls += [call("c2", "r1", "m2"), result("r2", "c2"), line("system", "s", "r2", **cleared)]
    session = await mirror([*calls, assistant("overloaded", "s") | {"isApiErrorMessage": True}])
    messages = (await session.context()).messages
    outputs = [result.text for message in messages for result in message.tool_results]
    assert (len(messages), outputs) == (5, ["[Old tool result content cleared]", "r2"])


async def test_sidechain_lines_are_messages_only_in_a_subagents_session(store, mirror):
    aside = user("aside", None, isSidechain=True)
    assert await texts(await mirror([*TURNS, aside])) == ["q1", "a1", "q2", "a2"]
    key = KEY | {"subpath": "subagents/agent-1"}
    await store.append(key, [aside])
    assert await texts(await store.repo.get(tree_key(key))) == ["aside"]


async def test_the_usage_of_a_reply_on_several_lines_counts_once(mirror):
    def part(name, parent, output):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": output}
        return assistant(name, parent, reply="m", usage=usage, model="claude-x")

    session = await mirror(
        [user("q", None), part("a", "q", 3), part("b", "a", 3), part("c", "b", 20)]
    )
    assert await session.usage() == Usage(input=100, output=20, cache_read=90)
    assert (await session.leaf()).message.model == "claude-x"


async def test_the_sdk_can_rename_list_and_fork(store, repo):
    await store.append(KEY, TURNS)
    await sdk.rename_session_via_store(store, SESSION_ID, "Primes", FOLDER)
    await store.append(KEY, [{"type": "ai-title", "aiTitle": "Guessed"}])
    fork = await sdk.fork_session_via_store(store, SESSION_ID, FOLDER)
    listed = await sdk.list_sessions_from_store(store, FOLDER)
    assert {(s.summary, s.first_prompt) for s in listed} == {
        ("Primes", "q1"),
        ("Primes (fork)", "q1"),
    }
    assert {info.title for info in await repo.sessions()} == {"Primes", "Primes (fork)"}
    assert len(await resumed(store, fork.session_id)) == 4


async def test_deleting_erases_the_text(store, path):
    await store.append(KEY, [user("q", None, "zebra-secret")])
    await store.delete(KEY)
    assert not any(b"zebra-secret" in file.read_bytes() for file in path.parent.iterdir())


async def test_a_truncated_session_resumes_from_the_cut(store, mirror):
    await (await mirror(TURNS)).truncate(2)
    await sdk.rename_session_via_store(store, SESSION_ID, "Cut", FOLDER)
    assert await resumed(store) == ["q1", "a1"]
    await store.append(KEY, [user("q3", "a1")])
    assert await resumed(store) == ["q1", "a1", "q3"]


async def test_a_fork_under_another_key_is_a_transcript(store, mirror):
    other = KEY | {"session_id": str(uuid.UUID(int=2, version=4))}
    await (await mirror(TURNS)).fork(key=tree_key(other))
    await store.append(other, [*TURNS[:2], user("q3", "a1")])
    assert await resumed(store, other["session_id"]) == ["q1", "a1", "q3"]
    assert await store.load(KEY) == TURNS


async def test_a_message_added_directly_joins_the_chain(store, mirror):
    session = await mirror(TURNS)
    await session.append_custom({"app": "state"})
    added = await session.append(Message.user("by hand"))
    await store.append(KEY, [assistant("a3", added.entry_id)])
    assert await resumed(store) == ["q1", "a1", "q2", "a2", added.entry_id, "a3"]
    assert (await store.load(KEY))[4]["message"] == {"role": "user", "content": "by hand"}


async def test_our_own_compaction_leaves_the_log_whole(store, mirror):
    session = await mirror(TURNS)
    await session.compact(lambda prompt: "ours", keep_last=0)
    await store.append(KEY, [user("q3", "a2")])
    assert await store.load(KEY) == [*TURNS, user("q3", "a2")]
    assert await texts(session) == ["ours", "q3"]


async def test_blanked_lines_keep_the_chain_whole_and_stay_blank(store, mirror, repo):
    lines = [user("q1", None, "zebra"), line("system", "s", "q1", content="zebra"), user("q2", "s")]
    session = await mirror(lines)
    for entry in (await session.path())[:2]:
        await repo.redact(entry.entry_id)
    await store.append(KEY, lines)
    assert await resumed(store) == ["q1", "q2"]
    summaries = await store.list_session_summaries(KEY["project_key"])
    assert "zebra" not in json.dumps([await store.load(KEY), summaries])


@pytest.mark.parametrize("prompt", ["zebra", "a zebra\nand more " * 30], ids=["short", "cut short"])
async def test_blanking_a_prompt_blanks_claudes_copies_of_it(store, mirror, repo, path, prompt):
    shown = prompt if len(prompt) < 200 else prompt.replace("\n", " ")[:200] + "…"
    queued = {"type": "queue-operation", "operation": "enqueue", "content": prompt}
    last = {"type": "last-prompt", "lastPrompt": shown}
    other = queued | {"content": "something else"}
    session = await mirror([*TURNS[:2], queued, user("q2", "a1", prompt), last, other])
    first, _, second = await session.history()
    await session.fork(at=first.entry_id)  # It inherits the summary, though not the prompt.
    await repo.redact(second.entry_id)
    assert on_disk(path, "zebra") == []
    assert (await store.load(KEY))[-2:] == [last | {"lastPrompt": "[redacted]"}, other]
    assert await resumed(store) == ["q1", "a1", "q2"]


async def test_blanking_a_result_blanks_the_progress_of_its_call(mirror, repo, path):
    data = {"type": "bash_progress", "output": "a zebra"}
    progress = line("progress", "p", "c", parentToolUseID="c", data=data)
    session = await mirror([user("q", None), call("c", "q", "m"), progress, result("r", "c")])
    await repo.redact((await session.leaf()).entry_id)
    assert on_disk(path, "zebra") == []


@pytest.mark.parametrize(
    ("block", "attachment"),
    [
        (
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/png", "data": "AA"},
            },
            {"prompt": [{"source": {"media_type": "image/png", "data": "BB"}}]},
        ),
        ({"type": "tool_reference", "tool_name": "TaskList"}, {"addedNames": ["TaskList"]}),
        (
            {"type": "tool_use", "id": "c", "name": "TaskUpdate", "input": {"status": "completed"}},
            {"content": [{"subject": "Another task", "status": "completed"}]},
        ),
    ],
)
async def test_blanking_spares_lines_that_share_only_a_keyword(
    store, mirror, repo, block, attachment
):
    first = user("q", None, [block])
    if block["type"] == "tool_use":
        first |= {"type": "assistant", "message": {"role": "assistant", "content": [block]}}
    other = line("attachment", "a", "q", attachment=attachment)
    session = await mirror([first, other])
    await repo.redact((await session.history())[0].entry_id)
    assert (await store.load(KEY))[-1] == other


async def test_blanking_a_call_blanks_copies_of_an_argument_called_name(mirror, repo, path):
    asked = call("c", "q", "m")
    asked["message"]["content"][0]["input"] = {"name": "a zebra"}
    reminder = line("attachment", "a", "c", attachment={"content": [{"name": "a zebra"}]})
    session = await mirror([user("q", None), asked, reminder])
    await repo.redact((await session.history())[1].entry_id)
    assert on_disk(path, "zebra") == []


async def test_blanking_a_compaction_blanks_the_line_of_its_summary(mirror, repo, path):
    summary = user("summary", "edge", "a zebra", isCompactSummary=True)
    session = await mirror([*TURNS, compaction()[0], summary])
    await repo.redact((await session.context()).window_id)
    assert on_disk(path, "zebra") == []


@pytest.mark.parametrize(
    "name",
    [
        "images",
        "v2.0.13-manual-compact",
        "v2.1.114-parallel-teams",
        "v2.1.114-subagent",
        "v2.1.36-compact-progress",
        "v2.1.42-rewind",
    ],
)
@pytest.mark.parametrize("size", [3, 10_000])
async def test_a_real_log_has_the_context_that_the_sdk_resumes(store, transcripts, name, size):
    text = (transcripts / "claude-code" / f"{name}.jsonl").read_text("utf-8")
    lines = [json.loads(each) for each in text.split("\n") if each]
    key = KEY | {"subpath": "subagents/agent-1"} if "subagent" in name else KEY
    for start in range(0, len(lines), size):
        await store.append(key, lines[start : start + size])
    assert await store.load(key) == lines

    session = await store.repo.get(tree_key(key))
    context = await session.context()
    if key is KEY:
        theirs = await sdk.get_session_messages_from_store(store, SESSION_ID, FOLDER)
    else:
        theirs = await sdk.get_subagent_messages_from_store(store, SESSION_ID, "1", FOLDER)
    hidden = {x["uuid"] for x in lines if x.get("isMeta") or x.get("teamName")}
    hidden |= {x["uuid"] for x in lines if x.get("isCompactSummary") or x.get("isApiErrorMessage")}
    assert {e.data["uuid"] for e in context.entries} - hidden == {m.uuid for m in theirs} - hidden
    assert len(await session.leaves()) == 1 + ("rewind" in name)
    for format in ("anthropic", "openai-chat", "openai-responses"):
        assert problems(format, context.render(format)) == []
    replies = {x["message"]["id"]: x["message"] for x in lines if x["type"] == "assistant"}
    output = sum(reply["usage"]["output_tokens"] for reply in replies.values())
    assert (await session.usage(all_branches=True)).output == output


async def test_a_batch_that_is_not_a_list_is_refused_rather_than_dropped(repo):
    with pytest.raises(InvalidInputError, match="must be a list"):
        await TreeSessionStore(repo).append(KEY, iter([line("system", "s1", None)]))


async def test_an_expired_transcripts_summary_tells_nothing_of_it(path):
    prompt = line("user", "u1", None, message={"role": "user", "content": "Old news"})
    async with sessiontree.open(path, ttl=0.05) as repo:
        store = TreeSessionStore(repo)
        await store.append(KEY, [prompt])
        await asyncio.sleep(0.1)
        assert "Old news" not in json.dumps(await store.list_session_summaries(KEY["project_key"]))
