"""A used project for the `replayer` commands to read, and a verified run of each command in it."""

import json
import random
import shutil
from pathlib import Path

from speed_parts.bench import OURS, Bench, Contender, Figures, expect, output_of
from speed_parts.incidents import CHECKS, EVENTS, METRICS, PARTS, answer, incident, sentence
from speed_parts.suites import Suite

RUNS = 3
TOOLS = ["metrics", "topsql", "slow_queries", "logs", "activity_hub"]
NEW_CASE = "NEW-1"


def title(number: int) -> str:
    pick = random.Random(number).choice
    return f"Agent overlooks {pick(METRICS)} on {pick(PARTS)} after a {pick(EVENTS)} ({number})"


def registry(size: int) -> str:
    rng = random.Random(0)
    return "".join(
        f"- id: ISS-{number:04}\n  title: {title(number)}\n  type: FLOW\n  severity: P2-medium\n"
        f"  status: open\n  description: >\n    {sentence(rng)}\n    {sentence(rng)}\n"
        for number in range(1, size + 1)
    )


def transcript(size: int) -> str:
    """The first case's conversation, with `size` tool calls and a correction."""
    rng = random.Random(0)
    messages: list[dict] = [{"role": "user", "content": incident(0).prompt}]
    for number in range(size):
        arguments = json.dumps({"metric": rng.choice(METRICS), "minute": number})
        call = {"id": f"c{number}", "function": {"name": rng.choice(TOOLS), "arguments": arguments}}
        result = "\n".join(sentence(rng) for _ in range(20))
        messages.append({"role": "assistant", "content": sentence(rng), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    messages.append({"role": "assistant", "content": "The root cause is memory pressure."})
    messages.append({"role": "user", "content": "That is wrong. Look at which node was overloaded."})
    return json.dumps([*messages, {"role": "assistant", "content": answer(0)}])


def used_project(bench: Bench, size: int) -> Path:
    """`size` cases, issues and tool calls, and stored runs in which every fifth case fails."""
    suite = Suite(bench, f"commands/{size}", [0] * size)
    folder = suite.write_ours()
    for number in range(1, size, 5):
        with (folder / "cases" / incident(number).id / "expected.md").open("a") as file:
            file.write(f"- [ ] Rule out the {EVENTS[number % len(EVENTS)]}\n  - says: ruled-out-{number}\n")
    for _ in range(RUNS):
        suite.set_scene()
        bench.measure(folder, [bench.program(OURS, "pytest"), "cases/", "--replayer-follow-ups=0"], status=1)
        expect("agent requests", bench.ask("counts")["agent"], size)
    (folder / "issues").mkdir(exist_ok=True)
    (folder / "issues/issues.yaml").write_text(registry(size))
    (folder / "transcript.json").write_text(transcript(size))
    return folder


def jobs(size: int) -> dict[str, tuple[list[str], str]]:
    """For each command, its further arguments and what its output holds. The two that write come last."""
    return {
        "--help": ([], "postmortem"),
        "lint": ([], f"{size:,} cases"),
        "issues list": ([], f"ISS-{size:04}"),
        "issues similar": ([title(size)], f"ISS-{size:04}"),
        "compare": (["previous", "latest"], f"{size * CHECKS + size // 5:,} checkboxes compared"),
        "history": ([], f"{RUNS} runs"),
        "patterns list": ([], f"{RUNS * size // 5:,} failed"),
        "check": ([incident(0).id, "transcript.json"], f"{incident(0).id} passed"),
        "postmortem": (
            ["transcript.json", "--case", NEW_CASE, "--root-cause", incident(0).findings[0]],
            f"Wrote cases/{NEW_CASE}",
        ),
    }


def contender(bench: Bench, folder: Path, size: int, name: str) -> Contender:
    arguments, wanted = jobs(size)[name]
    command = [bench.program(OURS, "replayer"), *name.split(), *arguments]

    def run() -> Figures:
        if (folder / "cases" / NEW_CASE).exists():  # so that each postmortem has all its work to do
            shutil.rmtree(folder / "cases" / NEW_CASE)
            (folder / "cases/cases.yaml").unlink()
            (folder / "issues/issues.yaml").write_text(registry(size))
        figures = bench.measure(folder, command)
        expect(f"`{wanted}` in the output of `{name}`", wanted in output_of(folder).read_text(), True)
        return figures

    return run
