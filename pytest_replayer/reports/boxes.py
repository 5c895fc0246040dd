"""The small square that stands for a checkbox on a page."""

from dataclasses import dataclass

from pytest_replayer.gate.outcomes import WORSE, at_fault
from pytest_replayer.gate.remarks import round_in_words
from pytest_replayer.gate.trials import has_met
from pytest_replayer.reports import wording
from pytest_replayer.results.records import CaseResult, CheckSummary, TrialHead

_MARKS = {"met": "✓", "missed": "✕", "excused": "–", "undecided": "?", "unsettled": "○"}


@dataclass(slots=True)
class Box:
    check: CheckSummary
    style: str
    mark: str  # it alone tells the state, for readers who see no colour
    words: str


def case_boxes(case: CaseResult, *, is_broken: bool) -> list[Box]:
    """The checkboxes of a case. `is_broken` says that its shown trial ended in a fault."""
    return [_box(case, check, is_broken) for check in case.checks]


def trial_boxes(trial: TrialHead, case: CaseResult) -> list[Box]:
    """The checkboxes of one trial as they were graded. Of the gate, only an issue's excuse applies."""
    excuses = {check.key: check.excuse for check in case.checks if check.excuse in check.issues}
    as_graded = CaseResult(id=case.id, outcome="error" if trial.error else "passed")
    boxes = []
    for result in trial.checks:
        check = CheckSummary(**vars(result), excuse=excuses.get(result.key, ""))
        is_decided = check.key in trial.confirms and has_met(trial, check, trial.confirms[check.key]) is False
        if check.forbidden:  # it stands, whatever fault followed
            boxes.append(_styled(check, "excused" if check.excuse else "missed", "forbidden, and done"))
        elif trial.cut_short and check.status == "not_met":
            state = "missed" if is_decided else "unsettled"
            boxes.append(_styled(check, state, "not met when the trial stopped"))
        else:
            boxes.append(_box(as_graded, check, bool(trial.error)))
    return boxes


def _box(case: CaseResult, check: CheckSummary, is_broken: bool) -> Box:
    if check.status == "met":
        if is_broken:  # what the agent would have gone on to do or say is not known
            so_far = round_in_words(check.round or 0)
            return _styled(check, "unsettled", f"not settled: {so_far}, in a trial that then broke")
        if None in check.rounds and check.change != "needs_more_help" and at_fault(case, check):
            return _styled(
                check, "missed", f"missed in another trial, though met in trial {case.shown_trial}"
            )
    return _styled(check, wording.state(case, check), wording.status_and_change(case, check))


def _styled(check: CheckSummary, state: str, words: str) -> Box:
    style = f"{state} worse" if check.change in WORSE else state
    return Box(check, style, _MARKS.get(state) or str(check.round), words)
