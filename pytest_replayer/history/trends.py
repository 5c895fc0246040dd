"""Stored runs over time, for each agent apart. One summary is in memory at a time."""

from collections import Counter
from collections.abc import Collection

from pytest_replayer.agents.revision import CHANGED
from pytest_replayer.base.errors import ReplayerError, did_you_mean, place
from pytest_replayer.base.validation import Validated, read_record
from pytest_replayer.gate.baseline import MEASURES
from pytest_replayer.gate.comparing import what_differs
from pytest_replayer.gate.outcomes import GREEN, RED
from pytest_replayer.history.banner import case_banner, suite_banner
from pytest_replayer.history.score_trend import ScoredRun, score_trend, scored_runs
from pytest_replayer.history.trend_records import (
    AgentHistory,
    CaseTrend,
    CheckTrend,
    History,
    RunPoint,
    passes,
)
from pytest_replayer.results.records import Change, GateResult, Outcome, RunInfo, Spending
from pytest_replayer.results.scores import TrialScores, load_scores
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
    tags: list[str] = []
    on_snapshot: bool = False
    clean_trials: int = 0
    checks: list[_SlimCheck] = []
    spending: Spending = Spending()


class _SlimSummary(RunInfo):
    """The little of `summary.json` that history needs. Reading all of it takes several times as long."""

    ok: bool
    gate: GateResult | None = None
    cases: list[_SlimCase]


def read_history(results: Results, case_id: str = "", suite: Collection[str] = ()) -> History:
    """`suite` is the ids of today's cases, if there are any."""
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
            tally = tallies.setdefault(summary.agent.name, _AgentTally(bool(case_id)))
            tally.add(run.id, summary)
            try:
                tally.add_scores(run.id, summary, load_scores(run))
            except ReplayerError as error:
                history.scores_left_out[run.id] = str(error)
    if case_id and not tallies:
        damaged = f" {len(history.left_out)} could not be read." if history.left_out else ""
        raise ReplayerError(
            f"no finished run in {place(results.folder)} has the case `{case_id}`."
            f"{damaged}{did_you_mean(case_id, known)}"
        )
    history.agents = [tally.history(name, set(suite)) for name, tally in tallies.items()]
    return history


class _AgentTally:
    """One agent's runs, given newest first."""

    def __init__(self, one_case: bool) -> None:
        self.one_case = one_case
        self.runs: list[RunPoint] = []
        self.cases: dict[str, CaseTrend] = {}
        self.checks: dict[_CheckKey, CheckTrend] = {}
        self.infos: list[RunInfo] = []
        self.scored: list[ScoredRun] = []
        # The run's index and the state of the next trial. Live trials are held only against live ones.
        self.last: dict[tuple[_CheckKey, bool], tuple[int, str]] = {}
        self.alike: dict[int, bool] = {}  # by index: whether that run had the agent of the one being added

    def add(self, run: str, summary: _SlimSummary) -> None:
        measured, met, unaided = 0, 0.0, 0.0
        self.alike = {len(self.infos): True}
        self.infos.append(summary.replace(cases=[], selected=[]))
        for case in summary.cases:
            self.cases.setdefault(case.id, CaseTrend(case.id, tags=case.tags)).outcomes[run] = case.outcome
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
        gate = None if self.one_case else summary.gate  # the suite's alarms say nothing of one case
        point.red = "failed" in point.outcomes or bool(gate and gate.alarms)
        point.notice = bool(gate and gate.notice) or any(
            each.change == "below_record" for case in summary.cases for each in case.checks
        )
        point.spending = _total([case.spending for case in summary.cases])
        point.shard, point.suite_size = summary.shard, summary.suite_size
        self.runs.append(point)

    def add_scores(self, run: str, summary: _SlimSummary, stored: list[TrialScores]) -> None:
        if stored:
            trials = {case.id: case.clean_trials for case in summary.cases}
            on_snapshot = {case.id for case in summary.cases if case.on_snapshot}
            self.scored += scored_runs(run, summary, stored, trials, on_snapshot)

    def observe(self, run: str, summary: _SlimSummary, case: _SlimCase, check: _SlimCheck) -> None:
        key = case.id, check.key, summary.judge_hash if check.judged else ""
        if (trend := self.checks.get(key)) is None:
            trend = self.checks[key] = CheckTrend(case.id, check.text)
        if self.one_case:
            trend.rounds[run] = check.rounds
        trend.trials += len(check.rounds)
        trend.met += len(check.rounds) - check.rounds.count(None)
        trend.unaided += check.rounds.count(0)
        index = len(self.infos) - 1
        for met_in in reversed(check.rounds):
            state = {None: "missed", 0: "unaided"}.get(met_in, "helped")
            later, later_state = self.last.get((key, case.on_snapshot), (index, state))
            if later_state != state:
                if later not in self.alike:
                    self.alike[later] = _had_one_agent(summary, self.infos[later])
                trend.flips += self.alike[later]
            self.last[key, case.on_snapshot] = index, state

    def history(self, agent: str, suite: set[str]) -> AgentHistory:
        runs, infos = self.runs[::-1], self.infos[::-1]
        for index, point in enumerate(runs):
            point.number = index + 1
            point.changed = what_differs(infos[index - 1], infos[index]) if index else ""
        for case in self.cases.values():
            case.outcomes = dict(reversed(case.outcomes.items()))
            case.removed = bool(suite) and case.id not in suite
        if not self.one_case:
            _mark_partial(runs, self.cases.values())
        for check in self.checks.values():
            check.rounds = dict(reversed(check.rounds.items()))
        # One flip is a change that lasted. Flaky is what went and came back.
        flaky = (check for check in self.checks.values() if check.flips > 1)
        cases = sorted(self.cases.values(), key=_trouble)
        return AgentHistory(
            agent,
            banner=case_banner(runs, cases[0]) if self.one_case else suite_banner(runs, cases),
            runs=runs,
            cases=cases,
            checkboxes=list(self.checks.values()) if self.one_case else [],
            flakiest=sorted(flaky, key=lambda check: (-check.flips, check.case)),
            scores=score_trend(self.scored, {point.run: point.number for point in runs}),
        )


def _had_one_agent(one: RunInfo, other: RunInfo) -> bool:
    """Whether the runs are known to be alike. An edit that no hash records may be all that they show."""
    agents = one.agent, other.agent
    is_known = (
        all(agent.skill_hash for agent in agents)
        or all(agent.uncommitted_hash for agent in agents)
        or all(agent.revision and CHANGED not in agent.revision for agent in agents)
    )
    return is_known and not what_differs(one, other)


def _mark_partial(runs: list[RunPoint], cases: Collection[CaseTrend]) -> None:
    """For a run that did not record the suite's size, it is that of the cases which were seen by then."""
    spans = [(min(case.outcomes), max(case.outcomes), case.removed) for case in cases]
    for point in runs:
        point.suite_size = point.suite_size or sum(
            first <= point.run and (point.run <= last or not removed) for first, last, removed in spans
        )
        point.partial = point.size < point.suite_size or point.shard not in ("", "1/1")


def _total(spent: list[Spending]) -> Spending:
    known = ([n for each in spent if (n := getattr(each, measure)) is not None] for measure in MEASURES)
    return Spending(*(round(sum(figures), 6) if figures else None for figures in known))


def _trouble(case: CaseTrend) -> tuple[bool, bool, float, str]:
    passed, measured = passes(case)
    return case.removed, case.latest not in RED, passed / measured if measured else 0, case.id
