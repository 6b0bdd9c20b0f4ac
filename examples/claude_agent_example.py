"""A Claude Agent SDK transcript that is stored, forked and rendered for another provider.

In an app, `query(prompt=..., options=ClaudeAgentOptions(session_store=store))` does the appending.
Here two lines stand in for that, so that the example runs offline.
"""

import asyncio
from uuid import uuid4

from claude_agent_sdk import fork_session_via_store, project_key_for_directory

import sessiontree
from sessiontree.adapters.claude_agent import TreeSessionStore, tree_key


def line(role: str, text: str, parent: str | None) -> dict:
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    return {"type": role, "uuid": str(uuid4()), "parentUuid": parent, "message": message}


async def main() -> None:
    key = {"project_key": project_key_for_directory(), "session_id": str(uuid4())}
    question = line("user", "Name a prime.", None)

    async with sessiontree.open(":memory:") as repo:
        store = TreeSessionStore(repo)
        await store.append(key, [question, line("assistant", "7", question["uuid"])])

        fork = await fork_session_via_store(store, key["session_id"], title="A fork")
        session = await repo.get(tree_key(key | {"session_id": fork.session_id}))
        print((await session.info()).title, (await session.context()).render("openai-chat"))


if __name__ == "__main__":
    asyncio.run(main())
