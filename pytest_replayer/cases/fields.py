"""The keys that front matter and an entry of `cases.yaml` share."""

import datetime
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from pytest_replayer.base.yaml_model import YamlModel
from pytest_replayer.base.yaml_read import YamlMap

_TRUTH = dict.fromkeys(("true", "yes", "on", "是"), True) | dict.fromkeys(("false", "no", "off", "否"), False)
_DATE_FORMS = ("%Y %m %d", "%Y%m%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %m %Y", "%m %d %Y")


def _tags(value: Any) -> list[str]:
    tags = [value] if isinstance(value, str) else value
    if not isinstance(tags, list) or not all(isinstance(tag, str | None) for tag in tags):
        raise ValueError("`{key}` must be a list of words, such as [oom, restart].")
    return [word.strip() for tag in tags if tag for word in re.split("[,，、]", tag) if word.strip()]


def _truth(value: Any) -> bool:
    if str(value).lower() not in _TRUTH:
        raise ValueError("`{key}` must be true or false.")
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
    expires: Annotated[datetime.date | None, BeforeValidator(_date)] = None
    extra: dict[str, Any]

    @classmethod
    def as_meant(cls, name: str, value: Any, cut: str) -> Any:
        if cut:  # `bug #66096` loses its number, and nobody means that
            raise ValueError("`{key}` is cut short by ` #`, which starts a YAML comment. Quote the value.")
        return value


KEYS = tuple(_CaseKeys.own_keys())


class CaseFields(NamedTuple):
    values: dict[str, Any]
    problems: list[str]


def read_fields(mapping: YamlMap, path: Path) -> CaseFields:
    """Our keys as typed values, and a team's own as they are."""
    problems: list[str] = []
    read = _CaseKeys.from_yaml(mapping, path, problems)
    ours = {name: getattr(read, name) for name in KEYS if name in read.model_fields_set}
    return CaseFields(ours | read.extra, problems)
