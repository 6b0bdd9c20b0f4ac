"""The tree, the transcript and the ways to move through them, in a browser."""

import shlex

import pytest
from playwright.async_api import expect

from sessiontree import Message, Reasoning, ToolCall
from sessiontree.importers import import_paths
from tests.explorer.pages import PIXEL, choose, clipboard, primes, texts, tool_use
from tests.support import said

pytestmark = pytest.mark.asyncio(loop_scope="module")

CURRENT = ["Name a prime.", "seven", "Another?", "eleven"]
WRONG = ["Name a prime.", "nine", "Sure?", "No, sorry."]


@pytest.fixture
def tree(sync_repo):
    return primes(sync_repo)


async def test_it_opens_at_the_current_leaf(view, tree):
    page = await view(tree.session)
    assert await texts(page) == CURRENT
    assert await texts(page, ".selected .prose") == ["eleven"]
    assert await texts(page, ".stop:has(.badge.current) .gist") == ["eleven"]
    assert await texts(page, "#totals") == ["10 messages · 4 branches · 1 fork"]


async def test_choosing_a_node_shows_its_branch(view, tree):
    page = await view(tree.session)
    await choose(page, "wrong")
    assert await texts(page) == WRONG
    assert await texts(page, ".stop.a .gist") == WRONG


async def test_forks_of_forks_are_in_the_tree(view, tree):
    tree.fork.fork(title="Deeper").append(Message.user("Any other?"))
    page = await view(tree.session)
    await choose(page, "Any other?")
    assert await texts(page) == ["Name a prime.", "seven", "An even one?", "two", "Any other?"]
    assert await texts(page, ".event.fork b") == ["Even ones", "Deeper"]


async def test_arrows_move_between_siblings(view, tree):
    page = await view(tree.session)
    pager = page.locator(".pager").first
    await expect(pager).to_contain_text("2 of 3")
    await pager.get_by_label("Next sibling").click()
    assert await texts(page) == ["Name a prime.", "thirteen"]
    await expect(pager).to_contain_text("3 of 3")
    await expect(pager.get_by_label("Next sibling")).to_be_disabled()


async def test_a_straight_run_is_folded_until_it_is_chosen(view, sync_session):
    sync_session.extend([*said("Go."), *tool_use("a", "A"), *tool_use("b", "B"), *said("Stop.")])
    page = await view(sync_session)
    assert await texts(page, ".stop") == ["Go.", "4 messages", "Stop.\ncurrent"]
    await choose(page, "4 messages")
    await expect(page.locator(".stop")).to_have_count(6)


async def test_compactions_are_marked_with_their_generation(view, sync_session):
    for summary in ("First summary", "Second summary"):
        sync_session.extend(said("question " * 50, "answer " * 50))
        sync_session.compact(lambda _, summary=summary: summary, keep_last=1)
    page = await view(sync_session)
    assert await texts(page, ".stop.compaction .gist") == ["Window 1", "Window 2"]
    await page.get_by_text("Compacted into window 2").click()
    await expect(page.locator(".compaction .prose")).to_have_text("Second summary")


async def test_what_was_truncated_is_one_click_away(view, sync_session):
    sync_session.extend(said("a", "b", "c"))
    sync_session.truncate(1)
    page = await view(sync_session)
    assert await texts(page) == ["a"]
    await page.get_by_text("Show 2 later entries").click()
    assert await texts(page) == ["a", "b", "c"]


async def test_markdown_code_and_images_are_rendered(view, sync_session):
    text = "**bold**\n\n```python\nreturn 1 < 2\n```\n\n| n |\n|--:|\n| 7 |"
    sync_session.append(Message.assistant(text, PIXEL))
    page = await view(sync_session)
    assert await texts(page, ".prose strong, .prose pre .k") == ["bold", "return"]
    assert await texts(page, ".prose pre") == ["return 1 < 2"]
    await expect(page.locator("td")).to_have_css("text-align", "right")
    await expect(page.locator("main img")).to_have_js_property("naturalWidth", 1)


async def test_each_result_is_folded_into_its_own_call(view, sync_session):
    calls = [ToolCall(name, name, {"n": 1}) for name in ("first", "second", "third")]
    results = Message.tool("second", "it broke", outcome="error"), Message.tool("first", "*fine*")
    sync_session.extend([Message.assistant(*calls), *results, Message.user("And?")])
    page = await view(sync_session)
    assert await texts(page, ".call .badge") == ["error", "no result"]
    await expect(page.locator("main").get_by_text("fine")).to_have_count(0)
    await page.locator(".call summary").first.click()
    await expect(page.locator(".call").first.locator(".answer")).to_have_text("*fine*")


async def test_reasoning_is_folded(view, sync_session):
    sync_session.append(Message.assistant(Reasoning("Let me think."), "Yes."))
    page = await view(sync_session)
    assert await texts(page) == ["Yes."]
    await page.keyboard.press("o")
    await expect(page.locator("main .prose")).to_have_text(["Let me think.", "Yes."])


async def test_two_branches_are_compared_from_where_they_part(view, tree):
    page = await view(tree.session)
    await page.locator(".pager").first.get_by_text("Compare").click()
    assert await texts(page, ".side.a .prose") == CURRENT[1:]
    assert await texts(page, ".side.b .prose") == WRONG[1:]
    await choose(page, "Even ones")
    assert await texts(page, ".side .prose") == ["Another?", "eleven", "An even one?", "two"]
    await expect(page.locator(".parting")).to_contain_text("seven")
    await page.get_by_label("Swap sides").click()
    await page.reload()
    assert await texts(page, ".side .prose") == ["An even one?", "two", "Another?", "eleven"]


async def test_a_comparison_of_long_branches_opens_where_they_part(view, sync_session):
    question = sync_session.append(Message.user("Count."))
    for side in ("old", "new"):
        sync_session.branch(question.entry_id)
        sync_session.extend([Message.user(f"{side} {number}.") for number in range(40)])
    page = await view(sync_session)
    await page.keyboard.press("c")
    await expect(page.locator(".side.a").get_by_text("new 0.")).to_be_in_viewport()
    await expect(page.locator(".side.b").get_by_text("old 0.")).to_be_in_viewport()


async def test_find_goes_to_matches_on_other_branches(view, tree):
    page = await view(tree.session)
    await page.keyboard.type("/SORRY.")
    await page.locator(".hit", has_text="other branch").click()
    assert await texts(page) == WRONG
    marked = await page.evaluate("[...CSS.highlights.get('match')].map(String)")
    assert marked == ["sorry.", "sorry."]
    await page.keyboard.press("Escape")
    await expect(page.locator("#map")).to_be_visible()


async def test_find_opens_a_huge_output_at_the_match(view, sync_session):
    output = "hay\n" * 300_000 + "a (needle)\n" + "hay\n" * 300_000
    sync_session.extend([*tool_use("c", output), *said("Done?")])
    page = await view(sync_session)
    await page.keyboard.type("/(needle\n")
    shown = await page.locator(".answer pre").inner_text()
    assert "needle" in shown
    assert len(shown) < 50_000
    seen = "const {x, y} = [...CSS.highlights.get('match')].at(-1).getBoundingClientRect();"
    assert await page.evaluate(seen + "document.elementFromPoint(x + 2, y + 2).tagName") == "PRE"


async def test_keys_move_along_and_across_branches(view, tree):
    page = await view(tree.session)
    moves = [
        ("Home", "Name a prime."),
        ("j", "seven"),
        ("ArrowLeft", "nine"),
        ("End", "No, sorry."),
    ]
    for key, expected in [*moves, ("ArrowUp", "Sure?"), (".", "eleven")]:
        await page.keyboard.press(key)
        assert await texts(page, ".selected .prose") == [expected]


async def test_a_copied_link_leads_back_to_its_entry(view, tree):
    tree.session.append(Message.user("Odd id."), parent=tree.nine.entry_id, entry_id="a&b #c=%")
    tree.session.branch(tree.leaf.entry_id)
    page = await view(tree.session)
    await choose(page, "Odd id.")
    await page.get_by_role("button", name="Link").click()
    link = await clipboard(page)
    await page.goto("about:blank")
    await page.goto(link)
    assert await texts(page, ".selected .prose") == ["Odd id."]


async def test_a_link_to_a_missing_entry_says_so(view, tree):
    page = await view(tree.session, "#entry=gone&view=constructor")
    await expect(page.locator("#toast")).to_contain_text("not in this page")
    assert await texts(page) == CURRENT


async def test_the_fork_command_names_the_session_that_has_the_entry(view, tree, path):
    entry = tree.fork.append(Message.user("Quoted."), entry_id="it's $(here)")
    page = await view(tree.session)
    await choose(page, "Quoted.")
    await page.keyboard.press("f")
    words = ["sessiontree", "--db", str(path), "fork", tree.fork.id, "--at", entry.entry_id]
    assert shlex.split(await clipboard(page)) == words


async def test_the_theme_follows_the_system_and_can_be_switched(view, tree):
    page = await view(tree.session, color_scheme="dark")
    await expect(page.locator("body")).not_to_have_css("background-color", "rgb(255, 255, 255)")
    await page.get_by_label("Switch between light and dark").click()
    await expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


async def test_a_narrow_window_keeps_the_tree_behind_a_button(view, tree):
    page = await view(tree.session)
    await page.set_viewport_size({"width": 360, "height": 640})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    await page.get_by_label("Show the tree").click()
    await choose(page, "thirteen")
    await expect(page.locator("#map")).to_be_hidden()
    assert await texts(page) == ["Name a prime.", "thirteen"]


async def test_the_overview_of_many_branches_chooses_one(view, sync_session):
    question = sync_session.append(Message.user("Count."))
    for n in range(50):
        sync_session.append(Message.assistant(f"number {n}"), parent=question.entry_id)
    page = await view(sync_session)
    box = await page.locator("#overview svg").bounding_box()
    await page.mouse.click(box["x"] + box["width"], box["y"] + box["height"] + 3)
    assert await texts(page) == ["Count.", "number 48"]


async def test_scrolling_a_long_branch_misses_nothing_and_keeps_the_page_small(view, sync_session):
    sync_session.extend(said(*map(str, range(700))))
    page = await view(sync_session)
    seen = set()
    while "0" not in seen:
        await page.eval_on_selector(
            "main .scroller", "s => { s.scrollTop = 0; return new Promise(requestAnimationFrame) }"
        )
        seen.update(shown := await texts(page))
        assert len(shown) <= 400
    assert len(seen) == 700


async def test_an_empty_session_has_every_view(view, sync_session):
    page = await view(sync_session)
    for key, words in (("c", "Nothing to compare"), ("m", "At the start"), ("t", "No messages")):
        await page.keyboard.press(key)
        await expect(page.locator("main")).to_contain_text(words)


async def test_a_shared_page_is_one_branch_to_read(view, tree):
    page = await view(tree.session, shared=True)
    for key in "cmfh":
        await page.keyboard.press(key)
    assert await texts(page) == CURRENT
    await expect(page.locator(".pager, .command, #views:visible")).to_have_count(0)


async def test_every_real_transcript_opens_in_every_view(view, sync_repo, transcripts):
    import_paths(sync_repo, sorted(transcripts.glob("*/*")))
    records = sync_repo.sessions()
    assert len(records) > 20
    for record in records:
        session = sync_repo.get(record.id)
        page = await view(session, "#view=model")
        assert await texts(page, ".total b") == [f"{session.context().tokens:,}"]
        await page.keyboard.type("ct")
