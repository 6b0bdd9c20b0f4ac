"""Real headless Chromium. A page that logs an error or makes a request fails its test."""

import os
import shutil
from itertools import count

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright

from sessiontree.explorer import write_branch, write_explorer

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("no browser is installed: the explorer's tests need Chromium on PATH")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest_asyncio.fixture(loop_scope="module")
async def view(browser, sync_repo, tmp_path):
    """`await view(session)` writes the session's page and opens it."""
    permissions = ["clipboard-read", "clipboard-write"]
    context = await browser.new_context(permissions=permissions, offline=True)
    context.set_default_timeout(20_000)
    written, trouble, numbers = [], [], count()
    context.on("request", lambda r: r.url.split("#")[0] in written or trouble.append(r.url))
    context.on("console", lambda message: trouble.append(message.text))
    context.on("weberror", lambda error: trouble.append(error.error.stack))

    page = await context.new_page()

    async def open_page(session, fragment="", *, shared=False, **options):
        file = tmp_path / f"{next(numbers)}.html"
        if shared:
            write_branch(session, file)
        else:
            write_explorer(sync_repo, session, file)
        written.append(file.as_uri())
        await page.emulate_media(**options)
        await page.goto(file.as_uri() + fragment)
        return page

    open_page.trouble = trouble
    yield open_page
    await context.close()
    assert trouble == []
