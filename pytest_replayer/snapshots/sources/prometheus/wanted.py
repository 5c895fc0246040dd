"""What a case and its source say is to be kept: `snapshot: {at, series}`, `before` and `after`."""

import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from pytest_replayer.base.errors import InputError, did_you_mean
from pytest_replayer.base.files import read_text
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, key_in, plain_key
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import find_registry
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots.sources.prometheus.promql import read_selector
from pytest_replayer.snapshots.sources.prometheus.selectors import Selector
from pytest_replayer.snapshots.sources.prometheus.times import DAY, duration, typed_time

MAX_DAYS = 90  # of `before`, and of `after`

_KEYS = ("at", "series")
_EXAMPLE = """snapshot: {at: 2026-04-19T09:12:00Z, series: ['{cluster="10842"}']}"""


@dataclass
class Wanted:
    at: int | None = None
    series: list[Selector] = field(default_factory=list)


def has_parser() -> bool:
    return find_spec("promql_parser") is not None


def read_window(name: str, settings: Settings) -> tuple[int, int]:
    """`before` and `after`. Raises ReplayerError."""
    source, lengths = settings.sources[name], []
    for key, text in (("before", source.before), ("after", source.after)):
        try:
            lengths.append(duration(text))
            if lengths[-1] > MAX_DAYS * DAY:
                raise ValueError(f"`{text}` is over {MAX_DAYS} days, the limit")
        except ValueError as error:
            problem = f"`{key}` of the source `{name}`: {error}. Write it as 3h or 90m."
            raise settings.error_at(text, problem, key) from None
    return lengths[0], lengths[1]


def read_wanted(case: Case) -> Wanted:
    """Raises InputError. Without the parser, which a run then asks for, the series are not read."""
    given = _given(case)
    if given is None:
        return Wanted()
    if not isinstance(given, dict):
        problem = f"with a `prometheus` source, this key reads `{_EXAMPLE}`. Rename a key of your own."
        raise fault(case, "", problem)
    wanted = Wanted()
    for key, value in given.items():
        try:
            if plain_key(key) not in _KEYS:
                raise ValueError(f"it takes `at` and `series`, and no `{key}`.{did_you_mean(key, _KEYS)}")
            if value is not None and plain_key(key) == "at":
                wanted.at = typed_time(str(value))
            elif value is not None and has_parser():
                wanted.series = [_selector(each) for each in (value if isinstance(value, list) else [value])]
        except ValueError as error:
            raise fault(case, plain_key(key), str(error)) from None
    return wanted


def fault(case: Case, key: str, problem: str) -> InputError:
    """An error at that key of the case's `snapshot`, which may be in its front matter or in the registry."""
    given, path = _given(case), case.path
    own = re.search(r"(?im)^\W*snapshot\W*:", text := read_text(path, MAX_YAML_BYTES))
    line = text.count("\n", 0, own.end()) + 1 if own else None
    if not own:
        path = find_registry(path.parents[1])
    if isinstance(given, YamlMap):
        line = given.line_of(key)
    return InputError(path, line, f"`snapshot`: {problem}")


def _given(case: Case) -> Any:
    return case.extra.get(key_in(case.extra, "snapshot"))


def _selector(text: Any) -> Selector:
    remedy = """Write each in single quotes, as '{cluster="10842"}'."""
    if not isinstance(text, str):
        raise ValueError(f"`series` is a list of selectors. {remedy}")
    try:
        return read_selector(text)
    except ValueError as error:
        raise ValueError(f"`{text}` cannot be kept: {error}. {remedy}") from None
