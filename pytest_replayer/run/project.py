"""A suite with everything around it. Each part is loaded when first used, and once."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from pytest_replayer.agents.connect import ConfiguredAgent, connect
from pytest_replayer.agents.current_root import set_project_root
from pytest_replayer.base.paths import relative_path
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.baseline import Baseline
from pytest_replayer.gate.baseline_files import load_baseline
from pytest_replayer.gate.decide import Gate
from pytest_replayer.gate.deleted_cases import deleted_cases
from pytest_replayer.issues.registry import Registry
from pytest_replayer.results.records import RunInfo
from pytest_replayer.results.store import Results
from pytest_replayer.settings import Settings

if TYPE_CHECKING:
    from pytest_replayer.cases.entries import CaseEntries
    from pytest_replayer.judging.judge import Judge
    from pytest_replayer.llm.base import ConfiguredModel


class Project:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        set_project_root(settings.root)
        self.suite = Suite(settings)
        self.results = Results(settings.results_dir)

    @cached_property
    def model(self) -> "ConfiguredModel | None":
        if not self.settings.judge:
            return None
        from pytest_replayer.llm.connect import open_model

        return open_model(self.settings)

    @cached_property
    def judge(self) -> "Judge | None":
        if self.model is None:
            return None
        from pytest_replayer.judging.judge import Judge

        return Judge(self.model, self.settings)

    @cached_property
    def agent(self) -> ConfiguredAgent:
        return connect(self.settings)

    @cached_property
    def issues(self) -> Registry:
        return Registry(self.settings.issues_dir)

    @cached_property
    def case_entries(self) -> "CaseEntries":
        from pytest_replayer.cases.entries import CaseEntries  # no run edits them

        return CaseEntries(self.settings)

    @cached_property
    def issues_in_cases(self) -> set[str]:
        """The ids that checkboxes name. No new issue may take one, since a case may outlive its issue."""
        cases = (self.suite.load(case_id, patterns=False) for case_id in self.suite.ids())
        return {issue for case in cases for box in case.checkboxes for issue in box.issues}

    @cached_property
    def baseline(self) -> Baseline | None:
        return load_baseline(self.settings.cases_dir)

    def gate(self, info: RunInfo) -> Gate:
        """The gate that decides this run."""
        # One conversation that has already taken place cannot be confirmed, so no baseline applies to it.
        baseline = None if info.kind == "check" else self.baseline
        cases_folder = relative_path(self.settings.cases_dir, self.settings.root)
        return Gate(
            baseline,
            self.issues.standing(),
            info,
            self.settings.false_alarm,
            cases_folder,
            max_growth=self.settings.max_growth,
            deleted_cases=partial(deleted_cases, self.settings.cases_dir, info.agent.name),
        )
