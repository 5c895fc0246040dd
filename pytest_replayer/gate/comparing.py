"""Whether two stored runs are alike, and whether one did worse. What the gate found in a run comes first."""

import math
import statistics
from typing import Literal

from pytest_replayer.gate.outcomes import WORSE
from pytest_replayer.results.records import CheckSummary, GateResult, RunInfo, Summary

Direction = Literal["regressed", "needs_more_help", "fixed", "needs_less_help", "flaky"]


def what_differs(one: RunInfo, other: RunInfo) -> str:
    """What keeps two runs from measuring the same thing, as in `the judge`. Empty if they are alike."""
    a, b = one.agent, other.agent
    # An edited rubric marks the revision as changed too, so the hash is the better witness.
    has_hashes = bool(a.uncommitted_hash and b.uncommitted_hash)
    same_checkout = a.commit == b.commit if has_hashes else a.revision == b.revision
    alike = {
        "the agent": a.name == b.name,
        "the agent's profile": _agree(a.profile_hash, b.profile_hash),
        "the skill": a.skill_hash == b.skill_hash,
        # Without `skill_paths`, the checkout is all that tells whether the agent changed.
        "the checkout": bool(a.skill_hash) or same_checkout,
        "the uncommitted code (`skill_paths` narrows it)": _agree(a.uncommitted_hash, b.uncommitted_hash),
        "the judge": one.has_judge(other.judge, other.judge_hash),
        "the option --replayer-live": one.live == other.live,
        "the limit on follow-ups": one.max_follow_ups == other.max_follow_ups,
    }
    return next((what for what, same in alike.items() if not same), "")


def have_one_control(one: RunInfo, other: RunInfo) -> bool:
    """Whether the duels of two runs can be put together."""
    a, b = one.control, other.control
    if a is None or b is None:
        return a is b
    if a.revision or b.revision:  # `git:REF`, whose branch may move on without touching the skill
        return a.revision == b.revision or (a.skill_hash == b.skill_hash and bool(a.skill_hash))
    # What the start-up hook runs has another port each time.
    same_target = a.target == b.target or (a.verified and b.verified)
    return (a.name, a.profile_hash) == (b.name, b.profile_hash) and same_target


def _agree(one: str, other: str) -> bool:
    """Whether two hashes are equal, or a run has stored none."""
    return one == other or not one or not other


def rounds_of(check: CheckSummary, most_help: int | None = None) -> list[int | None]:
    """Per decided planned trial, the round in which it was met. None is a miss, or more than `most_help`."""
    # A failed case can hold a decided checkbox and no clean trial.
    rounds = check.rounds or ([check.round] if check.status in ("met", "not_met") else [])
    if most_help is None:
        return rounds
    return [None if met_in is None or met_in > most_help else met_in for met_in in rounds]


def direction(old: CheckSummary, new: CheckSummary, most_help: int | None = None) -> Direction | None:
    """How a checkbox that both runs decided has changed, if at all. Only `is_confirmed` makes it a fact."""
    a, b = rounds_of(old, most_help), rounds_of(new, most_help)
    before, now = _typical_help(old, a), _typical_help(new, b)
    if new.forbidden and None not in a:
        return "regressed"
    if _was_cleared_unseen(old, a) and now <= before:
        if new.change in WORSE or is_suspect(new):
            return "regressed" if now == math.inf else "needs_more_help"
        return "flaky"
    if now > before and not _was_cleared_unseen(new, b):
        return "regressed" if now == math.inf else "needs_more_help"
    if now < before:
        return "fixed" if before == math.inf else "needs_less_help"
    return "flaky" if set(a) != set(b) or is_cleared(new) else None


def is_below_record(check: CheckSummary) -> bool:
    """Whether it raised an alarm, and its duel neither turned that red nor cleared it."""
    return check.change == "below_record"


def is_cleared(check: CheckSummary) -> bool:
    """Whether it fell short, and fresh trials showed that to be chance."""
    return check.change == "flaky"


def is_suspect(check: CheckSummary) -> bool:
    """Whether it fell short, and the gate neither confirmed nor cleared that."""
    return check.change == "unconfirmed" or is_below_record(check)


def is_confirmed(change: Direction, new: CheckSummary) -> bool:
    """Whether the later run is lower, and the gate failed the checkbox there as worse than the baseline."""
    return change in WORSE and new.change in WORSE


def fell_unchecked(old: CheckSummary, new: CheckSummary, run: Summary) -> bool:
    """Whether a checkbox of `run` is lower than before, with no baseline that could have confirmed it."""
    return (run.gate is None or new.change == "new") and direction(old, new) in WORSE


def suite_fell(old: Summary, new: Summary) -> bool:
    """Whether the later run is red as a whole, under a baseline that passed the earlier one."""
    if not (old.ok and old.gate and new.gate and new.gate.alarms):
        return False
    return same_baseline(old.gate, new.gate)


def suite_is_suspect(old: Summary, new: Summary) -> bool:
    """Whether only the later run raised the suite's alarm, and its duel was not red."""
    if not (old.ok and old.gate and new.gate and new.gate.notice) or old.gate.notice:
        return False
    return same_baseline(old.gate, new.gate)


def same_baseline(one: GateResult | None, other: GateResult | None) -> bool:
    """Whether two runs were held to the same records. A run of release 0.1 knows only their version."""
    one, other = one or GateResult(), other or GateResult()
    if one.baseline_hash and other.baseline_hash:
        return one.baseline_hash == other.baseline_hash
    return one.baseline_version == other.baseline_version


def _was_cleared_unseen(check: CheckSummary, rounds: list[int | None]) -> bool:
    """Whether the trial that cleared it may be a confirming one, which `rounds` does not hold."""
    return is_cleared(check) and (len(rounds) == 1 or set(rounds) == {None})


def _typical_help(check: CheckSummary, rounds: list[int | None]) -> float:
    """The follow-ups that stand for a run's trials; infinite for a miss.

    The gate has read more trials than the planned ones, so their median must not overrule it.
    """
    needed = [math.inf if met_in is None else met_in for met_in in rounds]
    if is_cleared(check):
        return min(needed)
    if is_suspect(check):
        return max(needed)
    if check.change == "regressed":
        return math.inf
    if check.change == "needs_more_help":
        return max((n for n in needed if 0 < n < math.inf), default=math.inf)
    return statistics.median_low(needed)
