"""Status both ways, while the change waits on the Evolver's branch, is squashed or is rejected."""

import pytest
import yaml

from pytest_replayer.evolver.branch import open_branch
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.publish import publish
from pytest_replayer.github.connect import open_repository
from pytest_replayer.issues.registry import Registry
from pytest_replayer.settings import load_settings
from tests.support.github import NAME

PATH = "issues/issues.yaml"
RUN = "20270101-020000-000-aaaa"


@pytest.fixture
def issue(github, team, replayer):
    """A filed issue whose link is on the default branch."""
    team.push("main", {PATH: "- id: ISS-0001\n  title: Slow\n  status: open\n  fix_plan: Mend it\n"})
    replayer("evolve")
    team.merge(github.pulls[0])
    return github.filed[0]


@pytest.fixture
def evolve(github, team, replayer):
    def twice():
        ran = replayer("evolve")
        assert ran.status == 0, ran.out + ran.err
        before = team.refs, len(github.writes)
        assert replayer("evolve").status == 0
        assert (team.refs, len(github.writes)) == before
        return ran.out

    return twice


def change_on_the_branch(**fields):
    """As a command to the bot does."""
    settings, result = load_settings(), JobResult(dry_run=False)
    with open_branch(settings, open_repository(settings), None, result) as branch:
        branch.project.issues.update("ISS-0001", **fields)
        branch.commit("Change an issue")
        publish(branch, [], result)
    assert not result.problems


def status_on(team, branch):
    return yaml.safe_load(team.read(branch, PATH))[0]["status"]


def test_our_closing_is_never_taken_for_a_persons_and_a_rejection_undoes_it(
    github, team, replayer, issue, evolve
):
    change_on_the_branch(status="fixed", verified_in=RUN)
    writes = len(github.writes)
    assert "Pull that change" in replayer("issues", "file").out
    assert replayer("evolve").out == "Nothing to do.\n"
    assert (issue["state"], len(github.writes), status_on(team, team.branches[-1])) == (
        "closed",
        writes,
        "fixed",
    )

    github.pulls[-1]["state"] = "closed"
    evolve()
    assert (issue["state"], len(github.pulls)) == ("open", 2)
    assert "its pull request was rejected" in github.said_on(issue["number"])[-1]

    change_on_the_branch(status="wontfix")
    team.merge(github.pulls[-1])
    assert (evolve(), issue["state_reason"]) == ("Nothing to do.\n", "not_planned")
    team.push("main", {PATH: team.read("main", PATH).replace("wontfix", "open")})
    evolve()
    assert (issue["state"], len(github.pulls)) == ("open", 3)


def test_a_persons_closing_outlasts_a_rejection_until_the_default_branch_has_it(github, team, issue, evolve):
    github.close(issue["number"], "not_planned")
    evolve()
    github.pulls[-1]["state"] = "closed"
    evolve()
    assert (issue["state"], status_on(team, team.branches[-1])) == ("closed", "wontfix")
    team.merge(github.pulls[-1])
    team.push("main", {PATH: team.read("main", PATH).replace("wontfix", "open")})
    evolve()
    assert issue["state"] == "open"


def test_what_a_person_told_from_unmerged_files_is_not_undone(github, team, replayer, issue, evolve):
    Registry(team.folder / "issues").update("ISS-0001", status="fixed", verified_in=RUN, severity="P2")
    replayer("issues", "file")
    assert "Merge that change" in evolve()
    assert (issue["state"], issue["labels"][-1], len(github.pulls)) == ("closed", "P2", 1)


def test_github_hears_of_nothing_that_was_not_pushed(github, team, issue):
    hook = team.remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    writes = len(github.writes)
    with pytest.raises(AssertionError, match="git push"):
        change_on_the_branch(status="wontfix")
    assert len(github.writes) == writes


def test_a_branch_that_conflicts_undoes_nothing_and_shows_only_its_own_changes(github, team, replayer, issue):
    change_on_the_branch(title="Slow, says the branch")
    team.push("main", {PATH: team.read("main", PATH).replace("Slow", "Slower").replace("open", "wontfix")})
    team.push("main", {"cases/OWN/expected.md": "- [ ] Explain it\n"})
    github.close(issue["number"], "not_planned")
    assert f"conflicts with main in {PATH}" in replayer("evolve").out
    body = github.pulls[-1]["body"]
    assert (issue["state"], "Reopened" in body, "OWN" in body) == ("closed", False, False)


def test_feedback_is_fixed_with_the_findings_of_all_its_reports_and_a_reopening_stands(
    github, team, replayer, evolve
):
    reports = [github.add_issue("[Agent] 诊断结论错误") for _ in range(2)]
    one, two = (f"{github.url}/{NAME}/issues/{number}" for number in reports)
    fixed = f"status: fixed, verified_in: {RUN}"
    text = (
        f"- {{id: ISS-0001, title: 没查日志, {fixed}, found_in: [{{case: A, report: '{one}'}}]}}\n"
        f"- {{id: ISS-0002, title: 没查变更, status: open, found_in: [{{case: B, report: '{two}'}}]}}\n"
        "- id: ISS-0003\n  title: 诊断结论错误\n  type: REASONING\n  status: open\n  fix_plan: 排查\n"
        f"  found_in: [{{report: '{one}'}}, {{report: '{two}'}}]\n"
        f"- {{id: ISS-0004, title: 手写的问题, type: REASONING, found_in: [{{report: '{one}'}}]}}\n"
    )
    team.push("main", {PATH: text})
    replayer("evolve")
    [feedback] = github.filed
    assert feedback["state"] == "open"
    team.push("main", {PATH: text.replace("status: open,", f"{fixed},")})
    assert "ISS-0004 is fixed" not in evolve()
    assert (feedback["state"], github.said_on(reports[0])) == ("closed", [])
    assert "（ISS-0001, ISS-0002）都已验证修复" in github.said_on(feedback["number"])[0]
    github.reopen(feedback["number"])
    evolve()
    assert feedback["state"] == "open"


def test_a_squashed_description_closes_no_issue(github, team, replayer, issue):
    change_on_the_branch(severity="P0")
    rubric = "---\nprompt: P\n---\n## Rubric\n- [ ] Says it\n  - says: Fixes acme/agent#1\n"
    team.push(team.branches[-1], {"cases/A/expected.md": rubric})
    replayer("evolve")
    assert "says: Fi\u200bxes acme/agent#1" in github.pulls[-1]["body"]
