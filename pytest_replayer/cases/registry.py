"""`cases.yaml`, the registry of cases."""

import re
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import read_text
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, entries_under, key_in, parse_yaml
from pytest_replayer.cases.fields import CaseFields, read_fields


def read_registry(path: Path) -> dict[str, tuple[int, CaseFields]]:
    """Each entry's line and fields, by the case's id."""
    text = read_text(path, MAX_YAML_BYTES)
    entries: dict[str, tuple[int, CaseFields]] = {}
    line = 1
    for item in filter(None, case_entries(parse_yaml(text, path) or [], path)):
        fields = CaseFields({}, [])
        if isinstance(item, YamlMap):
            fields, line = read_fields(item, path), item.line
        case_id = str(fields.values.pop("issue_id", None) or fields.values.pop("id", None) or "").strip()
        if not case_id:
            raise InputError(path, line, "an entry has no id. Start it with `- issue_id: ID`.")
        if re.search(r"[/\\\x00]|^\.", case_id) or len(case_id.encode()) > 255:
            raise InputError(path, line, f"`{case_id[:200]}` cannot be a folder's name. Use the name alone.")
        if case_id in entries:
            problem = f"`{case_id}` also has an entry on line {entries[case_id][0]}. Keep one of them."
            fields.problems.append(str(InputError(path, line, problem)))
        entries[case_id] = line, fields
    return entries


def case_entries(document: Any, path: Path) -> list[Any]:
    return entries_under(document, "cases", path, "issue_id: ID")


def case_entry(entries: list[Any], case_id: str) -> dict[str, Any] | None:
    """The case's entry as it was typed, to be edited."""
    for entry in entries:
        if isinstance(entry, dict):
            ids = (entry.get(key_in(entry, name)) or "" for name in ("issue_id", "id"))
            if any(str(given).strip() == case_id for given in ids):
                return entry
    return None
