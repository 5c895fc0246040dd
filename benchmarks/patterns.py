"""Time and memory of `replayer patterns list` over many stored trials.

python benchmarks/patterns.py [--runs 20] [--cases 500] [--keep FOLDER]
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from cost import REPLAYER, within

from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.results.records import AgentInfo, RunInfo
from pytest_replayer.results.store import Results
from pytest_replayer.run.scorecard import grade_conversation
from pytest_replayer.settings import load_settings
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript

LIMIT_SECONDS, LIMIT_MB = 5, 300
TOOLS = ("metrics", "logs", "slow_queries", "activity_hub")
ROWS = "09:12:04 tikv-2 INFO leader transferred, region 4812, term 19\n" * 32  # 2 KB a call
PROSE = "Latency rose with each restart, and fell once the leaders had moved back. " * 160  # 12 KB


def write_case(folder: Path, number: int) -> None:
    checks = [f'calls: {tool} with {{"cluster": {number}}}' for tool in TOOLS]
    checks += ["never calls: topsql", *(f"says: fact-{number}-{n}" for n in range(3))]
    path = folder / f"CASE-{number}" / "expected.md"
    path.parent.mkdir(parents=True)
    head = f"---\nprompt: Why is cluster {number} slow?\ntags: [scenario-{number % 5}]\n---\n"
    path.write_text(head + "".join(f"- [ ] Step {n}\n  - {c}\n" for n, c in enumerate(checks)), "utf-8")


def conversation(case: Case, rng: random.Random) -> Transcript:
    """Always with a miss, which is the most work; most have several."""
    number = int(case.id.removeprefix("CASE-"))
    tools = [tool for tool in (*TOOLS, "topsql") if rng.random() < (0.2 if tool == "topsql" else 0.9)]
    calls = [
        ToolCall(tool, {"cluster": number + 1 if rng.random() < 0.1 else number}, ROWS) for tool in tools
    ]
    facts = " ".join(f"fact-{number}-{n}" for n in rng.sample(range(3), 2))
    return Transcript(
        [Message("user", case.prompt), Message("assistant", calls=calls), Message("assistant", PROSE + facts)]
    )


def make_trials(folder: Path, runs: int, cases: int) -> None:
    for number in range(cases):
        write_case(folder / "cases", number)
    suite = Suite(load_settings(folder / "cases")).cases()
    rng, agent = random.Random(1), AgentInfo(name="dev")
    for number in range(runs):
        info = RunInfo(run=f"20260101-{number:06}-000-0000", agent=agent)
        run = Results(folder / "results").create(info)
        for case in suite:
            trial = grade_conversation(case, conversation(case, rng), None)
            trial.run, trial.agent = run.id, agent
            run.save_trial(trial)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the trials")
    options = parser.parse_args()
    kept = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        make_trials(folder, options.runs, options.cases)
        print(f"{options.runs * options.cases:,} failed trials of {options.cases} cases; medians of three")
        for arguments in ([], ["--json"], ["--html", "patterns.html"]):
            words = ["patterns", "list", *arguments]
            kept.append(within(" ".join(words), [REPLAYER, *words], folder, LIMIT_SECONDS, LIMIT_MB))
    sys.exit(not all(kept))


if __name__ == "__main__":
    main()
