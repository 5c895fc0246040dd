"""Faults in a case that show without running it."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from pytest_replayer.base.errors import place
from pytest_replayer.cases.expected import KEYS, read_date
from pytest_replayer.cases.model import Case, today
from pytest_replayer.checks.at_most import AtMost
from pytest_replayer.checks.prohibitions import forbids_and_more

_RELATIVE_TIME = re.compile(
    r"\b(?:(?:last|past|previous)\s+(?:\w+\s+)?(?:minute|min|hour|day|night|week|month)s?"
    r"|(?:last|past)\s+\d+\s*[mhd]|\w+\s+(?:minute|min|hour|day|week)s?\s+ago"
    r"|yesterday|today|tonight|this\s+(?:morning|afternoon|evening|week)|(?:just|right)\s+now)\b"
    r"|(?:最近|过去|近)\s*[\d一二两三四五六七八九十半几]+\s*个?(?:分钟|小时|天|周)"
    r"|(?:分钟|小时|天)前|昨[天晚]|今[天早晚]|前天|刚[才刚]",
    re.IGNORECASE,
)
_TIME_OF_ASKING = re.compile(r"(?:\basked (?:at|on)|\bas of|提问时间)[^\n]{0,30}?\d{4}", re.IGNORECASE)


@dataclass
class LintMessage:
    """An `error` makes a verdict wrong or impossible. `incomplete` is what a draft still lacks."""

    case: str
    level: Literal["error", "warning", "incomplete"]
    message: str  # starts with the file and line


def relative_time(prompt: str) -> str | None:
    """Words such as "last hour", which point at other telemetry on every replay unless a date fixes them."""
    found = _RELATIVE_TIME.search(prompt)
    return found[0] if found and not _TIME_OF_ASKING.search(prompt) else None


def lint_case(case: Case, issue_ids: Collection[str]) -> list[LintMessage]:
    problems = [*case.problems, *case.unknown_issues(issue_ids)]
    hints = {box.line: box.hints for box in case.checkboxes}
    errors = [fault for check in case.checks for fault in check.lint(case.prompt, hints)]
    return [
        *(LintMessage(case.id, "error", problem) for problem in problems),
        *(LintMessage(case.id, "incomplete", gap) for gap in case.gaps),
        *(LintMessage(case.id, "error", f"{place(case.path, n)}: {text}") for n, text in errors),
        *(LintMessage(case.id, "warning", f"{place(case.path, n)}: {text}") for n, text in _warnings(case)),
    ]


def _is_new(case: Case) -> bool:
    """Whether half of its time is left. With two weeks of telemetry, a case expires soon from the start."""
    with suppress(ValueError):
        added = read_date(case.extra.get("date_added"))
        return case.expires is not None and today() - added <= case.expires - today()
    return False


def _warnings(case: Case) -> Iterator[tuple[int, str]]:
    if case.expires_soon and not _is_new(case):
        yield 1, f"the case expires on {case.expires}. Keep it with `replayer snapshot --expiring`."
    if case.expired:
        remedy = "Retire it. If its telemetry still exists, move `expires:` and run `replayer snapshot`."
        yield 1, f"the case expired on {case.expires}. {remedy}"
    if words := relative_time(case.prompt):
        remedy = "Give the date and time."
        yield 1, f'the prompt says "{words}", which means another time on each replay. {remedy}'
    for key in sorted(case.extra.keys() - KEYS):
        if close := get_close_matches(key.lower(), KEYS, n=1, cutoff=0.75):
            yield 1, f"`{key}` is kept as your own key and has no effect. Did you mean `{close[0]}`?"
    first: dict[str, int] = {}
    for box in case.checkboxes:
        if first.setdefault(box.key, box.line) != box.line:
            yield box.line, f"this checkbox repeats line {first[box.key]}. Remove one."
        for line, key in box.lookalikes:
            remedy = "Add it to [tool.replayer.checks], or start a remark with `Note:`."
            yield line, f"`{key}:` is not a check, and is read as part of the checkbox's text. {remedy}"
    for check in case.checks:
        if check.by_judge and not check.never and forbids_and_more(check.value):
            remedy = "Put what is forbidden on a `never judge:` line, and what is wanted on a `judge:` line."
            yield check.line, f"this is more than one negative clause, so silence cannot meet it. {remedy}"
    if case.checkboxes and all(check.never or isinstance(check, AtMost) for check in case.checks):
        kinds = "a `never`" if all(check.never for check in case.checks) else "a `never` or a limit"
        yield 1, f"every check is {kinds}, so an agent that does nothing passes. Ask for something too."
