import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_replayer.base.markdown import block, code, inline
from pytest_replayer.base.text import one_line, printable

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&|~#!-+=@:$. \n\t", "a", "1", "重", "```", "&amp;", "<b>", "\x1b[31m", "http://e.test"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def shown(token):
    assert {child.type for child in token.children} <= {"text", "code_inline"}
    return "".join(child.content for child in token.children).replace("\u200b", "")


@given(texts)
@pytest.mark.parametrize("escape", [inline, code])
@pytest.mark.parametrize("frame", ["{}", "- {}", "## {}", "| {} | x |\n|---|---|"])
def test_a_line_reads_as_it_was_written_wherever_it_stands(escape, frame, text):
    line = one_line(printable(text)) or "x"
    tokens, plain = PARSER.parse(frame.format(escape(line))), PARSER.parse(frame.format("x"))
    assert [token.type for token in tokens] == [token.type for token in plain]
    assert shown(next(token for token in tokens if token.type == "inline")) == line


@given(texts)
def test_a_block_cannot_close_its_fence(text):
    fence, *rest = PARSER.parse(f"{block(text)}\nafter")
    assert fence.content == printable(text).strip("\n") + "\n"
    assert [token.content for token in rest] == ["", "after", ""]


def test_github_finds_no_mention_reference_or_address():
    line = inline("@someone, #12, GH-3, https://e.test, www.e.test and \x1b[31mred")
    assert not re.search(r"@\w|#\d|GH-\d|\w://|www\.|\x1b", line)


def test_plain_names_stay_readable_in_the_source():
    assert inline("Look in activity_hub (09:12).") == "Look in activity_hub (09:12)."
