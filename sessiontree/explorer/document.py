"""Puts a page's data, script and style into one HTML file."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

import jinja2
import msgspec

from sessiontree.explorer.page import Page
from sessiontree.exporters.files import Destination, writing_to

# Joined in this order into one module, so each script can use what the others declare.
_SCRIPTS = """
    dom tree sent parts entries scroller transcript compare chart model
    layout map overview find footer app
"""
_STYLES = "theme shell map entries prose model"


def write(page: Page, file: Destination, store: Path | None) -> None:
    html = _html(page).encode()
    with writing_to(file, store) as opened:
        opened.write(html)


def _html(page: Page) -> str:
    script = "\n".join(_asset(f"script/{name}.js") for name in _SCRIPTS.split())
    style = "\n".join(_asset(f"style/{name}.css") for name in _STYLES.split())
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        title=page.title,
        shared=page.shared,
        # With no "<" in it, the data cannot end its element.
        data=msgspec.json.encode(page).replace(b"<", rb"\u003c").decode(),
        script=script,
        script_hash=_hash(script),
        style=style,
        style_hash=_hash(style),
    )


def _asset(name: str) -> str:
    return files("sessiontree.explorer").joinpath(name).read_text("utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
