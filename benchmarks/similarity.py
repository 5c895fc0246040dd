"""How often `replayer issues similar` finds a known duplicate, and how long 100 look-ups take.

    python benchmarks/similarity.py hadoop_titles.jsonl

Each line of the file has a `title` and a `cluster`; titles of one cluster are duplicates. The Hadoop titles
are from GitBugs (Patil 2025, CC BY 4.0).
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

COMMAND = [sys.executable, "-c", "from pytest_replayer.cli.main import main; main()", "issues", "similar"]


class Measured(NamedTuple):
    recall: float
    titles: list[str]  # those that have a duplicate


def look_up(titles: list[str], folder: Path) -> list[list[dict[str, str]]]:
    printed = subprocess.check_output([*COMMAND, "--json", "--", *titles], cwd=folder)
    return list(json.loads(printed))


def measure(corpus: Path, folder: Path) -> Measured:
    """Registers every title in `folder`. A title's own entry does not count among its first five."""
    lines = corpus.read_text(encoding="utf-8").splitlines()
    rows = {f"ISS-{number:04}": json.loads(line) for number, line in enumerate(lines, 1)}
    entries = (f"- id: {key}\n  title: {json.dumps(row['title'])}\n" for key, row in rows.items())
    (folder / "cases").mkdir()
    (folder / "issues").mkdir()
    (folder / "issues/issues.yaml").write_text("".join(entries))
    sizes = Counter(row["cluster"] for row in rows.values())
    asked = {key: row for key, row in rows.items() if sizes[row["cluster"]] > 1}
    titles, hits = [row["title"] for row in asked.values()], 0
    for (key, row), matches in zip(asked.items(), look_up(titles, folder), strict=True):
        first_five = [match["id"] for match in matches if match["id"] != key][:5]
        if any(rows[other]["cluster"] == row["cluster"] for other in first_five):
            hits += 1
    return Measured(hits / len(asked), titles)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        recall, titles = measure(Path(sys.argv[1]), Path(folder))
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            look_up(titles[:100], Path(folder))
            seconds.append(time.perf_counter() - started)
    print(f"a duplicate is among the first five for {recall:.1%} of {len(titles)} titles")
    print(f"{len(titles[:100])} look-ups in one call: {statistics.median(seconds):.2f} s (median of 3)")


if __name__ == "__main__":
    main()
