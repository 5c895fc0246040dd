"""Why a case is lower in run B: its failing trials there, against its good ones in run A."""

from collections.abc import Collection
from contextlib import suppress

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.results.records import CaseResult, RunInfo, TrialHead
from pytest_replayer.results.store import Run
from pytest_replayer.results.why import Why
from pytest_replayer.why.skill import skill_difference
from pytest_replayer.why.trials import failing_against, needed_in, path_of_good_trials


def why_lower(
    run_a: Run, a: RunInfo, run_b: Run, b: RunInfo, case: CaseResult, keys: Collection[str]
) -> Why | None:
    why = Why(skill=skill_difference(a.agent.skill_hash, a.skill_files, b.agent.skill_hash, b.skill_files))
    with suppress(ReplayerError):  # a damaged trial must not keep the summaries from being compared
        before, after = _own_trials(run_a, case.id), _own_trials(run_b, case.id)
        after.sort(key=lambda trial: trial.number != case.shown_trial)
        needed = needed_in(keys, before)
        if (path := path_of_good_trials(needed, before, run_a.whole)).good_trials:
            why.path = failing_against(path, "run", needed, after, run_b.whole)
    return why if why.path or why.skill else None


def _own_trials(run: Run, case_id: str) -> list[TrialHead]:
    return [trial for trial in run.heads(case_id) if not (trial.control or trial.retried)]
