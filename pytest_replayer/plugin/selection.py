"""From the collected items to a run: which cases it has, and which process controls it."""

import json
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import cast

import pytest

from pytest_replayer.base.files import to_json
from pytest_replayer.base.paths import relative_path
from pytest_replayer.plugin.after_cases import AfterCases
from pytest_replayer.plugin.collect import CaseItem
from pytest_replayer.plugin.concurrency import ConcurrentWorker, refuse_setup_hooks
from pytest_replayer.plugin.controller import Controller
from pytest_replayer.plugin.remote_ledger import RemoteLedger
from pytest_replayer.plugin.starting import CollectedSuite
from pytest_replayer.plugin.team_hooks import has_controller_hooks
from pytest_replayer.plugin.worker import CaseWorker
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.start import needs_judge

# These options of pytest's collect, and run no test.
_DRY_RUNS = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")


class CaseSelection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._suites: list[Path] = []
        self._has_fixture = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        if folder := self._config.getoption("replayer_record") or self._config.getoption("replayer_probe"):
            self._select_for_command(items, Path(folder))
        self._select_by_id(items)
        yield
        cases = _cases_in(items)
        self._suites = sorted({item.path.parent.parent for item in cases})
        self._has_fixture = bool(cases) and "_replayer_agent_from_settings" not in cases[0].fixturenames
        if shard := self._config.getoption("replayer_shard"):
            index, total = shard
            # By name alone: machines that know different durations must still agree.
            others = set(cases) - set(sorted(cases, key=lambda item: item.name)[index - 1 :: total])
            self._keep(items, [item for item in items if item not in others])

    def _select_for_command(self, items: list[pytest.Item], folder: Path) -> None:
        """Just the cases that `snapshot` or `blame` names, whatever paths and filters `addopts` has."""
        ids, option = set(json.loads((folder / "ids.json").read_bytes())), self._config.option
        self._keep(items, [item for item in _cases_in(items) if item.name in ids])
        option.keyword, option.markexpr, option.replayer_shard, option.replayer_resume = "", "", None, False

    def _select_by_id(self, items: list[pytest.Item]) -> None:
        """To pytest, `-k TCOC-5140` is a substring, and would also select TCOC-51401."""
        wanted = self._config.option.keyword.strip()
        alike = [item for item in _cases_in(items) if item.name.lower() == wanted.lower()]
        if alike:
            self._keep(items, [item for item in alike if item.name == wanted] or alike)
            self._config.option.keyword = ""

    def _keep(self, items: list[pytest.Item], kept: Sequence[pytest.Item]) -> None:
        chosen = set(kept)
        self._config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = kept

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        config = self._config
        if not self._suites or any(config.getoption(name, False) for name in _DRY_RUNS):
            yield
        elif hasattr(config, "workerinput"):
            # Ahead of xdist's own news of the collection, on which the controller starts the run.
            self._join_run(session)
            yield
        else:
            yield
            if not session.testsfailed or config.option.continue_on_collection_errors:
                self._start_run(session)

    def _join_run(self, session: pytest.Session) -> None:
        channel = self._config.workerinput["replayer"]  # type: ignore[attr-defined]
        channel.send(to_json(self._collected(session)))
        worker = CaseWorker(session, self._suites[0], cast(Ledger, RemoteLedger(channel)))
        self._config.pluginmanager.register(AfterCases(worker))

    def _start_run(self, session: pytest.Session) -> None:
        suite, slots = self._suites[0], self._config.getoption("replayer_concurrency")
        if slots:
            refuse_setup_hooks(self._config, suite)
        controller = Controller(session, self._collected(session), slots or 1)
        if slots and not controller.project.settings.has_fixed_addresses:
            worker: CaseWorker = ConcurrentWorker(session, suite, controller)
        else:
            worker = CaseWorker(session, suite, controller.ledger, controller.project)
        if controller.may_want_suite_trials:
            self._config.pluginmanager.register(AfterCases(worker, controller.give_up_on_unreported_cases))

    def _collected(self, session: pytest.Session) -> CollectedSuite:
        cases = _cases_in(session.items)
        return CollectedSuite(
            suites=[relative_path(suite, self._config.rootpath) for suite in self._suites],
            nodes={item.nodeid: item.name for item in cases},
            judged=[item.name for item in cases if needs_judge(item.case)],
            idle=[item.name for item in cases if item.case.problems or item.case.gaps or item.case.expired],
            marked=[i.name for i in cases if any(map(i.get_closest_marker, ("xfail", "skip", "skipif")))],
            has_fixture=self._has_fixture,
            has_controller_hooks=has_controller_hooks(self._config),
            has_trial_hook=bool(self._config.hook.pytest_replayer_trial.get_hookimpls()),
        )


def _cases_in(items: list[pytest.Item]) -> list[CaseItem]:
    return [item for item in items if isinstance(item, CaseItem)]
