"""What one command costs, for the benchmarks that hold it to a limit. Linux only."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

METER = Path(__file__).resolve().parent / "speed_parts/meter.py"
REPLAYER = str(Path(sys.executable).with_name("replayer"))


def within(label: str, command: list[str], folder: Path, seconds: float, megabytes: float) -> bool:
    """Prints the medians of three whole-process runs, and says whether they keep to the limits."""
    metered = [sys.executable, "-IS", METER, log := folder / "output.log", *command]
    runs = [json.loads(subprocess.check_output(metered, cwd=folder)) for _ in range(3)]
    if any(run["status"] for run in runs):
        sys.exit(f"{label} failed:\n{log.read_text()[-1_500:]}")
    wall, memory = (statistics.median(run[key] for run in runs) for key in ("wall", "mb"))
    kept = wall <= seconds and memory <= megabytes
    print(
        f"{label:<48} {wall:5.2f} s {memory:5.0f} MB", "" if kept else f"over {seconds} s or {megabytes} MB"
    )
    return kept
