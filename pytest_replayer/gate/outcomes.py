"""What a decided case or run means: green or red, by which trials and checkboxes, and the exit status."""

from collections.abc import Sequence
from typing import TypeVar

from pytest_replayer.results.records import CaseResult, CheckSummary, Outcome, Summary, TrialHead

T = TypeVar("T", bound=TrialHead)

GREEN = ("passed", "known")  # outcomes; `skipped` is neither green nor red
RED = ("failed", "error")
WORSE = ("regressed", "needs_more_help")  # the changes that the gate fails a checkbox for


def is_green(summary: Summary) -> bool:
    slipped = summary.gate and summary.gate.slipped
    return not (summary.problems or slipped or any(case.outcome in RED for case in summary.cases))


def trial_outcome(trial: TrialHead) -> Outcome:
    """One trial as it was graded, with no baseline and no excuse."""
    if trial.error:
        return "error"
    return "passed" if all(check.status == "met" for check in trial.checks) else "failed"


def counted_trials(trials: Sequence[T], rubric_hash: str, *, undecided_too: bool = False) -> list[T]:
    """The trials that measured this rubric. A resumed run also holds the ones that it had to repeat."""
    whole = (trial for trial in trials if trial.rubric_hash == rubric_hash and not trial.error)
    return [trial for trial in whole if trial.clean or undecided_too]


def trials_behind(outcome: Outcome | None, trials: Sequence[T]) -> list[T]:
    """The stored trials that gave a case its outcome. The last one counts even if it broke."""
    if not trials:
        return []
    *earlier, last = trials
    return [*counted_trials(earlier, last.rubric_hash, undecided_too=outcome not in GREEN), last]


def at_fault(case: CaseResult, check: CheckSummary) -> bool:
    """Whether the checkbox is a reason why its case failed."""
    if case.outcome != "failed" or check.change == "flaky":
        return False
    missed = check.status == "not_met" or None in check.rounds  # perhaps not in the shown trial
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
