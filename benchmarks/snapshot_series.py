"""Time and memory from the start of a replay until its series answer, and how they grow. Linux only.

python benchmarks/snapshot_series.py [--series 500]

The series are recorded from a real `prometheus`: three hours, a sample every 15 s, half of them counters and
half gauges with all their digits, and one in twenty ends early.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import httpx

from pytest_replayer.cases.suite import Suite
from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots import Mode
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.recorder import Taken, add_recording
from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Engine, Series
from pytest_replayer.snapshots.sources.prometheus.server import serving

LIMIT_SECONDS, GROWTH = 2, 10
AT, SAMPLES = 1_776_589_920_000, 720
CASE = f"---\nprompt: Why?\nsnapshot: {{at: {AT}, series: '{{job=\"a\"}}'}}\n---\n- [ ] Name the cause\n"
QUERY = 'sum(count_over_time({job="a"}[3h]))'


def made_up(count: int) -> Iterator[Series]:
    rng = random.Random(1)
    for number in range(count):
        length = SAMPLES if number % 20 else SAMPLES // 2
        first = AT - SAMPLES * 15_000 + rng.randrange(1, 15_000)
        if number % 2:
            values = list(map(str, accumulate(rng.randrange(900) for _ in range(length))))
        else:
            values = [str(rng.random()) for _ in range(length)]
        values += [STALE] if length < SAMPLES else []
        labels = {"__name__": f"metric_{number % 50}", "job": "a", "pod": f"api-{number}"}
        yield Series.of(labels, range(first, first + 15_000 * len(values), 15_000), values)


def sources(folder: Path, mode: Mode) -> CaseSources:
    settings = load_settings(folder / "cases")
    return CaseSources(settings, mode, Suite(settings).case("A"))


def record(folder: Path, count: int) -> Taken:
    (folder / "cases/A").mkdir(parents=True)
    (folder / "cases/A/expected.md").write_text(CASE)
    with serving(made_up(count), Engine()) as real:
        source = f'[tool.replayer.sources.metrics]\nkind = "prometheus"\nurl = "{real.endpoint.origin}"\n'
        (folder / "pyproject.toml").write_text(source)
        with sources(folder, "record") as recording:
            with recording.trial():
                pass
            add_recording(recording, taken := Taken(case="A"))
    return taken


def peak_mb(pid: int | str) -> float:
    """Unlike `ru_maxrss`, it does not count the process from which this one was forked."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def replay(folder: Path) -> dict[str, float]:
    """In a process of its own, so that the memory is the replay's alone."""
    started, own_cpu = time.perf_counter(), time.process_time()
    with sources(folder, "replay") as replaying, replaying.trial() as trial:
        url = f"{trial.addresses['metrics']}/api/v1/query"
        [found] = httpx.get(url, params={"query": QUERY}, trust_env=False, verify=False).json()["data"][
            "result"
        ]
        seconds = time.perf_counter() - started
        children = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children"))
        megabytes = sum(map(peak_mb, ["self", *children.split()]))
    cpu = time.process_time() - own_cpu + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return {"seconds": seconds, "cpu": cpu, "mb": megabytes, "samples": int(found["value"][1])}


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        size = record(Path(folder), count).size
        print(f"{count:,} series: {size / 1e6:.1f} MB")
        command = [sys.executable, __file__, "--replay", folder]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
    median = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    if median["samples"] != sum(SAMPLES if number % 20 else SAMPLES // 2 for number in range(count)):
        sys.exit(f"the replay has {median['samples']:,} samples, which is not what was recorded")
    print("  ready in {seconds:.2f} s, with {cpu:.2f} s of CPU and {mb:.0f} MB in all".format(**median))
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=500)
    parser.add_argument("--replay", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.replay:
        print(json.dumps(replay(options.replay)))
        return
    small, large = measure(options.series), measure(GROWTH * options.series)
    growth = {key: large[key] / small[key] for key in ("seconds", "cpu", "mb")}
    print("Growth: {seconds:.1f} times the time, {cpu:.1f} the CPU and {mb:.1f} the memory".format(**growth))
    if small["seconds"] > LIMIT_SECONDS or max(growth.values()) > GROWTH:
        sys.exit(f"over {LIMIT_SECONDS} s, or more than {GROWTH} times that")


if __name__ == "__main__":
    main()
