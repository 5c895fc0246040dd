"""Writing a case's entry in `cases.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pytest_replayer.base.files import on_refusal
from pytest_replayer.base.yaml_edit import editing
from pytest_replayer.cases.suite import Suite, case_entries, case_entry
from pytest_replayer.settings import Settings


class CaseEntries:
    """With `holds` set, new entries wait in memory for `write_held`, as the issue registry's changes do."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.holds = False
        self._held: dict[str, dict[str, Any]] = {}

    @contextmanager
    def editing(self, case_id: str) -> Iterator[dict[str, Any]]:
        """The entry as it was typed. It is empty if the case has none, and is added if it is then filled."""
        suite = Suite(self._settings)
        if self.holds and not suite.has_entry(case_id):
            before = self._held.get(case_id, {})
            yield (entry := dict(before))
            self._held[case_id] = entry
            on_refusal(partial(self._held.__setitem__, case_id, before))
            return
        self.write_held()
        with editing(suite.registry_path) as data:
            entries = case_entries(data, suite.registry_path)
            present = case_entry(entries, case_id)
            yield (entry := present or {})
            if entry and not present:
                entries.append(entry)

    def write_held(self) -> None:
        if added := list(filter(None, self._held.values())):
            path = Suite(self._settings).registry_path
            with editing(path) as data:
                case_entries(data, path).extend(added)
        self._held.clear()
