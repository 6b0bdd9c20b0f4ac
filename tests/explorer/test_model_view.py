"""What the model sees: the page must say what `session.context()` says."""

import random
import shlex
from contextlib import suppress
from importlib.resources import files

import pytest
from playwright.async_api import expect

from sessiontree import Clip, Message, PrunePolicy, Reasoning, ToolCall, Usage, errors
from sessiontree.explorer import contexts
from tests.explorer.pages import data_of, texts, tool_use, whole_html
from tests.support import said

pytestmark = pytest.mark.asyncio(loop_scope="module")

PRUNE_ALL = PrunePolicy(keep_turns=0, keep_tokens=0, min_freed_tokens=0, placeholder="[gone]")


@pytest.fixture
def worked(sync_session):
    session = sync_session
    session.set_model("small", input_limit=2000)
    session.extend([Message.system("Be brief."), *said("old question " * 200, "old answer")])
    session.extend([*said("Read it."), *tool_use("a", "long output " * 100)])
    session.compact(lambda _: "The story so far.", keep_last=3)
    session.prune(PRUNE_ALL)
    session.extend([tool_use("lost", "")[0], *said("Hello?")])
    return session


async def rows_of(page, figure):
    await page.locator(f".figure.{figure}").click()
    return [text[:22] for text in await texts(page, ".item > summary .gist")]


async def test_it_shows_the_summary_and_what_became_of_each_message(view, worked):
    page = await view(worked)
    await page.get_by_role("button", name="What the model sees").click()
    assert await texts(page, ".total b") == [str(worked.context().tokens)]
    await expect(page.locator(".total")).to_contain_text("of 2K · window 1")
    assert await texts(page, ".summary .prose") == ["The story so far."]
    assert await rows_of(page, "kept") == ["Be brief.", "Read it.", "read a.txt", "[gone]"]
    assert await rows_of(page, "compacted") == ["old question old quest", "old answer"]
    assert await rows_of(page, "pruned") == ["[gone]"]
    assert await rows_of(page, "repaired") == ["read lost.txt"]
    await expect(page.locator(".repair")).to_contain_text("outcome unknown")


async def test_a_pruned_output_leads_to_its_original(view, worked):
    page = await view(worked, "#view=model")
    await page.locator(".item", has_text="[gone]").click()
    await page.get_by_text("See the original").click()
    await expect(page.locator(".answer")).to_contain_text("long output")


async def test_the_chart_drops_at_a_compaction_and_goes_back_in_time(view, worked):
    page = await view(worked, "#view=model")
    points = (await page.locator(".plot polyline").get_attribute("points")).split()
    place = await page.locator(".drop").evaluate("drop => parseFloat(drop.style.left) * 10")
    before, after = (y for x, y in (map(float, p.split(",")) for p in points) if abs(x - place) < 1)
    assert after > before  # Down the page is fewer tokens.

    path, box = worked.path(), await page.locator(".plot").bounding_box()
    await page.mouse.click(box["x"] + box["width"] * 3 / len(path), box["y"] + 5)
    assert await texts(page, ".total b") == [str(worked.context(at=path[2].entry_id).tokens)]
    await expect(page.locator(".figure.compacted")).to_be_disabled()


async def test_a_fork_has_its_own_exclusions(view, sync_session):
    secret, _ = sync_session.extend(said("secret", "noted"))
    sync_session.fork(title="Without").exclude(secret.entry_id)
    page = await view(sync_session, "#view=model")
    assert await rows_of(page, "sent") == ["secret", "noted"]
    await page.locator(".stop.fork").click()
    assert await rows_of(page, "sent") == ["noted"]
    assert await rows_of(page, "excluded") == ["secret"]


async def test_a_cap_is_applied_at_the_leaf_and_owned_up_to_elsewhere(
    view, sync_session, monkeypatch
):
    monkeypatch.setattr(contexts, "_CAP_WORK", 0)
    sync_session.set_clip(Clip(max_messages=2))
    sync_session.extend(said("a", "b", "c", "d"))
    page = await view(sync_session, "#view=model")
    assert await rows_of(page, "sent") == ["c", "d"]
    assert await rows_of(page, "capped") == ["a", "b"]
    await page.keyboard.press("k")
    await expect(page.locator(".caption")).to_contain_text("before the cap")


def grow(sessions, rng):
    """One random change to one of the sessions."""
    session = rng.choice(sessions)
    ids = [node.entry_id for node in session.outline()]
    text, call_id = "word " * rng.randrange(1, 60), rng.choice("abcdef")
    usage = rng.choice([None, Usage(rng.randrange(1, 900), 5)])
    thought = Reasoning(encrypted="x" * 160, provider="openai")
    replies = [(text,), (ToolCall(call_id, "run", {}),), (thought,), (thought, text), ()]
    messages = [
        *(Message.assistant(*parts, usage=usage) for parts in replies),
        *[Message.user(text), Message.tool(call_id, text)] * 2,
        Message.system(text),
    ]
    caps = [None, Clip(max_output_bytes=80), Clip(max_messages=3), Clip(max_request_bytes=900)]
    changes = [
        *[lambda: session.extend(rng.choices(messages, k=rng.randrange(1, 4)))] * 8,
        *[lambda: session.branch(rng.choice(ids))] * 2,
        lambda: session.extend(tool_use(call_id, text)),
        lambda: sessions.append(session.fork(at=rng.choice(ids))),
        lambda: session.compact(lambda _: "summary", keep_last=rng.randrange(4)),
        lambda: session.start_window(said("made", "elsewhere"), keep_last=1),
        lambda: session.prune(PRUNE_ALL),
        lambda: session.pin(rng.choice(ids)),
        lambda: session.exclude(rng.choice(ids), rng.random() < 0.8),
        lambda: session.add_facts(text),
        lambda: session.set_clip(rng.choice(caps)),
        lambda: session.set_model("model", input_limit=rng.randrange(500, 900)),
        lambda: session.append_custom({"n": 1}),
        session.adopt_repairs,
    ]
    with suppress(errors.InvalidInputError):  # Not every entry can be pinned.
        rng.choice(changes)()


# The page's module keeps its names to itself, so its unpacking is run again on its data.
UNPACK = """source => new Function(source + `
    return nodes.filter(node => node !== root && node.kind !== "fork").map(node => {
      const { tokens, limit, items, repairs } = contextAt(node);
      return {
        id: node.id, session: page.sessions.indexOf(node.session), tokens, limit,
        items: items.map(({ node, origin = "entry", tokens, pruned = false, pinned = false }) =>
          [nodes[node].id, origin, tokens, pruned, pinned]),
        repairs: repairs.map(([kind, index, call]) => [kind, nodes[index].id, call]),
      };
    });`)()"""


@pytest.mark.parametrize("seed", range(8))
async def test_every_entry_of_a_random_tree_has_the_librarys_context(browser, sync_repo, seed):
    rng, sessions = random.Random(seed), [sync_repo.create()]
    sessions[0].append(Message.user("Start."))
    for _ in range(90):
        grow(sessions, rng)
    html = whole_html(sessions[0])
    page = await browser.new_page(bypass_csp=True)
    await page.set_content(html)
    script = files("sessiontree.explorer") / "script"
    source = "".join((script / f"{name}.js").read_text("utf-8") for name in ("dom", "tree", "sent"))
    unpacked = await page.evaluate(UNPACK, source)
    await page.close()

    assert {at["id"] for at in unpacked} == {n.entry_id for s in sessions for n in s.outline()}
    ids = [shlex.split(thread["fork_command"])[4] for thread in data_of(html)["sessions"]]
    for at in unpacked:
        context = sync_repo.get(ids[at["session"]]).context(at=at["id"])
        items = [[i.entry_id, i.origin, i.tokens, i.pruned, i.pinned] for i in context.items]
        assert (at["tokens"], at["limit"], at["items"]) == (
            context.tokens,
            context.token_limit,
            items,
        )
        repairs = [(repair.kind, repair.entry_id, repair.call_id) for repair in context.repairs()]
        assert set(map(tuple, at["repairs"])) == set(repairs)
