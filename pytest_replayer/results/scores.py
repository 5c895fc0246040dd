"""`scores.json`: what `replayer score` gave a run's trials. Their own files never change."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from pytest_replayer.base.validation import Stored, read_record, write_record
from pytest_replayer.results.store import Run

NAMES = ("Root cause", "Evidence", "Causal chain", "Actionability", "Efficiency")
ROOT_CAUSE, EVIDENCE, CAUSAL_CHAIN, ACTIONABILITY, EFFICIENCY = NAMES

_FILE = "scores.json"


@dataclass
class Score:
    name: str  # in English, whatever the language of the reason
    value: int | None  # None: not scored
    reason: str
    quote: str = ""  # the model's evidence; a score by code has none


@dataclass(kw_only=True)
class TrialScores:
    case: str
    trial: int
    planned: bool  # only such trials are a fair sample of the agent
    model: str  # empty where code alone scored
    model_hash: str  # of that model, and of our instructions to it
    case_hash: str  # of what the trial was held against: the rubric, the root cause and the sources
    inputs_hash: str  # of all else that the scores rest on. While it stays the same, nothing is asked again
    scores: list[Score]

    @property
    def subject(self) -> tuple[str, int, str]:
        """A trial has one entry for each model."""
        return self.case, self.trial, self.model_hash


class RunScores(Stored):
    trials: list[TrialScores] = []


def load_scores(run: Run) -> list[TrialScores]:
    """Raises InputError if the file is damaged."""
    path = run.folder / _FILE
    return read_record(path, RunScores).trials if path.is_file() else []


def add_scores(run: Run, new: Iterable[TrialScores]) -> None:
    """Stores them in the place of those with the same subject. The caller keeps other writers out."""
    entries = {each.subject: each for each in (*load_scores(run), *new)}
    write_record(run.folder / _FILE, RunScores(trials=[entries[subject] for subject in sorted(entries)]))


def mean(given: list[Score]) -> float | None:
    """The mean, if all are scored: a wrong diagnosis that nobody interrupted would otherwise average 5."""
    values = [score.value for score in given if score.value is not None]
    return round(sum(values) / len(values), 1) if len(values) == len(given) else None


@dataclass
class MeanScore:
    """One of the five over many trials."""

    name: str
    value: float | None  # each case weighs the same, however many trials it had
    cases: dict[str, float]  # the mean of each case that has this score


def mean_scores(trials: Iterable[TrialScores]) -> list[MeanScore]:
    values: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        for score in trial.scores:
            if score.value is not None:
                values[score.name][trial.case].append(score.value)
    means = []
    for name in NAMES:
        cases = {case: round(fmean(given), 2) for case, given in values[name].items()}
        means.append(MeanScore(name, round(fmean(cases.values()), 2) if cases else None, cases))
    return means


def overall(means: list[MeanScore]) -> float | None:
    """The mean of the five, if the same cases have them all."""
    cases = means[0].cases.keys()
    values = [each.value for each in means if each.value is not None and each.cases.keys() == cases]
    return round(fmean(values), 2) if len(values) == len(NAMES) else None
