"""One case over its trials: which it needs next, and how it ends."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from pytest_replayer.gate.checkboxes import CheckboxOutcome, decide_checkbox
from pytest_replayer.gate.outcomes import trial_outcome
from pytest_replayer.gate.remarks import explain
from pytest_replayer.gate.requirements import Requirement
from pytest_replayer.gate.streaks import State, Streak
from pytest_replayer.gate.trials import MOST_RETRIES, WantedTrial, is_for_suite, next_batch
from pytest_replayer.results.records import CaseResult, CheckSummary, RunInfo, Spending, TrialHead

_TRIED_THREE_TIMES = "It was tried three times, each in a fresh conversation."


class CaseEvidence:
    def __init__(
        self, case_id: str, requirements: Sequence[Requirement], trials: Sequence[TrialHead], info: RunInfo
    ) -> None:
        self._id, self._requirements, self._info = case_id, requirements, info
        self._all = [trial for trial in trials if not is_for_suite(trial)]
        self._standing = [trial for trial in self._all if not trial.retried]
        self._own = [trial for trial in self._standing if not trial.control]
        self._planned = [trial for trial in self._own if trial.purpose == "planned"]

    @cached_property
    def boxes(self) -> list[CheckboxOutcome]:
        by_key = [(trial, {check.key: check for check in trial.checks}) for trial in self._standing]
        outcomes = []
        for required in self._requirements:
            key = required.box.key
            seen = [(trial, checks[key]) for trial, checks in by_key if key in checks]
            outcomes.append(decide_checkbox(required, seen, self._info))
        return outcomes

    @property
    def has_failed(self) -> bool:
        return any(box.failed for box in self.boxes)

    def wanted(self) -> list[WantedTrial]:
        """The trials that may now run side by side."""
        if self._fault():
            return []
        if len(self._planned) < self._info.planned_trials:
            return [WantedTrial(self._id)]
        if not any(required.steady for required in self._requirements):
            return []
        if self.has_failed or self._undecided() or self._control_fault():
            return []
        pending, duelling = self._streaks("pending"), self._streaks("duelling")
        if not (suspects := pending + duelling):
            return []
        confirms: dict[str, int] = {}
        for box, streak in suspects:
            key = box.required.box.key
            confirms[key] = max(confirms.get(key, 0), streak.level.follow_ups)
        purpose = "duel" if duelling else "confirming"
        to_the_end = any(box.needs_whole_trials for box, _ in suspects)
        trial = WantedTrial(self._id, purpose, confirms, to_the_end=to_the_end)  # type: ignore[arg-type]
        most = min(streak.wanted for _, streak in duelling or pending)
        if not duelling:
            return [trial] * next_batch(len(self._own) - len(self._planned), most)
        last = max(each.pair for each in self._all)
        return [side for n in range(next_batch(last + 1, most)) for side in trial.as_pair(last + 1 + n)]

    def _streaks(self, state: State) -> list[tuple[CheckboxOutcome, Streak]]:
        return [(box, streak) for box in self.boxes for streak in box.streaks if streak.state == state]

    def fill(self, result: CaseResult) -> None:
        """Makes the result of a case that was not measured into this case's."""
        self._add_totals(result)
        if not self._own:
            result.reason = "it has no trial."
            return
        fault = self._fault()
        if fault and not any(box.forbidden for box in self.boxes):
            shown, result.reason = fault
            result.checks = [CheckSummary(**vars(check)) for check in shown.checks if shown.number]
        else:
            shown = self._decide(result)
            checks = {check.key: check for check in shown.checks}
            for box in self.boxes:
                if check := checks.get(box.required.box.key):
                    change, remark = explain(box)
                    result.checks.append(
                        CheckSummary(
                            **vars(check),
                            rounds=self._clean_rounds(check.key),
                            change=change,
                            excuse=box.excuse,
                            issues=box.required.box.issues,
                            remark=remark,
                        )
                    )
        result.shown_trial, result.follow_ups, result.notes = shown.number, len(shown.follow_ups), shown.notes
        result.shown_trial_broke = bool(shown.error)

    def _clean_rounds(self, key: str) -> list[int | None]:
        return [c.round for trial in self._clean_planned for c in trial.checks if c.key == key]

    @cached_property
    def _clean_planned(self) -> list[TrialHead]:
        return [trial for trial in self._planned if trial.clean]

    def _decide(self, result: CaseResult) -> TrialHead:
        """Sets the outcome, and gives the trial that best explains it."""
        if broken := [box for box in self.boxes if box.forbidden]:
            result.outcome = "failed"
            shown = max(self._own, key=lambda trial: _shortfalls(trial, broken))
            result.reason = shown.error and f"trial {shown.number} ended in a fault: {shown.error}"
            return shown
        planned, whole = self._info.planned_trials, [trial for trial in self._own if not trial.cut_short]
        if len(self._planned) < planned:
            result.reason = f"only {len(self._planned)} of its {planned} planned trials ran."
            return self._own[-1]
        if (why := self._control_fault()) and not self.has_failed:
            for box, _ in self._streaks("duelling"):
                box.failed = True
                result.reason = f"the control could not be measured, so the alarm stands: {why}"
        if failed := [box for box in self.boxes if box.failed]:
            result.outcome = "failed"
            return max(whole, key=lambda trial: _shortfalls(trial, failed))
        if undecided := self._undecided():
            shown, result.reason = undecided
            return shown
        if unfinished := self._streaks("pending") + self._streaks("duelling"):
            required = unfinished[0][0].required
            text = next(check.text for check in whole[0].checks if check.key == required.box.key)
            held_to = f"the fix of {', '.join(required.fixes)}" if required.fixes else "the baseline"
            result.reason = (
                f'"{text}" fell short of {held_to}, and its trials can neither confirm nor clear that. '
                "Run the case again."
            )
            return whole[0]
        excused = [box for box in self.boxes if box.excuse]
        result.outcome = "known" if excused else "passed"
        # A known miss is shown if there is one, and as little else as can be.
        showing = [trial for trial in whole if _shortfalls(trial, excused)]
        held = [box for box in self.boxes if not box.excuse]
        return min(showing or whole, key=lambda trial: _shortfalls(trial, held))

    def _fault(self) -> tuple[TrialHead, str] | None:
        """The first trial that is no measurement of this case, and why."""
        keys = {required.box.key for required in self._requirements}
        for trial in self._own:
            if trial.error or any(check.status == "error" for check in trial.checks):
                return trial, why_unmeasured(trial)
            if keys != {check.key for check in trial.checks}:
                return trial, f"its rubric was edited after trial {trial.number}. Run the case again."
        return None

    def _undecided(self) -> tuple[TrialHead, str] | None:
        return next(((trial, why) for trial in self._own if (why := why_unmeasured(trial))), None)

    def _control_fault(self) -> str:
        return next(filter(None, (why_unmeasured(trial) for trial in self._standing if trial.control)), "")

    def _add_totals(self, result: CaseResult) -> None:
        for trial in self._all:
            result.add(trial)
        own, clean = [trial for trial in self._all if not trial.control], self._clean_planned
        result.clean_trials = len(clean)
        result.passed_trials = sum(trial_outcome(trial) == "passed" for trial in clean)
        result.spending = mean_spending([trial.spending for trial in clean])
        result.seconds = round(sum(trial.seconds for trial in own), 3)
        result.on_snapshot = any(trial.snapshot for trial in own)
        result.unrecorded = list(dict.fromkeys(each.request for trial in own for each in trial.unrecorded))


def why_unmeasured(trial: TrialHead) -> str:
    """The trial's error, or its first undecided checkbox. Empty if it is clean."""
    faults = (check.fault for check in trial.checks if check.status == "error")
    undecided = (
        f'"{check.text}" (line {check.line}) is undecided: {check.reason}'
        for check in trial.checks
        if check.status == "unknown"
    )
    why = trial.error or next(faults, "") or next(undecided, "")
    return f"{why}\n{_TRIED_THREE_TIMES}" if why and trial.retries == MOST_RETRIES else why


def mean_spending(spent: Sequence[Spending]) -> Spending:
    """Each figure's mean over the trials that have it."""
    columns = zip(*((each.calls, each.tokens, each.cost, each.seconds) for each in spent), strict=True)
    known = ([figure for figure in column if figure is not None] for column in columns)
    return Spending(*(round(fmean(figures), 6) if figures else None for figures in known))


def _shortfalls(trial: TrialHead, boxes: Sequence[CheckboxOutcome]) -> int:
    by_key = {box.required.box.key: box for box in boxes}
    return sum(by_key[check.key].fell_short(check) for check in trial.checks if check.key in by_key)
