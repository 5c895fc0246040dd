"""One checkbox's outcome after some trials, and that in the words that every report uses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_replayer.base.text import count
from pytest_replayer.gate.baseline import Rounds, within
from pytest_replayer.gate.confirmation import Confirmation
from pytest_replayer.gate.requirements import Requirement
from pytest_replayer.results.records import Change, CheckResult


@dataclass
class CheckboxOutcome:
    required: Requirement
    results: list[CheckResult]  # one per trial
    rounds: Rounds  # of the trials that decided it
    failed: bool = False
    pending: bool = False  # it disagrees with the baseline, and needs another trial
    allowed_help: int | None = None  # the follow-ups that it should have done with, if it did not
    forbidden: bool = False  # it failed by a `never` check that the baseline always kept

    @property
    def excused(self) -> bool:
        return bool(self.required.excuse) and not self.failed and None in self.rounds

    def fell_short(self, trial: int) -> bool:
        result = self.results[trial]
        if self.forbidden:
            return result.forbidden
        if result.status != "met":
            return result.status == "not_met"
        return self.allowed_help is not None and (result.round or 0) > self.allowed_help


def decide_checkbox(
    required: Requirement, results: list[CheckResult], confirmation: Confirmation, planned: int
) -> CheckboxOutcome:
    rounds = tuple((r.round or 0) if r.status == "met" else None for r in results if r.status != "unknown")
    outcome = CheckboxOutcome(required, results, rounds)
    if rounds.count(0) == len(rounds):
        return outcome
    if required.record and not required.record.forbidden and any(result.forbidden for result in results):
        outcome.failed = outcome.forbidden = True
    elif required.levels:
        for level in required.levels:
            state = confirmation.weigh(level, rounds, planned)
            if state == "confirmed":
                outcome.failed, outcome.allowed_help = True, level.follow_ups
            elif state != "held" and outcome.allowed_help is None:
                outcome.allowed_help = level.follow_ups
            # An undecided trial has made the case an error, and more of them cannot mend that.
            if state == "pending" and len(rounds) == len(results):
                outcome.pending = True
    elif not required.excuse:
        outcome.allowed_help = required.most_help
        too_much = required.most_help is not None and within(rounds, required.most_help) < len(rounds)
        outcome.failed = None in rounds or too_much
    return outcome


def round_in_words(met_in: int | None) -> str:
    if met_in is None:
        return "missed"
    return f"met after follow-up {met_in}" if met_in else "met unaided"


def rounds_in_words(rounds: Sequence[int | None]) -> str:
    """`met unaided in 4 and missed in 1 of 5 trials`; for one trial, without numbers."""
    if len(rounds) == 1:
        return round_in_words(rounds[0])
    parts = (f"{round_in_words(met_in)} in {times}" for met_in, times in Counter(rounds).most_common())
    return f"{' and '.join(parts)} of {len(rounds)} trials"


def explain(outcome: CheckboxOutcome) -> tuple[Change, str]:
    """What changed about the checkbox, and one sentence on it."""
    required, rounds = outcome.required, outcome.rounds
    if not rounds:
        return "", ""
    unaided = rounds.count(0) == len(rounds)
    if unaided and required.open_issues:
        issues, verb = ", ".join(required.open_issues), "is" if len(required.open_issues) == 1 else "are"
        return "fixed", f"now {rounds_in_words(rounds)}, so {issues} {verb} ready to close"
    if outcome.forbidden:
        return "regressed", "it broke a `never` check that the baseline never broke, which fails at once"
    if required.record is None or not required.comparable:
        return _without_record(outcome)
    before = required.record.rounds
    if unaided and 0 in before:
        return "", ""
    both = f"in the baseline {rounds_in_words(before)}; now {rounds_in_words(rounds)}"
    if required.why_strict and outcome.failed:
        return "" if None in rounds else "needs_more_help", f"{_strict_rule(outcome)} ({both})"
    if required.levels and outcome.allowed_help is not None:
        return _against_record(outcome, outcome.allowed_help, both)
    if None in rounds:
        if required.excuse != "unsteady":
            return "", ""
        why = "too unsteady to fail a run alone" if required.record.met else "no issue explains that"
        return "cannot_gate", f"{both}; {why}"
    if not required.record.met:
        return "fixed", f"{both}; approve a new baseline to hold it to that"
    return "", both if unaided else ""


def _against_record(outcome: CheckboxOutcome, allowed: int, both: str) -> tuple[Change, str]:
    rounds, kept = outcome.rounds, within(outcome.rounds, allowed)
    if not outcome.failed:
        return ("flaky", both) if kept else ("", f"{both}; too few trials to confirm that")
    if issues := outcome.required.open_issues:
        both += f"; {', '.join(issues)} cannot excuse a steady checkbox"
    if 2 * rounds.count(None) >= len(rounds) - kept:
        return "regressed", both
    least = min(n for n in rounds if n is not None and n > allowed)
    passes = "often passes" if kept else "passes"
    now = "a follow-up" if least == 1 else count(least, "follow-up")
    remark = f"{passes} only after {now}, where the baseline needed {allowed or 'none'} ({both})"
    return "needs_more_help", remark


def _without_record(outcome: CheckboxOutcome) -> tuple[Change, str]:
    required, missed = outcome.required, None in outcome.rounds
    if required.why_strict and outcome.failed:
        return "new" if missed else "needs_more_help", _strict_rule(outcome)
    if required.why_strict:
        return "new", required.why_strict
    if missed and required.box.issues and not required.excuse:
        return "", f"missed again, though {required.box.issues[0]} is closed"
    return "", ""


def _strict_rule(outcome: CheckboxOutcome) -> str:
    why, needed = outcome.required.why_strict, outcome.required.most_help or "none"
    if None in outcome.rounds:
        return f"{why}, so any miss fails"
    most = count(max(n or 0 for n in outcome.rounds), "follow-up")
    return f"{why}, so it fails for needing {most} where its case needed {needed} in the baseline"
