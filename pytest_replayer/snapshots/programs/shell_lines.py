"""Where a line of shell runs a certain program, as far as its text shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

_TOKEN = re.compile(
    r"""\#.*|(?P<operator>&&|\|\||[;&|()`\n])"""
    r"""|(?P<word>(?>(?:'[^']*+'|"(?>(?:\\[\s\S]|[^"\\])*)"|\\.|[<>]&|[^\s;&|()`'"\\])+))"""
)
_QUOTED = re.compile(r"""'([^']*)'|"((?>(?:\\[\s\S]|[^"\\])*))"|\\(.)""")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?\s*['\"\\]?(\w+)['\"]?(.*)(?>(?:\n(?!\s*\1$).*+)*)", re.MULTILINE)
_BRANCHES = {"&&", "||", "{", "if", "for", "while", "until", "case", "xargs", "exit", "set", "function"}
# What may stand before a program: a keyword, a program that starts it, that one's options, or a variable.
_BEFORE = re.compile(
    r"[!{]|if|then|elif|else|do|while|until|time|exec|env|sudo|nohup|timeout|xargs|-.*|\d+[sm]?|\w+=(?s:.*)"
)
_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
_MAX_DEPTH = 5  # of shells inside shells


@dataclass
class Run:
    words: list[str]  # the program, as it is written, and its arguments
    is_certain: bool  # nothing before it could have made the shell pass over it


def runs_of(program: str, line: str, *, is_certain: bool = True, depth: int = 0) -> Iterator[Run]:
    if program not in line or depth > _MAX_DEPTH:
        return
    for words, operator in _commands(line):
        start = next((at for at, word in enumerate(words) if not _BEFORE.fullmatch(word)), len(words))
        is_certain = is_certain and _BRANCHES.isdisjoint(words[: start + 1])
        name, *arguments = words[start:] or [""]
        if name.rpartition("/")[2] == program:
            yield Run(words[start:], is_certain)
        elif _SHELL.fullmatch(name):
            for option, script in pairwise(arguments):
                if re.fullmatch(r"-[a-z]*c", option):
                    yield from runs_of(program, script, is_certain=is_certain, depth=depth + 1)
        is_certain = is_certain and operator not in _BRANCHES


def _commands(line: str) -> Iterator[tuple[list[str], str]]:
    """Each simple command's words without their quotes, and the operator after it."""
    words: list[str] = []
    for token in _TOKEN.finditer(_HERE_DOCUMENT.sub(r"\2", line).replace("\\\n", " ")):
        if token["word"]:
            words.append(_QUOTED.sub(lambda found: "".join(filter(None, found.groups())), token["word"]))
        elif token["operator"]:
            yield words, token["operator"]
            words = []
    yield words, ""
