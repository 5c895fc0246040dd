"""What an approval takes from the stored trials themselves: their hash, and each case's reference path."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_replayer.base.files import digest
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.approve_baseline import BaselineApproval, RunTrials
from pytest_replayer.gate.baseline import CLEAN_TRIALS, LATEST_TRIALS, Baseline, CaseBaseline, TrialId
from pytest_replayer.gate.extend_records import is_evidence, trial_id
from pytest_replayer.results.records import TrialHead
from pytest_replayer.results.store import Run
from pytest_replayer.why.calls import Call, calls_of
from pytest_replayer.why.reference import ReferencePath, typical_path, with_good_trials
from pytest_replayer.why.reference_text import MAX_STEPS, path_text, read_path
from pytest_replayer.why.trials import Needed, needed_by_record


class _StoredTrial(NamedTuple):
    id: TrialId
    head: TrialHead
    run: Run


def add_evidence(
    approval: BaselineApproval,
    previous: Baseline | None,
    cases: Sequence[Case],
    runs: Sequence[tuple[Run, RunTrials]],
) -> None:
    by_id, taken = approval.baseline.agents[approval.agent], set(approval.taken)
    earlier = previous.agents.get(approval.agent, {}) if previous else {}
    for case in (case for case in cases if case.id in taken):
        trials = [
            _StoredTrial(trial_id(head, read.info), head, run)
            for run, read in runs
            for head in read.trials.get(case.id, ())
            if is_evidence(head, case.rubric_hash)
        ]
        trials.sort(key=lambda trial: trial.id)
        recorded = by_id[case.id]
        recorded.evidence_hash = digest([trial.head for trial in trials])
        recorded.reference_path = _next_path(earlier.get(case.id), recorded, trials[-LATEST_TRIALS:])


def _next_path(before: CaseBaseline | None, recorded: CaseBaseline, trials: Sequence[_StoredTrial]) -> str:
    """Five trials choose a new path. So do fewer good ones, if they use other tools or need less help."""
    needed = _needed(recorded)
    best = min(_shortfall(needed, trial.head) for trial in trials)
    good = [trial for trial in trials if _shortfall(needed, trial.head) == best]
    if before and recorded.reference_path and len(trials) < CLEAN_TRIALS:
        old = read_path(recorded.reference_path)
        if best:
            return path_text(old)
        unseen = _paths([trial for trial in good if trial.id not in before.spending.trials])
        has_old_ways = before.skill_hash == recorded.skill_hash or all(
            _has_usual_tools(old, calls) for calls in unseen
        )
        # The old path may then make its calls in a round that is no longer compared.
        needs_less_help = any(needed.get(key, most) < most for key, most in _needed(before).items())
        if has_old_ways and not needs_less_help:
            return path_text(with_good_trials(old, unseen))
    paths = _paths([trial for trial in good if any(check.round is not None for check in trial.head.checks)])
    return path_text(typical_path(paths, MAX_STEPS)) if paths else ""


def _has_usual_tools(path: ReferencePath, calls: Sequence[Call]) -> bool:
    always = {step.tool for step in path.steps if path.is_steady(step)}
    return always <= {call.tool for call in calls} <= {*path.other_tools, *(step.tool for step in path.steps)}


def _needed(recorded: CaseBaseline) -> Needed:
    return needed_by_record({key: record.rounds for key, record in recorded.checkboxes.items()})


def _shortfall(needed: Needed, trial: TrialHead) -> int:
    """The follow-ups that a trial took beyond each checkbox's usual ones. A miss outweighs them all."""
    total = 0
    for check in trial.checks:
        if check.forbidden or (check.round is None and check.key in needed):
            total += 1_000
        elif check.round is not None:
            total += max(check.round - needed.get(check.key, check.round), 0)
    return total


def _paths(trials: Sequence[_StoredTrial]) -> list[list[Call]]:
    """The calls of those trials that show them all."""
    transcripts = (trial.run.trial(trial.head.case, trial.head.number).transcript for trial in trials)
    return [calls_of(transcript) for transcript in transcripts if transcript.shows_all_calls]
