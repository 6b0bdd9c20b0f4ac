"""A Pydantic AI agent whose conversation forks. A test model keeps it offline."""

import asyncio
import os

from pydantic_ai import Agent
from pydantic_ai.conversation import Conversation
from pydantic_ai.models.test import TestModel

import sessiontree
from sessiontree.adapters.pydantic_ai import TreeConversationStore, tree_key


def add(a: int, b: int) -> int:
    return a + b


async def main() -> None:
    os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
    agent = Agent(TestModel(custom_output_text="Done."), tools=[add])

    async with sessiontree.open(":memory:") as repo:
        store = TreeConversationStore(repo)
        conversation = await store.load("sums") or Conversation(conversation_id="sums")
        await store.save(await agent.run("Add two numbers.", conversation=conversation))

        fork = await store.fork("sums", new_conversation_id="fork")
        await store.save(await agent.run("Now square it.", conversation=fork))

        for name in ("sums", "fork"):
            session = await repo.get(tree_key(name))
            print(name, [entry.message.role for entry in await session.history()])


if __name__ == "__main__":
    asyncio.run(main())
