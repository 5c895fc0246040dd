"""The five scores over time. A run's are held only against the latest earlier ones that are like them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from pytest_replayer.history.trend_records import ScoreChange, ScorePoint
from pytest_replayer.results.records import RunInfo
from pytest_replayer.results.scores import MeanScore, TrialScores, mean_scores, overall


@dataclass(frozen=True)
class _Conditions:
    """All but the agent that a score depends on."""

    model: str
    cases: frozenset[str]
    case_hashes: frozenset[tuple[str, str]]
    follow_ups: int
    on_snapshot: frozenset[str]

    def unlike(self, earlier: "_Conditions") -> str:
        if self.model != earlier.model:
            return "another model or prompt"
        if self.cases != earlier.cases:
            return "other cases"
        if self.case_hashes != earlier.case_hashes:
            return "an edited case"
        return "other snapshots" if self.follow_ups == earlier.follow_ups else "another limit of follow-ups"


@dataclass
class ScoredRun:
    """What one model gave one run."""

    run: str
    model: str
    conditions: _Conditions
    trials: int
    means: list[MeanScore]


def scored_runs(
    run: str, info: RunInfo, stored: list[TrialScores], trials: Mapping[str, int], on_snapshot: set[str]
) -> list[ScoredRun]:
    """One for each model. `trials` are the clean planned trials that each case had."""
    by_model: dict[str, dict[str, list[TrialScores]]] = defaultdict(lambda: defaultdict(list))
    for each in stored:
        if each.planned and each.case in trials:
            by_model[each.model_hash][each.case].append(each)
    found = []
    for model, by_case in by_model.items():
        # A trial that somebody picked out does not speak for its case.
        counted = [each for case, some in by_case.items() if len(some) >= trials[case] for each in some]
        if counted:
            cases = frozenset(each.case for each in counted)
            hashes = frozenset((each.case, each.case_hash) for each in counted)
            conditions = _Conditions(model, cases, hashes, info.max_follow_ups, cases & on_snapshot)
            found.append(ScoredRun(run, counted[0].model, conditions, len(counted), mean_scores(counted)))
    # Code's scores alone add nothing where a model's entry has them too.
    with_model = [each.conditions.cases for each in found if each.model]
    return [each for each in found if each.model or not any(each.conditions.cases <= c for c in with_model)]


def score_trend(scored: list[ScoredRun], numbers: Mapping[str, int]) -> list[ScorePoint]:
    """Oldest first. `numbers` has each run's number."""
    points: list[ScorePoint] = []
    latest: dict[_Conditions, ScoredRun] = {}
    before: ScoredRun | None = None
    for now in sorted(scored, key=lambda each: (numbers[each.run], each.model)):
        like = latest.get(now.conditions)
        was = like.means if like else [None] * len(now.means)
        point = ScorePoint(
            run=now.run,
            number=numbers[now.run],
            model=now.model,
            cases=len(now.conditions.cases),
            trials=now.trials,
            scores=list(map(_change, now.means, was)),
            mean=overall(now.means),
            compared_with=numbers[like.run] if like else None,
        )
        if before and not like:
            point.unlike = now.conditions.unlike(before.conditions)
        points.append(point)
        latest[now.conditions] = before = now
    return points


def _change(now: MeanScore, was: MeanScore | None) -> ScoreChange:
    """Only cases that have the score both times count, or it would move with the cases and not the agent."""
    found = ScoreChange(now.name, now.value, len(now.cases))
    if was and (shared := now.cases.keys() & was.cases.keys()):
        found.change = round(fmean(now.cases[case] - was.cases[case] for case in shared), 2)
    return found
