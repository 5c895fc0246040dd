"""What each agent did on each case when a person approved it. `baseline_files` reads and writes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from pytest_replayer.base.files import digest
from pytest_replayer.base.validation import Stored, Validated
from pytest_replayer.cases.model import Case

Rounds = tuple[int | None, ...]  # per trial: the round in which a checkbox was met, or None
TrialId = tuple[str, int]  # the run in which its conversation took place, and its number. They sort by time
Measure = Literal["calls", "tokens", "cost", "seconds"]

MEASURES: tuple[Measure, ...] = get_args(Measure)
CLEAN_TRIALS = 5  # start a record
LATEST_TRIALS = 25  # are all that it keeps


@dataclass(frozen=True)
class Record:
    """One checkbox over its approved trials, oldest first."""

    text: str
    rounds: Rounds
    forbidden: tuple[int, ...] = ()  # the indexes of the trials that broke a `never` check
    known: bool = False  # an open issue explained its misses
    trials: tuple[TrialId, ...] = ()

    @property
    def met(self) -> int:
        return len(self.rounds) - self.rounds.count(None)


@dataclass(frozen=True)
class SpendingRecord:
    """What a case's approved trials spent, oldest first. None is a figure that a trial did not report."""

    trials: tuple[TrialId, ...] = ()
    figures: Mapping[Measure, tuple[float | None, ...]] = field(default_factory=dict)

    def of(self, measure: Measure) -> list[float]:
        return [figure for figure in self.figures.get(measure, ()) if figure is not None]


class Approved(Validated):
    """Who approved something last, and on what evidence."""

    version: int = 0
    supersedes: int | None = None
    approved_by: str = ""
    approved_at: str = ""
    reason: str = ""
    runs: list[str] = []
    revision: str = ""
    evidence_hash: str = ""  # of the trials that this version took


class CaseBaseline(Approved):
    """One case of one agent."""

    skill_hash: str = ""
    skill_files: str = ""  # a line for each, with its hash
    max_follow_ups: int | None = None  # None until it is approved anew, if it comes from a single file
    prompt: str  # a hash
    judge: str = ""  # only where a checkbox is judged
    judge_hash: str = ""
    checkboxes: dict[str, Record]  # by key
    spending: SpendingRecord = SpendingRecord()
    reference_path: str = ""  # only a case that fails needs it, so it is parsed then

    @property
    def most_help(self) -> int:
        return max((n for record in self.checkboxes.values() for n in record.rounds if n), default=0)


class Baseline(Approved, Stored):
    """Every case of every agent. Its version and approver are those of the case that was approved last."""

    agents: dict[str, dict[str, CaseBaseline]]  # by the agent's name, then by case id
    content_hash: str = ""  # of the files that it was read from. Two branches can each have a version 2

    @classmethod
    def of(cls, agents: dict[str, dict[str, CaseBaseline]], content_hash: str = "") -> Self:
        cases = (case for by_id in agents.values() for case in by_id.values())
        last = max(cases, key=lambda case: (case.version, case.approved_at), default=Approved())
        approval = approval_of(last)
        approval["supersedes"] = last.version - 1 if last.version > 1 else None
        return cls(**approval, agents=agents, content_hash=content_hash)


def approval_of(approved: Approved) -> dict[str, Any]:
    return {name: getattr(approved, name) for name in _APPROVAL}


_APPROVAL = tuple(Approved.model_fields)


def prompt_hash(case: Case) -> str:
    return digest("".join(case.prompt.split()))


def within(rounds: Rounds, follow_ups: int) -> int:
    """In how many trials a checkbox was met with this many follow-ups or fewer."""
    return sum(n is not None and n <= follow_ups for n in rounds)


def marks_of(record: Record) -> list[str]:
    """For each trial the follow-ups that it needed, `-` for a miss, or `!` for a broken `never` check."""
    marks = ["-" if n is None else str(n) for n in record.rounds]
    for index in record.forbidden:
        marks[index] = "!"
    return marks


def trial_marks(record: Record) -> str:
    """`0 0 1 - 0`, or `- - - - -, known`."""
    return " ".join(marks_of(record)) + (", known" if record.known else "")
