import subprocess

import pytest
import yaml

from pytest_replayer.evolver.apply_correction import apply_correction
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.corrections import Correction
from pytest_replayer.github.connect import open_repository
from pytest_replayer.settings import load_settings
from tests.support.github import NAME, TOKEN, refusal
from tests.support.github_evolver import COMMAND
from tests.support.github_fixtures import CANARY, git
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedModel, verdict


def issues_on(team, branch):
    return {issue["id"]: issue for issue in yaml.safe_load(team.read(branch, "issues/issues.yaml"))}


def assert_each_filed_once(github, team, branch):
    links = {f"{github.url}/{NAME}/issues/{i['number']}": i["title"][1:9] for i in github.filed}
    assert links == {issue["github_issue"]: id for id, issue in issues_on(team, branch).items()}


def merge(github, team, pull):
    git(team.remote, "update-ref", "refs/heads/main", pull["head"].partition(":")[2])
    pull["state"] = "closed"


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
    assert f"| #{report} | `TCOC-5140` |" in pull["body"]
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
    merge(github, team, pull)
    assert replayer("evolve").out == "Nothing to do.\n"
    assert (team.branches, len(github.writes)) == ([branch], state[1])


def test_with_a_model_the_comment_has_the_score_and_a_filed_issue_hears_of_its_revision(
    github, team, replayer, report, serve, monkeypatch
):
    def answer(asked):
        if "Which words state the true root cause?" in asked:
            return {"quote": "a failed disk" if "failed disk" in asked else "an operator scaled"}
        if "Registered issues:" in asked:
            return {"reason": "scripted", "duplicate_of": "none"}
        if "Already found:" not in asked:
            return verdict("not_met")
        mark = {"quote": f"{CANARY} ran out of memory.", "reason": "scripted", "score": 2}
        return dict.fromkeys(("root_cause", "evidence", "causal_chain", "actionability"), mark) | {
            "findings": []
        }

    monkeypatch.setenv("OPENAI_BASE_URL", serve(ScriptedModel(answer)).url)
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    monkeypatch.setenv("REPLAYER_JUDGE", "openai:scripted")
    assert replayer("evolve").status == 0
    assert "**Score:** 2.4/5" in github.said_on(report)[0]
    apply(github, report, "The root cause is a failed disk on tikv-3.")
    [revision] = github.said_on(github.filed[0]["number"])
    assert "failed disk on tikv-3" in revision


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
    assert issues_on(team, branch).keys() - first.keys() == {"ISS-0041"}
    assert team.read(branch, "cases/TCOC-5140/postmortem.md") == "Edited on the branch"
    assert f"| #{second} |" in github.pulls[0]["body"]
    assert_each_filed_once(github, team, branch)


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


def test_a_branch_that_outlived_its_pull_request_is_left_alone(github, team, report):
    apply(github, report, "The root cause is a failed disk on tikv-3.")
    merge(github, team, github.pulls[0])
    del team.agent.workspaces["ws-1"]
    apply(github, report, "The root cause is a full disk on tikv-4.")
    assert "failed disk" in team.read(f"evolver/issue-{report}", "cases/TCOC-5140/expected.md")
    assert "full disk" in team.read(f"evolver/issue-{report}-2", "cases/TCOC-5140/expected.md")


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


def apply(github, number, text):
    comment = github.add_comment(number, f"@evolver-bot {text}")
    settings = load_settings()
    correction = Correction(
        repository=NAME, issue=number, comment=comment["id"], author="maintainer", text=text
    )
    outcome = apply_correction(settings, open_repository(settings), correction)
    assert not outcome.problems
    return correction


def test_no_text_of_a_conversation_reaches_a_public_repository(github, team, replayer, report):
    github.private = False
    ran = replayer("evolve")
    assert ran.status == 0
    assert f"the postmortem of #{report}. {NAME} is public" in ran.out
    assert [issue["title"] for issue in github.filed] == ["[ISS-0001] wrong diagnosis"]
    apply(github, report, "It was the scaling")
    assert "publish_conversations" in github.said_on(report)[1]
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


@pytest.mark.parametrize("merged", [False, True])
def test_corrections_revise_the_case_on_a_branch_of_their_own(github, team, replayer, report, merged):
    replayer("evolve")
    if merged:
        merge(github, team, github.pulls[0])
    daily = git(team.remote, "rev-parse", team.branches[0], "main")
    apply(github, report, "The root cause is a failed disk on tikv-3.")
    correction = apply(github, github.filed[0]["number"], "The root cause is a full disk on tikv-4.")
    branch = f"evolver/issue-{report}"
    assert "full disk on tikv-4" in team.read(branch, "cases/TCOC-5140/expected.md")
    assert "full disk on tikv-4" in team.read(branch, "cases/TCOC-5140/postmortem.md")
    assert "draft: true" in team.read(branch, "cases/TCOC-5140/expected.md")
    assert git(team.remote, "rev-parse", team.branches[0], "main") == daily
    assert [pull["head"] for pull in github.pulls[1:]] == [f"acme:{branch}"]
    assert f"/pull/{github.pulls[1]['number']}" in github.said_on(correction.issue)[-1]
    assert_each_filed_once(github, team, branch)
    state = team.refs, len(github.writes)
    apply_correction(settings := load_settings(), open_repository(settings), correction)  # as after a restart
    assert (team.refs, len(github.writes)) == state


def test_a_branchs_cases_are_read_with_the_teams_checks(team, replayer, report, tmp_path_factory):
    team.configure("[tool.replayer.checks]", 'valid_sql = "my_checks:valid_sql"')
    (team.folder / "my_checks.py").write_text("def valid_sql(value, transcript): return True")
    assert replayer("evolve").status == 0
    [branch], path = team.branches, "cases/TCOC-5140/expected.md"
    team.push(branch, {path: team.read(branch, path) + "\n- [ ] Gives a query\n  - valid_sql: SELECT 1\n"})
    settings = load_settings()
    opened = Branch(settings, open_repository(settings), tmp_path_factory.mktemp("clone"))
    opened.start(branch, branch)
    assert str(opened.project.suite.load("TCOC-5140").checkboxes[-1].checks[0]) == "valid_sql: SELECT 1"


def test_a_correction_need_not_wait_for_the_daily_run(github, team, replayer, report):
    apply(github, report, "The root cause is a failed disk on tikv-3.")
    assert "failed disk" in team.read(f"evolver/issue-{report}", "cases/TCOC-5140/expected.md")
    assert replayer("evolve").out == "Nothing to do.\n"


@pytest.mark.parametrize(
    ("title", "labels", "text", "reply"),
    [
        ("Release notes", [], "It was OOM", "Comment on the report"),
        ("Wrong diagnosis", ["diagnosis", "auto-created"], "It was OOM", "names no workspace"),
        ("ws-1: wrong diagnosis", ["diagnosis", "auto-created"], "", "Say what"),
    ],
)
def test_a_correction_with_nothing_to_correct_is_answered(github, team, title, labels, text, reply):
    apply(github, number := github.add_issue(title, labels=labels), text)
    assert reply in github.said_on(number)[0]
    assert team.branches == []
