"""The part of a comment that its writer typed. GitHub hides the rest of an e-mail, but delivers it."""

import re
from collections.abc import Iterator
from html import unescape
from unicodedata import normalize

from pytest_replayer.base.text import one_line, printable
from pytest_replayer.evolver.bot.forms import is_line

MAX_MAIL_LINE_CHARS = 300

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_HIDDEN = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_WRAPPED_ATTRIBUTION = re.compile(r"(?m)(?<=.)\n(?=(?:\S{0,80}> ?)?(?:wrote:|写道[:：]) *$)")


def own_lines(body: str) -> Iterator[tuple[str, bool]]:
    """Each line and whether it is code, without quotations, a signature, and the mail that it answers."""
    text = _WRAPPED_ATTRIBUTION.sub(" ", _HIDDEN.sub("", printable(body)))
    after_attribution = False
    for line, is_code in lines_of(text):
        words = "" if is_code else one_line(normalize("NFKC", unescape(line[:MAX_MAIL_LINE_CHARS])))
        if words.startswith(">"):
            after_attribution = False  # the old mail is marked, so an answer may stand below it
        elif (after_attribution and line.strip()) or is_line("end_of_mail", words):
            return
        elif is_line("attribution", words):
            after_attribution = True
        else:
            yield line, is_code


def lines_of(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced or an indented block."""
    fence, may_indent = "", False
    for line in text.split("\n"):
        edge = _FENCE.match(line)
        is_indented = may_indent and line.startswith(("    ", "\t"))
        may_indent = is_indented or not line.strip()
        if edge and edge[1].startswith(fence):
            fence = "" if fence else edge[1]
            yield line, True
        else:
            yield line, bool(fence) or is_indented
