import subprocess

import pytest
import yaml

from pytest_replayer.evolver.branch import open_branch
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.github.connect import open_repository
from pytest_replayer.settings import load_settings
from tests.support.github import NAME, TOKEN, refusal
from tests.support.github_evolver import COMMAND
from tests.support.github_fixtures import CANARY, git
from tests.support.servers import Reply


def issues_on(team, branch):
    return {issue["id"]: issue for issue in yaml.safe_load(team.read(branch, "issues/issues.yaml"))}


def assert_each_filed_once(github, team, branch):
    links = {f"{github.url}/{NAME}/issues/{i['number']}": i["title"][1:9] for i in github.filed}
    assert links == {issue["github_issue"]: id for id, issue in issues_on(team, branch).items()}


@pytest.fixture
def report(github, team):
    return github.add_report("[Agent] TCOC-5140: wrong diagnosis", team.conversation("ws-1"))


def test_a_report_becomes_a_case_issues_a_comment_and_a_pull_request(github, team, replayer, report):
    (team.folder / "notes.txt").write_text("uncommitted")
    before = (
        git(team.folder, "status", "--porcelain", "--ignored", "--branch"),
        git(team.folder, "for-each-ref"),
    )
    main = git(team.remote, "rev-parse", "main")
    ran = replayer("evolve")
    assert ran.status == 0, ran.out + ran.err
    [branch], [pull], [said] = team.branches, github.pulls, github.said_on(report)
    assert (pull["head"], pull["base"]) == (f"acme:{branch}", "main")
    assert f"## `TCOC-5140`\n\nDraft · from #{report}" in pull["body"]
    assert {path.split("/")[0] for path in team.changed(branch)} == {"cases", "issues"}
    assert "draft: true" in team.read(branch, "cases/TCOC-5140/expected.md")
    assert CANARY in team.read(branch, "cases/TCOC-5140/postmortem.md")
    assert "wrong diagnosis" in team.read(branch, "issues/issues.yaml")
    assert_each_filed_once(github, team, branch)
    assert "**Score:**" in said
    assert all(issue["github_issue"] in said for issue in issues_on(team, branch).values())
    assert f"/pull/{pull['number']}" in said
    assert "replayer-triaged" in github.items[report]["labels"]
    assert git(team.remote, "rev-parse", "main") == main
    assert (
        git(team.folder, "status", "--porcelain", "--ignored", "--branch"),
        git(team.folder, "for-each-ref"),
    ) == before

    state = team.refs, len(github.writes)
    assert replayer("evolve").out == "Nothing to do.\n"
    assert (team.refs, len(github.writes)) == state
    team.merge(pull)
    assert replayer("evolve").out == "Nothing to do.\n"
    assert (team.branches, len(github.writes)) == ([branch], state[1])


def test_unmerged_work_is_built_on_and_not_redone(github, team, replayer, report):
    github.push_access = False  # so the report keeps no label
    replayer("evolve")
    [branch] = team.branches
    first = issues_on(team, branch)
    team.push(branch, {"cases/TCOC-5140/postmortem.md": "Edited on the branch"})
    team.push("main", {"issues/issues.yaml": "- {id: ISS-0040, title: Added on main}\n"})
    del team.agent.workspaces["ws-1"]
    second = github.add_report("ws-2: 下载按钮无反应")
    assert replayer("evolve").status == 0
    assert (team.branches, len(github.pulls)) == ([branch], 1)
    assert issues_on(team, branch).keys() - first.keys() == {"ISS-0040", "ISS-0041"}
    assert team.read(branch, "cases/TCOC-5140/postmortem.md") == "Edited on the branch"
    assert f"#{report} #{second}" in github.pulls[0]["body"]
    team.merge(github.pulls[0])


def test_the_ids_of_a_rejected_branch_are_not_given_out_again(github, team, replayer, report):
    replayer("evolve")
    [rejected] = team.branches
    taken = issues_on(team, rejected).keys()
    github.pulls[0]["state"] = "closed"
    git(team.remote, "branch", "-D", rejected)
    github.add_report("The button is broken")
    replayer("evolve")
    [branch] = team.branches
    assert taken.isdisjoint(issues_on(team, branch))
    assert not [path for path in team.changed(branch) if path.startswith("cases")]


def test_feedback_is_not_filed_again_when_its_pull_request_was_closed(github, team, replayer):
    number = github.add_report("ws-late: wrong diagnosis")
    assert replayer("evolve").status == 2
    github.pulls[0]["state"] = "closed"
    team.conversation("ws-late")
    assert replayer("evolve").status == 0
    assert sum("wrong diagnosis" in issue["title"] for issue in github.filed) == 1
    assert "replayer-triaged" in github.items[number]["labels"]


def test_a_report_about_the_interface_reads_no_conversation(github, team, replayer):
    number = github.add_report(
        "[Agent] ws-gone: download button broken", f"{team.agent_url}/workspace/ws-gone"
    )
    assert replayer("evolve").status == 0
    [issue] = issues_on(team, team.branches[0]).values()
    assert (issue["title"], issue["type"]) == ("download button broken", "UX")
    assert "conversation was not read" in github.said_on(number)[0]


def test_one_bad_report_does_not_stop_the_rest_and_is_tried_again(github, team, replayer, serve):
    elsewhere = serve(lambda request: {})
    (team.folder / "ws-file").write_text(
        '[{"role": "user", "content": "a local file"}, {"role": "assistant", "content": "x"}]'
    )
    bad = [
        github.add_report("blamed the disk", f"{elsewhere.url}/workspace/ws-1"),
        github.add_report("ws-file: no evidence given"),
        github.add_report("ws-late: missed the restart"),
    ]
    good = github.add_report("wrong diagnosis", team.conversation("ws-1"))
    ran = replayer("evolve")
    assert ran.status == 2
    assert [line.split()[1] for line in ran.out.splitlines() if line.startswith("Failed")] == [
        "#1:",
        "#2:",
        "#3:",
    ]
    assert elsewhere.requests == []
    [branch] = team.branches
    assert git(team.remote, "ls-tree", "-d", "--name-only", f"{branch}:cases").split() == [f"GH-{good}"]
    assert "blamed the disk" in team.read(branch, "issues/issues.yaml")
    state = team.refs, len(github.writes)
    assert replayer("evolve").status == 2
    assert (team.refs, len(github.writes)) == state
    team.conversation("ws-late")
    replayer("evolve")
    [said] = github.said_on(bad[2])
    assert "case `GH-3`" in said
    assert [report["number"] for report in replayer("discover", "--json").json] == bad[:2]


def test_the_environment_picks_the_profile(github, team, replayer, serve):
    dev = serve(team.agent)
    team.configure("[tool.replayer.profiles.dev]", f'url = "{dev.url}"')
    team.conversation("ws-1")
    github.add_report("ws-1: wrong diagnosis", "Environment: Dev")
    github.add_report("ws-1: blamed the disk", "Environment: staging")
    assert "#2: the environment `staging` is no profile" in replayer("evolve").out
    assert len(dev.requests) == 1


def test_a_kill_right_after_a_create_loses_and_doubles_nothing(github, team, replayer, report):
    github.fail("POST", "/issues", lambda: process.kill(), after=True)
    process = subprocess.Popen([*COMMAND, "evolve"])
    assert process.wait(60) == -9
    del team.agent.workspaces["ws-1"]
    assert replayer("evolve").status == 0
    [branch], [_], [_] = team.branches, github.pulls, github.said_on(report)
    assert_each_filed_once(github, team, branch)


@pytest.mark.parametrize("path", ["/issues", "/pulls", "/comments", "/labels"])
def test_the_next_run_finishes_what_an_outage_left(github, team, replayer, report, path):
    github.fail("POST", path, Reply("down", 500), times=99)
    assert replayer("evolve").status == 2
    github.recover()
    assert replayer("evolve").status == 0
    [branch], [_], [said] = team.branches, github.pulls, github.said_on(report)
    assert_each_filed_once(github, team, branch)
    assert "not filed" not in said
    assert replayer("discover", "--json").json == []


def test_a_refusal_to_open_pull_requests_is_told(github, team, replayer, report):
    github.fail("POST", "/pulls", refusal(403, "GitHub Actions is not permitted to create pull requests."))
    ran = replayer("evolve")
    assert ran.status == 2
    assert "is filed at" in ran.out
    assert "not permitted to create pull requests" in ran.out


def everything_sent(github, team):
    objects = subprocess.run(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=team.remote, capture_output=True
    )
    return b"".join([objects.stdout, *(request.body for request in github.requests)]).decode(errors="replace")


def test_no_text_of_a_conversation_reaches_a_public_repository(github, team, replayer, report):
    github.private = False
    ran = replayer("evolve")
    assert ran.status == 0
    assert f"the postmortem of #{report}. {NAME} is public" in ran.out
    assert [issue["title"] for issue in github.filed] == ["[ISS-0001] wrong diagnosis"]
    assert CANARY not in everything_sent(github, team) + ran.out
    team.configure("publish_conversations = true")
    replayer("evolve")
    assert CANARY in everything_sent(github, team)
    assert "case `TCOC-5140`" in github.said_on(report)[0]


def test_secrets_reach_no_issue_or_branch(github, team, replayer, report):
    key = "sk-" + "a1" * 12
    team.agent.workspaces["ws-1"][0]["content"] += f" Use {key} or {TOKEN}."
    github.items[report]["title"] += f" with {key}"
    replayer("evolve")
    sent = everything_sent(github, team)
    assert ("[REDACTED]" in sent, key in sent, TOKEN in sent) == (True, False, False)


def test_a_dry_run_writes_nothing(github, team, replayer, report):
    ran = replayer("evolve", "--dry-run")
    assert ran.status == 0
    for write in ("push evolver/", "create the issue [ISS-0001]", "open a pull request", "comment on #1"):
        assert f"Would {write}" in ran.out
    assert (github.writes, team.branches) == ([], [])


def test_without_a_token_the_loop_is_skipped_with_a_note(github, team, replayer, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    ran = replayer("evolve")
    assert (ran.status, github.requests) == (0, [])
    assert "no GitHub token" in ran.out


def test_nothing_is_filed_from_work_that_git_would_not_keep(github, team, replayer, report):
    team.push("main", {".gitignore": "cases/\nissues/\n"})
    ran = replayer("evolve")
    assert (ran.status, github.writes) == (2, [])
    assert ".gitignore" in ran.out


def test_a_suite_in_a_subfolder_stays_there(github, team, replayer, report):
    settings = team.folder / "pyproject.toml"
    settings.write_text(
        settings.read_text().replace("[tool.replayer]\n", '[tool.replayer]\ncases = "tools/r/cases"\n')
    )
    assert replayer("evolve").status == 0
    assert {"/".join(path.split("/")[:3]) for path in team.changed(team.branches[0])} == {
        "tools/r/cases",
        "tools/r/issues",
    }


def test_a_branchs_cases_are_read_with_the_teams_checks(team, replayer, report):
    team.configure("[tool.replayer.checks]", 'valid_sql = "my_checks:valid_sql"')
    (team.folder / "my_checks.py").write_text("def valid_sql(value, transcript): return True")
    assert replayer("evolve").status == 0
    [branch], path = team.branches, "cases/TCOC-5140/expected.md"
    team.push(branch, {path: team.read(branch, path) + "\n- [ ] Gives a query\n  - valid_sql: SELECT 1\n"})
    settings = load_settings()
    with open_branch(settings, open_repository(settings), None, JobResult(dry_run=False)) as opened:
        assert str(opened.project.suite.load("TCOC-5140").checkboxes[-1].checks[0]) == "valid_sql: SELECT 1"
