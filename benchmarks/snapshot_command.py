"""What a replayed command takes, from its start to its end, in snapshots of two sizes.

From the repository's root: python -m benchmarks.snapshot_command
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.records import Exchange, Recording
from pytest_replayer.snapshots.store import Snapshot
from tests.support.suites import open_suite, write_case

CALLS = 100
MAX_MILLISECONDS = 50
OUTPUT = "2026-04-07T03:20:00Z a line of a pod's log, of the usual length\n" * 300


def main() -> int:
    print(f"{CALLS} replayed calls that print {len(OUTPUT) / 1000:.0f} kB each")
    medians = [measure(size, stdin) for size in (CALLS, 50 * CALLS) for stdin in ("", "kind: Pod\n")]
    return int(max(medians) > MAX_MILLISECONDS)


def measure(size: int, stdin: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        cases = write_suite(Path(folder), size, stdin)
        sources = CaseSources(load_settings(cases), "replay", open_suite(cases).load("A"))
        with sources, sources.trial() as trial:
            before = sum(os.times()[:4])
            times = [call(trial.addresses["kubectl"], number, stdin) for number in range(CALLS)]
            cpu = 1000 * (sum(os.times()[:4]) - before) / CALLS  # of both sides, and steadier under load
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(
        f"{size:>5} recorded, {'with' if stdin else 'no':>4} stdin: median {median:.1f} ms "
        f"(at most {MAX_MILLISECONDS}), 95th percentile {slow:.1f} ms, CPU {cpu:.1f} ms"
    )
    return median


def write_suite(root: Path, size: int, stdin: str) -> Path:
    (root / "pyproject.toml").write_text('[tool.replayer.sources.kubectl]\nkind = "command"\n')
    case = write_case(root, "A", "- [ ] Name the cause\n  - says: disk full\n")
    given, reply = {"stdin": stdin} if stdin else {}, {"stdout": OUTPUT, "stderr": "", "status": 0}
    exchanges = [
        Exchange("kubectl", {"command": ["kubectl", "logs", f"pod-{number}"]} | given, [reply])
        for number in range(size)
    ]
    recording = Recording(
        recorded="2026-04-07T04:00:00+00:00", kinds={"kubectl": "command"}, exchanges=exchanges
    )
    Snapshot(case.parent).add(recording)
    return root / "cases"


def call(program: str, number: int, stdin: str) -> float:
    started = time.perf_counter()
    printed = subprocess.check_output([program, "logs", f"pod-{number}"], input=stdin, text=True)
    milliseconds = 1000 * (time.perf_counter() - started)
    if printed != OUTPUT:
        sys.exit("a replay printed something else")
    return milliseconds


if __name__ == "__main__":
    sys.exit(main())
