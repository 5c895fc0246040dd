"""A team's set-up on loopback: GitHub, a git remote on disk, a checkout and an agent's conversations."""

import os
import subprocess
import tempfile

import pytest

from pytest_replayer.base import http
from pytest_replayer.github.connect import open_repository
from pytest_replayer.settings import load_settings
from tests.support.github import NAME, TOKEN, GitHub
from tests.support.stand_ins import ScriptedAgent, call, chat_messages

CANARY = "zebrafish"  # in every part of every conversation, and in no report


def git(folder, *arguments):
    who = ["-c", "user.name=on-call", "-c", "user.email=on-call@example.com"]
    ran = subprocess.run(["git", *who, *arguments], cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that this process would have slept for GitHub's sake."""
    seconds = []
    monkeypatch.setattr(http, "pause", seconds.append)
    return seconds


@pytest.fixture
def github(serve, monkeypatch, pytester, pauses, tmp_path):
    stand_in = GitHub()
    server = serve(stand_in)
    stand_in.url, stand_in.requests = server.url, server.requests
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("GITHUB_REPOSITORY", NAME)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield stand_in
    assert not stand_in.violations, stand_in.violations[0]


@pytest.fixture
def repository(github):
    return open_repository(load_settings())


class Team:
    def __init__(self, folder, remote, agent, agent_url):
        self.folder, self.remote, self.agent, self.agent_url = folder, remote, agent, agent_url

    def configure(self, *lines):
        """Add to [tool.replayer.github]."""
        with (self.folder / "pyproject.toml").open("a") as settings:
            settings.write("\n".join(lines) + "\n")

    def conversation(self, workspace, tool="metrics"):
        """A bad diagnosis that a person corrected. Gives its address."""
        self.agent.workspaces[workspace] = [
            {
                "role": "user",
                "content": f"Latency on cluster {CANARY} rose at 2026-04-20 09:12 UTC. Find out why.",
            },
            *chat_messages(
                [call(tool, {"cluster": CANARY}, f"{CANARY}: 4 restarts"), f"{CANARY} ran out of memory."]
            ),
            {
                "role": "user",
                "content": f"No, that is wrong. The root cause is that an operator scaled {CANARY}.",
            },
            *chat_messages(
                [call("activity_hub", {"cluster": CANARY}, "ScaleResourcePool"), f"Yes, {CANARY} was scaled."]
            ),
        ]
        return f"{self.agent_url}/workspace/{workspace}"

    @property
    def branches(self):
        return git(self.remote, "for-each-ref", "--format=%(refname:short)", "refs/heads/evolver").split()

    @property
    def refs(self):
        return git(self.remote, "for-each-ref")

    def read(self, branch, path):
        return git(self.remote, "show", f"{branch}:{path}")

    def changed(self, branch):
        return git(self.remote, "diff", "--name-only", f"main...{branch}").split()

    def push(self, branch, files):
        """A person's commit."""
        git(self.folder, "fetch", "-q")
        git(self.folder, "checkout", "-q", "--detach", f"origin/{branch}")
        for path, text in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
        git(self.folder, "add", *files)
        git(self.folder, "commit", "-q", "-m", "Edit by hand")
        git(self.folder, "push", "-q", "origin", f"HEAD:{branch}")
        git(self.folder, "checkout", "-q", "main")

    def merge(self, pull, how="--squash"):
        """A person merges the pull request, which must have no conflict, and updates the checkout."""
        branch = f"origin/{pull['head'].partition(':')[2]}"
        git(self.folder, "pull", "-q", "--ff-only", "origin", "main")
        git(self.folder, "fetch", "-q")
        git(self.folder, "merge", "-q", "--no-commit", how, branch)
        git(self.folder, "commit", "-q", "-m", pull["title"])
        git(self.folder, "push", "-q", "origin", "main")
        pull.update(state="closed", sha=git(self.folder, "rev-parse", branch))


@pytest.fixture
def team(github, serve, pytester, tmp_path):
    agent = ScriptedAgent(lambda said: "unused")
    url = serve(agent).url
    github.remote = tmp_path / "remote.git"
    pytester.makepyprojecttoml(f"""
        [tool.replayer]
        agent = "prod"
        data_sources = ["metrics", "logs", "activity_hub"]
        [tool.replayer.profiles.prod]
        url = "{url}"
        [tool.replayer.github]
        repository = "{NAME}"

    """)
    with (pytester.path / "pyproject.toml").open("a") as settings:
        settings.write("\n")
    git(tmp_path, "init", "-q", "--bare", "-b", "main", github.remote)
    git(pytester.path, "init", "-q", "-b", "main")
    git(pytester.path, "add", "pyproject.toml")
    git(pytester.path, "commit", "-q", "-m", "Start")
    git(pytester.path, "remote", "add", "origin", github.remote)
    git(pytester.path, "push", "-q", "origin", "main")
    return Team(pytester.path, github.remote, agent, url)
