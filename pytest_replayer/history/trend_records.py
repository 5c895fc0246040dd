"""What `replayer history` finds, as `--json` prints it."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_replayer.base.validation import FORMAT
from pytest_replayer.results.records import Outcome, Spending


@dataclass
class RunPoint:
    run: str
    started: str
    revision: str
    ok: bool
    outcomes: dict[str, int]
    # Shares of the measured checkboxes, each averaged over its planned trials. None if there are none.
    met: float | None
    unaided: float | None
    on_snapshot: int = 0  # cases
    live: bool = False  # it ignored snapshots
    red: bool = False  # a case failed or the suite raised an alarm, as against errors alone
    notice: bool = False  # an alarm was raised, and its duel was not red
    spending: Spending = field(default_factory=Spending)  # one planned trial of each measured case, in all
    number: int = 0  # among its agent's runs, from 1
    shard: str = ""
    suite_size: int = 0  # how many cases there were to select from
    partial: bool = False  # it had only some of them, and so does not speak for the suite
    changed: str = ""  # what differs from the run before it, as in `the skill`

    @property
    def size(self) -> int:
        return sum(self.outcomes.values())


@dataclass
class CaseTrend:
    id: str
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by run, oldest first
    tags: list[str] = field(default_factory=list)  # in its latest run
    removed: bool = False  # the suite no longer has it

    @property
    def latest(self) -> Outcome:
        return next(reversed(self.outcomes.values()))


@dataclass
class CheckTrend:
    case: str
    text: str
    trials: int = 0
    met: int = 0
    unaided: int = 0
    flips: int = 0  # changes between unaided, helped and missed, from one trial to the next of the same agent
    # By run; kept only in the history of one case.
    rounds: dict[str, list[int | None]] = field(default_factory=dict)


@dataclass
class ScoreChange:
    """One of the five scores in one run."""

    name: str
    value: float | None  # the mean over the cases that have it
    cases: int
    change: float | None = None  # since `compared_with`, over the cases that have it in both


@dataclass(kw_only=True)
class ScorePoint:
    """What one model gave one run."""

    run: str
    number: int
    model: str  # empty where code alone scored
    cases: int
    trials: int
    scores: list[ScoreChange]
    mean: float | None  # of the five, if the same cases have them all
    compared_with: int | None  # the number of the latest earlier run that is like it
    unlike: str = ""  # if there is none: what sets it apart from the scored run before it


@dataclass
class Banner:
    """How the suite, or the one case, stands now."""

    tone: Outcome
    headline: str
    lines: list[str]
    red_cases: list[str] = field(default_factory=list)  # when they last ran


@dataclass
class AgentHistory:
    agent: str
    banner: Banner
    runs: list[RunPoint] = field(default_factory=list)
    cases: list[CaseTrend] = field(default_factory=list)  # red ones, then the least often passed
    checkboxes: list[CheckTrend] = field(default_factory=list)  # only in the history of one case
    flakiest: list[CheckTrend] = field(default_factory=list)
    scores: list[ScorePoint] = field(default_factory=list)  # of the runs that `replayer score` was given


@dataclass(kw_only=True)
class History:
    format: int = FORMAT
    case: str = ""
    agents: list[AgentHistory] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # by run: why
    scores_left_out: dict[str, str] = field(default_factory=dict)  # the same, where the run itself counts


def passes(case: CaseTrend) -> tuple[int, int]:
    """In how many runs the case passed, and in how many it was measured."""
    outcomes = Counter(case.outcomes.values())
    return outcomes["passed"], outcomes["passed"] + outcomes["failed"] + outcomes["known"]
