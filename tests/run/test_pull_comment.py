import pytest

from pytest_replayer.github.model import Marker
from pytest_replayer.results.records import CaseResult, CheckSummary, RunInfo, Summary
from pytest_replayer.results.store import Results, new_run_id
from tests.support.github import NAME
from tests.support.github_fixtures import CANARY
from tests.support.servers import Reply


@pytest.fixture
def run(pytester):
    """`run(n)` stores a run in which n cases failed."""
    ids = iter(sorted(new_run_id() for _ in range(3)))

    def store(failed=1):
        info = RunInfo(run=next(ids))
        check = CheckSummary(key="k", text="Name the cause", status="not_met", reason=CANARY, evidence=CANARY)
        cases = [
            CaseResult(id=f"CASE-{n}", outcome="failed", trials=1, checks=[check]) for n in range(failed)
        ]
        Results(pytester.path / "results").create(info).save_summary(Summary(run=info.run, cases=cases))
        return info.run

    return store


@pytest.fixture
def pull(github):
    return github.add_issue("Change the skill", head="acme:skill", base="main")


@pytest.mark.parametrize("login", ["evolver-bot", "github-actions[bot]"])
def test_one_comment_is_kept_up_to_date(github, replayer, run, pull, login):
    github.login = login
    forged = github.add_comment(pull, f"{Marker('summary')}\nAll passed", author="stranger")
    for _ in range(120):
        github.add_comment(pull, "Looks good")
    run()
    assert replayer("comment", "--pr", pull).status == 0
    latest = run(2)
    replayer("comment", "--pr", pull, "--report-url", "https://ci.example/report_(1).html")
    assert (
        "already at"
        in replayer("comment", "--pr", pull, "--report-url", "https://ci.example/report_(1).html").out
    )
    [said] = github.said_on(pull)
    assert latest in said
    assert CANARY in said
    assert "[The full report](<https://ci.example/report_(1).html>)" in said
    assert forged["body"].endswith("All passed")
    assert len(github.writes) == 2


def test_a_502_after_the_comment_was_made_leaves_one(github, replayer, run, pull):
    run()
    github.fail("POST", "/comments", Reply("", 502), after=True)
    assert replayer("comment", "--pr", pull).status == 0
    assert len(github.said_on(pull)) == 1


def test_a_large_run_fits_and_links_to_the_workflow_run(github, replayer, run, pull, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", github.url)
    monkeypatch.setenv("GITHUB_RUN_ID", "77")
    run(3000)
    assert replayer("comment", "--pr", pull).status == 0
    assert github.said_on(pull)[0].endswith(f"/{NAME}/actions/runs/77>)")


@pytest.mark.parametrize("visibility", ["public", "unknown"])
def test_quotes_stay_out_of_a_public_repository(github, replayer, run, pull, pytester, visibility):
    run()
    if visibility == "public":
        github.private = False
    else:
        github.fail("GET", NAME, Reply("", 500), times=5)
    assert "publish_conversations" in replayer("comment", "--pr", pull).out
    assert CANARY not in github.said_on(pull)[0]
    pytester.makepyprojecttoml("[tool.replayer.github]\npublish_conversations = true")
    replayer("comment", "--pr", pull)
    assert CANARY in github.said_on(pull)[0]


def test_a_dry_run_prints_the_comment(github, replayer, run, pull, monkeypatch):
    run()
    assert CANARY in replayer("comment", "--pr", pull, "--dry-run").out
    monkeypatch.delenv("GITHUB_TOKEN")
    assert CANARY not in replayer("comment", "--pr", pull, "--dry-run").out
    assert "no GitHub token" in replayer("comment", "--pr", pull).out
    assert github.writes == []


def test_an_issue_is_no_pull_request(github, replayer, run):
    run()
    ran = replayer("comment", "--pr", github.add_issue("An issue"))
    assert (ran.status, github.writes) == (2, [])
    assert "is an issue" in ran.err
