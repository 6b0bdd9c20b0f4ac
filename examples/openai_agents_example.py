"""An OpenAI Agents SDK agent whose conversation forks. A scripted model keeps it offline."""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

import sessiontree
from sessiontree.adapters.openai_agents import TreeSession


@function_tool
def add(a: int, b: int) -> int:
    return a + b


async def main() -> None:
    set_tracing_disabled(True)
    replies = [
        [function_call("add", {"a": 1, "b": 2}, call_id="call_1")],
        [assistant_message("3")],
        [assistant_message("6")],
        [assistant_message("9")],
    ]
    agent = Agent("Calculator", tools=[add], model=ScriptedModel(replies))

    async with sessiontree.open(":memory:") as repo:
        session = await repo.get_or_create("sums")
        await Runner.run(agent, "What is 1 + 2?", session=TreeSession(session))

        fork = await session.fork()
        await Runner.run(agent, "Double it.", session=TreeSession(session))
        await Runner.run(agent, "Square it.", session=TreeSession(fork))

        for name, each in (("original", session), ("fork", fork)):
            print(name, [entry.message.text for entry in await each.history(limit=3)])


if __name__ == "__main__":
    asyncio.run(main())
