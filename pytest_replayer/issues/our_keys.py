"""Which keys of an entry are ours. A team may use the same names for its own, which then stay theirs.

Keys that belong together are ours only if their values look like what we write. Where the team has taken
a name, we write that group as `replayer_NAME`.
"""

import re
from collections.abc import Callable
from typing import Any

from pytest_replayer.base.yaml_read import key_in, plain_key

PREFIX = "replayer_"

_FAULT = re.compile(r"(?is)\s*(?:skipped|empty|failed|missed cause|missed: .+)\s*")
_RUN = re.compile(r"\d{8}-\d{6}\b")

_Mapping = dict[str, Any]


def as_names(value: Any) -> Any:
    return re.findall(r"[^\s,，、]+", value) if isinstance(value, str) else value


def _is_fault(values: _Mapping, entry: _Mapping) -> bool:
    return _all_text(list(values.values())) and bool(_FAULT.fullmatch(values.get("fault", "")))


def _is_resemblance(values: _Mapping, entry: _Mapping) -> bool:
    return bool(re.fullmatch(r"ISS-\d{4,9}", str(values["resembles"])))


def _is_verification(values: _Mapping, entry: _Mapping) -> bool:
    """It names a run. One that was fixed without a run has only cases that found the issue."""
    run, cases = values.get("verified_in", ""), as_names(values.get("verified_by", []))
    if not (isinstance(run, str) and _all_text(cases)):
        return False
    if run:
        return bool(_RUN.match(run))
    rows = entry.get(key_in(entry, "found_in"))
    rows = rows if isinstance(rows, list) else [rows]
    found_in = [row.get(key_in(row, "case")) if isinstance(row, dict) else row for row in rows]
    return any(case in found_in for case in cases)


def _all_text(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


_GROUPS: dict[tuple[str, ...], Callable[[_Mapping, _Mapping], bool]] = {
    ("fault", "data_source", "sign", "blamed"): _is_fault,
    ("resembles",): _is_resemblance,
    ("verified_in", "verified_by"): _is_verification,
}


def names_of_the_team(entry: _Mapping) -> set[str]:
    """The names under which this entry, or sighting, has nothing of ours."""
    typed = {plain_key(key): value for key, value in entry.items() if value}
    theirs: set[str] = set()
    for names, looks_like_ours in _GROUPS.items():
        values = {name: typed[name] for name in names if name in typed}
        if any(PREFIX + name in typed for name in names) or (values and not looks_like_ours(values, entry)):
            theirs.update(names)
    return theirs


def split_keys(entry: _Mapping) -> tuple[_Mapping, _Mapping]:
    """The entry without the team's keys of our names, and with ours under those names; and the team's."""
    taken = names_of_the_team(entry)
    ours, theirs = {}, {}
    for key, value in entry.items() if taken else ():
        if (name := plain_key(key)) in taken:
            theirs[key] = value
        else:
            ours[name.removeprefix(PREFIX) if name.removeprefix(PREFIX) in taken else key] = value
    return (ours, theirs) if taken else (entry, {})
