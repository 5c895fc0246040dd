"""What a decided case or run means: green or red, by which trials and checkboxes, and the exit status."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from pytest_replayer.results.records import CaseResult, CheckSummary, Outcome, Summary, TrialHead

T = TypeVar("T", bound=TrialHead)

GREEN = ("passed", "known")  # outcomes; `skipped` is neither green nor red
RED = ("failed", "error")
WORSE = ("regressed", "needs_more_help")  # the changes that the gate fails a checkbox for
ENOUGH_RED = 3  # cases
_NOT_CONFIRMED = (
    "missed, not confirmed: three cases were already red. --replayer-confirm-all confirms every one."
)


def is_green(summary: Summary) -> bool:
    alarm = summary.gate and summary.gate.alarms
    return not (summary.problems or alarm or any(case.outcome in RED for case in summary.cases))


def trial_outcome(trial: TrialHead) -> Outcome:
    """One trial as it was graded, with no baseline and no excuse."""
    if trial.error:
        return "error"
    return "passed" if all(check.status == "met" for check in trial.checks) else "failed"


def breaks_never(trial: TrialHead, excused: Collection[str]) -> bool:
    """Whether the trial fails its case, whatever fault followed. `excused` are keys of checkboxes."""
    return not trial.control and any(check.forbidden and check.key not in excused for check in trial.checks)


def still_counts(trial: TrialHead, excused: Collection[str], *, undecided_too: bool) -> bool:
    """Whether a stored trial is part of its case's story, or only a fault that a resumed run repeats."""
    if trial.clean or trial.retried or breaks_never(trial, excused):
        return True
    return undecided_too and not (trial.error or trial.control)


def trials_behind(outcome: Outcome | None, trials: Sequence[T], excused: Collection[str]) -> list[T]:
    """The stored trials that gave a case its outcome. Of an error's faults, the last one counts."""
    if not trials:
        return []
    rubric_hash = max(trials, key=lambda trial: (not trial.control, trial.number)).rubric_hash
    same = [trial for trial in trials if trial.rubric_hash == rubric_hash]
    kept = [trial for trial in same if still_counts(trial, excused, undecided_too=outcome not in GREEN)]
    faults = [trial for trial in same if not still_counts(trial, excused, undecided_too=True)]
    if outcome == "failed":
        faults = [trial for trial in faults if trial.control]
    return kept if outcome in GREEN else kept + faults[-1:]


def has_enough_red(results: Iterable[CaseResult]) -> bool:
    """Whether so many cases are confirmed red that the other suspects are not worth their trials."""
    return sum(result.outcome == "failed" and not is_unconfirmed(result) for result in results) >= ENOUGH_RED


def is_unconfirmed(case: CaseResult) -> bool:
    """Whether a suspicion that was not followed up is all that is wrong with the case."""
    return case.outcome == "failed" and case.reason == _NOT_CONFIRMED


def leave_unconfirmed(case: CaseResult) -> None:
    """A case that lacks only the trials to confirm its miss fails as it stands, and says so."""
    suspected = any(check.change == "unconfirmed" for check in case.checks)
    if case.outcome == "error" and suspected and all(c.status in ("met", "not_met") for c in case.checks):
        case.outcome, case.reason = "failed", _NOT_CONFIRMED


def is_missed(case: CaseResult, check: CheckSummary) -> bool:
    """Whether the shown trial missed the checkbox. Of a broken measurement, only what is forbidden stands."""
    is_measured = case.outcome != "error" and not case.shown_trial_broke
    return check.status == "not_met" and (is_measured or check.forbidden)


def at_fault(case: CaseResult, check: CheckSummary) -> bool:
    """Whether the checkbox is a reason why its case failed."""
    if case.outcome != "failed" or check.change in ("flaky", "below_record"):
        return False
    if check.change == "unconfirmed":
        return is_unconfirmed(case)
    missed = is_missed(case, check) or None in check.rounds  # perhaps not in the shown trial
    return check.change in WORSE or (missed and not check.excuse)


def excuse_failure(case: CaseResult, excuse: str) -> None:
    """Turn a failed case into one with known misses, as a team's xfail mark does."""
    for check in case.checks:
        if at_fault(case, check):
            check.excuse = excuse
    case.outcome = "known"


def exit_status(summary: Summary) -> int:
    """The status of a command that made this run: 0 for green, 1 for red, 2 if a case was not measured."""
    if summary.count("error"):
        return 2
    return 0 if summary.ok else 1


def check_exit_status(case: CaseResult) -> int:
    """The status of `replayer check`. No baseline applies to one conversation, so a known miss counts too."""
    return {"passed": 0, "error": 2}.get(case.outcome, 1)
