"""How one checkbox stands after some trials."""

from dataclasses import dataclass, field

from pytest_replayer.gate.baseline import Rounds
from pytest_replayer.gate.requirements import Requirement
from pytest_replayer.gate.streaks import Seen, State, Streak, weigh
from pytest_replayer.results.records import CheckResult, RunInfo


@dataclass
class CheckboxOutcome:
    required: Requirement
    rounds: Rounds  # of the planned trials that decided it
    streaks: list[Streak] = field(default_factory=list)  # one for each steady level
    failed: bool = False
    forbidden: bool = False  # it failed by a broken `never` check
    # It was lost in a follow-up, which a trial that stops early would not show.
    needs_whole_trials: bool = False

    def streak(self, *states: State) -> Streak | None:
        """Of its streaks in these states, the one that allows the most help."""
        return next((streak for streak in reversed(self.streaks) if streak.state in states), None)

    @property
    def excuse(self) -> str:
        """Why it falls short without failing its case, if it does."""
        if self.failed:
            return ""
        if (survived := self.streak("survived")) and survived.duel and not survived.duel.change_met:
            return "duel"
        return self.required.excuse if None in self.rounds else ""

    def fell_short(self, check: CheckResult) -> bool:
        """Whether a trial with this result shows what is wrong with it."""
        if self.forbidden:
            return check.forbidden
        if check.status != "met":
            return check.status == "not_met"
        return any(s.state != "held" and (check.round or 0) > s.level.follow_ups for s in self.streaks)


def decide_checkbox(required: Requirement, seen: Seen, info: RunInfo) -> CheckboxOutcome:
    own = [(trial, check) for trial, check in seen if not trial.control]
    rounds = tuple(
        (check.round or 0) if check.status == "met" else None
        for trial, check in own
        if trial.purpose == "planned" and check.status in ("met", "not_met") and not trial.error
    )
    outcome = CheckboxOutcome(required, rounds)
    if not required.may_break_never and any(check.forbidden for _, check in own):
        outcome.failed = outcome.forbidden = True
    elif required.steady:
        outcome.needs_whole_trials = any(check.retracted or check.forbidden for _, check in own)
        if outcome.needs_whole_trials:
            seen = [(trial, check) for trial, check in seen if not trial.cut_short or check.forbidden]
        outcome.streaks = [weigh(level, seen, info) for level in required.steady]
        if required.fixes and _is_lost_on_both_sides(outcome.streaks[0]):
            outcome.streaks[0].state = "confirmed"
        outcome.failed = outcome.streak("confirmed") is not None
    elif not required.excuse:
        outcome.failed = None in rounds
    return outcome


def _is_lost_on_both_sides(unaided: Streak) -> bool:
    """A duel may show that a fix's misses were chance. That the control lacks the fix too is no excuse."""
    if unaided.state != "survived" or unaided.duel is None:
        return False
    return not (unaided.met or unaided.duel.change_met)
