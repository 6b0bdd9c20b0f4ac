"""How a message's text is read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessiontree import Message
from sessiontree.explorer.markup import to_html
from sessiontree.model.parts import Instructions
from tests.explorer.pages import data_of, whole_html


def parts_of(session, *texts):
    session.append(Message.assistant(*texts))
    return data_of(whole_html(session))["nodes"][-1]["parts"]


@given(st.text("a1 ,.!:'()/-*_&<\"", max_size=8))
def test_the_shortcut_for_plain_lines_agrees_with_the_parser(rest):
    assert to_html(f"a{rest}") == MarkdownIt("js-default").render(f"a{rest}")


@pytest.mark.parametrize("text", ["- " * 200 + "deep", "[" * 5000, "*long* " * 20_000], ids=len)
def test_text_that_is_too_much_for_markdown_is_kept_whole(sync_session, text):
    assert parts_of(sync_session, text) == [{"type": "text", "text": text}]


def test_instructions_inside_a_message_are_shown(sync_session):
    (part,) = parts_of(sync_session, Instructions("Be brief."))
    assert (part["name"], part["text"]) == ("Instructions", "Be brief.")


def test_a_sentence_that_citations_cut_is_joined_again(sync_session):
    parts = parts_of(sync_session, "It is ", "cited", ".", "Another block.")
    assert [part["html"] for part in parts] == ["<p>It is cited.</p>\n", "<p>Another block.</p>\n"]


def test_a_table_that_would_be_mostly_padding_is_shown_as_text():
    header = "|a" * 1000 + "|\n" + "|-" * 1000 + "|\n"
    assert "<table>" in to_html(header + "|x" * 1000)
    assert to_html(header + "x\n" * 1500) is None
