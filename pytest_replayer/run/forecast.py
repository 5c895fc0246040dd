"""What a run is expected to cost, from the baseline's usual figures and from earlier runs."""

from collections.abc import Iterable, Mapping

from pytest_replayer.base.text import count, duration
from pytest_replayer.gate.baseline import Measure
from pytest_replayer.gate.decide import Gate
from pytest_replayer.gate.growth import usual_spending
from pytest_replayer.reports.spending import figure
from pytest_replayer.results.durations import Durations, expected_figures, makespan
from pytest_replayer.run.project import Project


class Forecast:
    def __init__(
        self, project: Project, gate: Gate, ids: Iterable[str], idle: Iterable[str], earlier: Durations
    ) -> None:
        ids, baseline = list(ids), project.baseline
        approved = baseline.agents.get(gate.info.agent.name, {}) if baseline else {}
        self._usual = {case_id: usual_spending(case.spending) for case_id, case in approved.items()}
        self._gate, self._earlier = gate, earlier
        self._running = sorted(set(ids).difference(idle))
        # A record's seconds leave out the judge, and may be another machine's, so earlier runs come first.
        known = self._known("seconds") | earlier.seconds
        self.seconds = dict.fromkeys(ids, 0.0) | expected_figures(self._running, known)  # a trial, by case

    def words(self, slots: int, due: Mapping[str, int]) -> str:
        """`about 12 agent runs, 40,000 tokens, $0.80 and 5 min 0 s`. Empty if no case will run.

        `due` has the trials that a resumed run's cases still need.
        """
        trials = {case_id: due.get(case_id, self._gate.info.planned_trials) for case_id in self._running}
        if not any(trials.values()):
            return ""
        parts = [count(sum(trials.values()), "agent run")]
        if tokens := self._total("tokens", trials):
            parts.append(count(round(tokens), "token"))
        if cost := self._total("cost", trials):
            parts.append(figure("cost", cost))
        if (seconds := makespan((self.seconds[case_id] * n for case_id, n in trials.items()), slots)) >= 1:
            parts.append(duration(seconds))
        listed = f"about {', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
        return f"{listed}, and more if a case misses" if self._gate.may_want_fresh_trials else listed

    def _total(self, measure: Measure, trials: Mapping[str, int]) -> float:
        figures = expected_figures(trials, self._known(measure))
        return sum(figures[case_id] * n for case_id, n in trials.items())

    def _known(self, measure: Measure) -> dict[str, float]:
        """By case. A record is the mean of many trials, so it overrules the last run."""
        spent = (*self._earlier.spending.items(), *self._usual.items())
        return {case_id: value for case_id, each in spent if (value := getattr(each, measure)) is not None}
