"""Adding a run's trials to a record. A trial has one place in it, however often it is approved."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from pytest_replayer.gate.baseline import (
    CLEAN_TRIALS,
    LATEST_TRIALS,
    MEASURES,
    Measure,
    Record,
    SpendingRecord,
    TrialId,
)
from pytest_replayer.gate.single_baseline import unnamed_until
from pytest_replayer.results.records import RunInfo, TrialHead

T = TypeVar("T")


def is_evidence(trial: TrialHead, rubric_hash: str) -> bool:
    """Whether it is a fair sample of the agent. One that is run because another fell short is not."""
    is_planned = trial.purpose == "planned" and not trial.control and not trial.retried
    return is_planned and trial.rubric_hash == rubric_hash and trial.clean


def with_purposes(trials: Sequence[TrialHead], planned: int) -> list[TrialHead]:
    """A case's trials in one run. Release 0.1 did not mark those that it ran beyond the planned ones."""
    fair: Counter[str] = Counter()
    marked = []
    for trial in trials:
        is_fair = is_evidence(trial, trial.rubric_hash)
        fair[trial.rubric_hash] += is_fair
        is_beyond = is_fair and fair[trial.rubric_hash] > planned
        marked.append(trial.replace(purpose="confirming") if is_beyond else trial)
    return marked


def trial_id(trial: TrialHead, info: RunInfo) -> TrialId:
    if not trial.regraded_from and info.kind == "regrade" and info.sources:  # as release 0.1 stored it
        return info.sources[0], trial.number
    return trial.regraded_from or trial.run or info.run, trial.number


def new_record(text: str, key: str, trials: Sequence[TrialHead], ids: tuple[TrialId, ...]) -> Record:
    """A checkbox over these trials alone."""
    results = [check for trial in trials for check in trial.checks if check.key == key]
    broken = tuple(index for index, result in enumerate(results) if result.forbidden)
    return Record(text, tuple(result.round for result in results), broken, trials=ids)


def extended(old: Record | None, new: Record) -> Record:
    """The latest trials of both, under the new title."""
    if old is None and len(new.rounds) <= LATEST_TRIALS:
        return new
    latest = _latest(_results(old) if old else [], _results(new))
    rounds = tuple(met_in for _, (met_in, _) in latest)
    broken = tuple(index for index, (_, (_, is_broken)) in enumerate(latest) if is_broken)
    return Record(new.text, rounds, broken, trials=tuple(trial for trial, _ in latest))


def new_spending(trials: Sequence[TrialHead], ids: tuple[TrialId, ...]) -> SpendingRecord:
    spent = [trial.spending for trial in trials]
    figures = {measure: tuple([_rounded(getattr(each, measure)) for each in spent]) for measure in MEASURES}
    return SpendingRecord(ids, figures)


def extended_spending(old: SpendingRecord, new: SpendingRecord) -> SpendingRecord:
    """The latest trials of both, less the measures that none of them reported."""
    latest = _latest(_places(old), _places(new))
    figures: dict[Measure, tuple[float | None, ...]] = {}
    for measure in MEASURES:
        found = [of.figures[measure][index] if measure in of.figures else None for _, (of, index) in latest]
        if found.count(None) < len(found):
            figures[measure] = tuple(found)
    return SpendingRecord(tuple(trial for trial, _ in latest), figures) if figures else SpendingRecord()


def _results(record: Record) -> list[tuple[TrialId, tuple[int | None, bool]]]:
    results = ((met_in, index in record.forbidden) for index, met_in in enumerate(record.rounds))
    return list(zip(record.trials, results, strict=True))


def _places(record: SpendingRecord) -> list[tuple[TrialId, tuple[SpendingRecord, int]]]:
    return [(trial, (record, index)) for index, trial in enumerate(record.trials)]


def _latest(old: list[tuple[TrialId, T]], new: list[tuple[TrialId, T]]) -> list[tuple[TrialId, T]]:
    """A trial that both hold counts as it was graded last."""
    if until := unnamed_until([trial for trial, _ in old]):
        # Trials from before then may be the unnamed ones: five take their place, and fewer are left out.
        later = [each for each in new if each[0][0] > until]
        if len(new) - len(later) >= CLEAN_TRIALS:
            old = [each for each in old if each[0][0] != until]
        else:
            new = later
    again = {trial for trial, _ in new}
    both = [each for each in old if each[0] not in again] + new
    return sorted(both, key=lambda each: each[0])[-LATEST_TRIALS:]


def _rounded(figure: float | None) -> float | None:
    """Three digits of a fraction are enough, and keep a line of 25 readable."""
    if figure is None:
        return None
    return round(figure) if figure >= 100 or not figure % 1 else float(f"{figure:.3g}")
