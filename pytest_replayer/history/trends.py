"""Stored runs over time, for each agent apart. One summary is in memory at a time."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_replayer.base.errors import ReplayerError, did_you_mean, place
from pytest_replayer.base.validation import FORMAT, Validated, read_record
from pytest_replayer.gate.baseline import MEASURES
from pytest_replayer.gate.outcomes import GREEN
from pytest_replayer.results.records import Change, GateResult, Outcome, RunInfo, Spending
from pytest_replayer.results.store import Results

_CheckKey = tuple[str, str, str]  # the case, the checkbox's key, and the judge if one decides it


class _SlimCheck(Validated):
    key: str
    text: str
    judged: bool = False
    rounds: list[int | None] = []
    change: Change = ""


class _SlimCase(Validated):
    id: str
    outcome: Outcome
    on_snapshot: bool = False
    checks: list[_SlimCheck] = []
    spending: Spending = Spending()


class _SlimSummary(RunInfo):
    """The little of `summary.json` that history needs. Reading all of it takes several times as long."""

    ok: bool
    gate: GateResult | None = None
    cases: list[_SlimCase]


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
    notice: bool = False  # an alarm was raised, and its duel was not red
    spending: Spending = field(default_factory=Spending)  # one planned trial of each measured case, in all


@dataclass
class CaseTrend:
    id: str
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by run, oldest first


@dataclass
class CheckTrend:
    case: str
    text: str
    trials: int = 0
    met: int = 0
    unaided: int = 0
    flips: int = 0  # changes between unaided, helped and missed, from one trial to the next of the same skill
    # By run; kept only in the history of one case.
    rounds: dict[str, list[int | None]] = field(default_factory=dict)


@dataclass
class AgentHistory:
    agent: str
    runs: list[RunPoint] = field(default_factory=list)
    cases: list[CaseTrend] = field(default_factory=list)  # least often passed first
    checkboxes: list[CheckTrend] = field(default_factory=list)  # only in the history of one case
    flakiest: list[CheckTrend] = field(default_factory=list)


@dataclass(kw_only=True)
class History:
    format: int = FORMAT
    case: str = ""
    agents: list[AgentHistory] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # by run: why


def read_history(results: Results, case_id: str = "") -> History:
    history = History(case=case_id)
    tallies: dict[str, _AgentTally] = {}
    merged: set[str] = set()
    known: set[str] = set()
    for run in reversed(results.runs()):  # newest first, so that a merge is met before its shards
        if not run.finished:
            history.left_out[run.id] = "it did not finish"
            continue
        try:
            summary = read_record(run.summary_path, _SlimSummary)
        except ReplayerError as error:
            history.left_out[run.id] = str(error)
            continue
        if summary.kind in ("check", "regrade") or run.id in merged:
            continue  # their conversations are counted elsewhere, or are not replays
        merged.update(summary.sources)
        known.update(case.id for case in summary.cases)
        if case_id:
            summary.cases = [case for case in summary.cases if case.id == case_id]
        if summary.cases or not case_id:
            tallies.setdefault(summary.agent.name, _AgentTally(bool(case_id))).add(run.id, summary)
    if case_id and not tallies:
        damaged = f" {len(history.left_out)} could not be read." if history.left_out else ""
        raise ReplayerError(
            f"no finished run in {place(results.folder)} has the case `{case_id}`."
            f"{damaged}{did_you_mean(case_id, known)}"
        )
    history.agents = [tally.history(name) for name, tally in tallies.items()]
    return history


class _AgentTally:
    """One agent's runs, given newest first."""

    def __init__(self, one_case: bool) -> None:
        self.one_case = one_case
        self.runs: list[RunPoint] = []
        self.cases: dict[str, CaseTrend] = {}
        self.checks: dict[_CheckKey, CheckTrend] = {}
        # The skill and the state of the next trial. Live trials are held only against live ones.
        self.last: dict[tuple[_CheckKey, bool], tuple[str, str]] = {}

    def add(self, run: str, summary: _SlimSummary) -> None:
        measured, met, unaided = 0, 0.0, 0.0
        for case in summary.cases:
            self.cases.setdefault(case.id, CaseTrend(case.id)).outcomes[run] = case.outcome
            if case.outcome in ("error", "skipped"):
                continue
            for check in case.checks:
                if trials := len(check.rounds):
                    self.observe(run, summary, case, check)
                    measured += 1
                    met += 1 - check.rounds.count(None) / trials
                    unaided += check.rounds.count(0) / trials
        outcomes = Counter[str](case.outcome for case in summary.cases)
        ok = summary.cases[0].outcome in GREEN if self.one_case else summary.ok
        shares = (round(met / measured, 4), round(unaided / measured, 4)) if measured else (None, None)
        point = RunPoint(run, summary.started, summary.agent.revision, ok, dict(outcomes), *shares)
        point.on_snapshot, point.live = sum(case.on_snapshot for case in summary.cases), summary.live
        of_suite = bool(summary.gate and summary.gate.notice) and not self.one_case
        point.notice = of_suite or any(
            each.change == "below_record" for case in summary.cases for each in case.checks
        )
        point.spending = _total([case.spending for case in summary.cases])
        self.runs.append(point)

    def observe(self, run: str, summary: _SlimSummary, case: _SlimCase, check: _SlimCheck) -> None:
        key = case.id, check.key, summary.judge_hash if check.judged else ""
        if (trend := self.checks.get(key)) is None:
            trend = self.checks[key] = CheckTrend(case.id, check.text)
        if self.one_case:
            trend.rounds[run] = check.rounds
        trend.trials += len(check.rounds)
        trend.met += len(check.rounds) - check.rounds.count(None)
        trend.unaided += check.rounds.count(0)
        skill = summary.agent.skill_hash
        for met_in in reversed(check.rounds):
            state = {None: "missed", 0: "unaided"}.get(met_in, "helped")
            last_skill, last_state = self.last.get((key, case.on_snapshot), (skill, state))
            if last_skill == skill and last_state != state:
                trend.flips += 1
            self.last[key, case.on_snapshot] = skill, state

    def history(self, agent: str) -> AgentHistory:
        for case in self.cases.values():
            case.outcomes = dict(reversed(case.outcomes.items()))
        for check in self.checks.values():
            check.rounds = dict(reversed(check.rounds.items()))
        # One flip is a change that lasted. Flaky is what went and came back.
        flaky = (check for check in self.checks.values() if check.flips > 1)
        return AgentHistory(
            agent,
            runs=self.runs[::-1],
            cases=sorted(self.cases.values(), key=_trouble),
            checkboxes=list(self.checks.values()) if self.one_case else [],
            flakiest=sorted(flaky, key=lambda check: (-check.flips, check.case)),
        )


def _total(spent: list[Spending]) -> Spending:
    known = ([n for each in spent if (n := getattr(each, measure)) is not None] for measure in MEASURES)
    return Spending(*(round(sum(figures), 6) if figures else None for figures in known))


def passes(case: CaseTrend) -> tuple[int, int]:
    """In how many runs the case passed, and in how many it was measured."""
    outcomes = Counter(case.outcomes.values())
    return outcomes["passed"], outcomes["passed"] + outcomes["failed"] + outcomes["known"]


def _trouble(case: CaseTrend) -> tuple[float, str]:
    passed, measured = passes(case)
    return passed / measured if measured else 0, case.id
