"""A small tool-using agent for any OpenAI-compatible endpoint, which resumes after any crash.

    export OPENAI_API_KEY=... OPENAI_BASE_URL=...
    python examples/agent.py --model NAME "What is in this folder?"
    python examples/agent.py --model NAME          # finish a turn that was cut off

It needs `pip install openai`. Its tools read the current folder and change nothing.
"""

import argparse
import asyncio
import itertools
from pathlib import Path

from openai import AsyncOpenAI

import sessiontree
from sessiontree import Message, RetryPolicy, ToolCall

PATH_PARAMETER = {
    "type": "object",
    "properties": {"path": {"type": "string"}},
    "required": ["path"],
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "read",
            "description": "Read a file, or list a folder.",
            "parameters": PATH_PARAMETER,
        },
    }
]


def run_tool(call: ToolCall) -> Message:
    try:
        path = Path(call.arguments["path"]).resolve()
        path.relative_to(Path.cwd())
        # Closing a store's file by any other means than SQLite would drop this process's locks.
        if call.name != "read" or ".db" in path.name:
            raise ValueError("not allowed")
        if path.is_dir():
            return Message.tool(call.id, "\n".join(sorted(item.name for item in path.iterdir())))
        return Message.tool(call.id, path.read_text("utf-8"))
    except (KeyError, OSError, TypeError, ValueError) as error:
        return Message.tool(call.id, repr(error), outcome="error")


class Agent:
    def __init__(self, client: AsyncOpenAI, model: str, session: sessiontree.Session) -> None:
        self.client, self.model, self.session = client, model, session

    async def take_turn(self, prompt: str | None) -> None:
        session = self.session
        async with session.turn() as turn:
            if prompt:
                await session.append(Message.user(prompt))
            while await self.has_work():
                # The tools only read, so a call that a crash cut off is simply run again.
                for call in (await session.context()).pending_calls:
                    await session.append(await asyncio.to_thread(run_tool, call))
                await self.with_retries(turn)
                if (await session.context()).pending_calls and not await session.may_continue():
                    raise RuntimeError("the model keeps making the same call")

    async def has_work(self) -> bool:
        last = [entry.message for entry in await self.session.history(limit=1)]
        return any(m.role in ("user", "tool") or m.tool_calls or m.interrupted for m in last)

    async def with_retries(self, turn) -> None:
        for attempt in itertools.count(1):
            try:
                await self.reply()
                return
            except Exception as error:
                if (delay := RetryPolicy().delay(error, attempt)) is None:
                    raise
                await turn.retrying(attempt + 1, str(error), delay)
                await asyncio.sleep(delay)
                await turn.resume()

    async def reply(self) -> None:
        session = self.session
        if (await session.history(limit=1))[0].message.interrupted:
            await session.pop()  # Ask again. The partial reply stays, as a branch.
        await session.compact_if_needed(self.summarize)
        request = await session.render("openai-chat")
        async with (
            session.stream() as reply,
            self.client.chat.completions.stream(
                model=self.model, tools=TOOLS, stream_options={"include_usage": True}, **request
            ) as events,
        ):
            async for event in events:
                if event.type == "content.delta":
                    await reply.write(event.delta)
                    print("".join(filter(is_safe, event.delta)), end="", flush=True)
            await reply.finish(await events.get_final_completion())
        if reply.entry.message.text:
            print()

    async def summarize(self, prompt: str) -> str:
        completion = await self.client.chat.completions.create(
            model=self.model, messages=[{"role": "user", "content": prompt}]
        )
        return completion.choices[0].message.content


def is_safe(character: str) -> bool:
    return character.isprintable() or character in "\n\t"


async def configure(session: sessiontree.Session, model: str, window: int) -> None:
    async with session.transaction() as tx:
        if not await session.history(limit=1):
            tx.append(Message.system("You answer questions about the files in a folder."))
        tx.set_model(model, context_limit=window)
        tx.set_clip(sessiontree.Clip(max_output_bytes=window))  # a quarter of the window


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?")
    parser.add_argument("--model", required=True)
    parser.add_argument("--window", type=int, default=128_000, help="the model's context size")
    parser.add_argument("--db", default="agent.db")
    parser.add_argument("--session", default="default")
    options = parser.parse_args()
    async with sessiontree.open(options.db) as repo, AsyncOpenAI(max_retries=0) as client:
        session = await repo.get_or_create(options.session)
        await configure(session, options.model, options.window)
        await Agent(client, options.model, session).take_turn(options.prompt)


if __name__ == "__main__":
    asyncio.run(main())
