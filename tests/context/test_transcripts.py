"""Real conversations, where they are at hand."""

import json

import pytest

from tests.context.paths import FORMATS, sent


def response_items(file):
    records = map(json.loads, file.read_text("utf-8").splitlines())
    return [record["payload"] for record in records if record.get("type") == "response_item"]


@pytest.mark.parametrize(
    "name", ["v0.118-parent-midturn-compaction", "v0.146-shape-catalogue", "v0.93-images"]
)
async def test_codex_items_come_back_equal_and_render_for_every_provider(
    session, transcripts, name
):
    items = response_items(transcripts / "codex" / f"{name}.jsonl")
    await session.extend(items, format="openai-responses")
    context = await session.context()
    assert context.as_stored("openai-responses") == items
    assert all(sent(context, format) for format in FORMATS)
    if "catalogue" not in name:
        signed = [i for i in items if i["type"] != "reasoning" or i.get("encrypted_content")]
        assert sent(context, "openai-responses") == signed


async def test_recorded_requests_render_for_every_provider(repo, transcripts):
    files = sorted((transcripts / "plain").glob("*.json"))
    assert files
    for file in files:
        format = "anthropic" if file.name.startswith("anthropic") else "openai-chat"
        messages, session = json.loads(file.read_text("utf-8"))["messages"], await repo.create()
        await session.extend(messages, format=format)
        context = await session.context()
        assert all(sent(context, other) for other in FORMATS)
        assert sent(context, format) == [m for m in messages if m["content"] != ""], file.name
