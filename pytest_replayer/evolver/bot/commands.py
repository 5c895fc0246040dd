"""The short commands, read from a comment with no model. forms.toml has how they may be typed."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.text import one_line, plain, shorten
from pytest_replayer.evolver.bot.doubt import names_a_cause
from pytest_replayer.evolver.bot.mention import lines_of
from pytest_replayer.issues.model import choice, number_of, plain_id

Action = Literal["cause", "merge", "severity", "approve", "explain", "help"]

_FORMS = tomllib.loads(packaged_text("evolver/bot/forms.toml"))
_LEVELS = {"紧急": "P0", "高": "P1", "中": "P2", "低": "P3"}
_WORD_END = r"(?![A-Za-z0-9_-]|\.[A-Za-z0-9]|['’]s| ?的(?!根))"


@dataclass(frozen=True)
class Command:
    """A case or an issue that is left out is the thread's own. Either may be named as `#12`."""

    action: Action
    case: str = ""
    issue: str = ""  # of a merge, the duplicate
    keep: str = ""
    severity: str = ""
    cause: str = ""


class DeclinedError(Exception):
    """The comment is answered with that phrase, and changes nothing."""

    def __init__(self, phrase: str, **values: object) -> None:
        super().__init__(phrase)
        self.phrase, self.values = phrase, values


def read_commands(text: str, cases: Collection[str]) -> list[Command]:
    """The comment's commands, or none if it is free text. `cases` are the names that a case is known by.

    Commands among other words are declined: those words may be a condition, or take the command back.
    """
    commands: list[Command] = []
    unread: list[str] = []
    for line, is_code in lines_of(text):
        words = one_line(plain(line))
        # `plain` drops the marks of a line that is struck out.
        command = None if is_code or "~~" in line else _read_line(line, cases)
        in_cause = bool(commands) and commands[-1].action == "cause"
        if command:
            commands.append(command)
        elif not is_code and _match("merge_without_direction", words):
            raise DeclinedError("bot_no_direction")
        elif words and not is_code and _match("courtesy", words, whole=True):
            continue
        elif in_cause and (is_code or not _match("attempt", words)):
            commands[-1] = replace(commands[-1], cause=f"{commands[-1].cause}\n{line}")
        elif line.strip():
            unread.append(line)
    if commands and unread:
        raise DeclinedError("bot_bad_line", line=shorten(unread[0], 100))
    if any(command.action == "cause" and not names_a_cause(command.cause) for command in commands):
        raise DeclinedError("bot_no_cause")
    return [replace(command, cause=command.cause.strip()) for command in commands]


def issues_named(text: str) -> list[str]:
    found = re.findall(rf"(?<![A-Za-z0-9/]){_expand('<ref>')}", plain(text), re.IGNORECASE)
    return list(dict.fromkeys(map(_issue_name, found)))


def issues_kept(text: str) -> list[str]:
    """Those that stand after a word such as "into" or "keep"."""
    found = _pattern("<kept> ?(<ref>)").findall(plain(text))
    return list(dict.fromkeys(map(_issue_name, found)))


def severities_named(text: str) -> list[str]:
    found = re.findall(rf"(?<![A-Za-z0-9]){_expand('<level>')}(?![A-Za-z0-9])", plain(text), re.IGNORECASE)
    return list(dict.fromkeys(map(_severity, found)))


def cases_named(text: str, cases: Collection[str]) -> list[str]:
    """The words that name a case, or are meant to."""
    words = re.findall(r"#\d+|[A-Za-z0-9](?:[\w.-]*\w)?", plain(text), re.ASCII)
    named = [word for word in words if _is_meant_as_case(word, cases)]
    return list(dict.fromkeys([*named, *(case for case in cases if not case.isascii() and case in text)]))


def _read_line(line: str, cases: Collection[str]) -> Command | None:
    words = one_line(plain(line))
    for action, forms in _FORMS["commands"].items():
        for form in forms:
            found = _pattern(f"<opening>(?:{form})<closing>").fullmatch(words)
            parts = found.groupdict("") if found else {}
            if found and _may_be_case(parts.get("case", ""), cases):
                return Command(
                    action,
                    case=parts.get("case", ""),
                    issue=_issue_name(parts.get("issue", "")),
                    keep=_issue_name(parts.get("keep", "")),
                    severity=_severity(parts["level"]) if "level" in parts else "",
                )
    return _read_cause(one_line(line), cases)


def _read_cause(line: str, cases: Collection[str]) -> Command | None:
    """The cause keeps the signs that it was typed with, so the line is narrowed letter by letter."""
    narrow = "".join(map(_narrow, line))
    for found in _matches("cause", narrow):
        case, start = found.groupdict("").get("case", ""), found.end()
        if not _may_be_case(case, cases):
            continue
        if not case and not re.search(_expand("<is><gap>$"), found[0], re.IGNORECASE):
            case, length = _leading_case(narrow[start:], cases)
            start += length
        return Command("cause", case=case, cause=line[start:])
    return None


def _leading_case(text: str, cases: Collection[str]) -> tuple[str, int]:
    """The case that stands before a cause, if one does, and how much of the text it takes."""
    unusual = (re.escape(case) for case in sorted(cases, key=len, reverse=True) if not case.isascii())
    names = "|".join([*unusual, r"#\d+", r"[A-Za-z0-9][A-Za-z0-9_.-]*"])
    found = re.match(rf" ?`?({names}){_WORD_END}`? ?([:,]|is\b|是)?", text, re.IGNORECASE)
    if not found:
        return "", 0
    # A case may be named with an ordinary word, such as `disk`, and a cause may begin with that word.
    is_set_apart = found[2] == ":" and _is_known(found[1], cases)
    return (found[1], found.end()) if is_set_apart or _is_meant_as_case(found[1], cases) else ("", 0)


def _is_meant_as_case(word: str, cases: Collection[str]) -> bool:
    """A known id that is no ordinary word, or a slip in the number of one. `tikv-3` is neither."""
    if _is_known(word, cases):
        return not (word.isascii() and word.isalpha())
    series = re.fullmatch(r"(\w+-)\d{3,}", word)
    return bool(series) and any(case.lower().startswith(series[1].lower()) for case in cases if series)


def _may_be_case(word: str, cases: Collection[str]) -> bool:
    """Where only a case can stand: "approve later" is free text, and "approve X-9" names an unknown case."""
    return not word or _is_known(word, cases) or bool(re.search(r"\d", word))


def _is_known(word: str, cases: Collection[str]) -> bool:
    return word.lower() in map(str.lower, cases)


def _issue_name(typed: str) -> str:
    return typed if number_of(typed) is None else plain_id(typed)


def _severity(typed: str) -> str:
    return choice("severity", _LEVELS.get(typed) or typed.partition("-")[0])


def _narrow(letter: str) -> str:
    narrow = unicodedata.normalize("NFKC", letter).replace("’", "'")
    return narrow if len(narrow) == 1 else letter


def _match(kind: str, line: str, *, whole: bool = False) -> bool:
    return any(not whole or found.end() == len(line) for found in _matches(kind, line))


def _matches(kind: str, line: str) -> Iterator[re.Match[str]]:
    return filter(None, (_pattern(form).match(line) for form in _FORMS["lines"][kind]))


@cache
def _pattern(form: str) -> re.Pattern[str]:
    return re.compile(_expand(form), re.IGNORECASE)


def _expand(form: str) -> str:
    return re.sub(r"(?<!\?P)<(\w+)>", lambda part: f"(?:{_FORMS['parts'][part[1]]})", form)
