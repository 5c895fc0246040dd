"""`cases/` as pytest nodes: one item for each case."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.paths import relative_path
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.plugin.worker import WORKER
from pytest_replayer.settings import Settings, load_settings

# As marks these would change how a case runs, so as tags they select with -k only.
_ACTIVE_MARKS = {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout"}
_ACTIVE_MARKS |= {"asyncio", "anyio", "flaky", "repeat", "order", "xdist_group"}


class SuiteFolder(pytest.Directory):
    """Looks into no case's folder: Python files there are data, and are never run."""

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        self._open_suite()
        self.marks: dict[str, pytest.MarkDecorator] = {}
        ids = self.suite.ids()
        self._refuse_unreadable_names(ids)
        yield from self._cases(ids)
        for path in sorted(self.path.glob("*.py")):
            if not self._ignores(path):
                yield from self.ihook.pytest_collect_file(file_path=path, parent=self)

    def _open_suite(self) -> None:
        """Broken settings must not fail the collection: the run refuses them, if a case is selected."""
        self._settings_problem = ""
        try:
            self.suite = Suite(load_settings(self.path))
        except ReplayerError as error:
            self.suite = Suite(Settings(cases=str(self.path)))
            self._settings_problem = str(error)

    def _refuse_unreadable_names(self, ids: list[str]) -> None:
        """Neither a report nor xdist could write such a name, and they would find out only after the run."""
        for name in (relative_path(self.path), *ids):
            try:
                name.encode()
            except UnicodeEncodeError:
                shown = os.fsencode(name).decode(errors="replace")
                raise self.CollectError(
                    f"this locale cannot read the name `{shown}`. Set PYTHONUTF8=1, or rename the folder."
                ) from None

    def _cases(self, ids: list[str]) -> Iterator[pytest.Item | pytest.Collector]:
        named = any(self.path in path.parents for path in _argument_paths(self.config))
        # Only when asked: by default pytest would pass over a case that happens to be named `build`.
        ignoring = self.config.getoption("ignore") or self.config.getoption("ignore_glob")
        for case_id in ids:
            if named:
                yield CaseFolder.from_parent(self, path=self.path / case_id)
            elif not (ignoring and self._ignores(self.path / case_id)):
                # Not its item yet: pytest reads the fixtures of cases/conftest.py only after this collection.
                yield self.case_file(case_id, self)

    def case_file(self, case_id: str, parent: pytest.Collector) -> "CaseFile":
        # Every worker collects every case, so patterns wait for the one that runs it.
        case = self.suite.load(case_id, patterns=False)
        if self._settings_problem:  # it was read without the team's checks, so it must never run
            case.problems = [self._settings_problem]
        return CaseFile.from_parent(parent, path=case.path, case=case, suite=self)

    def _ignores(self, path: Path) -> bool:
        return bool(self.ihook.pytest_ignore_collect(collection_path=path, config=self.config))

    def mark(self, tag: str) -> pytest.MarkDecorator | None:
        name = re.sub(r"[^\w.-]+", "-", tag).strip("_-")
        if not name or name in _ACTIVE_MARKS:
            return None
        if name not in self.marks:
            self.config.addinivalue_line("markers", f"{name}: a tag of replayed cases")
            self.marks[name] = getattr(pytest.mark, name)
        return self.marks[name]


class CaseFolder(pytest.Directory):
    parent: SuiteFolder

    def collect(self) -> Iterator["CaseFile"]:
        yield self.parent.case_file(self.path.name, self)


class _OfCase:
    def __init__(self, *, case: Case, suite: SuiteFolder, **arguments: Any) -> None:
        self.case, self.suite = case, suite
        super().__init__(**arguments)

    @property
    def ihook(self) -> Any:
        """The suite's conftests apply, though pytest may never have visited the case's folder."""
        return self.suite.ihook


class CaseFile(_OfCase, pytest.File):
    def collect(self) -> Iterator["CaseItem"]:
        item = CaseItem.from_parent(
            self, name=self.case.id, callobj=_replay, case=self.case, suite=self.suite
        )
        item.extra_keyword_matches.update(self.case.tags)
        for mark in filter(None, map(self.suite.mark, self.case.tags)):
            item.add_marker(mark)
        yield item


def _replay(replayer_case: object, replayer_agent: object) -> None:
    """Never called: it names the fixtures that every case has."""


class CaseItem(_OfCase, pytest.Function):
    """Converses in setup and asserts in call, so that an outage is ERROR and a missed rubric FAILED."""

    def setup(self) -> None:
        if self.config.getoption("setuponly", False):
            super().setup()
        else:
            self.config.stash[WORKER].set_up(self, self.case, super().setup)

    def runtest(self) -> None:
        self.config.stash[WORKER].assert_result(self)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _argument_paths(config: pytest.Config) -> list[Path]:
    here = config.invocation_params.dir
    return [Path(os.path.normpath(here / argument.partition("::")[0])) for argument in config.args]
