"""How often the gate is wrong, on simulated agents whose pass rates are fitted to public trials.

    python benchmarks/gate_simulation.py CORPUS

CORPUS is a folder with holmes_trials.jsonl and tau_trials.jsonl. Each simulated suite draws new true rates,
gets its baseline from five trials through the approval code, and is then run through `Gate`.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import random
import statistics
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.cases.suite import Suite
from pytest_replayer.checks.says import Says
from pytest_replayer.gate.approve_baseline import CLEAN_TRIALS, ApprovalRequest, RunTrials, approve
from pytest_replayer.gate.decide import Gate
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.gate.statistics import log_chance, wilson
from pytest_replayer.results.records import CheckResult, RunInfo, TrialHead
from pytest_replayer.settings import Settings

FALSE_ALARM = Settings().false_alarm
INFO = RunInfo(run="simulated")
UNCHANGED_RUNS = 4  # per suite
SCENARIO_SUITES = 1 / 3  # the share of suites on which regressions are tried too


@dataclass(frozen=True)
class Setting:
    name: str
    suites: int
    rates: str | float = "holmes"  # a corpus, or the one rate of every checkbox
    cases: int = 50
    checkboxes: int = 1
    together: bool = False  # one draw decides all the checkboxes of a conversation
    mended: float = 0  # the share of misses that a follow-up mends


SETTINGS = [
    Setting("50 cases", 3000),
    Setting("8 checkboxes, independent", 1000, checkboxes=8),
    Setting("8 checkboxes, failing together", 1000, checkboxes=8, together=True),
    Setting("12 cases", 1500, cases=12),
    Setting("500 cases", 2000, cases=500),
    Setting("tau rates", 1000, "tau"),
    Setting("a follow-up mends half the misses", 1000, mended=0.5),
    Setting("8 checkboxes, mended by follow-ups", 600, checkboxes=8, mended=0.5),
    Setting("every rate 0.9", 1000, 0.9),
    Setting("every rate 0.7", 1000, 0.7),
]


def fit_rates(path: Path) -> tuple[float, float]:
    """The Beta distribution of true rates that best explains the counts. Five of five is not a rate of 1."""
    rows = map(json.loads, path.read_text("utf-8").splitlines())
    counts = Counter((row["passes"], row["trials"]) for row in rows)
    shapes = ((a / 100, b / 100) for a in range(1, 200) for b in range(1, 200))
    return max(shapes, key=lambda shape: sum(n * log_chance(*shape, *c) for c, n in counts.items()))


class ListedSuite(Suite):
    def __init__(self, cases: int, checkboxes: int) -> None:
        boxes = [Checkbox(f"finding {n}", n, [Says(f"word{n}")]) for n in range(checkboxes)]
        self.by_id = {f"C-{n}": Case(f"C-{n}", Path("expected.md"), "Why?", boxes) for n in range(cases)}

    def ids(self) -> list[str]:
        return list(self.by_id)

    def load(self, case_id: str) -> Case:
        return self.by_id[case_id]


@cache
def check_result(key: str, met_in: int | None) -> CheckResult:
    return CheckResult(key=key, text=key, status="not_met" if met_in is None else "met", round=met_in)


class World:
    """A suite, an agent's true rate on each checkbox, and a baseline approved from five trials."""

    def __init__(
        self, setting: Setting, suite: ListedSuite, shape: tuple | None, dice: random.Random
    ) -> None:
        self.setting, self.suite, self.dice, self.cases = setting, suite, dice, suite.cases()
        self.rates = {
            case.id: [dice.betavariate(*shape) if shape else setting.rates for _ in case.checkboxes]
            for case in self.cases
        }
        trials = {c.id: [self.trial(c, self.rates[c.id]) for _ in range(CLEAN_TRIALS)] for c in self.cases}
        request = ApprovalRequest("simulation", "five trials")
        baseline = approve(None, [RunTrials(INFO, trials)], self.cases, {}, request, FALSE_ALARM).baseline
        self.gate = Gate(baseline, {}, INFO, FALSE_ALARM)
        self.unaided = {
            case_id: [record.rounds.count(0) for record in entry.checkboxes.values()]
            for case_id, entry in baseline.agents[INFO.agent.name].items()
        }

    def trial(self, case: Case, rates: list[float]) -> TrialHead:
        draw, setting = self.dice.random, self.setting
        shared = draw()
        checks = []
        for box, rate in zip(case.checkboxes, rates, strict=True):
            unaided = (shared if setting.together else draw()) < rate
            checks.append(check_result(box.key, 0 if unaided else 1 if draw() < setting.mended else None))
        return TrialHead(case=case.id, rubric_hash=case.rubric_hash, checks=checks)

    def play(self, case: Case, rates: list[float]):
        trials = []
        while self.gate.wants_trial(case, trials):
            trials.append(self.trial(case, rates))
        return self.gate.result(case, trials)

    def run(self, rates: dict[str, list[float]]):
        """Whether the run is red, its agent runs per case, and its share of checkboxes that cannot gate."""
        results = [self.play(case, rates[case.id]) for case in self.cases]
        whole = self.gate.conclude(results, self.suite)
        red = bool(whole.slipped) or any(result.outcome in RED for result in results)
        return red, sum(r.trials for r in results) / len(results), whole.cannot_gate / whole.checkboxes

    def pick(self, wanted, most: int) -> list[tuple[Case, int]]:
        """Random cases, each with a checkbox for which `wanted(true rate, unaided trials)` holds."""
        found = []
        for case in self.cases:
            boxes = enumerate(zip(self.rates[case.id], self.unaided[case.id], strict=True))
            if fitting := [index for index, box in boxes if wanted(*box)]:
                found.append((case, self.dice.choice(fitting)))
        return self.dice.sample(found, min(most, len(found)))

    def lowered(self, case: Case, index: int, rate: float) -> list[float]:
        return [rate if n == index else old for n, old in enumerate(self.rates[case.id])]

    def breaks_caught(self, wanted) -> list[bool]:
        """One at a time, a checkbox's rate goes to 0. Only the failure of its own case counts."""
        return [self.play(c, self.lowered(c, n, 0)).outcome == "failed" for c, n in self.pick(wanted, 5)]


@dataclass
class Tally:
    red: list[float] = field(default_factory=list)  # per suite: the share of its unchanged runs
    cost: list[float] = field(default_factory=list)
    cannot_gate: list[float] = field(default_factory=list)
    good_breaks: list[bool] = field(default_factory=list)
    weak_breaks: list[bool] = field(default_factory=list)
    ten_slip: list[bool] = field(default_factory=list)
    bad_day: list[bool] = field(default_factory=list)

    def red_interval(self) -> tuple[float, float]:
        """Runs that share a baseline are not independent, so they count for as many as their spread shows."""
        rate, runs = statistics.fmean(self.red), len(self.red) * UNCHANGED_RUNS
        if spread := statistics.pvariance(self.red):
            runs = min(runs, round(len(self.red) * rate * (1 - rate) / spread))
        return wilson(round(rate * runs), runs)


def simulate(setting: Setting, shape: tuple | None, seed: int, scale: float) -> Tally:
    dice, tally = random.Random(f"{seed} {setting.name}"), Tally()
    suite, suites = ListedSuite(setting.cases, setting.checkboxes), max(3, round(setting.suites * scale))
    for number in range(suites):
        world = World(setting, suite, shape, dice)
        red, cost, cannot_gate = zip(*(world.run(world.rates) for _ in range(UNCHANGED_RUNS)), strict=True)
        tally.red.append(statistics.fmean(red))
        tally.cost += cost
        tally.cannot_gate += cannot_gate
        if number >= suites * SCENARIO_SUITES:
            continue
        tally.good_breaks += world.breaks_caught(lambda rate, _: rate > 0.9)
        tally.weak_breaks += world.breaks_caught(lambda _, unaided: unaided == CLEAN_TRIALS - 1)
        steady = world.pick(lambda _, unaided: unaided == CLEAN_TRIALS, 10)
        tally.ten_slip.append(world.run(world.rates | {c.id: world.lowered(c, n, 0.5) for c, n in steady})[0])
        tally.bad_day.append(world.run({c: [0.8 * r for r in rates] for c, rates in world.rates.items()})[0])
    return tally


def share(outcomes: list[bool]) -> str:
    if not outcomes:
        return "n/a"
    low, high = wilson(sum(outcomes), len(outcomes))
    return f"{statistics.fmean(outcomes):.1%} ({low:.1%}-{high:.1%})"


def missed_targets(setting: Setting, tally: Tally) -> list[str]:
    """A target counts as reached only if the whole 95% interval is on its right side."""
    reached = {"red in at most 2% of unchanged runs": tally.red_interval()[1] <= 0.02}
    if setting is SETTINGS[0]:
        reached["at most 1.1 agent runs per case"] = statistics.fmean(tally.cost) <= 1.1
        for name, outcomes, least in [
            ("above 0.9 to 0", tally.good_breaks, 0.95),
            ("four of five to 0", tally.weak_breaks, 0.9),
            ("ten steady cases to 0.5", tally.ten_slip, 0.85),
        ]:
            reached[f"catches {least:.0%} of: {name}"] = wilson(sum(outcomes), len(outcomes))[0] >= least
    return [f"{setting.name}: {target}" for target, holds in reached.items() if not holds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of simulated suites")
    parser.add_argument("--only", default="", help="run the settings whose name has this text")
    options = parser.parse_args()
    shapes = {name: fit_rates(options.corpus / f"{name}_trials.jsonl") for name in ("holmes", "tau")}
    print("; ".join(f"{name}: Beta{shape}" for name, shape in shapes.items()), end="\n\n")
    print(
        "| Setting | Unchanged runs | Red | Agent runs per case | Cannot gate "
        "| Above 0.9 to 0 | 4 of 5 to 0 | Ten to 0.5 | Bad day |\n" + "|---" * 9 + "|"
    )
    missed = []
    for setting in (setting for setting in SETTINGS if options.only in setting.name):
        tally = simulate(setting, shapes.get(setting.rates), options.seed, options.scale)
        low, high = tally.red_interval()
        cells = [
            setting.name,
            f"{len(tally.cost):,}",
            f"{statistics.fmean(tally.red):.2%} ({low:.1%}-{high:.1%})",
            f"{statistics.fmean(tally.cost):.2f}",
            f"{statistics.fmean(tally.cannot_gate):.0%}",
            *map(share, (tally.good_breaks, tally.weak_breaks, tally.ten_slip, tally.bad_day)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        missed += missed_targets(setting, tally)
    print("".join(f"\nNot shown: {line}" for line in missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
