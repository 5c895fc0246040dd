"""How often the rule on waste makes a run red, for an unchanged agent and for one that spends more.

python benchmarks/waste_simulation.py "$REPLAYER_CORPUS"
"""

import argparse
import json
import math
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from pytest_replayer.gate.baseline import CaseBaseline, SpendingRecord
from pytest_replayer.gate.growth import GATED, usual_spending, waste
from pytest_replayer.results.records import CaseResult, Spending

MAX_GROWTH = 2
RUNS_OF_A_BASELINE = 10
SUITES = ((1, 5), (2, 5), (2, 25), (12, 5), (50, 5))  # cases, and the trials of each record

Trial = Callable[[], tuple[float | None, float | None, float | None]]  # calls, tokens and cost
Agent = Callable[[random.Random], Trial]  # draws a case


def log_normal(sigma: float, *, together: bool = True) -> Agent:
    """Cases of 3 to 30 calls. Tokens and cost follow the calls, or else each has noise of its own."""

    def case(dice: random.Random) -> Trial:
        size = 3 * 10 ** dice.random()

        def trial() -> tuple[float, float, float]:
            a, b, c = (size * dice.lognormvariate(0, sigma) for _ in range(3))
            return (round(a), 2_000 * a, a / 100) if together else (round(a), 2_000 * b, c / 100)

        return trial

    return case


def now_and_then(usual: int, mean: float) -> Agent:
    """`usual` calls and a Poisson number more, so that many records are all alike."""

    def case(dice: random.Random) -> Trial:
        def trial() -> tuple[float, None, None]:
            calls, product = usual, dice.random()
            while product > math.exp(-mean):
                calls, product = calls + 1, product * dice.random()
            return calls, None, None

        return trial

    return case


def tau(corpus: Path) -> Agent:
    """Each trial is one of a task's four real ones."""
    by_task = defaultdict(list)
    for line in (corpus / "tau_airline_runs.jsonl").read_text("utf-8").splitlines():
        run = json.loads(line)
        by_task[run["task"]].append(sum(len(each.get("tool_calls") or ()) for each in run["messages"]))
    tasks = list(by_task.values())

    def case(dice: random.Random) -> Trial:
        counts = dice.choice(tasks)
        return lambda: (dice.choice(counts), None, None)

    return case


def red_share(agent: Agent, cases: int, trials: int, times: float, runs: int) -> float:
    dice, red = random.Random(f"{cases} {trials} {times}"), 0
    for _ in range(runs // RUNS_OF_A_BASELINE):
        suite = {f"C-{n}": agent(dice) for n in range(cases)}
        approved, results = {}, []
        for name, trial in suite.items():
            columns = zip(*(trial() for _ in range(trials)), strict=True)
            record = SpendingRecord((), dict(zip(GATED, columns, strict=True)))
            approved[name] = CaseBaseline(prompt="", checkboxes={}, spending=record)
            usual = usual_spending(record)
            results.append(CaseResult(id=name, outcome="passed", clean_trials=1, usual_spending=usual))
        for _ in range(RUNS_OF_A_BASELINE):
            for result in results:
                result.spending = Spending(*(figure and figure * times for figure in suite[result.id]()))
            red += bool(waste(approved, results, MAX_GROWTH, 0))
    return red / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=int, default=20_000, help="of an unchanged agent, in a small suite")
    options = parser.parse_args()
    agents = {
        "steady, sigma 0.1": log_normal(0.1),
        "sigma 0.3": log_normal(0.3),
        "sigma 0.9": log_normal(0.9),
        "sigma 0.9, measures apart": log_normal(0.9, together=False),
        "mostly no call": now_and_then(0, 0.3),
        "mostly one call": now_and_then(1, 0.3),
        "tau's real calls": tau(options.corpus),
    }
    print("| Agent |", " | ".join(f"{cases} × {trials}" for cases, trials in SUITES), "|")
    print("|---" * (len(SUITES) + 1) + "|")
    for name, agent in agents.items():
        cells = []
        for cases, trials in SUITES:
            runs = options.runs if cases <= 2 else options.runs // 5
            unchanged = red_share(agent, cases, trials, 1, runs)
            cells.append(f"{unchanged:.2%}; {red_share(agent, cases, trials, 5, runs // 10):.0%}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
