"""The keys that front matter and an entry of `cases.yaml` share."""

import datetime
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.yaml_read import YamlMap, plain_key

_TRUTH = dict.fromkeys(("true", "yes", "on", "是"), True) | dict.fromkeys(("false", "no", "off", "否"), False)
_DATE_FORMS = ("%Y %m %d", "%Y%m%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %m %Y", "%m %d %Y")


class CaseFields(NamedTuple):
    values: dict[str, Any]
    problems: list[str]


def read_fields(mapping: YamlMap, path: Path, lines: list[str]) -> CaseFields:
    """Our keys as typed values, and a team's own as they are. `lines` are those of the whole file."""
    fields = CaseFields({}, [])
    for key, value in mapping.items():
        name, line = plain_key(key), mapping.lines.get(key, mapping.line)
        if name not in _READERS:
            fields.values[key] = value
        elif value is not None:
            try:
                if name in fields.values:
                    raise ValueError("is given twice. Keep one")
                if isinstance(value, str) and _cut_by_comment(value, lines[line - 1]):
                    raise ValueError("is cut short by ` #`, which starts a YAML comment. Quote the value")
                fields.values[name] = _READERS[name](value)
            except ValueError as error:
                fields.problems.append(str(InputError(path, line, f"`{key}` {error}.")))
    return fields


def _cut_by_comment(value: str, line: str) -> bool:
    """`bug #66096` loses its number, and nobody means that."""
    return "#" in line and bool(re.search(rf":\s+{re.escape(value)}\s+#\S", line))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text. Quote it")
    return value


def _tags(value: Any) -> list[str]:
    tags = [value] if isinstance(value, str) else value
    if not isinstance(tags, list) or not all(isinstance(tag, str | None) for tag in tags):
        raise ValueError("must be a list of words, such as [oom, restart]")
    return [word.strip() for tag in tags if tag for word in re.split("[,，、]", tag) if word.strip()]


def _truth(value: Any) -> bool:
    if str(value).lower() not in _TRUTH:
        raise ValueError("must be true or false")
    return _TRUTH[value.lower()]


def _date(value: Any) -> datetime.date:
    text = unicodedata.normalize("NFKC", str(value))
    day = re.split(r"[T ]\d{1,2}:\d\d", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text))[0]
    words = " ".join(re.findall(r"\d+|[A-Za-z]+", day))
    readings = set()
    for form in _DATE_FORMS:
        with suppress(ValueError):
            readings.add(datetime.datetime.strptime(words, form).date())  # noqa: DTZ007
    if len(readings) > 1:
        raise ValueError(f"could be {' or '.join(sorted(map(str, readings)))}. Write it as YYYY-MM-DD")
    if not readings:
        raise ValueError(f"is not a date: `{value}`. Write it as YYYY-MM-DD")
    return readings.pop()


_READERS: dict[str, Callable[[Any], Any]] = {
    "issue_id": _text,
    "prompt": _text,
    "expected_root_cause": _text,
    "tags": _tags,
    "draft": _truth,
    "expires": _date,
}
KEYS = tuple(_READERS)
