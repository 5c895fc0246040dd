"""The CPU that `replayer evolve` takes, with git's, for many reports and for twice as many. Linux only.

From the repository's root: python -m benchmarks.evolve [REPORTS]
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.github import NAME, TOKEN, GitHub
from tests.support.github_fixtures import git
from tests.support.servers import Server
from tests.support.stand_ins import ScriptedAgent, call, chat_messages

REPORTS = 250
MAX_SECONDS, MAX_GROWTH = 20.0, 2.3
SOURCES = ["metrics", "logs", "activity_hub", "slow_queries", "topsql"]
# The second between two writes to GitHub costs no CPU, and would make this take an hour.
COMMAND = (
    "from pytest_replayer.base import http; http.pause = lambda seconds: None; "
    "from pytest_replayer.cli.main import main; main(['evolve'])"
)


def main() -> int:
    reports = int(sys.argv[1]) if sys.argv[1:] else REPORTS
    is_met = True
    for name, faults in (("one fault", 1), ("twenty faults", 20), ("each its own fault", 10**9)):
        some, twice = measure(reports, faults), measure(2 * reports, faults)
        print(
            f"{name}: {reports} reports {some:.1f} s; twice as many {twice:.1f} s, {twice / some:.2f} times"
        )
        is_met &= some <= MAX_SECONDS * reports / REPORTS and twice <= MAX_GROWTH * some
    return int(not is_met)


def measure(reports: int, faults: int, command: str = COMMAND) -> float:
    github, agent = GitHub(), ScriptedAgent(lambda said: "unused")
    api, agent_server = Server(github), Server(agent)
    github.url = api.url
    for number in range(reports):
        fault = number % faults
        agent.workspaces[f"ws-{number}"] = conversation(number, fault)
        title = f"[Agent] OPS-{1000 + number}: wrong diagnosis, {words('complaint', fault)}"
        github.add_report(title, f"Workspace: ws-{number}")
    with tempfile.TemporaryDirectory() as scratch:
        folder, github.remote = Path(scratch, "team"), Path(scratch, "remote.git")
        folder.mkdir()
        (folder / "pyproject.toml").write_text(
            f'[tool.replayer]\nagent = "workspace:{agent_server.url}"\ndata_sources = {SOURCES}\n'
        )
        git(scratch, "init", "-q", "--bare", "-b", "main", github.remote)
        git(folder, "init", "-q", "-b", "main")
        git(folder, "add", ".")
        git(folder, "commit", "-q", "-m", "Start")
        git(folder, "push", "-q", github.remote, "main")
        environment = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch}
        environment |= {"GITHUB_API_URL": api.url, "GITHUB_TOKEN": TOKEN, "GITHUB_REPOSITORY": NAME}
        with Path(scratch, "out").open("w+") as out:
            job = subprocess.Popen([sys.executable, "-c", command], cwd=folder, env=environment, stdout=out)
            _, status, usage = os.wait4(job.pid, 0)
            out.seek(0)
            assert status == 0, out.read()[-2000:]
        [pull] = github.pulls
        cases = git(github.remote, "ls-tree", "-d", f"{pull['head'].partition(':')[2]}:cases").splitlines()
        assert len(cases) == reports
    return usage.ru_utime + usage.ru_stime


def words(part: str, fault: int) -> str:
    """Three made-up words, so that faults resemble each other no more than real ones do."""
    dice = random.Random(f"{part} {fault}")
    syllables = [dice.choice("bdfgklmnprstvz") + dice.choice("aeiou") for _ in range(9)]
    return " ".join("".join(syllables[start : start + 3]) for start in (0, 3, 6))


def conversation(number: int, fault: int) -> list[dict]:
    """A wrong diagnosis that skipped a data source, and a person's correction."""
    cluster, source, cause = 10_000 + number, SOURCES[1 + fault % 4], words("cause", fault)
    rows = "\n".join(f"09:{minute:02} qps={900 + minute} p99={20 + minute}ms" for minute in range(60))
    prompt = f"The {words('symptom', fault)} rose on cluster {cluster} at 2026-04-20 09:12 UTC."
    return [
        {"role": "user", "content": prompt},
        *chat_messages([call("metrics", {"cluster": cluster}, rows), f"It is {words('guess', fault)}."]),
        {"role": "user", "content": f"No. The root cause is {cause}. Check {source}."},
        *chat_messages([call(source, {"cluster": cluster}, f"09:10 {cause}"), f"It was {cause}."]),
    ]


if __name__ == "__main__":
    sys.exit(main())
