"""`expected.md`, with its entry in the registry, as a `Case`. Front matter and entries share their keys."""

import datetime
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB
from pytest_replayer.base.yaml_lookalikes import ODD_SPACES
from pytest_replayer.base.yaml_model import YamlModel
from pytest_replayer.base.yaml_read import YamlMap, parse_yaml
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.rubric import read_rubric
from pytest_replayer.checks.keys import Keys

MAX_CASE_BYTES = MB
MISSING = "MISSING"  # starts the root cause of a draft for which nobody has given one

_TRUTH = dict.fromkeys(("true", "yes", "on", "是"), True) | dict.fromkeys(("false", "no", "off", "否"), False)
_DATE_FORMS = ("%Y %m %d", "%Y%m%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %m %Y", "%m %d %Y")
_OPENING = re.compile(r"\s*^---[^\S\n]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$", re.MULTILINE)


def _tags(value: Any) -> list[str]:
    tags = [value] if isinstance(value, str) else value
    if not isinstance(tags, list) or not all(isinstance(tag, str | None) for tag in tags):
        raise ValueError("`{key}` must be a list of words, such as [oom, restart].")
    return [word.strip() for tag in tags if tag for word in re.split("[,，、]", tag) if word.strip()]


def _truth(value: Any) -> bool:
    if str(value).lower() not in _TRUTH:
        raise ValueError("`{key}` must be true or false.")
    return _TRUTH[value.lower()]


def read_date(value: Any) -> datetime.date:
    text = unicodedata.normalize("NFKC", str(value))
    day = re.split(r"[T ]\d{1,2}:\d\d", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text))[0]
    words = " ".join(re.findall(r"\d+|[A-Za-z]+", day))
    readings = set()
    for form in _DATE_FORMS:
        with suppress(ValueError):
            readings.add(datetime.datetime.strptime(words, form).date())  # noqa: DTZ007
    if len(readings) > 1:
        either = " or ".join(sorted(map(str, readings)))
        raise ValueError(f"`{{key}}` could be {either}. Write it as YYYY-MM-DD.")
    if not readings:
        raise ValueError(f"`{{key}}` is not a date: `{value}`. Write it as YYYY-MM-DD.")
    return readings.pop()


class _CaseKeys(YamlModel):
    issue_id: str = ""
    prompt: str = ""
    expected_root_cause: str = ""
    tags: Annotated[list[str], BeforeValidator(_tags)] = []
    draft: Annotated[bool, BeforeValidator(_truth)] = False
    expires: Annotated[datetime.date | None, BeforeValidator(read_date)] = None
    extra: dict[str, Any]

    @classmethod
    def as_meant(cls, name: str, value: Any, cut: str) -> Any:
        if cut:  # `bug #66096` loses its number, and nobody means that
            raise ValueError("`{key}` is cut short by ` #`, which starts a YAML comment. Quote the value.")
        return value


KEYS = tuple(_CaseKeys.own_keys())
_LOOSE_KEY = re.compile(
    rf"^(?:\*\*)?({'|'.join(KEYS)})(?:\*\*)?(?:：|:\*\*|(?<=\*):|:(?= *[{ODD_SPACES}]))[ {ODD_SPACES}]*",
    re.I | re.M,
)


class CaseFields(NamedTuple):
    values: dict[str, Any]
    problems: list[str]


def read_fields(mapping: YamlMap, path: Path) -> CaseFields:
    """Our keys as typed values, and a team's own as they are."""
    problems: list[str] = []
    read = _CaseKeys.from_yaml(mapping, path, problems)
    ours = {name: getattr(read, name) for name in KEYS if name in read.model_fields_set}
    return CaseFields(ours | read.extra, problems)


def parse_case(
    text: str, path: Path, keys: Keys, entry: CaseFields | None = None, *, patterns: bool = True
) -> Case:
    """The case in `text`, with the suite's `keys`. What is wrong with it is in its `problems`.

    Compiling its patterns costs more than all the rest. With `patterns=False` that is left to the caller.
    """
    case = Case(path.parent.name, path)
    try:
        if not text.strip():
            raise InputError(path, 1, "the file is empty. Write a prompt and a rubric of `- [ ]` checkboxes.")
        front, body_start = _front_matter(text, path)
    except InputError as error:
        case.problems.append(str(error))
        return case
    rubric = read_rubric(text[body_start:], text.count("\n", 0, body_start) + 1, keys)
    case.problems += [*(entry.problems if entry else ()), *front.problems]
    case.problems += [str(InputError(path, line, problem)) for line, problem in sorted(rubric.problems)]

    case.extra = (entry.values if entry else {}) | front.values
    case.prompt = case.extra.pop("prompt", "")
    case.tags = case.extra.pop("tags", [])
    case.draft = case.extra.pop("draft", False)
    case.expires = case.extra.pop("expires", None)
    case.checkboxes = rubric.checkboxes
    if patterns:
        case.problems += case.pattern_problems
    sections = {name: "\n".join(lines).strip() for name, lines in rubric.sections.items()}
    case.evidence_chain = sections.get("evidence_chain", "")
    causes = (sections.get("root_cause", ""), case.extra.get("expected_root_cause", ""))
    case.root_cause = next((cause for cause in causes if cause and not cause.startswith(MISSING)), "")
    _note_what_lacks(case, last_line=text.rstrip().count("\n") + 1)
    return case


def front_matter_span(text: str, path: Path) -> tuple[int, int, int] | None:
    """Where the front matter's YAML starts and ends, and where the body starts."""
    if not (opening := _OPENING.match(text)):
        return None
    if not (closing := _CLOSING.search(text, opening.end())):
        line = text.count("\n", 0, opening.end())
        raise InputError(path, line, "the front matter is never closed. End it with a line `---`.")
    return opening.end(), closing.start(), closing.end()


def with_plain_keys(front_matter: str) -> str:
    """`**prompt**：` and the like become `prompt: `, line for line."""
    return _LOOSE_KEY.sub(r"\1: ", front_matter)


def _front_matter(text: str, path: Path) -> tuple[CaseFields, int]:
    """Its fields, and where the body starts."""
    if not (span := front_matter_span(text, path)):
        return CaseFields({}, []), 0
    start, end, body_start = span
    line = text.count("\n", 0, start)
    mapping = parse_yaml(with_plain_keys(text[start:end]), path, line + 1)
    if mapping is None:
        return CaseFields({}, []), body_start
    if not isinstance(mapping, YamlMap):
        problem = "front matter holds `key: value` lines, with a space after the colon."
        raise InputError(path, line + 1, problem)
    return read_fields(mapping, path), body_start


def _note_what_lacks(case: Case, last_line: int) -> None:
    lacks = []
    if not case.prompt.strip() and not case.problems:
        lacks.append((1, "there is no prompt. Add `prompt:` to the front matter, or to cases.yaml."))
    if not case.checkboxes and not case.problems:
        lacks.append((last_line, "there is no checkbox. Add a line `- [ ] what the agent should do`."))
    if case.draft and not case.root_cause:
        lacks.append((1, "the root cause is missing. A person must write it under `## Root cause`."))
    messages = [str(InputError(case.path, *lack)) for lack in lacks]
    if case.draft:
        case.gaps += messages
    else:
        case.problems += messages
