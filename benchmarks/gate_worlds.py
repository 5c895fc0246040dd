"""Simulated suites and agents, put through the product's own approval and gate."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.checks.says import Says
from pytest_replayer.gate.approve_baseline import ApprovalRequest, RunTrials, approve
from pytest_replayer.gate.decide import Gate
from pytest_replayer.gate.statistics import log_chance
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.issues.standing import IssueStanding
from pytest_replayer.results.records import AgentInfo, CheckResult, RunInfo, TrialHead
from pytest_replayer.settings import Settings

FALSE_ALARM = Settings().false_alarm
REQUEST = ApprovalRequest("simulation", "measured")
FIRST_TRIALS = 5

Rates = dict[str, list[float]]  # by case: each checkbox's true chance to be met unaided


@dataclass(frozen=True)
class Setting:
    name: str
    suites: int
    rates: str | float = "holmes"  # a corpus, or the one rate of every checkbox
    cases: int = 50
    checkboxes: int = 1
    recorded: int = FIRST_TRIALS  # trials in each record
    together: bool = False  # one draw decides all the checkboxes of a conversation
    mended: float = 0  # the share of misses that a follow-up mends
    faults: float = 0  # the share of trials that end in an outage, and of verdicts that stay undecided


def fit_rates(path: Path) -> tuple[float, float]:
    """The Beta distribution of true rates that best explains the counts. Five of five is not a rate of 1."""
    rows = map(json.loads, path.read_text("utf-8").splitlines())
    counts = Counter((row["passes"], row["trials"]) for row in rows)
    shapes = ((a / 100, b / 100) for a in range(1, 200) for b in range(1, 200))
    return max(shapes, key=lambda shape: sum(n * log_chance(*shape, *c) for c, n in counts.items()))


class ListedSuite:
    def __init__(self, cases: int, checkboxes: int) -> None:
        boxes = [Checkbox(f"finding {n}", n, [Says(f"word{n}")]) for n in range(checkboxes)]
        self.cases = [Case(f"C-{n}", Path("expected.md"), "Why?", boxes) for n in range(cases)]
        by_id = {case.id: case for case in self.cases}
        self.ids, self.load = by_id.keys, by_id.__getitem__


@cache
def check_result(key: str, mark: int | str) -> CheckResult:
    status = {"-": "not_met", "?": "unknown"}.get(mark, "met")
    return CheckResult(key=key, text=key, status=status, round=mark if status == "met" else None)


class World:
    """A suite, an agent's true rates, and the baseline that was approved from its trials."""

    def __init__(
        self, setting: Setting, suite: ListedSuite, shape: tuple | None, dice: random.Random
    ) -> None:
        self.setting, self.suite, self.dice = setting, suite, dice
        self.rates = {
            case.id: [dice.betavariate(*shape) if shape else setting.rates for _ in case.checkboxes]
            for case in suite.cases
        }
        trials = {
            case.id: [
                self.trial(WantedTrial(case.id), self.rates, n + 1, faults=0) for n in range(setting.recorded)
            ]
            for case in suite.cases
        }
        self.baseline = self._approve(None, RunTrials(RunInfo(run="first"), trials))
        # Scenarios pick checkboxes by the first five trials, so that longer records meet the same falls.
        self.of_five = {
            case: [
                sum(t.checks[n].round == 0 for t in of_case[:FIRST_TRIALS]) for n in range(setting.checkboxes)
            ]
            for case, of_case in trials.items()
        }
        self._gates = cache(self._gate)
        self._after_one_trial = {}

    def _approve(self, previous, run: RunTrials):
        return approve(previous, [run], self.suite.cases, IssueStanding(), REQUEST, FALSE_ALARM).baseline

    def _gate(self, has_control: bool, planned: int) -> Gate:
        info = RunInfo(run="later", control=AgentInfo() if has_control else None, planned_trials=planned)
        return Gate(self.baseline, IssueStanding(), info, FALSE_ALARM)

    def trial(self, wanted: WantedTrial, rates: Rates, number: int, faults: float) -> TrialHead:
        draw, setting, case = self.dice.random, self.setting, self.suite.load(wanted.case)
        shared, keys = draw(), [box.key for box in case.checkboxes]
        marks = [0 if (shared if setting.together else draw()) < rate else "-" for rate in rates[case.id]]
        open_keys = [key for key, mark in zip(keys, marks, strict=True) if mark == "-"]
        cut_short = bool(open_keys) and not wanted.goes_on(open_keys, 1)
        if setting.mended and not cut_short:
            marks = [1 if mark == "-" and draw() < setting.mended else mark for mark in marks]
        if faults:
            marks = ["?" if draw() < faults else mark for mark in marks]
        fields = {"purpose": wanted.purpose, "confirms": wanted.confirms, "pair": wanted.pair}
        fields |= {"control": wanted.control, "cut_short": cut_short, "passing_fault": True}
        fields |= {"case": case.id, "number": number, "rubric_hash": case.rubric_hash}
        fields |= {"checks": list(map(check_result, keys, marks)), "error": "down" if draw() < faults else ""}
        return _BLANK.model_copy(update=fields)

    def run(self, change: Rates, control: Rates | None = None, planned: int = 1) -> "SimulatedRun":
        return SimulatedRun(self, self._gates(control is not None, planned), change, control)

    def is_refused_again(self, planned: int) -> bool:
        """Whether approving a run of the unchanged agent asks for --accept-regression."""
        run = self.run(self.rates, planned=planned)
        try:
            self._approve(self.baseline, RunTrials(run.gate.info, run.trials))
        except ReplayerError:
            return True
        return False

    def fall(self, of_five: int, cases: int, to: float) -> Rates | None:
        """The rates after a checkbox with that record fell in each of some cases. None if none has it."""
        found = [
            (case, [n for n, met in enumerate(each) if met == of_five]) for case, each in self.of_five.items()
        ]
        found = [(case, self.dice.choice(boxes)) for case, boxes in found if boxes]
        fallen = {
            case: [min(rate, to) if n == box else rate for n, rate in enumerate(self.rates[case])]
            for case, box in self.dice.sample(found, min(cases, len(found)))
        }
        return self.rates | fallen if fallen else None

    def scaled(self, share: float, rates: Rates | None = None) -> Rates:
        return {case: [share * rate for rate in each] for case, each in (rates or self.rates).items()}


_BLANK = TrialHead(case="")


class SimulatedRun:
    """Asks the gate what a run would ask it, in the same order."""

    def __init__(self, world: World, gate: Gate, change: Rates, control: Rates | None) -> None:
        self.gate, self._world, self._rates = gate, world, {False: change, True: control}
        self.trials: dict[str, list[TrialHead]] = defaultdict(list)
        results = [self._result(case) for case in world.suite.cases]
        trials_of = self.trials.__getitem__
        is_green = all(result.outcome in ("passed", "known") for result in results)
        if evidence := is_green and gate.whole_run.suite_evidence(results, world.suite, trials_of):
            while batch := evidence.wanted():
                evidence.add([self._measure(wanted) for wanted in batch])
        self.summary = gate.whole_run.summary(results, world.suite, trials_of, 0)
        self.agent_runs = sum(map(len, self.trials.values())) / len(results)

    def _result(self, case: Case):
        trials, known = self.trials[case.id], self._world._after_one_trial
        first = self._measure(WantedTrial(case.id))
        # Most cases end with one trial, and the same trial always gives the same result.
        key = self.gate, case.id, len(trials), *map(id, first.checks)
        if key in known and first.clean:
            return known[key]
        while batch := self.gate.wanted(case, trials):
            for wanted in batch:
                self._measure(wanted)
        result = self.gate.result(case, trials)
        if len(trials) == 1:
            known[key] = result
        return result

    def _measure(self, wanted: WantedTrial) -> TrialHead:
        world, trials = self._world, self.trials[wanted.case]
        for retries in count():
            trial = world.trial(wanted, self._rates[wanted.control], len(trials) + 1, world.setting.faults)
            trials.append(trial)
            if trial.clean and not retries:
                break
            trial.retries = retries
            trial.retried = self.gate.should_retry(world.suite.load(wanted.case), trial)
            if not trial.retried:
                break
        return trial
