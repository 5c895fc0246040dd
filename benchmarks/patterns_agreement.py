"""How signatures group public failed runs, and how far they agree with AgentRx's categories.

python benchmarks/patterns_agreement.py CORPUS [--keep FOLDER]

CORPUS holds tau_airline_runs.jsonl and agentrx_failures.jsonl. Each task becomes a case, each
conversation goes through `replayer check`, and the groups are those of `replayer patterns list`.
"""

import argparse
import contextlib
import io
import json
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb
from pathlib import Path
from typing import Any

from pytest_replayer.cli.main import main as replayer_main

Row = dict[str, Any]

SHUFFLES = 10_000
# The tools that change tau-bench's database. Its reward ignores all others.
WRITES = {
    "airline": [
        "book_reservation",
        "cancel_reservation",
        "send_certificate",
        "update_reservation_baggages",
        "update_reservation_flights",
        "update_reservation_passengers",
    ],
    "retail": [
        "cancel_pending_order",
        "exchange_delivered_order_items",
        "modify_pending_order_address",
        "modify_pending_order_items",
        "modify_pending_order_payment",
        "modify_user_address",
        "return_delivered_order_items",
    ],
}


def rubric(row: Row, *, writes_only: bool) -> str:
    """Each expected call with its arguments, each expected output, and no other kind of change."""
    domain = row["id"].partition("-")[0]
    actions = [a for a in row["expected_actions"] if not writes_only or a["name"] in WRITES[domain]]
    checks = []
    for action in actions:
        arguments = f" with {json.dumps(action['kwargs'])}" if action["kwargs"] else ""
        checks.append(f"calls: {action['name']}{arguments}")
    checks += [f"says: {output}" for output in row["expected_outputs"]]
    checks += [f"never calls: {tool}" for tool in WRITES[domain] if all(a["name"] != tool for a in actions)]
    boxes = "".join(f"- [ ] Step {n}\n  - {check}\n" for n, check in enumerate(dict.fromkeys(checks), 1))
    return f"---\nprompt: Serve the customer.\ntags: [{domain}]\n---\n## Scoring rubric\n\n{boxes}"


def replayer(*arguments: str) -> Any:
    out = io.TextIOWrapper(raw := io.BytesIO(), "utf-8")
    try:
        with contextlib.redirect_stdout(out):
            replayer_main([*arguments, "--json"])
    except SystemExit as stopped:
        if stopped.code not in (0, 1):
            raise
    return json.loads(raw.getvalue())


def grouped(rows: list[Row], folder: Path, *, writes_only: bool = False) -> tuple[list[Row], dict[str, str]]:
    """The groups, and the signature of each row that is in one."""
    (folder / "cases").mkdir(parents=True)
    row_of_run: dict[str, str] = {}
    with contextlib.chdir(folder):
        for row in rows:
            case = Path("cases", f"task-{row['task']}")
            case.mkdir(exist_ok=True)
            (case / "expected.md").write_text(rubric(row, writes_only=writes_only), "utf-8")
            Path("chat.json").write_text(json.dumps(row["messages"]), "utf-8")
            replayer("check", case.name, "chat.json")
            (run,) = {path.name for path in Path("results").iterdir()} - row_of_run.keys()
            row_of_run[run] = row["id"]
        groups = replayer("patterns", "list")
    return groups, {row_of_run[run.split("/")[0]]: g["signature"] for g in groups for run in g["runs"]}


def category(row: Row) -> str:
    """That of the failure which AgentRx's authors name as the root cause."""
    root = str(row["root_cause"]["failure_id"])
    return next(str(f["failure_category"]) for f in row["failures"] if str(f["failure_id"]) == root)


def pairs(labels: Sequence[Hashable]) -> int:
    return sum(comb(size, 2) for size in Counter(labels).values())


def agreement(groups: Sequence[str], categories: Sequence[str]) -> tuple[float, float]:
    """The adjusted Rand index, and the share of pairs in one group that have one category."""
    both, ours, theirs = pairs(list(zip(groups, categories, strict=True))), pairs(groups), pairs(categories)
    chance = ours * theirs / comb(len(groups), 2)
    return (both - chance) / ((ours + theirs) / 2 - chance), both / ours


def print_groups(title: str, rows: list[Row], groups: list[Row], signatures: dict[str, str]) -> None:
    scopes = ", ".join(f"{n} {scope}" for scope, n in Counter(group["scope"] for group in groups).items())
    print(f"\n{title}: {len(signatures)} of {len(rows)} runs in {len(groups)} groups ({scopes})")
    for group in groups:
        kinds = Counter(
            category(row)
            for row in rows
            if "failures" in row and signatures.get(row["id"]) == group["signature"]
        )
        size = f"{len(group['runs']):4} runs {len(group['cases']):3} cases"
        print(f"{size}  {group['expected']}: {group['instead']}", dict(kinds) or "")


def print_agreement(rows: list[Row], signatures: dict[str, str]) -> None:
    """A run that the rubric found no fault in stays in the count, as a group of its own."""
    groups = [signatures.get(row["id"], row["id"]) for row in rows]
    categories, rng = [category(row) for row in rows], random.Random(1)
    index, share = agreement(groups, categories)
    shuffled = [agreement(rng.sample(groups, len(groups)), categories) for _ in range(SHUFFLES)]
    indexes = sorted(each for each, _ in shuffled)
    print(
        f"signatures: adjusted Rand index {index:.2f}; {share:.0%} of {pairs(groups)} pairs share a category"
    )
    print(
        f"random groups of the same sizes: index {statistics.mean(indexes):.2f} "
        f"(95% between {indexes[SHUFFLES // 40]:.2f} and {indexes[-SHUFFLES // 40]:.2f}); "
        f"{statistics.mean(each for _, each in shuffled):.0%} of pairs; "
        f"p = {(1 + sum(each >= index for each in indexes)) / (1 + SHUFFLES):.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the suites")
    options = parser.parse_args()
    airline, agentrx = (
        [json.loads(line) for line in (options.corpus / name).read_bytes().splitlines()]
        for name in ("tau_airline_runs.jsonl", "agentrx_failures.jsonl")
    )
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        for writes_only, kind in ((False, "every expected call"), (True, "only calls that write")):
            folder = root / ("writes" if writes_only else "all")
            for name, rows in (
                ("airline-failed", [row for row in airline if not row["passed"]]),
                ("airline-passed", [row for row in airline if row["passed"]]),
                ("agentrx", agentrx),
            ):
                groups, signatures = grouped(rows, folder / name, writes_only=writes_only)
                print_groups(f"{name}, {kind}", rows, groups, signatures)
            print_agreement(agentrx, signatures)


if __name__ == "__main__":
    main()
