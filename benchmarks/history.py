"""Time and memory of `replayer history` over many stored runs.

python benchmarks/history.py [--runs 200] [--cases 100] [--keep FOLDER]
"""

import argparse
import datetime
import random
import sys
import tempfile
from pathlib import Path

from cost import REPLAYER, within

from pytest_replayer.results.records import AgentInfo, CaseResult, CheckSummary, RunInfo, Summary
from pytest_replayer.results.store import Results

LIMIT_SECONDS, LIMIT_MB = 2, 200
CHECKBOXES = 8
EVIDENCE = "An operator's request restarted four nodes in turn, and latency rose with each restart. " * 2


def checkbox(rng: random.Random, number: int, flake: float) -> CheckSummary:
    met_in = rng.choices([0, 1, None], [1 - 10 * flake, 9.9 * flake, 0.1 * flake])[0]
    return CheckSummary(
        key=f"{number:016x}",
        text=f"Name the operation behind restart {number}",
        status="not_met" if met_in is None else "met",
        round=met_in,
        rounds=[met_in],
        evidence=EVIDENCE,
    )


def make_runs(folder: Path, runs: int, cases: int) -> None:
    """Summaries only, since history reads nothing else."""
    rng = random.Random(1)
    flakes = [rng.choice([0, 0, 0.002, 0.04]) for _ in range(cases)]
    (folder / "cases").mkdir(parents=True)
    for number in range(runs):
        started = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(hours=9 * number)
        summary = Summary(run=f"{started:%Y%m%d-%H%M%S}-000-0000", started=started.isoformat())
        summary.agent = AgentInfo(name="dev", revision=f"{rng.getrandbits(160):040x}", skill_hash="same")
        for index, flake in enumerate(flakes):
            checks = [checkbox(rng, box, flake) for box in range(CHECKBOXES)]
            passed = all(check.status == "met" for check in checks)
            summary.cases.append(
                CaseResult(id=f"CASE-{index}", outcome="passed" if passed else "failed", checks=checks)
            )
        summary.ok = not summary.count("failed")
        Results(folder / "results").create(RunInfo(run=summary.run)).save_summary(summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the runs")
    options = parser.parse_args()
    kept = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        make_runs(folder, options.runs, options.cases)
        print(f"{options.runs} runs of {options.cases} cases with {CHECKBOXES} checkboxes; medians of three")
        for arguments in ([], ["--json"], ["--html", "history.html"], ["CASE-1"]):
            words = ["history", *arguments]
            kept.append(within(" ".join(words), [REPLAYER, *words], folder, LIMIT_SECONDS, LIMIT_MB))
    sys.exit(0 if all(kept) else 1)


if __name__ == "__main__":
    main()
