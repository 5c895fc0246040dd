"""A folder of cases with its registry, `cases.yaml`."""

import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError, ReplayerError, did_you_mean, place
from pytest_replayer.base.files import read_text
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, entries_under, key_in, parse_yaml
from pytest_replayer.cases.expected import MAX_CASE_BYTES, CaseFields, parse_case, read_fields
from pytest_replayer.cases.layout import FILE, case_files, case_folders
from pytest_replayer.cases.model import Case
from pytest_replayer.checks.registry import load_keys
from pytest_replayer.settings import Settings


def check_id(case_id: str) -> None:
    """An id becomes a folder's name and a word in commands."""
    if not re.fullmatch(r"[^\W_](?:[\w.-]{0,98}\w)?", case_id) or ".." in case_id:
        raise ReplayerError(
            f"`{case_id}` cannot be a case id. Use up to 100 letters, digits, `-`, `_` and `.`, "
            "with a letter or digit first."
        )


def find_registry(suite: Path) -> Path:
    found = [
        path
        for folder in (suite, suite.parent)
        if folder.is_dir()
        for path in sorted(folder.glob("[cC][aA][sS][eE][sS].*"))
        if path.suffix.lower() in (".yaml", ".yml")
    ]
    if len(found) > 1:
        raise InputError(found[1], None, f"{place(found[0])} is a registry too. Merge them into one.")
    return found[0] if found else suite / "cases.yaml"


class Suite:
    """Each call of `case` reads the case's file anew; the list of ids and the registry are read once."""

    def __init__(self, settings: Settings) -> None:
        """Raises for a check of the team's that cannot be used."""
        self.folder = settings.cases_dir
        self.keys = load_keys(settings)

    @cached_property
    def registry_path(self) -> Path:
        return find_registry(self.folder)

    def ids(self) -> list[str]:
        """Every folder and every registry entry, so that neither can go missing unnoticed."""
        return sorted({*case_folders(self.folder), *self._registry[0]})

    def has_entry(self, case_id: str) -> bool:
        return case_id in self._registry[0]

    def cases(self) -> list[Case]:
        return [self.load(case_id) for case_id in self.ids()]

    def case(self, case_id: str) -> Case:
        """A case by the id that a person typed."""
        ids = self.ids()
        same = [known for known in ids if known.lower() == case_id.lower()]
        if case_id not in ids and len(same) != 1:
            raise ReplayerError(f"{place(self.folder)} has no case `{case_id}`.{did_you_mean(case_id, ids)}")
        return self.load(case_id if case_id in ids else same[0])

    def load(self, case_id: str, *, patterns: bool = True) -> Case:
        """A case by one of `ids()`. What is wrong with it is in its `problems`."""
        folder = self.folder / case_id
        entries, broken = self._registry
        line, entry = entries.get(case_id, (0, None))
        files = case_files(folder)
        try:
            if len(files) > 1:
                raise InputError(files[0], None, f"{files[1].name} stands beside it. Keep one of them.")
            if not files and folder.is_dir():
                remedy = "Add one, or start the folder's name with `_` if it is not a case."
                raise InputError(folder, None, f"this folder has no {FILE}. {remedy}")
            if not files:
                near = did_you_mean(case_id, set(case_folders(self.folder)) - entries.keys())
                problem = f"`{case_id}` has no folder. Add {place(folder / FILE)}, or remove the entry.{near}"
                raise InputError(self.registry_path, line, problem)
            text = read_text(files[0], MAX_CASE_BYTES)
            case = parse_case(text, files[0], self.keys, entry, patterns=patterns)
        except InputError as error:
            return Case(case_id, files[0] if files else folder / FILE, problems=[str(error)])
        if broken:  # it may hold this case's prompt, or say that it is a draft or has expired
            case.problems = [broken]
        return case

    @cached_property
    def _registry(self) -> tuple[dict[str, tuple[int, CaseFields]], str]:
        """Each entry with its line; or else what is wrong with the file."""
        path = self.registry_path
        try:
            return (_read_registry(read_text(path, MAX_YAML_BYTES), path) if path.is_file() else {}), ""
        except InputError as error:
            return {}, str(error)


@lru_cache(maxsize=1)  # the loop opens its suite anew for each report
def _read_registry(text: str, path: Path) -> dict[str, tuple[int, CaseFields]]:
    """Each entry's line and fields, by the case's id."""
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
