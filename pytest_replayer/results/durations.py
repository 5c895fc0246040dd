"""What each case took last time, so that a run can start the longest first and say what it will cost."""

import heapq
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.validation import Stored, read_record, write_record
from pytest_replayer.results.records import CaseResult, Spending
from pytest_replayer.results.store import Results

RUNS_TO_LOOK_BACK = 5


class _DurationsFile(Stored):
    agents: dict[str, dict[str, float]] = {}
    spending: dict[str, dict[str, Spending]] = {}


class Durations:
    """A planned trial of each case. Only a hint: a file that is missing or damaged changes no result."""

    def __init__(self, cache: Path, agent: str, results: Results) -> None:
        self._path = cache / "durations.json"
        try:
            self._file = read_record(self._path, _DurationsFile)
        except ReplayerError:
            self._file = _DurationsFile()
        self.seconds = self._file.agents.setdefault(agent, {})
        self.spending = self._file.spending.setdefault(agent, {})
        if self.seconds:
            return
        for run in results.runs()[-RUNS_TO_LOOK_BACK:]:
            if not run.finished:  # such as this one, whose lock `summary` would wait for
                continue
            with suppress(ReplayerError):
                if (info := run.info()).agent.name == agent and info.kind in ("run", "merge"):
                    self._add(run.summary().cases)

    def save(self, cases: Iterable[CaseResult]) -> None:
        self._add(cases)
        with suppress(ReplayerError):
            write_record(self._path, self._file)

    def _add(self, cases: Iterable[CaseResult]) -> None:
        for case in cases:
            if case.trials and case.outcome != "error":
                self.seconds[case.id] = round(_planned_seconds(case), 3)
                self.spending[case.id] = case.spending


def _planned_seconds(case: CaseResult) -> float:
    """The case's own seconds include the judge's, but also trials that stopped early."""
    if case.trials > case.clean_trials and case.spending.seconds is not None:
        return case.spending.seconds
    return case.seconds / case.trials


def expected_figures(ids: Iterable[str], known: Mapping[str, float]) -> dict[str, float]:
    """A figure for each case. One that has never run is taken to be an average one."""
    usual = sum(known.values()) / len(known) if known else 0.0
    return {case: known.get(case, usual) for case in ids}


def makespan(seconds: Iterable[float], slots: int) -> float:
    """When the last case ends, if the longest start first."""
    ends = [0.0] * slots
    for length in sorted(seconds, reverse=True):
        heapq.heapreplace(ends, ends[0] + length)
    return max(ends)
