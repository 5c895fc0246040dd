"""`postmortem` takes the new case's snapshot. Each attempt starts pytest, so tests are few."""

import json

import pytest

from pytest_replayer.cli import snapshot as cli
from pytest_replayer.snapshots.recorder import Taken
from tests.support.servers import Reply
from tests.support.sources import SourcedSuite, recordings, snapshot_text
from tests.support.stand_ins import call
from tests.support.suites import run_folders, write_case


@pytest.fixture
def sourced(pytester, serve, monkeypatch):
    return SourcedSuite(pytester.path, serve, monkeypatch)


def test_a_snapshot_is_skipped_fails_is_completed_and_is_passed_on(
    sourced, chat, replayer, pytester, monkeypatch
):
    command = "postmortem", chat("Why is cluster 7 slow?", "It is traffic."), "--case", "A"
    ran = replayer(*command, "--no-snapshot", "--json")
    assert (ran.status, ran.json["snapshot"], sourced.agent.requests) == (0, None, [])

    works, sourced.agent.handler = sourced.agent.handler, lambda request: Reply("it is down", 400)
    ran = replayer(*command)
    assert (ran.status, recordings(pytester.path)) == (0, {})
    [warning] = (line for line in ran.out.splitlines() if line.startswith("warning: The snapshot failed"))
    assert "it is down" in warning
    assert warning.endswith("run: replayer snapshot A")

    # The draft has no root cause yet, the agent runs another revision, and the repository is public.
    settings = pytester.path / "pyproject.toml"
    written = settings.read_text()
    settings.write_text(written.replace("body =", 'revision_command = "echo 0123456"\nbody ='))
    sourced.agent.handler = works
    event = pytester.makefile(".json", event=json.dumps({"repository": {"private": False}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    found = replayer(*command, "--json").json
    assert found["written"] == [f"cases/A/snapshot/{found['snapshot']['file']}"]
    assert "disk full" in snapshot_text(pytester.path)
    assert "has no root cause" in found["warnings"][0]
    assert "This repository is public" in found["warnings"][-1]

    before = recordings(pytester.path), len(sourced.agent.requests)
    assert replayer(*command).out.endswith("Nothing changed.\n")
    assert (recordings(pytester.path), len(sourced.agent.requests)) == before

    # A case made from a trial on the snapshot needs no source either.
    settings.write_text(written)
    sourced.remove_source()
    sourced.case(says="a backup")
    pytester.runpytest("cases", "--replayer-follow-ups=0").assert_outcomes(failed=1)
    turns = len(sourced.agent.requests)
    assert (
        replayer("postmortem", run_folders(pytester.path)[-1] / "A/trial-1.json", "--case", "B").status == 0
    )
    assert recordings(pytester.path, "B") == recordings(pytester.path)
    assert (len(sourced.agent.requests), sourced.source.requests) == (turns, [])


@pytest.mark.parametrize(("error", "issues"), [("This request was not recorded.", 0), ("No such index.", 1)])
def test_a_gap_in_a_snapshot_is_not_filed_as_a_broken_tool(suite, chat, replayer, error, issues):
    turn = [call("logs", {}, json.dumps({"error": error})), "It is traffic."]
    found = replayer("postmortem", chat("Why is it slow?", turn), "--case", "A", "--json").json
    assert sum("Tool logs fails" in each["issue"]["title"] for each in found["issues"]) == issues


def test_telemetry_that_has_expired_is_not_recorded(sourced, chat, replayer):
    sourced.configure(top="retention_days = 7")
    ran = replayer("postmortem", chat("Why was it slow on 2020-01-01?", "It is traffic."), "--case", "A")
    assert (ran.status, sourced.agent.requests) == (0, [])
    assert "The snapshot failed: its telemetry expired on 2020-01-08" in ran.out


@pytest.mark.parametrize(
    ("private", "setting", "warns"), [(False, "false", True), (False, "true", False), (True, "false", False)]
)
def test_a_snapshot_by_hand_asks_github_whether_the_repository_is_public(
    pytester, replayer, serve, monkeypatch, private, setting, warns
):
    pytester.makepyprojecttoml(
        f"[tool.replayer.github]\nrepository = 'a/b'\npublish_conversations = {setting}"
    )
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: x\n")
    monkeypatch.setenv("GITHUB_API_URL", serve(lambda request: {"private": private}).url)
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-token")
    monkeypatch.setattr(cli, "take_snapshots", lambda *_, **__: [Taken(case="A", file="recording")])
    said = replayer("snapshot").out
    assert ("This repository is public" in said, ", and commit it" in said) == (warns, not warns)
