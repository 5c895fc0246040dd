"""Which of a case's trials are good and which fail, for the checkboxes that got worse."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.results.records import CheckResult, TrialHead
from pytest_replayer.results.store import Load
from pytest_replayer.results.why import Against, PathDifference
from pytest_replayer.why.calls import Call, calls_of
from pytest_replayer.why.difference import path_difference
from pytest_replayer.why.reference import ReferencePath, typical_path

MOST_GOOD, MOST_FAILING = 10, 5  # trials whose conversations are read
MOST_STEPS = 1_000  # at worst each is held to each call

Needed = Mapping[str, int]  # by a checkbox's key, the follow-ups with which a good trial meets it


def needed_in(keys: Iterable[str], trials: Sequence[TrialHead]) -> Needed:
    """For those of the checkboxes that some trial met."""
    checks = [check for trial in trials if trial.clean for check in trial.checks]
    rounds = {key: [check.round for check in checks if check.key == key] for key in keys}
    return {key: _usual(each) for key, each in rounds.items() if each.count(None) < len(each)}


def needed_by_record(rounds: Mapping[str, Sequence[int | None]]) -> Needed:
    """For those that most trials met. A baseline has one path for all, which a rare one must not choose."""
    return {key: _usual(each) for key, each in rounds.items() if 2 * each.count(None) < len(each)}


def _usual(rounds: Iterable[int | None]) -> int:
    """Not the fewest, or one lucky trial would make all others bad."""
    return statistics.median_low(n for n in rounds if n is not None)


def path_of_good_trials(needed: Needed, trials: Sequence[TrialHead], load: Load) -> ReferencePath:
    good = [trial for trial in trials if needed and trial.clean and _meets(trial, needed)]
    of_trials = [calls for _, calls in _with_calls(good[:MOST_GOOD], load)]
    return typical_path(of_trials, MOST_STEPS) if of_trials else ReferencePath()


def failing_against(
    path: ReferencePath,
    against: Against,
    needed: Needed,
    trials: Sequence[TrialHead],
    load: Load,
) -> PathDifference | None:
    """`trials` starts with the one to show. None if no failing trial shows all of its calls."""
    # A trial with an error may have broken off before a call.
    failing = [trial for trial in trials if missed_by(trial, needed) and not trial.error]
    if not (first := next(_with_calls(failing[:MOST_FAILING], load), None)):
        return None
    shown, shown_calls = first
    missed = missed_by(shown, needed)
    last_round = _last_round(shown, missed)
    # Trials that miss other checkboxes may do so for other reasons, and have no say.
    alike = [
        trial
        for trial in failing
        if trial is not shown
        and missed_by(trial, missed) == missed
        and _last_round(trial, missed) >= last_round
    ]
    others = [calls for _, calls in _with_calls(alike[: MOST_FAILING - 1], load)]
    return replace(path_difference(path, [shown_calls, *others], last_round, against), trial=shown.number)


def _last_round(trial: TrialHead, missed: Needed) -> int:
    """The last round in which its fault may lie. Any may break a `never` line or take an answer back."""
    if any(check.forbidden or check.retracted for check in trial.checks if check.key in missed):
        return len(trial.follow_ups)
    return min(max(missed.values()), len(trial.follow_ups))


def missed_by(trial: TrialHead, needed: Needed) -> Needed:
    """The checkboxes that it did not meet with that much help. One that was cut short may not have had it."""
    return {
        check.key: needed[check.key]
        for check in trial.checks
        if check.key in needed
        and _is_short(check, needed[check.key])
        and (len(trial.follow_ups) >= needed[check.key] or not trial.cut_short)
    }


def _meets(trial: TrialHead, needed: Needed) -> bool:
    return not any(_is_short(check, needed[check.key]) for check in trial.checks if check.key in needed)


def _is_short(check: CheckResult, follow_ups: int) -> bool:
    return check.status == "not_met" or (check.round or 0) > follow_ups


def _with_calls(trials: Iterable[TrialHead], load: Load) -> Iterator[tuple[TrialHead, list[Call]]]:
    """Only those that show all of their calls, since a call that is not seen would look dropped."""
    for trial in trials:
        try:
            transcript = load(trial).transcript
        except ReplayerError:  # a summary may travel without its trials
            continue
        if transcript.shows_all_calls:
            yield trial, calls_of(transcript)
