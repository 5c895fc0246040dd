"""One pull request, which merges cleanly whatever happens on the default branch meanwhile."""

import pytest
import yaml

from pytest_replayer.evolver import branch as branch_module
from pytest_replayer.evolver import report_steps
from pytest_replayer.github import git as git_module
from tests.support.github_fixtures import git
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedModel

REGISTRY = "issues/issues.yaml"
NO_DUPLICATE = {"reason": "scripted", "duplicate_of": "none"}


@pytest.fixture
def evolve(github, replayer):
    """`evolve(title)` runs the loop on a new report."""

    def run(title=None, body=""):
        if title:
            github.add_report(title, body)
        ran = replayer("evolve")
        assert ran.status == 0, ran.out + ran.err
        return ran.out

    return run


def issues_on(team, branch):
    return {issue["id"]: issue for issue in yaml.safe_load(team.read(branch, REGISTRY))}


def head(pull):
    return pull["head"].partition(":")[2]


def test_what_people_change_on_the_default_branch_is_merged_in_entry_by_entry(github, team, evolve):
    evolve("The button is broken")
    team.merge(github.pulls[0])
    evolve("The page is blank")
    by_hand = team.read("main", REGISTRY).replace("P2-medium", "P0-critical")
    by_hand += "\n\n# Ours\n- id: ISS-0040\n  title: Added on main\n"
    for number in range(10):  # further than the first look into the history goes
        team.push("main", {"notes.txt": str(number)})
    team.push("main", {REGISTRY: by_hand, "issues/last-id.txt": "ISS-0040\n"})
    evolve()
    state = team.refs, len(github.writes)
    evolve()
    assert (team.refs, len(github.writes)) == state
    team.merge(github.pulls[1])
    issues = issues_on(team, "main")
    assert (list(issues), issues["ISS-0001"]["severity"]) == (
        ["ISS-0001", "ISS-0040", "ISS-0002"],
        "P0-critical",
    )
    assert team.read("main", REGISTRY).startswith(by_hand)
    assert (team.read("main", "issues/last-id.txt"), team.read("main", "notes.txt")) == ("ISS-0040", "9")


def test_a_change_elsewhere_on_the_default_branch_costs_no_push(github, team, evolve):
    evolve("The button is broken")
    team.push("main", {"notes.txt": "new", "cases/OWN/expected.md": "- [ ] Explain it\n"})
    refs = team.refs
    assert (evolve(), team.refs) == ("Nothing to do.\n", refs)


def test_one_id_given_to_two_issues_is_left_to_a_person(github, team, evolve):
    evolve("The button is broken")
    team.push("main", {REGISTRY: "- id: ISS-0001\n  title: Something else\n"})
    assert f"conflicts with main in {REGISTRY}" in evolve("The page is blank")
    [pull] = github.pulls
    assert f"`{REGISTRY}`" in pull["body"]
    assert [issue["title"] for issue in issues_on(team, head(pull)).values()] == [
        "The button is broken",
        "The page is blank",
    ]


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
@pytest.mark.parametrize("is_killed", [False, True], ids=["same job", "next job"])
def test_work_that_is_pushed_as_its_pull_request_is_merged_gets_a_clean_one(
    github, team, evolve, replayer, how, is_killed
):
    evolve("The button is broken")
    [first], old_tip = github.pulls, git(team.remote, "rev-parse", team.branches[0])

    def merge_as_it_was():
        new_tip = git(team.remote, "rev-parse", head(first))
        git(team.remote, "update-ref", f"refs/heads/{head(first)}", old_tip)
        team.merge(first, how)
        git(team.remote, "update-ref", f"refs/heads/{head(first)}", new_tip)
        if is_killed:
            github.fail("GET", "/pulls", Reply("down", 400))

    github.add_report("The page is blank")
    github.fail("POST", "/issues", merge_as_it_was, after=True)
    assert replayer("evolve").status == (2 if is_killed else 0)
    evolve()
    _, second = github.pulls
    team.merge(second)
    assert [bool(issue["github_issue"]) for issue in issues_on(team, "main").values()] == [True, True]
    assert (evolve(), len(github.filed), len(github.pulls)) == ("Nothing to do.\n", 2, 2)


def test_a_report_that_fails_halfway_leaves_nothing_and_the_others_stand(
    github, team, replayer, serve, monkeypatch
):
    def model(asked):
        return Reply("no", 400) if "page is blank" in asked.partition("New finding")[2] else NO_DUPLICATE

    monkeypatch.setenv("OPENAI_BASE_URL", serve(ScriptedModel(model)).url)
    monkeypatch.setenv("REPLAYER_JUDGE", "openai:scripted")
    for title in ("The button is broken", "The page is blank", "The link is broken"):
        github.add_report(title)
    assert replayer("evolve").status == 2
    [branch] = team.branches
    assert {key: issue["title"] for key, issue in issues_on(team, branch).items()} == {
        "ISS-0001": "The button is broken",
        "ISS-0002": "The link is broken",
    }


def test_a_postmortem_that_fails_after_its_writes_is_taken_back(github, team, replayer, monkeypatch):
    save = report_steps.save_progress

    def save_but_the_second(folder, progress):
        if progress.case == "OPS-200":
            raise OSError("the disk is full")
        save(folder, progress)

    monkeypatch.setattr(report_steps, "save_progress", save_but_the_second)
    for number in (1, 2, 3):
        github.add_report(f"OPS-{number}00: wrong diagnosis", team.conversation(f"ws-{number}"))
    assert replayer("evolve").status == 2
    [branch] = team.branches
    found = git(team.remote, "grep", "-l", "OPS-[123]00", branch)
    assert "OPS-100" in found
    assert "OPS-300" in found
    assert "OPS-200" not in git(team.remote, "grep", "OPS-[123]00", branch)


def test_slow_work_is_pushed_as_it_goes(github, team, evolve, monkeypatch):
    monkeypatch.setattr(branch_module, "UNPUSHED_SECONDS", -1)
    github.add_report("The button is broken")
    evolve("The page is blank")
    subjects = git(team.remote, "log", "--format=%s", f"main..{team.branches[0]}").splitlines()
    assert subjects.count("Learn from reports") == 2


def test_work_that_was_carried_over_and_then_rejected_does_not_come_back(github, team, evolve):
    evolve("The button is broken")
    team.merge(github.pulls[0])
    team.push(head(github.pulls[0]), {"cases/迟到的用例/expected.md": "- [ ] Explain it\n"})
    evolve()
    _, second = github.pulls
    assert "`迟到的用例`" in second["body"]
    second["state"] = "closed"
    git(team.remote, "branch", "-D", head(second))
    assert (evolve(), len(github.pulls)) == ("Nothing to do.\n", 2)


@pytest.mark.parametrize("then", ["waits", "merges and deletes"])
def test_a_reviewers_push_during_a_job_and_the_jobs_work_both_stay(github, team, evolve, then):
    evolve("The button is broken")
    [first] = github.pulls

    def review():
        text = team.read(head(first), REGISTRY).replace("title: The button", "title: The send button")
        team.push(head(first), {REGISTRY: f"{text}\n"})
        if then != "waits":
            team.merge(first)
            git(team.remote, "branch", "-D", head(first))

    github.fail("GET", "/pulls", review, after=True)
    evolve("The page is blank")
    team.merge(github.pulls[-1])
    assert [(issue["title"], "github_issue" in issue) for issue in issues_on(team, "main").values()] == [
        ("The send button is broken", True),
        ("The page is blank", True),
    ]


def commit_on(team, *parents, **files):
    """A commit with the first parent's files and these."""
    git(team.folder, "read-tree", parents[0])
    for name, text in files.items():
        (team.folder / name).write_text(text)
        git(team.folder, "add", name)
    options = [part for parent in parents for part in ("-p", parent)]
    return git(team.folder, "commit-tree", git(team.folder, "write-tree"), *options, "-m", "By hand")


def test_a_revert_on_the_default_branch_outlasts_a_history_that_hides_the_base(
    github, team, evolve, monkeypatch
):
    evolve("The button is broken")
    branch = head(github.pulls[0])
    git(team.folder, "fetch", "-q")
    start, tip = git(team.folder, "rev-parse", "main", f"origin/{branch}").split()
    main = commit_on(team, start, skill="a bad rule")
    updated = commit_on(team, tip, main, skill="a bad rule")  # "Update branch"
    for number in range(4):
        main = commit_on(team, main, notes=str(number))
    git(team.folder, "rm", "-qf", "skill")
    main = git(team.folder, "commit-tree", git(team.folder, "write-tree"), "-p", main, "-m", "Revert")
    main = commit_on(team, main, commit_on(team, start))  # an old feature branch is a short way to the start
    git(team.folder, "reset", "-q", "--hard", main)
    git(team.folder, "push", "-q", "origin", "main", f"{updated}:refs/heads/{branch}")
    monkeypatch.setattr(git_module, "DEEPENINGS", (4, 64))
    team.push("main", {"cases/OWN/expected.md": "- [ ] Explain it\n"})
    evolve("The page is blank")
    assert "skill" not in team.changed(branch)


def test_what_a_force_push_took_from_the_default_branch_is_not_proposed_again(github, team, evolve):
    team.push("main", {"secret.txt": "by mistake"})
    evolve("The button is broken")
    git(team.remote, "update-ref", "refs/heads/main", "main^")
    team.push("main", {"notes.txt": "new"})
    evolve()
    assert {path.partition("/")[0] for path in team.changed(head(github.pulls[0]))} == {"issues"}


def test_one_id_twice_is_a_conflict_even_where_git_sees_none(github, team, evolve):
    old = "- id: ISS-0001\n  title: Old\n  status: open\n"
    team.push("main", {REGISTRY: old})
    evolve("The button is broken")
    team.push("main", {REGISTRY: "- id: ISS-0002\n  title: Mine\n\n" + old})
    assert f"conflicts with main in {REGISTRY}" in evolve()
