"""What a run stores. Keys are only ever added, with a default, so that stored runs keep opening."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer

from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.base.validation import Stored, Validated, without_defaults
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.registry import StoredCheck, check_of_line
from pytest_replayer.checks.verdict import Status, Verdict
from pytest_replayer.results.why import Why
from pytest_replayer.transcripts.model import FirstTurn, Transcript, Usage

RunKind = Literal["run", "regrade", "merge", "check"]
Outcome = Literal["passed", "failed", "known", "error", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("failed", "error", "known", "skipped", "passed")  # most urgent first

# How a checkbox stands against the baseline and the issue registry.
Change = Literal[
    "",
    "regressed",  # met in the baseline; now missed, and confirmed
    "needs_more_help",  # still met, but confirmed to need more follow-ups than in the baseline
    "flaky",  # disagreed with the baseline, and fresh trials cleared it
    "cannot_gate",  # missed, but too unsteady in the baseline for that to mean anything
    "fixed",  # missed in the baseline or tied to an open issue; now met
    "new",  # it has no record: it is not in the baseline, or has changed since
    "unconfirmed",  # fell short of the baseline, and has too few trials to confirm or clear that
    "below_record",  # fell short of the baseline, and its duel did not show that the control does better
]

# Why a trial was run. Only planned trials are a fair sample of the agent.
Purpose = Literal[
    "planned",
    "confirming",  # a checkbox had fallen short in each trial so far
    "duel",  # one side of a pair, after its case's alarm
    "second_look",  # the suite's odds were in doubt. This and the next are in no case's result
    "suite_duel",  # one side of a pair, after the suite's alarm
]


# Most fields of most messages have their default, and are left out of the file.
StoredTranscript = Annotated[
    Transcript, PlainSerializer(lambda it: without_defaults(it) | {"usage": without_defaults(it.usage)})
]


class AgentInfo(Validated):
    name: str = ""  # the profile; without one, the kind. Baselines and patterns tell agents apart by it
    kind: str = ""
    target: str = ""
    revision: str = ""  # the checkout's commit, with `+changes` when tracked files differ from it
    verified: bool = False  # the agent is known to run that revision
    skill_hash: str = ""
    profile_hash: str = ""  # empty, like the next, in what an earlier release stored
    uncommitted_hash: str = ""

    @property
    def commit(self) -> str:
        return self.revision.partition("+")[0]


class RunInfo(Stored):
    """`run.json`, written before the first conversation, and the head of `summary.json`."""

    run: str
    started: str = ""  # ISO 8601, UTC
    kind: RunKind = "run"
    sources: list[str] = []  # the runs that a regrade or a merge was made from
    agent: AgentInfo = Field(default_factory=AgentInfo)
    skill_files: str = ""  # a line for each, with its hash
    judge: str = ""  # the model
    judge_hash: str = ""  # `MODEL/INSTRUCTIONS`, a hash of each; or one hash of both
    max_follow_ups: int = 3
    planned_trials: int = 1
    selected: list[str] = []  # the ids of the cases that it set out to run
    suite_size: int = 0  # how many cases there were to select from; 0 in what an earlier release stored
    shard: str = ""  # `2/4`
    live: bool = False  # it ignored snapshots
    control: AgentInfo | None = None  # what an alarm is put to in a duel; named as it was given: `git:main`
    confirm_all: bool = False
    can_blame: bool = False  # its agent can be given another version of the skill, as `replayer blame` needs
    reproduce: str = ""  # the command that runs one case again, once ` -k ID` is added

    def has_judge(self, name: str, judge_hash: str) -> bool:
        """Whether that is this run's model, whatever our instructions to it were."""
        if ("/" in judge_hash) != ("/" in self.judge_hash):
            return name == self.judge  # one hash of both does not tell the model apart
        return judge_hash.partition("/")[0] == self.judge_hash.partition("/")[0]


@dataclass
class Miss:
    """Why a checkbox was first missed, kept even when a follow-up mended it."""

    check: str  # the line that did not hold, for people: `never calls: restart`
    reason: str
    instead: str = ""
    parts: StoredCheck | None = None  # the same line, for code. None in old files, or if it has a secret
    wrong_arguments: int = 0  # how many differ in the nearest call

    def __post_init__(self) -> None:
        # An earlier release kept only the words.
        if (
            not self.wrong_arguments
            and self.check.startswith("calls: ")
            and self.instead.startswith("other ")
        ):
            self.wrong_arguments = len(self.instead.split(","))

    @classmethod
    def of(cls, check: Check, verdict: Verdict) -> Self:
        line = mask(str(check))
        # Some secrets are known only by the words around them, so the parts cannot be masked one by one.
        has_secret = line != str(check) or mask_data(check.arguments) != check.arguments
        parts = None if has_secret else check
        return cls(line, mask(verdict.reason), verdict.instead, parts, verdict.wrong_arguments)

    def as_check(self) -> Check:
        return self.parts or check_of_line(self.check)


# The two records of a checkbox are dataclasses: a large run holds so many that models would add 100 MB.
@dataclass(kw_only=True)
class CheckResult:
    """One checkbox in one trial."""

    key: str
    text: str
    line: int = 0
    status: Status
    round: int | None = None  # when it was met; 0 is unaided
    evidence: str = ""
    reason: str = ""
    judged: bool = False
    forbidden: bool = False  # a `never` line was broken
    retracted: bool = False  # met in an earlier round, and taken back
    first_miss: Miss | None = None

    @property
    def fault(self) -> str:
        """Why it could not be checked, if its status is `error`."""
        return f'"{self.text}" (line {self.line}) could not be checked: {self.reason}'


@dataclass
class Unrecorded:
    """A request that the case's snapshot could not answer."""

    request: str  # its source and the request, in one masked line
    round: int  # in which it was first made


@dataclass(frozen=True)
class Spending:
    """What the agent spends on a trial. None is a figure that it does not report."""

    calls: float | None = None
    tokens: float | None = None
    cost: float | None = None  # US dollars
    seconds: float | None = None


class TrialHead(Stored):
    """A trial without its conversation: all that deciding needs."""

    run: str = ""
    case: str
    number: int = 1  # 0 if its conversation never began
    started: str = ""
    seconds: float = 0
    agent_seconds: float = 0
    agent: AgentInfo = Field(default_factory=AgentInfo)
    conversation: str = ""  # the agent's own id for it
    tags: list[str] = []
    rubric_hash: str = ""
    judge: str = ""
    judge_hash: str = ""
    error: str = ""  # the measurement broke; `checks` then proves nothing
    checks: list[CheckResult] = []
    follow_ups: list[str] = []
    notes: list[str] = []
    snapshot: str = ""  # a hash of the snapshot that it ran on, if any
    unrecorded: list[Unrecorded] = []
    agent_usage: Usage = Usage()  # `requests` counts turns
    judge_usage: Usage = Usage()
    tool_calls: int | None = None  # None where the agent does not show them
    purpose: Purpose = "planned"
    # Unless it is planned: the checkboxes that it was run for, by key, each with the round that decides it.
    confirms: dict[str, int] = {}
    cut_short: bool = False  # it stopped at that round with follow-ups still due, so its misses are not final
    pair: int = 0  # in a duel, the number that it shares with the other side's trial
    control: bool = False  # the control gave it, and it is stored as `control-N.json`
    broke_off: bool = (
        False  # the agent, a source or a hook failed in or after its last turn: no regrade mends it
    )
    passing_fault: bool = False  # what broke it may not happen again
    retried: bool = False  # for that reason another trial took its place
    retries: int = 0  # how many trials before it were retried for this one
    regraded_from: str = ""  # the run in which its conversation took place, if that is not `run`

    @property
    def spending(self) -> Spending:
        usage = self.agent_usage
        return Spending(self.tool_calls, usage.tokens or None, usage.cost or None, self.agent_seconds or None)

    @property
    def clean(self) -> bool:
        """Whether every checkbox was decided."""
        return not self.error and all(check.status in ("met", "not_met") for check in self.checks)

    @property
    def is_broken(self) -> bool:
        """As for a case's outcome, an undecided checkbox is an error unless another is missed."""
        statuses = {check.status for check in self.checks}
        if self.error or self.retried:
            return True
        return "error" in statuses or ("unknown" in statuses and "not_met" not in statuses)


class Trial(TrialHead):
    """`<ID>/trial-N.json`."""

    transcript: StoredTranscript = Field(default_factory=Transcript)

    @property
    def head(self) -> TrialHead:
        return TrialHead.model_construct(**{name: value for name, value in self if name != "transcript"})

    @property
    def stored_transcript(self) -> Transcript:
        """The transcript for checks to decide on again."""
        first = self.transcript.first_turn
        # An earlier release kept only the totals, which are the first turn's if there was no other.
        if first is None and self.agent_seconds and not self.follow_ups:
            first = FirstTurn(self.agent_usage.tokens or None, self.agent_seconds)
        return replace(self.transcript, was_stored=True, first_turn=first)


@dataclass(kw_only=True)
class CheckSummary(CheckResult):
    """One checkbox over a case's trials. The inherited fields are those of the case's shown trial."""

    rounds: list[int | None] = field(default_factory=list)  # per clean planned trial: when it was met
    change: Change = ""
    excuse: str = ""  # why its miss is no failure: an issue id, `draft`, `unsteady` or `duel`
    issues: list[str] = field(default_factory=list)
    remark: str = ""  # one sentence for people: "met unaided in 5 of 5 baseline trials, now in 0 of 4"
    pattern: str = ""  # the approved failure pattern that its miss belongs to


class TrialTotals(Validated):
    """What some trials took."""

    trials: int = 0  # of the agent under test, whatever their purpose, retried ones too
    control_trials: int = 0
    retries: int = 0
    tool_calls: int = 0  # as far as the agent shows them
    control_tool_calls: int = 0
    agent_usage: Usage = Usage()
    control_usage: Usage = Usage()
    judge_usage: Usage = Usage()  # for both sides

    def add(self, trial: TrialHead) -> None:
        self.retries += 0 if trial.retried else trial.retries
        if not trial.number:
            return
        self.judge_usage += trial.judge_usage
        if trial.control:
            self.control_trials += 1
            self.control_tool_calls += trial.tool_calls or 0
            self.control_usage += trial.agent_usage
        else:
            self.trials += 1
            self.tool_calls += trial.tool_calls or 0
            self.agent_usage += trial.agent_usage


class CaseResult(TrialTotals):
    id: str
    outcome: Outcome
    follow_ups: int = 0  # in the shown trial
    checks: list[CheckSummary] = []
    reason: str = ""  # for an error or a skip
    path: str = ""  # its expected.md, relative to the project
    root_cause: str = ""
    tags: list[str] = []
    draft: bool = False
    expired: bool = False  # it was skipped for that reason
    on_snapshot: bool = False
    unrecorded: list[str] = []  # the requests of all its trials that the snapshot could not answer
    shown_trial: int = 0  # the number of the trial that best explains the outcome; 0 if there is none
    shown_trial_broke: bool = False  # it ended in a fault, so only a broken `never` check in it stands
    clean_trials: int = 0  # of the planned ones
    passed_trials: int = 0  # those of them in which every checkbox was met
    rubric_hash: str = ""
    seconds: float = 0
    notes: list[str] = []
    spending: Spending = Spending()  # the mean of its clean planned trials
    usual_spending: Spending = Spending()  # the same in the baseline
    why: Why | None = None  # if it failed, is below its record or is behind the suite's alarm


@dataclass
class RubricEdit:
    """A checkbox of the baseline that the suite no longer holds as it was approved."""

    case: str
    text: str
    edit: Literal["removed", "changed", "excused"]
    detail: str = ""


@dataclass
class Growth:
    """What one trial of each case takes in all, over the cases that have this figure both times."""

    measure: Literal["calls", "tokens", "cost", "seconds"]
    usual: float
    now: float


class GateResult(Validated):
    """The run as a whole against the baseline."""

    baseline_version: int = 0  # the highest of its cases' versions
    baseline_hash: str = ""
    edits: list[RubricEdit] = []
    checkboxes: int = 0  # in the baseline
    cannot_gate: int = 0  # of those, too unsteady to fail a run alone
    odds: float | None = None  # that the suite is worse than recorded; None where they were not weighed
    slipped: str = ""  # the suite's alarm, in a sentence, if it makes the run red
    notice: str = ""  # the same, if its duel left the run green
    # What the second look and the suite's duel took. No case's result counts it.
    suite_trials: TrialTotals = Field(default_factory=TrialTotals)
    growth: list[Growth] = []
    wasteful: str = ""  # the agent spends more than `max_growth` allows: how much, in a sentence
    notes: list[str] = []  # for example, what was not comparable

    @property
    def alarms(self) -> list[str]:
        """The sentences that make the run red as a whole."""
        return [sentence for sentence in (self.slipped, self.wasteful) if sentence]


class Summary(RunInfo):
    """`summary.json`."""

    seconds: float = 0
    ok: bool = False  # the run is green
    problems: list[str] = []  # why it is not, beyond its cases: an interrupt, nothing but skips
    gate: GateResult | None = None
    cases: list[CaseResult] = []

    def count(self, outcome: Outcome) -> int:
        return sum(case.outcome == outcome for case in self.cases)
