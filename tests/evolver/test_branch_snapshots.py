"""The Evolver's snapshots. Each attempt starts pytest, so few tests make many assertions."""

import time

import httpx
import pytest

from pytest_replayer.evolver import branch_snapshots
from pytest_replayer.evolver.evolve import evolve
from pytest_replayer.github.connect import open_repository
from pytest_replayer.settings import load_settings
from tests.support.github_evolver import tell_bot
from tests.support.github_fixtures import git
from tests.support.servers import Reply

CONFTEST = """
import contextlib, pathlib, pytest_replayer

@contextlib.contextmanager
def pytest_replayer_trial(case):
    pathlib.Path({!r}).write_text(pytest_replayer.sources()["logs"])
    yield
"""
FIXTURE = """
import pathlib, pytest

@pytest.fixture
def replayer_case():
    pathlib.Path({!r}).touch()
"""


@pytest.fixture
def report(github, team, serve, tmp_path):
    """A report for a team whose conftest.py tells the agent where its one source is."""
    address, source = tmp_path / "address", serve(lambda request: Reply("an operator scaled the pool"))
    team.configure("[tool.replayer.sources.logs]", 'kind = "http"', f'url = "{source.url}"')
    (team.folder / "conftest.py").write_text(CONFTEST.format(str(address)))
    team.agent.script = lambda said: httpx.get(f"{address.read_text()}/q", trust_env=False, verify=False).text
    return github.add_report("[Agent] wrong diagnosis", team.conversation("ws-1"))


def recordings(team):
    return [path for path in team.changed(team.branches[-1]) if path.startswith("cases/GH-1/snapshot/")]


def test_a_snapshot_that_failed_is_a_warning_and_the_next_run_takes_it(
    github, team, replayer, report, tmp_path, monkeypatch
):
    # Nothing that was fetched may run, or set anything.
    fetched = ("__init__.py", "cases/conftest.py", "cases/__init__.py", "cases/test_it.py")
    team.push("main", dict.fromkeys(fetched, "raise SystemExit('fetched code ran')") | {"pytest.ini": "?"})
    (team.folder / "cases").mkdir()
    (team.folder / "cases/conftest.py").write_text(FIXTURE.format(str(tmp_path / "prepared")))
    assert "Would take the snapshot of GH-1" in replayer("evolve", "--dry-run").out
    assert len(team.agent.workspaces) == 1

    works, team.agent.script = team.agent.script, lambda said: Reply("@everyone it is down", 400)
    ran = replayer("evolve")
    [branch], [pull] = team.branches, github.pulls
    assert (ran.status, recordings(team)) == (0, [])
    assert "draft: true" in team.read(branch, "cases/GH-1/expected.md")
    assert "**Score:**" in github.said_on(report)[0]
    for text in (ran.out, pull["body"]):
        assert "it is down" in text
        assert "replayer snapshot GH-1" in text
    assert "@everyone" not in pull["body"]
    state = team.refs, len(github.writes), len(team.agent.workspaces)
    with monkeypatch.context() as patch:
        patch.setattr(branch_snapshots, "MAX_TRIES", 1)
        assert replayer("evolve").status == 0
    assert (team.refs, len(github.writes), len(team.agent.workspaces)) == state

    team.agent.script = works
    ran = replayer("evolve")
    assert (ran.status, len(recordings(team))) == (0, 1), ran.out
    assert ("`replayer show GH-1 --snapshot`" in pull["body"], "it is down" in pull["body"]) == (True, False)
    assert (tmp_path / "prepared").exists()
    assert [path.name for path in (team.folder / "cases").glob("[!_]*")] == ["conftest.py"]
    state = team.refs, len(github.writes), len(team.agent.workspaces)
    assert replayer("evolve").out == "Nothing to do.\n"
    assert (team.refs, len(github.writes), len(team.agent.workspaces)) == state

    # A person who takes it off the branch has the last word.
    git(team.folder, "fetch", "-q")
    git(team.folder, "worktree", "add", "-q", tmp_path / "work", branch)
    git(tmp_path / "work", "rm", "-q", *recordings(team))
    git(tmp_path / "work", "commit", "-q", "-m", "Too private")
    git(tmp_path / "work", "push", "-q")
    assert (replayer("evolve").status, recordings(team)) == (0, [])
    assert "It has no snapshot. While the telemetry exists, run `replayer snapshot GH-1`." in pull["body"]


def test_a_kill_or_the_time_limit_loses_no_postmortem_and_a_public_repository_gets_no_snapshot(
    github, team, replayer, report, monkeypatch
):
    def killed(*arguments, **options):
        raise SystemExit(137)

    with monkeypatch.context() as patch:
        patch.setattr(branch_snapshots, "take_first_snapshot", killed)
        assert replayer("evolve").status == 137
    assert "It has no snapshot." in github.pulls[0]["body"]
    assert "**Score:**" in github.said_on(report)[0]

    settings = load_settings()
    late = evolve(settings, open_repository(settings), deadline=time.monotonic())
    assert (late.problems, "waits for the next run" in late.notes[0]) == ([], True)

    github.private = False
    assert "Held back: the snapshot of GH-1" in replayer("evolve").out
    assert (recordings(team), len(team.agent.workspaces)) == ([], 1)

    github.private = True
    tell_bot(github, report, "The root cause is a failed disk.")
    assert (len(team.branches), len(recordings(team))) == (1, 1)


def test_a_snapshot_that_git_ignores_is_not_called_taken(github, team, replayer, report):
    team.push("main", {".gitignore": "*.gz\n"})
    ran = replayer("evolve")
    assert (ran.status, recordings(team)) == (0, [])
    assert "`replayer snapshot GH-1`. The snapshot failed: git would not keep it." in github.pulls[0]["body"]
