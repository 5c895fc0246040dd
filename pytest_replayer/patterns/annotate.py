"""Naming, in a run's report, the approved pattern that a miss belongs to."""

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.checks.says import ANSWER
from pytest_replayer.patterns.collect import is_broken
from pytest_replayer.patterns.signature import deviations, is_injected
from pytest_replayer.patterns.store import Store
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import Run
from pytest_replayer.settings import Settings


def name_patterns(settings: Settings, run: Run, summary: Summary) -> None:
    """Sets `pattern` on the misses of each case's shown trial."""
    missed = [case for case in summary.cases if any(check.first_miss for check in case.checks)]
    if not missed:
        return
    try:
        _name_misses(settings, run, summary)
    except ReplayerError as error:  # patterns decide no outcome, so the summary is still written
        missed[0].notes = [*missed[0].notes, f"No failure pattern could be named: {error}"]


def _name_misses(settings: Settings, run: Run, summary: Summary) -> None:
    baseline = Store(settings, summary.agent.name).baseline()
    if baseline is None:
        return
    for case in summary.cases:
        checks = {check.key: check for check in case.checks if check.first_miss}
        if not checks or not case.shown_trial:
            continue
        trial = run.trial(case.id, case.shown_trial)
        if is_broken(trial) or is_injected(trial.tags):
            continue
        for index, deviation in enumerate(deviations(trial)):
            # A fact that is lacking after an earlier fault is likely its effect, and no pattern of its own.
            follows = index > 0 and deviation.signature.deviation == ANSWER
            if not follows and (check := checks.get(deviation.failure.key)):
                check.pattern = " or ".join(baseline.names_for(deviation.signature, case.id, check.key))
