"""Data as YAML, in the form in which every YAML reader gives its texts back unchanged."""

import io
import math
import re
from typing import Any

import yaml

# Words that one YAML reader or another takes for something other than text.
_NOT_TEXT = re.compile(r"(?i)[yn]|yes|no|on|off|true|false|null")


def to_yaml(
    data: Any, *, flow: bool = False, literals: bool = True, list_indent: int = 2, quote: str = ""
) -> str:
    """A list or a mapping as lines; with `flow`, as one line of `[…]` and `{…}`.

    With `literals`, a text of several lines is a `|` block. `list_indent` is from a key to its list's dashes.
    With a `quote`, each text of one line is put in it.
    """
    out = io.StringIO()
    dumper = _Dumper(out, default_flow_style=flow, allow_unicode=True, sort_keys=False, width=math.inf)
    dumper.literals, dumper.list_indent, dumper.quote = literals, list_indent, quote
    dumper.open()
    dumper.represent(data)
    return out.getvalue()


def _may_be_plain(text: str) -> bool:
    """No number or date starts with a letter, or as the baseline's `5/5` does."""
    starts_as_text = text[:1].isalpha() or re.match(r"[0-9]+/", text)
    return bool(starts_as_text) and not _NOT_TEXT.fullmatch(text) and not re.search(r": |:$| #|\n", text)


class _Dumper(yaml.SafeDumper):
    literals: bool
    list_indent: int
    quote: str

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless)
        if indentless:  # a list under a key
            self.indent = (self.indent or 0) + self.list_indent

    def represent_str(self, data: str) -> yaml.ScalarNode:
        lines, style = data.removesuffix("\n").split("\n"), '"'
        if all(line.isprintable() and line == line.rstrip() for line in lines):
            if self.quote and "\n" not in data:
                style = self.quote
            elif self.literals and len(lines) > 1 and lines[0][:1].strip() and lines[-1]:
                style = "|"
            elif _may_be_plain(data):
                style = ""
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
