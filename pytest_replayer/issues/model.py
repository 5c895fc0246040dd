"""An issue, and how one is read from its entry in `issues.yaml`."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from pytest_replayer.base.errors import InputError, did_you_mean
from pytest_replayer.base.text import fold
from pytest_replayer.base.yaml_model import YamlModel
from pytest_replayer.base.yaml_read import YamlMap, plain_key
from pytest_replayer.issues.our_keys import as_names, split_keys

IssueType = Literal["FLOW", "UX", "TOOLING", "KNOWLEDGE", "REASONING", "CROSS-REF", "TEMPLATE"]
Severity = Literal["P0-critical", "P1-high", "P2-medium", "P3-low"]

CHOICES: dict[str, tuple[str, ...]] = {
    "type": get_args(IssueType),
    "severity": get_args(Severity),  # most urgent first
    "status": ("open", "in_progress", "to_verify", "fixed", "wontfix"),
}
UNSOLVED = ("open", "in_progress", "to_verify")  # a fix is still to be made, or to be shown
CLOSED_AS_FIXED = ("to_verify", "fixed")  # a new sighting reopens these


@dataclass(frozen=True)
class Affected:
    skill: str = ""
    file: str = ""


@dataclass(frozen=True)
class Fault:
    """What tells one fault from another, whatever its title says. An entry and a sighting have these keys."""

    fault: str = ""  # what goes wrong: `skipped`, `empty`, `failed`, `missed cause` or `missed: CHECKBOX`
    data_source: str = ""
    sign: str = ""  # by which the fault's occasion is known: a reading, a symptom, an error or the cause
    blamed: str = ""  # what the agent concluded instead. Only a sign that is a mere symptom comes with it

    @classmethod
    def of(cls, item: Any) -> "Fault":
        """That of an issue, a sighting or a finding."""
        return cls(item.fault, item.data_source, item.sign, item.blamed)


@dataclass(frozen=True)
class FoundIn:
    case: str = ""
    ws: str = ""  # the agent's own id for the conversation
    report: str = ""  # the address of the report that told of it
    finding: str = ""  # its title there, if that differed from the issue's
    # What it showed there, as in `Fault`. All are short plain text.
    fault: str = ""
    data_source: str = ""
    sign: str = ""
    blamed: str = ""

    @property
    def is_conversation(self) -> bool:
        return bool(self.case or self.ws)

    def same_source(self, other: "FoundIn") -> bool:
        """One conversation, or one report, even where only one of the two says which workspace it was."""
        if self.report and self.report == other.report:
            return True
        if self.case or other.case:
            return self.case == other.case and (self.ws == other.ws or not (self.ws and other.ws))
        return (self.ws, self.report) == (other.ws, other.report)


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
        spellings = (known, *known.split("-")) if key == "severity" else (known,)  # `P1` and `high`
        if _letters(value) in map(_letters, spellings):
            return known
    raise ValueError(f"`{value}` is not a {key}. Write one of {', '.join(CHOICES[key])}.")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text if text.isascii() else fold(text))).lower()


def _checked_id(value: str) -> str:
    if number_of(value) is None:
        raise ValueError(f"`{value}` is not an issue id. Write it like ISS-0001.")
    return plain_id(value)


def _as_plan(value: Any) -> Any:
    """A list of steps becomes a Markdown list."""
    if isinstance(value, list) and all(isinstance(step, str) for step in value):
        return "\n".join(f"- {step}" for step in value)
    return value


def _rows(short_for: str) -> WrapValidator:
    """Reads a list of rows or a lone one. A row that is a bare name gives the key `short_for`."""

    def as_row(item: Any) -> Any:
        if isinstance(item, dict):
            return {plain_key(key): value or "" for key, value in split_keys(item)[0].items()}
        return {short_for: item} if isinstance(item, str) else item

    def read(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        items = value if isinstance(value, list) else [value]
        try:
            return validate([as_row(item) for item in items if item])
        except ValidationError:
            raise ValueError(f"`{{key}}` must be a list of items such as `- {short_for}: NAME`.") from None

    return WrapValidator(read)


_Id = Annotated[str, AfterValidator(_checked_id)]
_Text = Annotated[str, AfterValidator(str.strip)]


class Issue(YamlModel):
    id: _Id = ""  # empty until it is in the registry
    title: _Text = ""
    type: Annotated[str, AfterValidator(partial(choice, "type"))] = ""
    severity: Annotated[str, AfterValidator(partial(choice, "severity"))] = ""
    status: Annotated[str, AfterValidator(partial(choice, "status"))] = "open"
    github_issue: _Text = ""
    affects: Annotated[list[Affected], _rows("file")] = []
    description: _Text = ""
    fault: _Text = ""
    data_source: _Text = ""
    sign: _Text = ""
    blamed: _Text = ""
    resembles: _Text = ""  # an issue that this may repeat, where nothing showed that it does
    # The plan itself, or the path of its file from the registry's folder.
    fix_plan: Annotated[_Text, BeforeValidator(_as_plan)] = ""
    found_in: Annotated[list[FoundIn], _rows("case")] = []
    merged_into: _Id = ""
    verified_in: _Text = ""  # the run that showed the fix
    verified_by: Annotated[list[_Text], BeforeValidator(as_names)] = []  # that run's cases; never excused
    extra: dict[str, Any] = {}  # a team's own keys
    line: int = 0

    @classmethod
    def as_meant(cls, name: str, value: Any, cut: str) -> Any:
        # YAML takes the number in `Known bug #66096` for a comment, and nobody means that.
        if name in ("title", "github_issue", "description", "fix_plan") and re.match(r"\s* #\d", cut):
            return value + cut
        return value or None

    @property
    def titles(self) -> list[str]:
        """Its own title, and those of the findings that were merged into it."""
        return [self.title, *(source.finding for source in self.found_in if source.finding)]

    @property
    def faults(self) -> list[tuple[Fault, str]]:
        """What its entry and its sightings say that the fault is, each with its case."""
        seen = [(Fault.of(source), source.case) for source in self.found_in if source.fault]
        if self.fault:
            seen.insert(0, (Fault.of(self), self.found_in[0].case if self.found_in else ""))
        return seen[1:] if seen[:1] == seen[1:2] else seen  # the entry mostly repeats its first sighting


def read_issue(entry: YamlMap, path: Path) -> Issue:
    """The issue of one entry."""
    ours, theirs = split_keys(entry)
    mapping = YamlMap(ours)
    mapping.line, mapping.lines, mapping.cuts = entry.line, entry.lines, entry.cuts
    issue = Issue.from_yaml(mapping, path)
    issue.extra.update(theirs)
    for name in ("id", "title"):
        if not getattr(issue, name):
            raise InputError(path, entry.line, f"this issue has no {name}. Add a line `{name}: …`.")
    if "status" not in issue.model_fields_set:  # taken for open, a fixed issue would go on excusing its miss
        for key in issue.extra:
            if meant := did_you_mean(key.lower(), ["status"]):
                raise InputError(path, entry.lines.get(key), f"this issue has `{key}` and no status.{meant}")
    return issue
