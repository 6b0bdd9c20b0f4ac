"""examples/agent.py, on the official SDK."""

import os
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from examples import agent
from tests.support import wait_until


def start(path, *prompt):
    command = [sys.executable, agent.__file__, "--model", "m", "--db", path, *prompt]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(path, *prompt):
    with start(path, *prompt) as child:
        output, _ = child.communicate(timeout=120)
    assert child.returncode == 0
    return output


def roles(session):
    return [entry.message.role for entry in session.history()]


@pytest.fixture
async def bot(provider, session):
    await agent.configure(session, "m", 8000)
    async with openai.AsyncOpenAI(max_retries=0) as client:
        yield agent.Agent(client, "m", session)


def test_the_provider_rejects_an_unanswered_call(provider):
    call = {"id": "c", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "user", "content": "Hi"}]
    with openai.OpenAI() as client, pytest.raises(openai.BadRequestError, match="unanswered"):
        client.chat.completions.create(model="m", messages=messages)
    provider.rejected.clear()


def test_killed_in_mid_stream_it_resumes(provider, path, sync_repo):
    provider.faults = ["hang"]
    session = sync_repo.create("default")
    with start(path, "Is it fine?") as child:
        wait_until(lambda: [draft.text for draft in session.drafts()] == ["The file "])
        child.kill()
    assert session.history()[-1].message.interrupted
    assert finish(path) == "The file is fine.\n"
    assert roles(session) == ["system", "user", "assistant", "tool", "assistant"]
    assert [leaf.message.text for leaf in session.leaves()] == ["The file ", "The file is fine."]


@pytest.mark.skipif(os.name != "posix", reason="a named pipe holds the tool up")
@pytest.mark.parametrize("prompt", [(), ("Never mind.",)])
def test_killed_in_mid_call_it_resumes(provider, path, sync_repo, prompt):
    provider.file = "pipe"
    os.mkfifo("pipe")
    session = sync_repo.create("default")
    with start(path, "Is it fine?") as child:
        wait_until(lambda: session.context().pending_calls)
        child.kill()
    Path("pipe").unlink()
    Path("pipe").write_text("at last")
    assert finish(path, *prompt) == "The file is fine.\n"
    first_result = provider.accepted[1]["messages"][3]["content"]
    assert ("unknown" if prompt else "at last") in first_result


async def test_it_retries_an_overload_and_a_dropped_stream(provider, bot, monkeypatch):
    policy = agent.RetryPolicy(first_delay=0)
    monkeypatch.setattr(agent, "RetryPolicy", lambda: policy)
    provider.faults = [529, "drop"]
    await bot.take_turn("Is it fine?")
    last = (await bot.session.history())[-1].message
    assert (last.text, last.model, last.usage.output) == ("The file is fine.", "m", 20)
    assert len(provider.accepted) == 4


async def test_it_stops_a_model_that_repeats_one_call(provider, bot):
    provider.always_calls = True
    with pytest.raises(RuntimeError, match="same call"):
        await bot.take_turn("Is it fine?")
    assert len(provider.accepted) == 3


async def test_500_turns_in_8000_tokens_never_overflow_or_loop(provider, bot):
    provider.window = 8000
    for turn in range(500):
        provider.file = f"{turn % 2}.txt"
        Path(provider.file).write_text("a line of notes\n" * (5000 if turn % 50 == 7 else 30))
        await bot.take_turn(f"Question {turn}: " + "is it fine? " * 20)
    assert len(provider.accepted) == 1000
    assert len(await bot.session.history()) == 1 + 4 * 500
    assert 10 < (await bot.session.context()).generation <= provider.summaries < 150
