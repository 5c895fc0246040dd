import subprocess

import pytest

from pytest_replayer.issues.registry import Registry
from tests.support.github import NAME, secondary_limit
from tests.support.github_evolver import COMMAND
from tests.support.github_fixtures import CANARY
from tests.support.servers import Reply

PLAN = f"# Plan\n\n1. Read Activity Hub on {CANARY}.\n2. Run `pytest cases/`.\n"
ISSUE = f"""\
# Our registry.
- id: ISS-0001
  title: Check Activity Hub on {CANARY}
  type: FLOW
  severity: P1-high
  status: open
  affects: [{{file: SKILL.md}}]
  description: It never asked @someone about <b>{CANARY}</b>.
  fix_plan: ISS-0001/plan.md
  found_in:
    - case: GH-1
"""


@pytest.fixture
def registry(github, pytester):
    github.add_report("ws-1: wrong diagnosis")
    (pytester.path / "issues/ISS-0001").mkdir(parents=True)
    (pytester.path / "issues/ISS-0001/plan.md").write_text(PLAN)
    (pytester.path / "issues/issues.yaml").write_text(ISSUE)
    return Registry(pytester.path / "issues")


def add(registry, *entries):
    registry.path.write_text(registry.path.read_text() + "".join(f"- {{{entry}}}\n" for entry in entries))


def assert_filed_once(github, registry):
    [issue] = [issue for issue in github.filed if issue["author"] == github.login]
    assert registry.get("ISS-0001").github_issue == f"{github.url}/{NAME}/issues/{issue['number']}"
    assert len(github.said_on(1)) == 1
    return issue


def test_open_issues_with_a_plan_and_no_link_are_filed_once(github, replayer, registry):
    add(
        registry,
        "id: ISS-0002, title: No plan yet",
        "id: ISS-0003, title: Done, status: fixed, fix_plan: Do it",
        "id: ISS-0004, title: Linked, fix_plan: Do it, github_issue: elsewhere",
    )
    ran = replayer("issues", "file")
    assert ran.status == 0
    assert "for want of a fix_plan: ISS-0002" in ran.out
    issue = assert_filed_once(github, registry)
    assert issue["title"] == f"[ISS-0001] Check Activity Hub on {CANARY}"
    assert issue["labels"] == ["replayer-triaged", "P1"]
    assert issue["body"].endswith(PLAN.strip())
    assert "@someone" not in issue["body"]
    assert "<b>" not in issue["body"]
    assert f"ISS-0001 ({github.url}/{NAME}/issues/2)" in github.said_on(1)[0]
    assert registry.path.read_text().startswith("# Our registry.")
    before = registry.path.read_text(), len(github.writes)
    assert replayer("issues", "file").status == 0
    assert (registry.path.read_text(), len(github.writes)) == before
    assert not [request for request in github.requests if "search" in request.path]


def test_a_kill_before_the_link_is_written_back_ends_with_one_issue(github, replayer, registry):
    github.fail("POST", "/issues", lambda: process.kill(), after=True)
    process = subprocess.Popen([*COMMAND, "issues", "file"])
    assert process.wait(60) == -9
    assert (len(github.filed), registry.get("ISS-0001").github_issue) == (1, "")
    github.filed[0].update(state="closed", labels=[])
    for _ in range(120):
        github.add_issue("Something newer")
    assert replayer("issues", "file").status == 0
    assert_filed_once(github, registry)


@pytest.mark.parametrize(
    ("reply", "after"), [(Reply("Bad gateway", 502), True), (secondary_limit(retry_after=30), False)]
)
def test_a_502_or_a_secondary_limit_ends_with_one_issue(github, replayer, registry, reply, after):
    github.fail("POST", "/issues", reply, after=after)
    assert replayer("issues", "file").status == 0
    assert_filed_once(github, registry)


def test_a_strangers_copy_of_our_marker_is_no_filing(github, replayer, registry):
    replayer("issues", "file")
    github.filed[0]["author"] = "stranger"
    registry.path.write_text(ISSUE)
    replayer("issues", "file")
    assert assert_filed_once(github, registry)["number"] == 3


def test_an_id_that_was_filed_for_something_else_is_not_linked(github, replayer, registry):
    replayer("issues", "file")
    registry.path.write_text(ISSUE.replace("Check Activity Hub", "Another fault"))
    add(registry, "id: ISS-0002, title: Next, fix_plan: Do it")
    ran = replayer("issues", "file")
    assert ran.status == 2
    assert "issues/issues.yaml:2:" in ran.out
    assert "give this one a new id" in ran.out
    assert [bool(issue.github_issue) for issue in registry.issues()] == [False, True]


def test_json_gives_each_problem_as_one_text(github, replayer, registry):
    github.fail("POST", "/issues", Reply({"message": "Invalid"}, 422))
    told = replayer("issues", "file", "--json").json
    [problem] = told["problems"]
    assert problem.startswith("ISS-0001: GitHub answered 422")
    assert (
        " ".join(told) == "dry_run done filed pull_request writes held_back held_back_because notes problems"
    )


def test_dropped_labels_are_told_and_our_issue_is_no_report(github, replayer, registry, pytester):
    pytester.makepyprojecttoml("[tool.replayer.github]\nreport_labels = []")
    github.push_access = False
    assert "GitHub dropped the labels of ISS-0001" in replayer("issues", "file").out
    assert github.filed[0]["labels"] == []
    assert [report["number"] for report in replayer("discover", "--json").json] == [1]


def test_a_public_repository_gets_only_what_reports_and_people_wrote(github, replayer, registry, pytester):
    github.private = False
    source = f"{github.url}/{NAME}/issues/1"
    add(registry, f"id: ISS-0002, title: Button, fix_plan: Mend it, found_in: [{{report: '{source}'}}]")
    add(registry, "id: ISS-0003, title: By hand, fix_plan: Do it")
    add(registry, f"id: ISS-0004, title: {CANARY}, fix_plan: Do it, found_in: [{{workspace: ws-1}}]")
    ran = replayer("issues", "file")
    assert f"Held back: ISS-0001, ISS-0004. {NAME} is public" in ran.out
    assert "`publish_conversations = true`" in ran.out
    assert [issue["title"] for issue in github.filed] == ["[ISS-0002] Button", "[ISS-0003] By hand"]
    assert not [request for request in github.requests if CANARY.encode() in request.body]
    pytester.makepyprojecttoml("[tool.replayer.github]\npublish_conversations = true")
    replayer("issues", "file")
    assert CANARY in github.filed[2]["body"]


def test_a_repository_of_unknown_visibility_is_not_called_public(github, replayer, registry):
    github.fail("GET", NAME, Reply("down", 500), times=99)
    assert f"ISS-0001. GitHub did not say whether {NAME} is private" in replayer("issues", "file").out
    assert github.filed == []


def test_a_plan_past_the_limit_is_cut_and_says_so(github, replayer, registry):
    (registry.folder / "ISS-0001/plan.md").write_text("@someone 步骤\n" * 20_000)
    assert replayer("issues", "file").status == 0
    assert "its end is cut" in github.filed[0]["body"]
    assert github.filed[0]["body"].endswith("```")


def test_an_unrelated_issue_with_the_cases_number_gets_no_comment(github, replayer, registry):
    github.items[1]["labels"] = []
    replayer("issues", "file")
    assert (len(github.filed), github.comments) == (1, [])


def test_a_report_that_was_closed_meanwhile_is_answered(github, replayer, registry):
    github.items[1]["state"] = "closed"
    registry.path.write_text(f"{ISSUE}      report: {github.url}/{NAME}/issues/1\n")
    replayer("issues", "file")
    assert_filed_once(github, registry)


def test_a_dry_run_and_a_missing_token_write_nothing(github, replayer, registry, monkeypatch):
    assert replayer("issues", "file", "--dry-run").out.splitlines() == [
        f"Would create the issue [ISS-0001] Check Activity Hub on {CANARY}",
        "Would comment on #1",
    ]
    monkeypatch.delenv("GITHUB_TOKEN")
    ran = replayer("issues", "file")
    assert (ran.status, github.writes, registry.path.read_text()) == (0, [], ISSUE)
    assert "no GitHub token" in ran.out
