"""Which stored trials count, and which runs may be added up."""

from collections.abc import Sequence
from typing import TypeVar

from pytest_replayer.gate.outcomes import GREEN
from pytest_replayer.results.records import Outcome, RunInfo, TrialHead

T = TypeVar("T", bound=TrialHead)


def counted_trials(trials: Sequence[T], rubric_hash: str, *, undecided_too: bool = False) -> list[T]:
    """The trials that measured this rubric. A resumed run also holds the ones that it had to repeat."""
    whole = (trial for trial in trials if trial.rubric_hash == rubric_hash and not trial.error)
    return [trial for trial in whole if trial.clean or undecided_too]


def trials_behind(outcome: Outcome | None, trials: Sequence[T]) -> list[T]:
    """The stored trials that gave a case its outcome. The last one counts even if it broke."""
    if not trials:
        return []
    *earlier, last = trials
    return [*counted_trials(earlier, last.rubric_hash, undecided_too=outcome not in GREEN), last]


def what_differs(one: RunInfo, other: RunInfo) -> str:
    """What keeps two runs from measuring the same thing, as in `the judge`. Empty if they are alike."""
    alike = {
        "the agent": one.agent.name == other.agent.name,
        "the skill": one.agent.skill_hash == other.agent.skill_hash,
        # Without `skill_paths`, the commit is all that tells whether the agent changed.
        "the checkout": bool(one.agent.skill_hash) or one.agent.revision == other.agent.revision,
        "the judge": one.judge_hash == other.judge_hash,
        "the limit on follow-ups": one.max_follow_ups == other.max_follow_ups,
    }
    return next((what for what, same in alike.items() if not same), "")
