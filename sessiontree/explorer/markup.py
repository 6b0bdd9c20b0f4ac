"""Untrusted Markdown as HTML that runs nothing and loads nothing."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from typing import Any
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import lexers, token
from pygments.lexer import Lexer

_LONGEST_MARKDOWN = 100_000
_LONGEST_CODE = 20_000
_LONGEST_CODE_LINE = 500  # Some lexers take quadratic time over one line.
_ONE_PLAIN_LINE = re.compile(r"[A-Za-z][A-Za-z0-9 ,.?!:;'()/-]*(?<! )")
# The parser is slow on it, or drops it. Starting with a set of characters makes the search quick.
_DEEP_NESTING = re.compile(r"[-*+>\[] ?(?:> ?|[-*+] |!?\[){39}")
# The options leave these with nothing to do, yet each would be called again and again.
_IDLE_RULES = ("html_block", "html_inline", "linkify", "replacements", "smartquotes")
_LINK_SCHEMES = ("https://", "http://", "mailto:")

# The first match wins. The classes are those of style/prose.css.
_COLOURS = (
    (token.Comment, "c"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Name.Builtin, "n"),
    (token.Name.Attribute, "n"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Tag, "f"),
    (token.Generic.Subheading, "f"),
    (token.Generic.Inserted, "add"),
    (token.Generic.Deleted, "del"),
)


def to_html(markdown: str) -> str | None:
    """None if the text is better shown as it is."""
    if len(markdown) > _LONGEST_MARKDOWN or _DEEP_NESTING.search(markdown):
        return None
    if "|" in markdown and _has_padded_table(markdown):
        return None
    if _ONE_PLAIN_LINE.fullmatch(markdown):  # Most prompts are, and parsing is most of the work.
        return f"<p>{markdown}</p>\n"
    html: str = _parser().render(markdown)
    return html


def _has_padded_table(markdown: str) -> bool:
    """Short rows are padded to the header's width, which can make far more cells than text."""
    cells = 0
    for block in markdown.split("\n\n"):
        lines = block.split("\n")
        cells += len(lines) * max(line.count("|") for line in lines)
    return cells > 2 * len(markdown)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "highlight": _highlighted})
    parser.validateLink = _is_web_link  # type: ignore[method-assign]
    parser.normalizeLink = _escaped_link  # type: ignore[method-assign]
    parser.disable("reference")  # A definition is invisible, and each use would repeat its URL.
    parser.disable(_IDLE_RULES)
    parser.add_render_rule("image", _image_as_link)
    for rule in ("th_open", "td_open"):
        parser.add_render_rule(rule, _aligned_cell)
    return parser


def _is_web_link(url: str) -> bool:
    return url.lower().startswith(_LINK_SCHEMES)


def _escaped_link(url: str) -> str:
    """The parser's own way takes the address apart, which the browser does anyway."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=")


def _image_as_link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    image = tokens[index]
    source = escape(str(image.attrs["src"]))
    return f'<a class="remote" href="{source}">{escape(image.content) or source}</a>'


def _aligned_cell(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """The page's policy forbids the `style` attribute that a cell has by default."""
    cell = tokens[index]
    side = str(cell.attrs.get("style", "")).removeprefix("text-align:")
    return f'<{cell.tag} class="{side}">' if side else f"<{cell.tag}>"


def _highlighted(code: str, language: str, _: str) -> str:
    """An empty result leaves the code to be escaped as it is."""
    name = language.lower()
    if name not in _languages() or len(code) > _LONGEST_CODE:
        return ""
    if max(map(len, code.split("\n"))) > _LONGEST_CODE_LINE:
        return ""
    html, current = [], ""
    for kind, text in _lexer(name).get_tokens(code):
        if (colour := _colour(kind)) != current:
            html.append("</span>" * bool(current) + (colour and f"<span class={colour}>"))
            current = colour
        html.append(text if text.isalnum() else escape(text, quote=False))
    return "".join(html) + "</span>" * bool(current)


@cache
def _languages() -> frozenset[str]:
    return frozenset(name for _, names, _, _ in lexers.get_all_lexers(False) for name in names)


@cache
def _lexer(name: str) -> Lexer:
    return lexers.get_lexer_by_name(name, stripnl=False)


@cache
def _colour(kind: Any) -> str:
    return next((colour for family, colour in _COLOURS if kind in family), "")
