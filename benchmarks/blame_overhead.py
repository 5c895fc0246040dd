"""What `replayer blame` takes besides the agent's turns, with an agent that answers at once.

python benchmarks/blame_overhead.py
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(sys.executable).parent
AGENT = """
import pytest, pytest_replayer

@pytest.fixture(scope="session")
def replayer_agent():
    return lambda _: "OOM" if "Rule 70: read" in (pytest_replayer.root() / "SKILL.md").read_text() else "No."
"""
CASE = "---\nprompt: Latency rose at 09:12 UTC. Why?\n---\n- [ ] Names the cause\n  - says: OOM\n"


def run(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder, lines):
    def write_skill(verb):
        rules = (f"- Rule {n}: {'read' if n % 10 else verb} the log of part {n * n}.\n" for n in range(lines))
        (folder / "SKILL.md").write_text("".join(rules))

    (folder / "cases/A").mkdir(parents=True)
    (folder / "cases/A/expected.md").write_text(CASE)
    (folder / "conftest.py").write_text(AGENT)
    (folder / "pyproject.toml").write_text('[tool.replayer]\nskill_paths = ["SKILL.md"]\n')
    write_skill("read")
    run(folder, "git", "init")
    run(folder, "git", "add", "-A")
    run(folder, "git", "-c", "user.name=on-call", "-c", "user.email=on-call@example.com", "commit", "-m", "A")
    run(folder, PROGRAMS / "pytest", "cases", "--replayer-trials=5")
    run(folder, PROGRAMS / "replayer", "baseline", "approve", "--by=on-call", "--reason=First")
    write_skill("skim")
    before = cpu_seconds()
    done = run(folder, PROGRAMS / "replayer", "blame", "A", "--json")
    seconds, found = cpu_seconds() - before, json.loads(done.stdout)
    assert [edit["line"] for edit in found["edits"]] == [71]
    starts = done.stderr.count("\n  [") + 1
    print(f"| {lines:,} | {found['searched']:,} | {found['agent_runs']} | {starts} | {seconds:.1f} s |")


if __name__ == "__main__":
    print("| Lines | Edits | Agent runs | Starts of pytest | CPU |\n|---|---|---|---|---|")
    for size in (320, 3_200, 32_000):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), size)
