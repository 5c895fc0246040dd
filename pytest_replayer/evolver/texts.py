"""What the loop posts, from templates/. A value is inert text unless a template says `| markdown`."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader
from markdown_it import MarkdownIt

from pytest_replayer.base import markdown
from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.markdown import SafeMarkdown
from pytest_replayer.base.text import one_line, printable, shorten
from pytest_replayer.github.repository import PUBLISH_SETTING


def render(template: str, language: Language = "en", /, **values: object) -> str:
    """In a template, `say("key", name=value)` gives a phrase of phrases/ in that language."""
    say = Phrases("evolver", language).markdown
    return _environment().get_template(f"{template}.md").render(values, say=say).strip()


def document(text: str) -> str:
    """A Markdown file as it is, if all that it does is to format text; otherwise in a fence.

    A model wrote it after reading a conversation, so it may mention people, load images or hide things.
    """
    text = printable(text)
    for block in MarkdownIt("commonmark").enable("table").parse(text):
        for token in (block, *(block.children or ())):
            if token.type in ("html_block", "html_inline", "image", "link_open"):
                return markdown.block(text)
        words = "".join(token.content if token.type == "text" else " " for token in block.children or ())
        if markdown.inline(words).count("\u200b") > one_line(words).count("\u200b"):  # it had to defuse one
            return markdown.block(text)
    return text


def score_text(score: float | None) -> str:
    return "not scored" if score is None else f"{score:.1f}/5"


def _link(url: str) -> str:
    """GitHub shows the bare address of an issue or a pull request as its number."""
    return SafeMarkdown(url) if re.fullmatch(r"https?://[\w.:/-]+", url, re.ASCII) else url


@cache
def _environment() -> Environment:
    environment = markdown.template_environment(loader=PackageLoader("pytest_replayer.evolver"))
    environment.filters |= {
        "markdown": SafeMarkdown,
        "code": lambda text: SafeMarkdown(markdown.code(text)),
        "document": lambda text: SafeMarkdown(document(text)),
        "link": _link,
        "score": score_text,
        "unfenced": markdown.unfenced,
        "shortened": shorten,
    }
    environment.globals["publish_setting"] = SafeMarkdown(PUBLISH_SETTING)
    return environment
