"""`cases.yaml`, the registry of cases."""

import re
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import read_text
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, parse_yaml
from pytest_replayer.cases.fields import CaseFields, read_fields


def read_registry(path: Path) -> dict[str, tuple[int, CaseFields]]:
    text = read_text(path, MAX_YAML_BYTES)
    data: Any = parse_yaml(text, path) or []
    if isinstance(data, dict):
        data = next((value or [] for key, value in data.items() if key.lower() == "cases"), data)
    if not isinstance(data, list):
        raise InputError(path, 1, "the registry must be a list of entries, each starting `- issue_id: ID`.")
    entries: dict[str, tuple[int, CaseFields]] = {}
    lines, line = text.split("\n"), 1
    for item in filter(None, data):
        fields = CaseFields({}, [])
        if isinstance(item, YamlMap):
            fields, line = read_fields(item, path, lines), item.line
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
