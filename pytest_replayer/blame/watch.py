"""What a case's checkboxes are held to under blame, and what a trial shows of that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_replayer.base.masking import mask
from pytest_replayer.blame.belief import Tally
from pytest_replayer.gate.baseline import within
from pytest_replayer.gate.levels import LEAST_RATE, FixLevel
from pytest_replayer.gate.requirements import Requirement
from pytest_replayer.results.records import TrialHead


@dataclass(frozen=True)
class Watch:
    """A checkbox is to be `met` with at most `follow_ups` follow-ups, or to break no `never` check.

    Or else the agent is to `answer` at all. Then there is no `key`, and `text` is the error that it gave.
    """

    key: str
    text: str
    follow_ups: int = 0
    kind: Literal["met", "never", "answer"] = "met"
    recorded: tuple[bool, ...] = ()  # whether that held in each approved trial

    def held(self, trial: TrialHead) -> bool | None:
        """None if the trial does not tell."""
        if self.kind == "answer":
            if crashed(trial):
                return False
            return None if trial.error else True
        check = next((check for check in trial.checks if check.key == self.key), None)
        if check and check.forbidden:  # no outage makes an agent do what is forbidden
            return False
        if check is None or trial.error or check.status not in ("met", "not_met"):
            return None
        if self.kind == "never" or (check.status == "met" and (check.round or 0) <= self.follow_ups):
            return True
        last_round = len(trial.follow_ups) if check.retracted else self.follow_ups
        lacked_data = any(request.round <= last_round for request in trial.unrecorded)
        return None if lacked_data else False


def crashed(trial: TrialHead) -> bool:
    """An agent that breaks off where a snapshot lacks its data has not crashed on the skill."""
    return trial.broke_off and not trial.unrecorded


def watches_of(requirements: Sequence[Requirement], max_follow_ups: int) -> list[Watch]:
    """All that could make the case worse than it was. A checkbox has one for each amount of help."""
    watches = []
    for required in requirements:
        key, text, record = required.box.key, mask(required.box.text), required.record
        if required.steady and isinstance(required.steady[0], FixLevel):
            watches.append(Watch(key, text))  # a record from before the fix would allow help
        elif record and required.weighed:
            for level in required.weighed:
                if within(record.rounds, level.follow_ups) >= LEAST_RATE * len(record.rounds):
                    met = tuple(n is not None and n <= level.follow_ups for n in record.rounds)
                    watches.append(Watch(key, text, level.follow_ups, recorded=met))
        elif not required.excuse:
            follow_ups = required.steady[0].follow_ups if required.steady else max_follow_ups
            watches.append(Watch(key, text, follow_ups))
        if any(check.never for check in required.box.checks) and not required.may_break_never:
            recorded = tuple(n not in record.forbidden for n in range(len(record.rounds))) if record else ()
            watches.append(Watch(key, text, kind="never", recorded=recorded))
    return watches


def passed(trial: TrialHead, watches: Sequence[Watch]) -> bool | None:
    """None if the trial does not tell."""
    held = {watch.held(trial) for watch in watches}
    if False in held:
        return False
    return None if None in held else True


def record_of(watches: Sequence[Watch]) -> Tally:
    """In how many of the latest approved trials all of these held, and in how many not."""
    latest = zip(*(reversed(watch.recorded) for watch in watches if watch.recorded), strict=False)
    held = list(map(all, latest))
    return held.count(True), held.count(False)


def worst(watches: Sequence[Watch], trials: Sequence[TrialHead]) -> list[Watch]:
    """Those that fell short most often, one a checkbox."""
    misses = {watch: sum(watch.held(trial) is False for trial in trials) for watch in watches}
    most = max(misses.values(), default=0)
    by_checkbox = defaultdict(list)
    for watch in watches:
        if most and misses[watch] == most:
            by_checkbox[watch.key].append(watch)
    # The one with the best record shows a change soonest. Of equals, that which takes the fewest turns.
    return [
        min(equals, key=lambda watch: (watch.recorded.count(False), watch.kind != "never", watch.follow_ups))
        for equals in by_checkbox.values()
    ]


def deciding_rounds(
    watches: Sequence[Watch], shown: Sequence[TrialHead], keys: Sequence[str]
) -> dict[str, int]:
    """For each checkbox, the last round for which it may earn a follow-up.

    A `never` is broken, and an answer taken back, in a follow-up that any checkbox may have earned. So a
    trial goes as far as those did that have `shown` it.
    """
    watched = {watch.key for watch in watches}
    lost_in = [
        len(trial.follow_ups)
        for trial in shown
        if any(check.key in watched and (check.forbidden or check.retracted) for check in trial.checks)
    ]
    rounds = dict.fromkeys(keys, max(lost_in, default=0))
    for watch in watches:
        rounds[watch.key] = max(rounds[watch.key], watch.follow_ups)
    return rounds
