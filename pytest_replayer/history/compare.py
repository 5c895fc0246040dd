"""Two stored runs, checkbox by checkbox. It describes them; only fresh trials can confirm a difference."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Literal

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import one_line
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.results.records import CaseResult, CheckSummary, Summary
from pytest_replayer.results.store import Run

Rounds = list[int | None]  # per clean trial: the round in which a checkbox was met, or None
Shift = Literal["regressed", "needs_more_help", "fixed", "needs_less_help", "flaky"]


@dataclass
class Difference:
    case: str
    text: str
    change: Shift
    a: Rounds
    b: Rounds


@dataclass
class Gap:
    """Something that was left out of the comparison. Without a case, it is the whole of both runs."""

    why: str
    case: str = ""
    text: str = ""


@dataclass(kw_only=True)
class Comparison:
    format: int = FORMAT
    a: str
    b: str
    worse: bool = False
    compared: int = 0  # checkboxes
    changes: list[Difference] = field(default_factory=list)
    not_comparable: list[Gap] = field(default_factory=list)
    errors: list[Gap] = field(default_factory=list)  # cases that B could not measure
    notes: list[str] = field(default_factory=list)


def compare(a: Run, b: Run) -> Comparison:
    return _Comparer(a, b).compare()


class _Comparer:
    def __init__(self, a: Run, b: Run) -> None:
        self.runs = a, b
        self.a, self.b = a.summary(), b.summary()
        self.help_limit = min(self.a.max_follow_ups, self.b.max_follow_ups)
        self.found = Comparison(a=a.id, b=b.id)

    def compare(self) -> Comparison:
        a, b, found = self.a, self.b, self.found
        if a.agent.name != b.agent.name:
            found.not_comparable.append(Gap(f"A ran the agent `{a.agent.name}` and B ran `{b.agent.name}`"))
            return found
        if a.max_follow_ups != b.max_follow_ups:
            found.notes.append(
                f"A allowed {a.max_follow_ups} follow-ups and B {b.max_follow_ups}, "
                f"so a checkbox that took more than {self.help_limit} counts as missed in both."
            )
        before, after = ({case.id: case for case in run.cases} for run in (a, b))
        for name in sorted(before | after):
            old, new = before.get(name), after.get(name)
            if new and new.outcome == "error":
                found.errors.append(Gap(new.reason or "a checkbox is undecided", name))
            elif why := _unmeasured(old, "A") or _unmeasured(new, "B") or self.other_prompt(old, new):
                found.not_comparable.append(Gap(why, name))
            elif old and new:
                self.rubrics(old, new)
        found.worse = any(each.change in ("regressed", "needs_more_help") for each in found.changes)
        return found

    def other_prompt(self, old: CaseResult | None, new: CaseResult | None) -> str:
        if not old or not new or old.rubric_hash == new.rubric_hash:
            return ""
        if {check.key for check in old.checks} != {check.key for check in new.checks}:
            # The hash covers the prompt and the checkboxes, so only the conversations tell if both changed.
            try:
                pairs = zip(self.runs, (old, new), strict=True)
                asked = {one_line(run.trial(c.id, c.shown_trial).transcript.prompt) for run, c in pairs}
            except ReplayerError:
                return "its rubric changed"
            if len(asked) == 1:
                return ""
        return "its prompt changed"

    def rubrics(self, old: CaseResult, new: CaseResult) -> None:
        before, after = ({check.key: check for check in case.checks} for case in (old, new))
        old_texts, new_texts = ({check.text for check in case.checks} for case in (old, new))
        for key, check in (before | after).items():
            if key not in after:
                why = "" if check.text in new_texts else "the rubric changed: only A has this checkbox"
            elif key not in before:
                edit = "its checks differ" if check.text in old_texts else "only B has this checkbox"
                why = f"the rubric changed: {edit}"
            else:
                why = self.checkbox(new.id, before[key], check)
            if why:
                self.found.not_comparable.append(Gap(why, new.id, check.text))

    def checkbox(self, case: str, old: CheckSummary, new: CheckSummary) -> str:
        """Records how it changed, or says why that cannot be told."""
        if new.judged and (why := _other_judge(self.a, self.b)):
            return why
        a, b = self.rounds(old), self.rounds(new)
        if not a or not b:
            return f"undecided in {'B' if a else 'A'}"
        self.found.compared += 1
        if change := "regressed" if new.forbidden and None not in a else _shift(a, b):
            self.found.changes.append(Difference(case, new.text, change, a, b))
        return ""

    def rounds(self, check: CheckSummary) -> Rounds:
        # A failed case can hold a decided checkbox and no clean trial.
        rounds = check.rounds or ([check.round] if check.status in ("met", "not_met") else [])
        if self.a.max_follow_ups == self.b.max_follow_ups:
            return rounds
        return [None if met_in is None or met_in > self.help_limit else met_in for met_in in rounds]


def _unmeasured(case: CaseResult | None, run: str) -> str:
    if case is None:
        return f"not in {run}"
    return {"error": f"an error in {run}", "skipped": f"skipped in {run}"}.get(case.outcome, "")


def _other_judge(a: Summary, b: Summary) -> str:
    if a.judge != b.judge:
        return f"A was judged by {a.judge} and B by {b.judge}"
    return "the judge had other instructions" if a.judge_hash != b.judge_hash else ""


def _shift(a: Rounds, b: Rounds) -> Shift | None:
    """The typical trial decides, so that one odd trial among several is flaky and not a regression."""
    old, new = (statistics.median_low(math.inf if r is None else r for r in rounds) for rounds in (a, b))
    if new > old:
        return "regressed" if new == math.inf else "needs_more_help"
    if new < old:
        return "fixed" if old == math.inf else "needs_less_help"
    return "flaky" if set(a) != set(b) else None
