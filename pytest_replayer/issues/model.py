"""An issue, and how one is read from its entry in `issues.yaml`."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from pytest_replayer.base.errors import InputError, did_you_mean
from pytest_replayer.base.text import fold
from pytest_replayer.base.yaml_read import YamlMap, plain_key

IssueType = Literal["FLOW", "UX", "TOOLING", "KNOWLEDGE", "REASONING", "CROSS-REF", "TEMPLATE"]
Severity = Literal["P0-critical", "P1-high", "P2-medium", "P3-low"]

TYPES: tuple[str, ...] = get_args(IssueType)
SEVERITIES: tuple[str, ...] = get_args(Severity)  # most urgent first
STATUSES = ("open", "in_progress", "fixed", "wontfix")
CHOICES = {"type": TYPES, "severity": SEVERITIES, "status": STATUSES}

_TEXTS = ("id", "title", "github_issue", "description", "fix_plan", "merged_into", *CHOICES)


@dataclass(frozen=True)
class Affected:
    skill: str = ""
    file: str = ""


@dataclass(frozen=True)
class FoundIn:
    case: str = ""
    ws: str = ""  # the agent's own id for the conversation
    report: str = ""  # the address of the report that told of it
    finding: str = ""  # its title there, if that differed from the issue's

    def same_source(self, other: "FoundIn") -> bool:
        """One conversation, or one report, even where only one of the two says which workspace it was."""
        if self.report and self.report == other.report:
            return True
        if self.case or other.case:
            return self.case == other.case and (self.ws == other.ws or not (self.ws and other.ws))
        return (self.ws, self.report) == (other.ws, other.report)


@dataclass(kw_only=True)
class Issue:
    id: str
    title: str
    type: str = ""
    severity: str = ""
    status: str = "open"
    github_issue: str = ""
    affects: list[Affected] = field(default_factory=list)
    description: str = ""
    fix_plan: str = ""  # the plan itself, or the path of its file from the registry's folder
    found_in: list[FoundIn] = field(default_factory=list)
    merged_into: str = ""
    extra: dict[str, Any] = field(default_factory=dict)  # a team's own keys
    line: int = 0

    @property
    def titles(self) -> list[str]:
        """Its own, and those of the findings that were merged into it."""
        return [self.title, *(source.finding for source in self.found_in if source.finding)]


Row = TypeVar("Row", Affected, FoundIn)


def id_for(number: int) -> str:
    return f"ISS-{number:04}"


def number_of(issue_id: str) -> int | None:
    found = re.fullmatch(r"iss[-_ ]?(\d{1,9})", fold(issue_id))
    return int(found[1]) if found else None


def plain_id(issue_id: str) -> str:
    """`iss-39` is ISS-0039."""
    number = number_of(issue_id)
    return issue_id.strip().upper() if number is None else id_for(number)


def choice(key: str, value: str) -> str:
    """A type, severity or status as we spell it. Raises ValueError with the choices."""
    for known in CHOICES[key]:
        spellings = (known, *known.split("-")) if key == "severity" else (known,)
        if _letters(value) in map(_letters, spellings):
            return known
    raise ValueError(f"`{value}` is not a {key}. Write one of {', '.join(CHOICES[key])}.")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text if text.isascii() else fold(text))).lower()


def read_issue(entry: YamlMap, path: Path, lines: list[str]) -> Issue:
    """`lines` are those of the whole file."""
    values: dict[str, Any] = {}
    extra = {}
    for key, value in entry.items():
        name, line = plain_key(key), entry.lines.get(key, entry.line)
        try:
            if name in values:
                raise ValueError(f"`{name}` is given twice. Keep one.")
            if name not in (*_TEXTS, "affects", "found_in"):
                extra[key] = value
            elif value:
                values[name] = _value(name, value, lines[line - 1])
        except ValueError as error:
            raise InputError(path, line, str(error)) from None
    for name in ("id", "title"):
        if not values.get(name):
            raise InputError(path, entry.line, f"this issue has no {name}. Add a line `{name}: …`.")
    if "status" not in values:  # taken for open, a fixed issue would go on excusing its miss
        for key in extra:
            if meant := did_you_mean(key.lower(), ["status"]):
                raise InputError(path, entry.lines.get(key), f"this issue has `{key}` and no status.{meant}")
    return Issue(**values, extra=extra, line=entry.line)


def _value(name: str, value: Any, line: str) -> Any:
    if name == "affects":
        return _rows(name, value, Affected, "file")
    if name == "found_in":
        return _rows(name, value, FoundIn, "case")
    if name == "fix_plan" and isinstance(value, list) and all(isinstance(step, str) for step in value):
        return "\n".join(f"- {step}" for step in value)
    if not isinstance(value, str):
        raise ValueError(f"`{name}` must be text. Quote it.")
    if name in CHOICES:
        return choice(name, value)
    if name in ("id", "merged_into"):
        if number_of(value) is None:
            raise ValueError(f"`{value}` is not an issue id. Write it like ISS-0001.")
        return plain_id(value)
    # YAML takes the number in `Known bug #66096` for a comment, and nobody means that.
    whole = re.search(rf":\s+({re.escape(value)}\s+#\d.*)", line) if " #" in line else None
    return (whole[1] if whole else value).strip()


def _rows(name: str, value: Any, kind: type[Row], short_for: str) -> list[Row]:
    rows = []
    for item in filter(None, value if isinstance(value, list) else [value]):
        given = item if isinstance(item, dict) else {short_for: item}
        fields = {
            plain_key(k): v or "" for k, v in given.items() if plain_key(k) in kind.__dataclass_fields__
        }
        if not all(isinstance(text, str) for text in fields.values()):
            raise ValueError(f"`{name}` must be a list of items such as `- {short_for}: NAME`.")
        rows.append(kind(**fields))
    return rows
