"""Which of a case's trials are good and which fail, for the checkboxes that got worse."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.results.records import TrialHead
from pytest_replayer.results.store import Load
from pytest_replayer.results.why import Against, PathDifference
from pytest_replayer.why.calls import Call, calls_of
from pytest_replayer.why.difference import path_difference
from pytest_replayer.why.reference import ReferencePath, typical_path

MOST_GOOD, MOST_FAILING = 10, 5  # trials whose conversations are read
MOST_STEPS = 1_000  # at worst each is held to each call

Needed = Mapping[str, int]  # by a checkbox's key, the follow-ups with which a good trial meets it


def fewest_follow_ups(keys: Iterable[str], trials: Sequence[TrialHead]) -> Needed:
    """For those of the checkboxes that some trial met."""
    checks = [check for trial in trials if trial.clean for check in trial.checks]
    rounds = {key: [c.round for c in checks if c.key == key and c.round is not None] for key in keys}
    return {key: min(met_in) for key, met_in in rounds.items() if met_in}


def path_of_good_trials(needed: Needed, trials: Sequence[TrialHead], load: Load) -> ReferencePath:
    good = [trial for trial in trials if needed and trial.clean and not falls_short(trial, needed)]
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
    last_round = max(needed.values())
    failing = [
        trial
        for trial in trials
        if falls_short(trial, needed)
        and not trial.error  # it may have broken off before a call
        and (len(trial.follow_ups) >= last_round or not trial.cut_short)
    ]
    if not (read := list(_with_calls(failing[:MOST_FAILING], load))):
        return None
    shown, of_trials = read[0][0], [calls for _, calls in read]
    found = path_difference(path, of_trials, min(last_round, len(shown.follow_ups)), against)
    return replace(found, trial=shown.number)


def falls_short(trial: TrialHead, needed: Needed) -> bool:
    checks = (check for check in trial.checks if check.key in needed)
    return any(c.status == "not_met" or (c.round or 0) > needed[c.key] for c in checks)


def _with_calls(trials: Iterable[TrialHead], load: Load) -> Iterator[tuple[TrialHead, list[Call]]]:
    """Only those that show all of their calls, since a call that is not seen would look dropped."""
    for trial in trials:
        try:
            transcript = load(trial).transcript
        except ReplayerError:  # a summary may travel without its trials
            continue
        if transcript.shows_all_calls:
            yield trial, calls_of(transcript)
