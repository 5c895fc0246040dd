"""Untrusted text as Markdown that shows the text and does nothing else, on GitHub too."""

import re
from typing import TYPE_CHECKING, Any

from pytest_replayer.base.text import one_line, printable

if TYPE_CHECKING:
    from jinja2 import Environment

_ACTIVE = re.compile(
    r"""[\\`*\[\]|~$]
    | (?<![^\W_])_ | _(?![^\W_])      # an underscore inside a word is inert
    | ^[-+=\#] | (?<![^ ])\#(?=\#*$)  # a list, a rule or a heading, and a heading's closing marks
    | :(?=//) | (?<=www)\.            # a bare address
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def inline(text: str) -> str:
    """One line that is safe in a sentence, a heading, a list item or a table cell."""
    line = _ACTIVE.sub(r"\\\g<0>", one_line(printable(text)))
    line = _NUMBERED.sub(r"\1\\\2", line).translate(_ENTITIES)
    # GitHub finds mentions and issue numbers after escapes are gone; only a zero-width space stops it.
    return _REFERENCE.sub("\\g<0>\u200b", line)


def code(text: str) -> str:
    """A name or a command in a code span, so that it can be copied; as `inline` if a span cannot hold it."""
    line = one_line(printable(text))
    return inline(line) if not line or re.search(r"[`|<]", line) else f"`{line}`"


def block(text: str) -> str:
    """Lines kept as they are, in a fence that they cannot close. It must start on a line of its own."""
    text = printable(text).strip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def unfenced(text: str) -> str:
    """What stands in the fence, if the text is one block; otherwise the text."""
    fenced = re.fullmatch(r"(`{3,})\w*\n(.*)\n\1", text, re.DOTALL)
    return fenced[2] if fenced else text


class SafeMarkdown(str):
    """Text that a template prints as it is."""


def template_environment(**options: Any) -> "Environment":
    """A Jinja environment that escapes every other text, so that a template is safe without taking care."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, finalize=_escaped, **options)


def _escaped(value: object) -> object:
    if isinstance(value, str | list | dict) and not isinstance(value, SafeMarkdown) and str(value).strip():
        return inline(str(value))
    return "" if value is None else value
