"""The small square that stands for a checkbox on a page."""

from dataclasses import dataclass

from pytest_replayer.gate.outcomes import WORSE, trial_outcome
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


def case_boxes(case: CaseResult) -> list[Box]:
    return [_box(case, check) for check in case.checks]


def trial_boxes(trial: TrialHead, case: CaseResult) -> list[Box]:
    """The checkboxes of one trial as they were graded. Of the gate, only an issue's excuse applies."""
    excuses = {check.key: check.excuse for check in case.checks if check.excuse in check.issues}
    as_graded = CaseResult(id=case.id, outcome=trial_outcome(trial), shown_trial_broke=bool(trial.error))
    boxes = []
    for result in trial.checks:
        check = CheckSummary(**vars(result), excuse=excuses.get(result.key, ""))
        is_decided = check.key in trial.confirms and has_met(trial, check, trial.confirms[check.key]) is False
        if trial.cut_short and check.status == "not_met" and not check.forbidden:
            state = "missed" if is_decided else "unsettled"
            boxes.append(_styled(check, state, "not met when the trial stopped"))
        else:
            boxes.append(_box(as_graded, check))
    return boxes


def _box(case: CaseResult, check: CheckSummary) -> Box:
    return _styled(check, wording.state(case, check), wording.status_and_change(case, check))


def _styled(check: CheckSummary, state: str, words: str) -> Box:
    style = f"{state} worse" if check.change in WORSE else state
    return Box(check, style, _MARKS.get(state) or str(check.round), words)
