"""Naming, in a run's report, the approved pattern that a miss belongs to."""

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.checks.says import ANSWER
from pytest_replayer.patterns.collect import lacked_a_reply, standing_deviations
from pytest_replayer.patterns.filing import leading
from pytest_replayer.patterns.records import ApprovedPatterns
from pytest_replayer.patterns.signature import is_injected
from pytest_replayer.patterns.store import Store
from pytest_replayer.results.records import CaseResult, Summary, Trial
from pytest_replayer.results.store import Run
from pytest_replayer.settings import Settings


def name_patterns(settings: Settings, run: Run, summary: Summary) -> None:
    """Sets `pattern` on the misses of each case's shown trial."""
    missed = [case for case in summary.cases if any(check.first_miss for check in case.checks)]
    if not missed:
        return
    try:
        if baseline := Store(settings, summary.agent.name).baseline():
            for case in missed:
                if case.shown_trial:
                    _name_misses(baseline, case, run.trial(case.id, case.shown_trial))
    except ReplayerError as error:  # patterns decide no outcome, so the summary is still written
        missed[0].notes = [*missed[0].notes, f"No failure pattern could be named: {error}"]


def _name_misses(baseline: ApprovedPatterns, case: CaseResult, trial: Trial) -> None:
    if lacked_a_reply(trial) or is_injected(trial.tags):
        return
    checks = {check.key: check for check in case.checks if check.first_miss}
    found = standing_deviations(trial)
    for deviation in found:
        # A fact that is lacking after an earlier fault is likely its effect, and no pattern of its own.
        follows = deviation.signature.deviation == ANSWER and deviation not in (
            found[0],
            leading(found, case),
        )
        if not follows and (check := checks.get(deviation.failure.key)):
            check.pattern = " or ".join(baseline.names_for(deviation.signature, case.id, check.key))
