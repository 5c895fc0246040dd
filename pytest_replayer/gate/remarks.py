"""What changed about a checkbox, in the one sentence that every report uses."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pytest_replayer.base.text import count
from pytest_replayer.gate.checkboxes import CheckboxOutcome
from pytest_replayer.gate.levels import FixLevel
from pytest_replayer.gate.streaks import Streak
from pytest_replayer.results.records import Change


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


def level_in_words(follow_ups: int, met: int, trials: int) -> str:
    """`met unaided in 0 of 5 trials`."""
    how = f"with at most {count(follow_ups, 'follow-up')}" if follow_ups else "unaided"
    return f"met {how} in {met} of {count(trials, 'trial')}"


def explain(outcome: CheckboxOutcome) -> tuple[Change, str]:
    required, rounds = outcome.required, outcome.rounds
    if outcome.forbidden:
        is_new = required.record is not None and not required.record.forbidden
        if is_new:
            return "regressed", "it broke a `never` check that the baseline never broke, which fails at once"
        return "", "it broke a `never` check, which fails at once unless an open issue explains it"
    if not rounds:
        return "", ""
    unaided = not any(met_in != 0 for met_in in rounds)
    if unaided and required.open_issues:
        issues, verb = ", ".join(required.open_issues), "is" if len(required.open_issues) == 1 else "are"
        return "fixed", f"now {rounds_in_words(rounds)}, so {issues} {verb} ready to close"
    for states in (("confirmed",), ("pending", "duelling"), ("survived",), ("cleared",)):
        if streak := outcome.streak(*states):
            return _of_streak(outcome, streak)
    if required.record is None or required.why_no_record:
        return _without_record(outcome)
    if unaided and 0 in required.record.rounds:
        return "", ""
    both = f"in the baseline {rounds_in_words(required.record.rounds)}; now {rounds_in_words(rounds)}"
    if None in rounds:
        if required.excuse != "unsteady":
            return "", ""
        why = "too unsteady to fail a run alone" if required.record.met else "no issue explains that"
        return "cannot_gate", f"{both}; {why}"
    if not required.record.met and not required.open_issues:
        return "fixed", f"{both}; approve a new baseline to hold it to that"
    return "", both if unaided else ""


def _of_streak(outcome: CheckboxOutcome, streak: Streak) -> tuple[Change, str]:
    required = outcome.required
    now = f"now {level_in_words(streak.level.follow_ups, streak.met, streak.trials)}"
    is_for_a_fix = isinstance(streak.level, FixLevel)
    if is_for_a_fix:
        counts = f"{_fix_in_words(required.fixes)}, so it must be met unaided; {now}"
    elif required.why_no_record or required.record is None:
        counts = f"it has no record ({required.why_no_record}); {now}"
    else:
        counts = f"in the baseline {rounds_in_words(required.record.rounds)}; {now}"
    if streak.duel and streak.duel.pairs:
        counts += f"; then, {streak.duel.counts}"
    if streak.state == "cleared" or (streak.state == "survived" and streak.duel and streak.duel.has_cleared):
        return "flaky", counts
    if streak.state == "survived" and streak.duel:
        return "below_record", f"{streak.duel.why_green} ({counts})"
    if not outcome.failed:
        return "unconfirmed", counts
    if is_for_a_fix:
        return "regressed", counts
    if required.fixes:
        counts += f"; {_fix_in_words(required.fixes)}"
    if required.open_issues:
        counts += f"; {', '.join(required.open_issues)} cannot excuse a steady checkbox"
    return _confirmed(outcome, streak, counts)


def _fix_in_words(fixes: Mapping[str, str]) -> str:
    issue, status = next(iter(fixes.items()))
    if status == "fixed":
        return f"{issue} is fixed"
    return f"{issue} is {status} now, but has this case under `verified_by`"


def _confirmed(outcome: CheckboxOutcome, streak: Streak, counts: str) -> tuple[Change, str]:
    """Only planned trials get every follow-up, so they tell a miss from a need for more help."""
    allowed = streak.level.follow_ups
    helped = [n for n in outcome.rounds if n is not None and n > allowed]
    if outcome.rounds.count(None) >= len(helped):
        return "new" if outcome.required.why_no_record else "regressed", counts
    passes = "often passes" if streak.met else "passes"
    now = "a follow-up" if min(helped) == 1 else count(min(helped), "follow-up")
    before = "its case" if outcome.required.why_no_record else "the baseline"
    return (
        "needs_more_help",
        f"{passes} only after {now}, where {before} needed {allowed or 'none'} ({counts})",
    )


def _without_record(outcome: CheckboxOutcome) -> tuple[Change, str]:
    required = outcome.required
    if required.why_no_record and outcome.failed:
        return "new", f"{required.why_no_record}, so any miss fails"
    if required.why_no_record:
        return "new", f"it has no record ({required.why_no_record})"
    return "", ""
