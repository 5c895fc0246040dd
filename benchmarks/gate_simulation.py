"""How often the gate is wrong, on simulated agents whose pass rates are fitted to public trials.

    python benchmarks/gate_simulation.py CORPUS

CORPUS is a folder with holmes_trials.jsonl and tau_trials.jsonl. The exit status is 1 if a target is missed.
"""

import argparse
import random
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean

from gate_worlds import ListedSuite, Setting, World, fit_rates

SETTINGS = [
    Setting("50 cases", 2000),
    Setting("50 cases, 25-trial records", 1000, recorded=25),
    Setting("1% outages, 1% undecided", 1000, faults=0.01),
    Setting("8 checkboxes", 1000, checkboxes=8),
    Setting("8 checkboxes, 25-trial records", 1000, checkboxes=8, recorded=25),
    Setting("8 checkboxes that fail together", 1000, checkboxes=8, together=True),
    Setting("3 cases", 2000, cases=3),
    Setting("12 cases", 2000, cases=12),
    Setting("500 cases", 400, cases=500),
    Setting("500 cases, 25-trial records", 400, cases=500, recorded=25),
    Setting("tau's rates", 1000, "tau"),
    Setting("a follow-up mends half the misses", 1000, mended=0.5),
    Setting("every rate 0.9", 1000, 0.9),
    Setting("every rate 0.7", 1000, 0.7),
]
FALLS_SHARE = 0.25  # of a setting's suites meet every scenario; all of them run unchanged
CHUNK = 40  # suites with one seed

# Each gives the change's rates and the control's, or None for the first if the suite has no such checkbox.
SCENARIOS = {
    "bad day": lambda world: (world.scaled(0.8),) * 2,
    "two broken on main too": lambda world: (world.fall(5, 2, 0),) * 2,
    "5 of 5 to 0": lambda world: (world.fall(5, 1, 0), world.rates),
    "3 of 5 to 0": lambda world: (world.fall(3, 1, 0), world.rates),
    "one to 0.5": lambda world: (world.fall(5, 1, 0.5), world.rates),
    "ten to 0.5": lambda world: (world.fall(5, 10, 0.5), world.rates),
    "all by a third": lambda world: (world.scaled(2 / 3), world.rates),
}
COLUMNS = ("unchanged", "agent runs", *SCENARIOS)
REFUSALS = {"refused, 1 trial": 1, "refused, 5 trials": 5}

# By setting ("" for each), whether there is a control, and column: the least and the most.
TARGETS = {
    ("", False, "unchanged"): (0, 0.02),
    ("", True, "unchanged"): (0, 0.005),
    ("1% outages, 1% undecided", False, "unchanged"): (0, 0.025),
    ("50 cases", True, "bad day"): (0, 0.03),
    ("50 cases", True, "two broken on main too"): (0, 0.01),
    ("8 checkboxes, 25-trial records", False, "ten to 0.5"): (0.95, 1),
    ("500 cases, 25-trial records", False, "ten to 0.5"): (0.85, 1),
    ("tau's rates", False, "all by a third"): (0.85, 1),
    **{("50 cases", False, column): (0, 0.05) for column in REFUSALS},
    **{
        ("50 cases", has_control, column): bounds
        for has_control in (False, True)
        for column, bounds in [
            ("agent runs", (0, 1.2)),
            ("5 of 5 to 0", (0.99, 1)),
            ("3 of 5 to 0", (0.9, 1)),
            ("ten to 0.5", (0.95, 1)),
        ]
    },
}


def target(setting: Setting, has_control: bool, column: str) -> tuple[float, float] | None:
    return TARGETS.get((setting.name, has_control, column)) or TARGETS.get(("", has_control, column))


def simulate(setting: Setting, shape: tuple | None, seed: str, only_targets: bool) -> dict:
    """By (whether there is a control, column), a figure for each of a chunk's suites."""
    dice, suite, found = (
        random.Random(seed),
        ListedSuite(setting.cases, setting.checkboxes),
        defaultdict(list),
    )
    for number in range(CHUNK):
        world = World(setting, suite, shape, dice)

        def is_tried(has_control: bool, column: str, number: int = number) -> bool:
            is_in_share = number < CHUNK * FALLS_SHARE and not only_targets
            return is_in_share or bool(target(setting, has_control, column))

        for has_control in (False, True):
            run = world.run(world.rates, world.rates if has_control else None)
            found[has_control, "unchanged"].append(not run.summary.ok)
            found[has_control, "agent runs"].append(run.agent_runs)
            for column, scenario in SCENARIOS.items():
                change, control = scenario(world) if is_tried(has_control, column) else (None, None)
                if change:
                    run = world.run(change, control if has_control else None)
                    found[has_control, column].append(not run.summary.ok)
        for column, planned in REFUSALS.items():
            if target(setting, False, column):
                found[False, column].append(world.is_refused_again(planned))
    return found


def cell(column: str, figures: list[float]) -> str:
    if not figures:
        return "n/a"
    mean = fmean(figures)
    if column == "agent runs":
        return f"{mean:.2f}"
    return f"{mean:.1%}" if 0 < min(mean, 1 - mean) < 0.05 else f"{mean:.0%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of simulated suites")
    parser.add_argument("--only", action="append", help="run the setting of this name")
    parser.add_argument("--targets", action="store_true", help="leave out the figures that have no target")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    options = parser.parse_args()
    shapes = {name: fit_rates(options.corpus / f"{name}_trials.jsonl") for name in ("holmes", "tau")}
    print("; ".join(f"{name}: Beta{shape}" for name, shape in shapes.items()), end="\n\n")
    print(f"| Setting | Suites | {' | '.join(COLUMNS)} |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    remarks, missed = [], []
    with ProcessPoolExecutor(options.jobs) as pool:
        for setting in (each for each in SETTINGS if not options.only or each.name in options.only):
            seeds = [
                f"{options.seed} {setting.name} {n}"
                for n in range(max(round(setting.suites * options.scale / CHUNK), 1))
            ]
            chunks = [
                pool.submit(simulate, setting, shapes.get(setting.rates), seed, options.targets)
                for seed in seeds
            ]
            found = defaultdict(list)
            for chunk in chunks:
                for key, figures in chunk.result().items():
                    found[key] += figures
            cells = (
                " / ".join(cell(c, found[has_control, c]) for has_control in (False, True)) for c in COLUMNS
            )
            print(f"| {setting.name} | {len(seeds) * CHUNK:,} | {' | '.join(cells)} |", flush=True)
            remarks += [
                f"{setting.name}, {c}: {cell(c, found[False, c])}" for c in REFUSALS if found[False, c]
            ]
            for (has_control, column), figures in found.items():
                bounds = target(setting, has_control, column)
                if bounds and not bounds[0] <= fmean(figures) <= bounds[1]:
                    side = "with" if has_control else "without"
                    missed.append(f"Missed: {setting.name}, {column}, {side} a control: {fmean(figures):.4f}")
    print("\nEach cell is without / with a control.", *remarks, *missed, sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
