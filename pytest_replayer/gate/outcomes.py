"""What a decided case or run means: green or red, which checkbox is at fault, and the exit status."""

from pytest_replayer.results.records import CaseResult, CheckSummary, Outcome, Summary, TrialHead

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
