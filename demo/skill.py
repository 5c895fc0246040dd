"""Read the bullets of SKILL.md as steps and causes."""

import re
from pathlib import Path

from demo.rules import Cause, Condition, Skill, Step
from demo.tools import SOURCES

COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(.*)")
QUOTED = re.compile(r"`([^`]+)`")
CONDITION = re.compile(r"(\w+)\.(\w+)\s*(?:([<>])\s*(-?\d+(?:\.\d+)?)|\s(is|has)\s+(.+))", re.IGNORECASE)
WHEN = r"when (?P<when>`[^`]+`(?: and `[^`]+`)*)"
STEP = re.compile(rf"(?:always|{WHEN}),? read (?P<read>`\w+`(?:,? (?:then |and )?`\w+`)*)\.?", re.IGNORECASE)
CAUSE = re.compile(
    rf"\*\*(?P<name>[^*]+?)\.?\*\*(?: \((?P<chinese>[^)]+)\))?[.:]? {WHEN}: "
    r"(?P<why>.+?) fix: (?P<fix>.+)",
    re.IGNORECASE,
)


class SkillError(Exception):
    """The skill file cannot be followed. The message says where and why."""


def read_skill(path: Path) -> Skill:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SkillError(f"{path}: cannot be read as UTF-8 text: {error}") from error
    rules = []
    for number, bullet in _bullets(text):
        try:
            rules.append(_rule(bullet))
        except ValueError as error:
            raise SkillError(f"{path}:{number}: {error}") from error
    return Skill(
        steps=tuple(rule for rule in rules if isinstance(rule, Step)),
        causes=tuple(rule for rule in rules if isinstance(rule, Cause)),
    )


def _bullets(text: str) -> list[tuple[int, str]]:
    """Return each bullet with its line number, with wrapped lines joined to it."""
    # A comment leaves its line breaks behind, so that later lines keep their numbers.
    text = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    bullets: list[tuple[int, list[str]]] = []
    inside = False
    for number, line in enumerate(text.split("\n"), start=1):
        if bullet := BULLET.fullmatch(line):
            bullets.append((number, bullet[1].split()))
            inside = True
        elif not line.strip() or line.startswith("#"):
            inside = False
        elif inside:
            bullets[-1][1].extend(line.split())
    return [(number, " ".join(words)) for number, words in bullets]


def _rule(bullet: str) -> Step | Cause:
    if step := STEP.fullmatch(bullet):
        sources = tuple(_source(name) for name in QUOTED.findall(step["read"]))
        return Step(_conditions(step["when"] or ""), sources)
    if cause := CAUSE.fullmatch(bullet):
        conditions = _conditions(cause["when"])
        return Cause(cause["name"], cause["chinese"], conditions, cause["why"], cause["fix"])
    raise ValueError(
        'this bullet is not a rule. Write a step as "When `CONDITION`, read `SOURCE`.", a cause as '
        '"**NAME**. When `CONDITION`: WHY. Fix: REMEDY.", and a remark as a paragraph.'
    )


def _conditions(text: str) -> tuple[Condition, ...]:
    return tuple(_condition(quoted) for quoted in QUOTED.findall(text))


def _condition(text: str) -> Condition:
    match = CONDITION.fullmatch(text.strip())
    if not match:
        raise ValueError(
            f"`{text}` is not a condition. Write source.field, then > NUMBER, < NUMBER, is TEXT or has TEXT."
        )
    source, field, comparison, number, verb, words = match.groups()
    return Condition(_source(source), field.lower(), comparison or verb.lower(), number or words)


def _source(name: str) -> str:
    if name.lower() not in SOURCES:
        raise ValueError(f"`{name}` is not a data source. Use one of: {', '.join(SOURCES)}.")
    return name.lower()
