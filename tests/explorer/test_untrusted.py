"""Stored text stays text. The `view` fixture also fails a test on any request or blocked load."""

import pytest
from playwright.async_api import expect

from sessiontree import (
    Activity,
    Attachment,
    ControlSignal,
    File,
    Image,
    Message,
    PrunePolicy,
    Reasoning,
    ToolCall,
)
from tests.explorer.pages import PIXEL, texts

pytestmark = pytest.mark.asyncio(loop_scope="module")

HOSTILE = (
    "\"'></title></script><!--<script><img class=evil src=evil.png onerror=console.log(1)>"
    "<script class=evil>console.log(2)</script>{{ 7 * 7 }}\u2028\0"
)


def fill_every_field(repo):
    text = HOSTILE
    session = repo.create(text, title=text, tags=[text], metadata={text: text}, agent=text)
    session.set_model(text)
    media = [
        Image(text, mime_type=text, name=text),
        Image(source=text, name=text),
        Image(PIXEL.data, mime_type="image/png", name=text),
        File(text, mime_type="text/html", name=text),
        Attachment(text, text, text),
    ]
    markdown = f"{text}\n\n```{text}\n{text}\n```\n\n```html\n{text}\n```\n\n![{text}](<{text}>)"
    first = session.append(Message.user(markdown, *media, name=text), entry_id=text)
    details = {"model": text, "activity": Activity(text, text), "control": ControlSignal(text)}
    call = ToolCall(text, text, {text: text})
    session.append(Message.assistant(Reasoning(text), call, **details))
    session.append(Message.tool(text, text * 20, *media))
    session.append({"role": "assistant", "content": [{"type": text}]}, format="anthropic")
    session.append_custom({text: text})
    session.prune(PrunePolicy(keep_turns=0, keep_tokens=0, min_freed_tokens=0, placeholder=text))
    session.set_summary(text)
    session.add_facts(text)
    session.label(first.entry_id, text)
    session.fork(at=first.entry_id, title=f"{text}!").append(Message.user(text))
    return session


@pytest.mark.parametrize("shared", [False, True])
async def test_markup_in_any_field_stays_text(view, sync_repo, shared):
    page = await view(fill_every_field(sync_repo), shared=shared)
    for keys in ("t", "c", "m", "/evil\n"):
        await page.keyboard.type(keys)
        while await page.locator("details:not([open])").count():
            await page.eval_on_selector_all("details", "all => all.forEach(d => d.unfold())")
        await expect(page.locator("main")).to_contain_text("<script class=evil>")
        await expect(page.locator(".evil, [onerror]")).to_have_count(0)
    await expect(page.locator("script")).to_have_count(2)
    await expect(page.locator("h1")).to_contain_text("</script>{{ 7 * 7 }}")
    assert "</title>" in await page.title()


@pytest.mark.parametrize(
    "markdown",
    [
        "[a](javascript:console.log(1)) [b](JaVaScRiPt&colon;console.log(1)) <javascript:x>",
        "[a](data:text/html,hello) [b](file:///notes.txt) [c](notes.txt) [d](//example.invalid)",
        "![a](data:image/svg+xml,hello) ![b](picture.png)\n\n[c]: javascript:x\n\n[c]",
    ],
)
async def test_only_web_links_become_links(view, sync_session, markdown):
    sync_session.append(Message.assistant(markdown))
    page = await view(sync_session)
    await expect(page.locator("main").locator("a, img")).to_have_count(0)
    await expect(page.locator(".prose")).to_contain_text("[a](")


async def test_a_remote_image_is_named_and_not_loaded(view, sync_session):
    url = "https://example.invalid/cat.png"
    sync_session.append(Message.assistant(f"![a cat]({url})", Image(source=url)))
    page = await view(sync_session)
    await expect(page.locator("img")).to_have_count(0)
    await expect(page.get_by_role("link", name="a cat")).to_have_attribute("href", url)
    assert await texts(page, ".file span") == [url]


async def test_the_policy_would_stop_markup_that_got_through(view, sync_session):
    page = await view(sync_session)
    blocked = await page.evaluate("""() => new Promise(done => {
        document.addEventListener("securitypolicyviolation", e => done(e.effectiveDirective));
        document.body.append(Object.assign(new Image(), { src: "missing.png" }));
    })""")
    assert blocked == "img-src"
    with pytest.raises(Exception, match="TrustedHTML"):
        await page.evaluate("document.body.innerHTML = '<b>text</b>'")
    await page.close()
    assert view.trouble
    view.trouble.clear()
