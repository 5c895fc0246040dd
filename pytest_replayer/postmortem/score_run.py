"""`replayer score`: choosing stored trials, scoring them side by side, and keeping what they got."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from pytest_replayer.base.errors import LastingError, ReplayerError, did_you_mean, place
from pytest_replayer.base.files import locked
from pytest_replayer.base.masking import conversation, mask
from pytest_replayer.base.text import count, fold, one_line, shorten
from pytest_replayer.base.threads import together
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.postmortem.stored import has_suggested_cause
from pytest_replayer.postmortem.trial_scorer import TrialScorer
from pytest_replayer.reports.trial_words import caveats, purpose_words
from pytest_replayer.results.masked import mask_remark
from pytest_replayer.results.records import Trial
from pytest_replayer.results.scores import (
    MeanScore,
    Score,
    TrialScores,
    add_scores,
    load_scores,
    mean,
    mean_scores,
    overall,
)
from pytest_replayer.results.store import Run
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import read_source

SAVE_SECONDS = 5  # a kill loses no more of the model's work than this


@dataclass
class ScoredTrial:
    case: str
    trial: int
    score: float | None  # the mean, if all five are scored
    scores: list[Score]


@dataclass(order=True)
class UnscoredTrial:
    case: str
    trial: int  # 0 for a case that has none
    reason: str


@dataclass(kw_only=True)
class ScoreResult:
    """What `replayer score` finds, as `--json` prints it."""

    format: int = FORMAT
    run: str  # empty for a trial's file that is not in its run's folder
    model: str
    score: float | None = None  # the mean of `means`, if the same cases have all five
    means: list[MeanScore] = field(default_factory=list)
    trials: list[ScoredTrial] = field(default_factory=list)
    left_out: list[UnscoredTrial] = field(default_factory=list)  # they are not the agent's work
    errors: list[UnscoredTrial] = field(default_factory=list)  # scoring them failed
    notes: list[str] = field(default_factory=list)


def score_run(
    project: Project, run: Run, ids: Sequence[str], keywords: Sequence[str], tell: Callable[[str], None]
) -> ScoreResult:
    """The planned trials of the cases with those ids or keywords; with neither, of all."""
    run.require_ended()
    scoring = _Scoring(project, run, tell)
    jobs = []
    for case in _chosen(run, ids, keywords, scoring.case):
        numbers = run.trial_numbers(case)
        jobs += [partial(scoring.add, case, number, partial(run.trial, case, number)) for number in numbers]
        if not numbers:
            scoring.result.left_out.append(UnscoredTrial(case, 0, "it has no trial"))
    return scoring.carry_out(jobs)


def score_file(project: Project, path: Path, tell: Callable[[str], None]) -> ScoreResult:
    """One stored trial, whatever it was run for."""
    if (trial := read_source(project, str(path.absolute())).trial) is None:
        raise ReplayerError(
            f"{place(path)} is no stored trial, such as results/RUN/ID/trial-1.json. "
            "`replayer check` makes one of a transcript, and `replayer postmortem` scores it as it is."
        )
    if why := _why_not_the_agents(trial):
        raise ReplayerError(f"this trial is not scored: {why.rstrip('.')}.")
    run = Run(path.resolve().parent.parent)
    is_in_run = run.id == trial.run and run.trial_path(trial.case, trial.number) == path.resolve()
    scoring = _Scoring(project, run if is_in_run else None, tell)
    if not is_in_run:
        scoring.result.notes.append("The scores are not stored, since the file is not in its run's folder.")
    job = partial(scoring.add, trial.case, trial.number, lambda: trial, only_planned=False)
    return scoring.carry_out([job])


def _chosen(
    run: Run, ids: Sequence[str], keywords: Sequence[str], case_of: Callable[[str], Case | None]
) -> list[str]:
    known = sorted({*run.info().selected, *run.case_ids()})
    if not (ids or keywords):
        return known

    def has_keyword(case_id: str, keyword: str) -> bool:
        case = case_of(case_id)
        return any(fold(keyword) in fold(word) for word in (case_id, *(case.tags if case else ())))

    chosen = set()
    for wanted in ids:
        if not (found := [case_id for case_id in known if fold(case_id) == fold(wanted)]):
            raise ReplayerError(f"run {run.id} has no case `{wanted}`.{did_you_mean(wanted, known)}")
        chosen.update(found)
    for keyword in keywords:
        if not (found := [case_id for case_id in known if has_keyword(case_id, keyword)]):
            raise ReplayerError(
                f"no case of run {run.id} has `{keyword}` in its id or tags. Give one word to each -k."
            )
        chosen.update(found)
    return sorted(chosen)


def _with_confirmed_cause(suite: Suite, case_id: str) -> Case:
    """The case, less a root cause that only somebody's wording suggested and nobody has confirmed."""
    case = suite.load(case_id)
    return replace(case, root_cause="") if has_suggested_cause(case) else case


def _why_not_the_agents(trial: Trial) -> str:
    """Why the trial cannot stand for the agent under test; empty if it can."""
    if found := caveats(trial):
        return f"it {found[0]}"
    if trial.is_broken:
        fault = shorten(one_line(mask_remark(trial.error)), 200) or "a checkbox could not be decided"
        return f"it ended in an error: {fault}"
    return ""


class _Scoring:
    """The trials of one command. `add` is called from many threads."""

    def __init__(self, project: Project, run: Run | None, tell: Callable[[str], None]) -> None:
        self._project, self._run, self._tell = project, run, tell
        self._scorer = TrialScorer(project.model, project.settings)
        self._stored = {each.subject: each for each in load_scores(run)} if run else {}
        self._ids = set(project.suite.ids())
        self._load_case = cache(partial(_with_confirmed_cause, project.suite))
        self._lock = threading.Lock()
        self._scored: list[TrialScores] = []
        self._unsaved: list[TrialScores] = []
        self._saved_at, self._waiting = time.monotonic(), 0
        self.result = ScoreResult(run=run.id if run else "", model=self._scorer.model_name)

    def case(self, case_id: str) -> Case | None:
        return self._load_case(case_id) if case_id in self._ids else None

    def carry_out(self, jobs: Sequence[Callable[[], None]]) -> ScoreResult:
        self._waiting = len(jobs)
        try:
            # Threads only help while a model is being waited for.
            together(jobs, self._project.settings.judge_concurrency if self._project.model else 1)
        finally:
            with self._lock:
                self._save()
        result, scored = self.result, sorted(self._scored, key=lambda each: each.subject)
        result.trials = [
            ScoredTrial(each.case, each.trial, mean(each.scores), each.scores) for each in scored
        ]
        result.means = mean_scores(scored)
        result.score = overall(result.means)
        result.left_out.sort()
        result.errors.sort()
        for gone in sorted({each.case for each in scored if each.case} - self._ids):
            result.notes.append(f"The suite has no case {gone}, so its root cause and sources are not known.")
        return result

    def add(self, case_id: str, number: int, read: Callable[[], Trial], *, only_planned: bool = True) -> None:
        with conversation():
            try:
                self._score(read(), only_planned=only_planned)
            except LastingError:
                raise  # such as a wrong key, which every other trial would meet too
            except ReplayerError as error:
                self.result.errors.append(UnscoredTrial(case_id, number, mask(str(error))))
        with self._lock:
            self._waiting -= 1
            if self._unsaved and time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()
                self._tell(f"{count(len(self._scored), 'trial')} scored, {self._waiting:,} to go.")

    def _score(self, trial: Trial, *, only_planned: bool) -> None:
        why = _why_not_the_agents(trial)
        if only_planned and trial.purpose != "planned":
            why = f"it was run {purpose_words(trial.replace(confirms={}))}, and so is no fair sample"
        if why:
            self.result.left_out.append(UnscoredTrial(trial.case, trial.number, why))
            return
        case = self.case(trial.case)
        if case and case.problems:
            raise ReplayerError(str(case.problems[0]))
        stored = self._stored.get((trial.case, trial.number, self._scorer.model_hash))
        scored = self._scorer.score(trial, case, stored)
        with self._lock:
            self._scored.append(scored)
            if scored is not stored:
                self._unsaved.append(scored)

    def _save(self) -> None:
        if self._run and self._unsaved:
            # A lock's folder inside the run would be taken for a case.
            with locked(self._project.settings.cache_dir.parent):
                add_scores(self._run, self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()
