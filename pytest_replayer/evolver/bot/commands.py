"""The short commands, read from a comment with no model. forms.toml has how they may be typed."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from pytest_replayer.base.text import one_line, plain, shorten
from pytest_replayer.evolver.bot.forms import FORMS, has_sign, is_line, matches, pattern
from pytest_replayer.evolver.bot.own_words import lines_of
from pytest_replayer.issues.model import choice, number_of, plain_id
from pytest_replayer.postmortem.no_cause import names_no_cause
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.postmortem.root_cause import sentences

Action = Literal["cause", "merge", "severity", "approve", "explain", "help"]

MAX_COMMAND_CHARS = 200

_LAST_CLAUSE = re.compile(r"(?:[;；,，。]|\. )([^;；,，。]+?)[.。 ]*$")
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


def read_commands(text: str, cases: Collection[str], aside: str = "") -> list[Command]:
    """The commands in what is said to the bot, or none if it is free text.

    `cases` are the names that a case is known by, and `aside` is the rest of the comment.
    Commands among other words are declined: those words may be a condition, or take the command back.
    """
    commands, unread = _read_lines(text, cases)
    if not commands:
        return []
    if unread:
        raise DeclinedError("bot_bad_line", line=shorten(unread[0], 100))
    if any(command.action == "cause" and names_no_cause(command.cause) for command in commands):
        raise DeclinedError("bot_no_cause")
    is_final = any(command.action in ("approve", "merge") for command in commands)
    for line, is_code in lines_of(aside):
        if not is_code and (_read_line(line, cases) or (is_final and is_reserved(line))):
            raise DeclinedError("bot_aside", line=shorten(line, 100))
    return [replace(command, cause=command.cause.strip()) for command in commands]


def is_reserved(text: str) -> bool:
    """Whether the text asks, denies, sets a condition, or leads in to an example."""
    said = (pattern("<assent>").sub("", plain(sentence)) for sentence in sentences(text))
    return any(phrased("asks", sentence) or has_sign("reservation", sentence) for sentence in said)


def _read_lines(text: str, cases: Collection[str]) -> tuple[list[Command], list[str]]:
    """The commands, and the lines that are none."""
    commands: list[Command] = []
    unread: list[str] = []
    for line, is_code in lines_of(text):
        words = one_line(plain(line))
        # `plain` drops the marks of a line that is struck out.
        if not is_code and "~~" not in line and (read := _read_line(line, cases)):
            for command in read:
                _add(command, commands)
        elif not is_code and is_line("merge_without_direction", words):
            raise DeclinedError("bot_no_direction")
        elif words and not is_code and is_line("courtesy", words):
            continue
        elif commands and commands[-1].action == "cause" and (is_code or _continues(commands[-1], words)):
            _add(replace(commands[-1], cause=line), commands)
        elif line.strip():
            unread.append(line)
    return commands, unread


def _add(command: Command, commands: list[Command]) -> None:
    """A second cause for a case adds to the first, which it would otherwise replace."""
    last = commands[-1] if commands else None
    if last and last.action == command.action == "cause" and last.case == command.case:
        commands[-1] = replace(last, cause=f"{last.cause}\n{command.cause}")
    else:
        commands.append(command)


def _continues(command: Command, words: str) -> bool:
    """Whether a line is more of the cause before it."""
    if is_line("attempt", words):
        return False
    so_far, _, last_line = command.cause.rpartition("\n")
    is_finished = so_far.strip() and not last_line.strip() and not so_far.rstrip().endswith((":", "："))
    return not (words and is_finished) or is_line("prose", words)


def issues_named(text: str) -> list[str]:
    found = pattern("(?<![a-z0-9/])<ref>").findall(plain(text))
    return list(dict.fromkeys(map(_issue_name, found)))


def issues_kept(text: str) -> list[str]:
    """Those that stand after a word such as "into" or "keep"."""
    found = pattern("<kept> ?(<ref>)").findall(plain(text))
    return list(dict.fromkeys(map(_issue_name, found)))


def severities_named(text: str) -> list[str]:
    found = pattern("(?<![a-z0-9])<level>(?![a-z0-9])").findall(plain(text))
    return list(dict.fromkeys(map(_severity, found)))


def cases_named(text: str, cases: Collection[str]) -> list[str]:
    """The words that name a case, or are meant to."""
    words = re.findall(r"#\d+|[A-Za-z0-9](?:[\w.-]*\w)?", plain(text), re.ASCII)
    named = [word for word in words if _is_meant_as_case(word, cases)]
    return list(dict.fromkeys([*named, *(case for case in cases if not case.isascii() and case in text)]))


def _read_line(line: str, cases: Collection[str]) -> list[Command]:
    if commands := _read_short(line, cases):
        return commands
    # A phone's keyboard invites "根因：缩容；级别 P0". A cause may itself end in "help" or "explain".
    parts = _LAST_CLAUSE.search(line[-MAX_COMMAND_CHARS:])
    last = _read_short(parts[1], cases) if parts else []
    if parts and last and last[0].action in ("merge", "severity", "approve"):
        first = line[: -len(parts[0])]
        if commands := _read_short(first, cases) or _read_cause(one_line(first), cases):
            return commands + last
    return _read_cause(one_line(line), cases)


def _read_short(line: str, cases: Collection[str]) -> list[Command]:
    """Any command but a cause. A merge of several issues is a command for each."""
    words = one_line(plain(line))
    for action, forms in FORMS["commands"].items():
        for form in forms:
            found = pattern(f"<opening>(?:{form})<closing>").fullmatch(words)
            parts = found.groupdict("") if found else {}
            if found and _may_be_case(parts.get("case", ""), cases):
                command = Command(
                    action,
                    case=parts.get("case", ""),
                    keep=_issue_name(parts.get("keep", "")),
                    severity=_severity(parts["level"]) if "level" in parts else "",
                )
                issues = issues_named(parts.get("issue", "")) or [""]
                return [replace(command, issue=issue) for issue in issues]
    return []


def _read_cause(line: str, cases: Collection[str]) -> list[Command]:
    """The cause keeps the signs that it was typed with, so the line is narrowed letter by letter."""
    narrow = "".join(map(_narrow, line))
    for found in matches("cause", narrow):
        case, start = found.groupdict("").get("case", ""), found.end()
        if not _may_be_case(case, cases):
            continue
        if not case and not pattern("<is><gap>$").search(found[0]):
            case, length = _leading_case(narrow[start:], cases)
            start += length
        return [Command("cause", case=case, cause=line[start:])]
    return []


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
