"""Store, branch, fork, truncate and compact a conversation. It needs no key and no network.

python examples/quickstart.py [FILE]
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

import sessiontree
from sessiontree import Message, ToolCall


def summarize(prompt: str) -> str:
    """Stands in for a model, to which a real app would send `prompt`."""
    return "test_total failed because of float rounding. The user chose Decimal."


async def converse(file: Path) -> str:
    async with sessiontree.open(file) as repo:
        session = await repo.create(title="Fix the invoice test")
        *_, failure = await session.extend(
            [
                Message.system("You are a careful coding assistant."),
                Message.user("Why does test_total fail?"),
                Message.assistant(ToolCall("call_1", "run", {"command": "pytest -k total"})),
                Message.tool("call_1", "assert 0.30000000000000004 == 0.3"),
            ]
        )
        await session.append(Message.assistant("Just delete the test."))

        # Ask again. The first answer stays, as a branch. Provider JSON is stored as it is.
        await session.branch(failure.entry_id)
        await session.extend(
            [
                {"role": "assistant", "content": "Floats round. Use Decimal or whole cents."},
                {"role": "user", "content": "Decimal, please."},
                {"role": "assistant", "content": "Done: total() now sums Decimals."},
                {"role": "user", "content": "Now add VAT."},
            ],
            format="openai-chat",
        )

        # A fork copies nothing, and a transaction commits whole or not at all.
        fork = await session.fork(title="Try whole cents")
        async with fork.transaction() as tx:
            tx.truncate(5)
            tx.append(Message.user("Whole cents, please."))

        print_context("Before compaction", await session.context())
        await session.compact(summarize, keep_last=1)
        print_context("After compaction", await session.context())
        print_context("The fork", await fork.context())
        print("The tree\n" + await session.run(draw_tree))
        return session.id


def print_context(title: str, context: sessiontree.Context) -> None:
    print(f"{title}: generation {context.generation}, about {context.tokens} tokens")
    for message in context.messages:
        print(f"  {describe(message)}")
    print()


def describe(message: Message) -> str:
    calls = [f"{call.name}({call.arguments})" for call in message.tool_calls]
    results = [result.text for result in message.tool_results]
    speaker = "summary" if message.kind == "summary" else message.role
    return " ".join(f"{speaker}: {message.text} {' '.join(calls + results)}".split())


def draw_tree(session: sessiontree.Session[sessiontree.Sync]) -> str:
    def lines(parent_id: str | None, indent: str):
        children = session.children(parent_id)
        for child in children:
            first, rest = ("+- ", "|  " if child != children[-1] else "   ")
            if len(children) == 1:
                first = rest = ""
            yield f"{indent}{first}{describe(child.message)}"
            yield from lines(child.entry_id, indent + rest)

    return "\n".join(lines(None, "  "))


def fingerprint(file: Path, session_id: str) -> str:
    with sessiontree.open_sync(file) as repo:
        session = repo.get(session_id)
        return ascii((draw_tree(session), session.context().render("anthropic")))


def main(file: Path) -> None:
    session_id = asyncio.run(converse(file))
    elsewhere = subprocess.check_output([sys.executable, __file__, file, session_id], text=True)
    if elsewhere.strip() != fingerprint(file, session_id):
        sys.exit("Another process read something else.")
    print("\nAnother process reads the same tree and builds the same request.")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(fingerprint(Path(sys.argv[1]), sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(folder, "chat.db"))
