"""Pydantic AI's store, with its real agent loop and beside its own in-memory store."""

import asyncio
import dataclasses
import random
from base64 import b64encode
from datetime import UTC, datetime

import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai import messages as pai
from pydantic_ai.conversation import Conversation
from pydantic_ai.conversation_store import (
    ConversationConflict,
    ConversationEntry,
    ConversationRecord,
    InMemoryConversationStore,
)
from pydantic_ai.exceptions import UserError
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as Scripted

import sessiontree
from sessiontree import Image, Message, ToolCall
from sessiontree.adapters.pydantic_ai import TreeConversationStore, tree_key
from sessiontree.errors import InvalidInputError
from tests.provider_rules import problems

TIME = datetime(2026, 1, 1, tzinfo=UTC)
PNG = b"\x89PNG\r\n\x1a\n\xff\xfe\xfd\xfb\xef"


def request(text):
    return pai.ModelRequest([pai.UserPromptPart(text, timestamp=TIME)])


def response(text):
    return pai.ModelResponse([pai.TextPart(text)], timestamp=TIME)


def adder(**options):
    agent = Agent(Scripted(), system_prompt="Be brief.", **options)

    @agent.tool_plain(requires_approval="output_type" in options)
    def add(a: int, b: int) -> int:
        return a + b

    return agent


@pytest.fixture
def store(repo):
    return TreeConversationStore(repo)


@pytest.fixture
async def saved(store, repo):
    """The session of the conversation "c", which has two turns."""
    turns = [request("q1"), response("a1"), request("q2"), response("a2")]
    await store.save(Conversation(messages=turns, conversation_id="c"), scope="ann")
    return await repo.get(tree_key("c"))


async def texts(store, name="c", **options):
    return [message.parts[0].content for message in (await store.load(name, **options)).messages]


async def test_an_agent_runs_tools_restarts_and_forks(path):
    agent = adder()
    async with sessiontree.open(path) as repo:
        first = await agent.run("add", conversation=Conversation(conversation_id="c"))
        await TreeConversationStore(repo).save(first)
    async with sessiontree.open(path) as repo:
        store = TreeConversationStore(repo)
        loaded = await store.load("c")
        assert (loaded.messages, loaded.usage) == (first.all_messages(), first.conversation.usage)
        fork = await store.fork("c", new_conversation_id="f")
        await store.save(await agent.run("left", conversation=loaded))
        await store.save(await agent.run("right", conversation=fork))
        assert [(await texts(store, name, limit=2))[0] for name in "cf"] == ["left", "right"]
        assert (await repo.stats()).messages == 4 + 2 + 2
        assert (await (await repo.get(tree_key("f"))).origin()).key == tree_key("c")


async def test_a_conversation_is_an_ordinary_session(store, repo):
    run = await adder().run("add these", conversation=Conversation(conversation_id="c"))
    await store.save(run)
    session = await repo.get(tree_key("c"))
    question, call, result, _ = (entry.message for entry in await session.history())
    assert (question.role, question.text, call.model) == ("user", "add these", "test")
    assert (call.tool_calls[0].name, result.role, result.tool_results[0].text) == (
        "add",
        "tool",
        "0",
    )
    assert (await session.usage()).input == run.conversation.usage.input_tokens > 0
    assert [hit.session_id for hit in await repo.search("these")] == [session.id]
    context = await session.context()
    assert context.render("anthropic")["system"] == "Be brief."
    for format in ("anthropic", "openai-chat", "openai-responses"):
        assert problems(format, context.render(format)) == []


async def test_a_run_paused_for_approval_resumes_from_the_store(store):
    agent = adder(output_type=[str, DeferredToolRequests])
    paused = await agent.run("add", conversation=Conversation(conversation_id="c"))
    await store.save(paused)
    loaded = await store.load("c")
    assert loaded.deferred_tool_requests == paused.output
    answers = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
    await store.save(await agent.run(conversation=loaded, deferred_tool_results=answers))
    assert (await store.load("c")).deferred_tool_requests is None


async def test_every_kind_of_part_survives_and_reads(store, repo):
    image = pai.BinaryContent(PNG, media_type="image/png")
    calls = [pai.ToolCallPart("t", args, f"c{n}") for n, args in enumerate(['{"a":1}', None, {}])]
    messages = [
        pai.ModelRequest([pai.SystemPromptPart("rules")]),
        request(["see", image, pai.ImageUrl("https://example.com/a.png"), pai.CachePoint()]),
        pai.ModelResponse(
            [pai.ThinkingPart("hm", signature="s", provider_name="anthropic"), *calls]
        ),
        pai.ModelRequest(
            [
                pai.ToolReturnPart("t", ["shot", image], "c0"),
                pai.ToolReturnPart("t", [1, {"kind": "binary"}], "c1", outcome="failed"),
                pai.ToolReturnPart("t", "no", "c2", outcome="denied"),
            ]
        ),
        pai.ModelResponse([pai.CompactionPart("so far"), pai.NativeToolCallPart("web", {})]),
    ]
    await store.save(Conversation(messages=messages, conversation_id="c"))
    codec, loaded = pai.ModelMessagesTypeAdapter, (await store.load("c")).messages
    assert loaded == codec.validate_json(codec.dump_json(messages))
    assert loaded[1].parts[0].content[1].data == loaded[3].parts[0].content[1].data == PNG

    context = await (await repo.get(tree_key("c"))).context()
    _, question, reply, results, summary = context.messages
    assert [m.role for m in context.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert question.parts[1] == Image(b64encode(PNG).decode(), mime_type="image/png")
    assert [call.arguments for call in reply.tool_calls] == [{"a": 1}, {}, {}]
    assert [(r.text, r.outcome) for r in results.tool_results] == [
        ("shot", "success"),
        ('[1,{"kind":"binary"}]', "error"),
        ("no", "denied"),
    ]
    assert summary.text == "so far"
    for format in ("anthropic", "openai-chat", "openai-responses"):
        assert problems(format, context.render(format)) == []


async def test_of_racing_saves_on_two_connections_one_wins_and_the_rest_leave_nothing(saved, path):
    async with sessiontree.open(path) as one, sessiontree.open(path) as other:
        stores = [TreeConversationStore(repo) for repo in (one, other)] * 4
        copies = [await store.load("c") for store in stores]
        for number, copy in enumerate(copies):
            copy.messages.append(request(f"racer {number}"))
        saves = [store.save(copy) for store, copy in zip(stores, copies, strict=True)]
        outcomes = await asyncio.gather(*saves, return_exceptions=True)
        assert [type(outcome) for outcome in outcomes].count(ConversationConflict) == 7
        assert (await one.stats()).entries == 5


async def test_a_record_with_a_missing_head_is_a_conflict_and_stores_nothing(store, repo):
    entry = ConversationEntry(parent_id=None, message=request("q"))
    record = ConversationRecord(conversation_id="c", head_id="gone")
    with pytest.raises(ConversationConflict):
        await store.write_record(record, new_entries=[entry], expected_revision=None)
    assert await repo.sessions() == []
    with pytest.raises(LookupError):
        await store.read_entry(entry.id)


async def test_a_fork_outlives_its_source_whose_own_text_is_erased(store, saved, path):
    await saved.append(Message.user("zebra-secret"))
    await store.fork("c", at=2, new_conversation_id="f")
    await store.delete("c")
    assert await texts(store, "f") == ["q1", "a1"]
    assert not any(b"zebra-secret" in file.read_bytes() for file in path.parent.iterdir())


async def test_the_title_and_metadata_are_the_sessions(store, saved, repo):
    await store.update("c", title="Sums", metadata={"team": "red"})
    assert [info.title for info in await repo.sessions(metadata={"team": "red"})] == ["Sums"]
    with pytest.raises(InvalidInputError, match="reserved"):
        await store.update("c", metadata={"pydantic-ai:scope": "bob"})


async def test_other_sessions_are_not_conversations(store, repo):
    other = await repo.create("c")
    assert [await store.load("c"), await store.load(other.id)] == [None, None]
    assert await store.list_conversations() == []


async def test_messages_added_directly_reach_the_model(store, saved):
    await saved.extend(
        [
            Message.user("look", Image(b64encode(PNG).decode())),
            Message.assistant(ToolCall("c1", "ls", {})),
            Message.tool("c1", "a.txt"),
            Message.assistant("one file"),
        ]
    )
    seen = []
    agent = Agent(FunctionModel(lambda messages, _: seen.extend(messages) or response("ok")))
    await store.save(await agent.run("more", conversation=await store.load("c")))
    assert seen[4].parts[0].content[1].data == PNG
    assert (seen[6].parts[0].tool_name, seen[6].parts[0].content) == ("ls", "a.txt")
    assert (len(await saved.history()), len(await saved.leaves())) == (10, 1)


@pytest.mark.parametrize("change", [lambda s: s.append(Message.user("x")), lambda s: s.truncate(2)])
async def test_a_direct_change_makes_a_loaded_copy_stale(store, saved, change):
    stale = await store.load("c")
    await change(saved)
    with pytest.raises(ConversationConflict):
        await store.save(stale)
    fresh = await store.load("c", scope="ann")
    assert len(fresh.messages) == len(await saved.history())
    assert await store.save(fresh) == []


async def test_a_compaction_outlasts_a_save_and_hides_nothing_from_the_store(store, saved):
    loaded = await store.load("c")
    await saved.compact(lambda prompt: "so far", keep_last=0)
    loaded.messages.append(request("q3"))
    (new,) = await store.save(loaded)
    assert [message.text for message in (await saved.context()).messages] == ["so far", "q3"]
    assert await texts(store) == ["q1", "a1", "q2", "a2", "q3"]
    assert await store.read_entry(new.id) == new


async def test_a_direct_fork_is_a_conversation(store, saved):
    await saved.fork(at=(await saved.history())[1].entry_id, key=tree_key("f"))
    fork = await store.load("f", scope="ann")
    assert (await store.read_record("f")).forked_from == "c"
    fork.messages.append(request("other"))
    await store.save(fork)
    assert await texts(store, "f") == ["q1", "a1", "other"]


async def test_a_branch_that_was_erased_is_no_longer_listed(store, saved):
    await store.branch("c", at=2, expected_revision=(await store.load("c")).revision)
    await saved.delete_branch((await store.read_record("c")).branches[0])
    assert (await store.read_record("c")).branches == []


async def test_redacted_messages_still_load(store, saved, repo):
    await repo.redact((await saved.history())[0].entry_id)
    await repo.redact(text="a2")
    await repo.redact(text="2026-01-01")  # It is in each timestamp.
    assert await texts(store) == ["[redacted]", "a1", "q2", "[redacted]"]


ACTIONS = ["save", "rewrite", "load", "branch", "fork", "update", "list", "delete"]


class Side:
    """One store, with names for the ids that it mints, so that two stores can be compared."""

    def __init__(self, store):
        self.store, self.ids, self.held = store, [], {}

    def named(self, value):
        if isinstance(value, list):
            return [self.named(item) for item in value]
        if isinstance(value, ConversationEntry):
            self.ids += [value.id] * (value.id not in self.ids)
            return self.named([value.id, value.parent_id]), value.message
        if isinstance(value, ConversationRecord | Conversation):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            del fields["revision"]
            fields.pop("updated_at", None)
            return self.named(fields)
        if isinstance(value, dict):
            return {self.named(key): self.named(item) for key, item in value.items()}
        return self.ids.index(value) if value in self.ids else value

    async def step(self, rng):
        store, name, scope = self.store, rng.choice("abc"), rng.choice([None, None, None, "x", "y"])
        held = self.held.get(name) or Conversation(conversation_id=name)
        limit = rng.choice([None, None, -1, 0, 1, 2, 50])
        entry_id = rng.choice([*self.ids, "unknown"])
        place = rng.choice([{"at": rng.randrange(-1, 5)}, {"from_entry": entry_id}, {}])
        match rng.choice([*ACTIONS, "save", "save", "load"]):
            case "save" | "rewrite" as action:
                if action == "rewrite":
                    held = dataclasses.replace(held, messages=held.messages[: rng.randrange(4)])
                    held.new_message_index = None
                held.messages += [request(f"q{rng.random()}"), response("a")][: rng.randrange(3)]
                held.usage.requests += 1
                waiting = DeferredToolRequests(approvals=[pai.ToolCallPart("t", {}, "c")])
                held.deferred_tool_requests = rng.choice([None, waiting])
                self.held[name] = held
                return await store.save(held, scope=scope)
            case "load":
                self.held[name] = await store.load(name, limit=limit, scope=scope)
                return [self.held[name], await store.load_entries(name, limit=limit)]
            case "branch":
                revision = held.revision
                self.held[name] = await store.branch(name, expected_revision=revision, **place)
                return self.held[name]
            case "fork":
                new = rng.choice("abc")
                self.held[new] = await store.fork(
                    name, new_conversation_id=new, scope=scope, **place
                )
                return self.held[new]
            case "update":
                options = {
                    "title": rng.choice([None, "one", "two"]),
                    "metadata": rng.choice([None, {}, {"k": [1]}]),
                    "expected_title": rng.choice([None, "one"]),
                }
                chosen = dict(rng.sample(list(options.items()), rng.randrange(4)))
                return await store.update(name, scope=scope, **chosen)
            case "list":
                return await store.list_conversations(scope=scope, limit=limit)
            case "delete":
                self.held.pop(name, None)
                return await store.delete(name, scope=scope)

    async def outcome(self, seed):
        try:
            result = self.named(await self.step(random.Random(seed)))
        except UserError as error:
            result = type(error)
        return result, self.named(await self.store.list_conversations())


@pytest.mark.parametrize("seed", range(6))
async def test_random_operations_match_the_in_memory_store(repo, seed):
    ours, theirs = Side(TreeConversationStore(repo, scrub=False)), Side(InMemoryConversationStore())
    for step in range(300):
        assert await ours.outcome(f"{seed}:{step}") == await theirs.outcome(f"{seed}:{step}"), step
