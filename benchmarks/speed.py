"""pytest-replayer, pydantic-evals and pytest-agent-eval side by side, each figure beside its goal.

Every program runs from its own virtual environment, with an emptied environment and its own HOME, against
a stand-in agent and judge on loopback. Contenders take turns after one warm-up, every run is verified, and
figures are medians. speed_parts/meter.py says how time and memory are measured. Linux only.

Exit status: 0 every goal is met, 1 a goal is missed, 2 a run was broken.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from speed_parts import workloads as w
from speed_parts.bench import Bench, BrokenRunError, stand_ins

ALL = (w.w1, w.w2, w.w2_xdist, w.makespan, w.w3, w.w3_workspace, w.w4, w.w4_xdist)
ALL += (w.scale, w.crowd, w.startup, w.commands)
WORKLOADS = {workload.__name__.replace("_", "-"): workload for workload in ALL}


def arguments() -> argparse.Namespace:
    listing = "workloads:\n" + "\n".join(f"  {name:<13} {job.__doc__}" for name, job in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    add("--repeat", type=int, default=3, metavar="N", help="timed runs of each program (default: 3)")
    add("--json", type=Path, metavar="FILE", help="also write the table and every run's figures here")
    add("--keep", type=Path, metavar="DIR", help="leave suites, results and output in a new folder under DIR")
    venvs = Path.home() / ".cache/pytest-replayer/venvs"
    add("--venvs", type=Path, default=venvs, metavar="DIR", help="where environments are made and reused")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload {', '.join(sorted(unknown))}. Choose from {', '.join(WORKLOADS)}.")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1.")
    return options


def missed(row: w.Row) -> bool:
    return row.at_most is not None and row.value > row.at_most


def print_table(rows: list[tuple[str, w.Row]]) -> None:
    print(f"\n{'workload':<13} {'figure':<48} {'measured':>10}  goal")
    for name, row in rows:
        value = f"{row.value:,.{0 if row.value >= 100 or row.value % 1 == 0 else 3}f}"
        goal = "" if row.at_most is None else f"<= {row.at_most:<5g} {'MISSED' if missed(row) else 'met'}"
        print(f"{name:<13} {row.figure:<48} {value:>10}  {goal}".rstrip())


def main() -> int:
    options = arguments()
    rows, broken = [], {}
    with tempfile.TemporaryDirectory() as scratch, stand_ins() as port:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.mkdtemp(prefix="speed-", dir=options.keep)
            print(f"keeping files in {scratch}")
        bench = Bench(options.venvs.resolve(), Path(scratch).resolve(), port, options.repeat)
        for name in dict.fromkeys(options.workloads or WORKLOADS):
            try:
                rows += [(name, row) for row in WORKLOADS[name](bench)]
            except BrokenRunError as error:
                broken[name] = str(error)
                print(f"{name}: {error}", file=sys.stderr)
    print_table(rows)
    for name in broken:
        print(f"{name:<13} BROKEN: no figures")
    if options.json:
        table = [{"workload": name, **row._asdict()} for name, row in rows]
        record = {"format": 1, "table": table, "broken": broken, "runs": bench.samples}
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    return 2 if broken else int(any(missed(row) for _, row in rows))


if __name__ == "__main__":
    sys.exit(main())
