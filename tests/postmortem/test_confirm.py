"""Nothing rests on a suggested cause until a person confirms it, and approval takes the draft's cause."""

import itertools
import json
import re
import shutil
import textwrap

import pytest

from pytest_replayer.postmortem.approve_draft import approve
from pytest_replayer.postmortem.create_or_revise import revise_postmortem, run_postmortem
from pytest_replayer.run.sources import read_source
from tests.postmortem.incident import CORRECTED, PROMPT, RIGHT, WRONG, replies
from tests.postmortem.test_saving import killed_at
from tests.support.suites import run_folders, write_case

NAMED = "The root cause is a ScaleResourcePool request."


@pytest.fixture
def edit(pytester):
    """`edit(pattern, text)` changes the draft, and saves it as an editor on Windows would."""

    def change(pattern, text):
        path = pytester.path / "cases/T-1/expected.md"
        edited = re.sub(pattern, text, path.read_text("utf-8-sig"))
        path.write_text(edited, "utf-8-sig", newline="\r\n")

    return change


def checks_of(case):
    return [str(check) for box in case.checkboxes for check in box.checks]


def test_a_suggestion_is_shown_as_one_and_files_nothing(replayer, suite, chat, files):
    ran = replayer("postmortem", chat(PROMPT, WRONG, NAMED, "OK"), "--case", "T-1")
    assert f"Suggested root cause, not confirmed: {NAMED}" in ran.out
    assert all("only suggested" in files()[f"cases/T-1/{name}"] for name in ("expected.md", "postmortem.md"))
    assert (suite().issues.issues(), "ScaleResourcePool" in files()["cases/cases.yaml"]) == ([], False)


@pytest.mark.parametrize("how", ["option", "correction", "approval"])
def test_confirming_it_files_the_issue_that_waited(postmortem, replayer, suite, files, how):
    postmortem(NAMED)
    if how == "option":
        postmortem(NAMED, "--root-cause", NAMED)
    elif how == "correction":
        revise_postmortem(suite(), "T-1", NAMED)
    else:
        assert "ISS-0001 (new)" in replayer("approve", "T-1", "--by", "on-call").out
    case, [issue] = suite().suite.case("T-1"), suite().issues.issues()
    assert (issue.severity, case.checkboxes[0].issues) == ("P1-high", [issue.id])
    assert (case.draft, case.extra["expected_root_cause"]) == (how != "approval", NAMED)
    assert not any("suggested" in text for name, text in files().items() if name.endswith(".md"))
    assert replayer("lint", "--strict").status == 0


def test_a_skipped_source_is_filed_at_once_and_weighs_more_once_the_cause_is_confirmed(replayer, suite, chat):
    replayer("postmortem", chat(*CORRECTED), "--case", "T-1")
    assert [issue.severity for issue in suite().issues.issues()] == ["P2-medium"]
    assert "no rate limit" not in suite().issues.plan(suite().issues.get("ISS-0001"))
    replayer("approve", "T-1", "--by", "on-call")
    assert [issue.severity for issue in suite().issues.issues()] == ["P1-high"]
    assert suite().suite.case("T-1").checkboxes[0].issues == ["ISS-0001"]


def test_the_cause_that_the_reviewer_wrote_wins_and_their_checkbox_stays(postmortem, suite, pytester):
    postmortem(NAMED)
    path, own = pytester.path / "cases/T-1/expected.md", "- [ ] Stay brief\n  - at most: 9 calls\n"
    edited = path.read_text().replace(NAMED, "max_connections was set to 10.") + own
    path.write_bytes(edited.replace("\n", "\r\n").encode())
    case, _ = approve(suite(), "T-1", "on-call", reserved_issue_ids=["ISS-0041"])
    assert [([*map(str, box.checks)], box.issues) for box in case.checkboxes] == [
        (["at most: 9 calls"], []),
        (["concludes: max_connections"], ["ISS-0042"]),
    ]
    assert "max_connections" in suite().issues.get("ISS-0042").title
    assert case.evidence_chain.startswith("1. The root cause above comes from the person who approved")


def test_a_checkbox_of_the_replaced_cause_cannot_be_approved(postmortem, replayer, pytester, files):
    postmortem(NAMED)
    path = pytester.path / "cases/T-1/expected.md"
    path.write_text(path.read_text().replace(NAMED, "A backup."))
    before, ran = files(), replayer("approve", "T-1", "--by", "on-call")
    assert (ran.status, "drafted for the replaced cause" in ran.err, files()) == (2, True, before)


@pytest.mark.parametrize("corrected", [False, True])
def test_a_checkbox_that_the_reviewer_wrote_for_the_cause_gets_its_issue(
    postmortem, suite, pytester, corrected
):
    postmortem("The root cause is a backup.")
    with (pytester.path / "cases/T-1/expected.md").open("a") as file:
        file.write("* [ ] Blame the backup\n    * concludes: backup")
    if corrected:
        revise_postmortem(suite(), "T-1", "The root cause is a backup.")
    case, _ = approve(suite(), "T-1", "on-call")
    assert (case.problems, [box.issues for box in case.checkboxes]) == ([], [["ISS-0001"]])
    assert "suggested" not in case.path.read_text()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_approval_that_is_killed_at_any_write_is_finished_by_the_next(postmortem, suite, files, pytester):
    postmortem(NAMED)
    path = pytester.path / "cases/T-1/expected.md"
    path.write_text(path.read_text().replace(NAMED, "max_connections was set to 10."))
    shutil.copytree(pytester.path / "cases", pytester.path / "drafted")

    def job():
        approve(suite(), "T-1", "on-call")

    def visible():
        return {name: text for name, text in files().items() if not name.endswith(".json")}

    job()
    whole = visible()
    for step in itertools.count():
        for name in ("cases", "issues"):
            shutil.rmtree(pytester.path / name, ignore_errors=True)
        shutil.copytree(pytester.path / "drafted", pytester.path / "cases")
        if not killed_at(step, job):
            break
        job()
        assert visible() == whole, step
    assert step > 6
    assert json.loads(files()["cases/T-1/postmortem.json"])["finished"]


@pytest.mark.parametrize("with_judge", [False, True])
def test_the_check_of_a_confirmed_cause_follows_the_reviewers_edit(
    postmortem, edit, suite, judge, with_judge
):
    if with_judge:
        judge(replies())
    postmortem("No.", "--root-cause", "max_connections was low")
    edit("(?m)^max_connections", "wait_timeout")
    case, _ = approve(suite(), "T-1", "on-call")
    [check], [issue] = checks_of(case), suite().issues.issues()
    assert ("wait_timeout" in check, "wait_timeout" in issue.title) == (True, True)
    assert case.checkboxes[0].issues == [issue.id]
    saved = case.path.read_bytes()
    assert (saved[:3], saved.count(b"\n")) == (b"\xef\xbb\xbf", saved.count(b"\r\n"))


@pytest.mark.parametrize(
    ("cause", "checks"), [("io_limit was off", ["concludes: io_limit"]), ("A backup", [])]
)
def test_a_cause_written_in_by_hand_is_checked_or_said_not_to_be(replayer, suite, chat, edit, cause, checks):
    replayer("postmortem", chat(PROMPT, WRONG, "No.", RIGHT), "--case", "T-1")
    edit("MISSING.*", cause)
    case, _ = approve(suite(), "T-1", "on-call")
    assert checks_of(case) == ["calls: logs", *checks]
    assert "> The root cause is not checked" in case.path.read_text()


def test_a_cause_that_a_correction_replaced_cannot_be_approved(postmortem, edit, replayer, suite):
    postmortem(NAMED)
    edit("cluster 7", "cluster 8")
    revise_postmortem(suite(), "T-1", "wait_timeout was low")
    ran = replayer("approve", "T-1", "--by", "on-call")
    assert (ran.status, "still has the old one" in ran.err) == (2, True)
    edit(NAMED, "wait_timeout was low")
    case, _ = approve(suite(), "T-1", "on-call")
    assert (checks_of(case), case.checkboxes[0].issues) == (["concludes: wait_timeout"], ["ISS-0001"])
    assert "suggested" not in case.path.read_text()


def test_an_editor_that_wraps_lines_changes_no_cause(postmortem, edit, suite):
    postmortem(NAMED)
    edit(
        "(?m)^> (.*)", lambda found: textwrap.fill(found[1], 40, initial_indent="> ", subsequent_indent="> ")
    )
    edit("is a Scale", "is a\nScale")
    case, _ = approve(suite(), "T-1", "on-call")
    assert "suggested" not in case.path.read_text()
    assert "comes from a person in the conversation" in case.evidence_chain


def test_github_is_not_told_of_an_option_of_the_command(suite, chat, files):
    source = read_source(suite(), str(chat(PROMPT, WRONG, NAMED, "OK")))
    result = run_postmortem(suite(), source, "T-1", report_url="https://github.example/o/r/issues/1")
    assert result.is_suggested
    assert "--root-cause" not in "".join([*result.warnings, *files().values()])


@pytest.mark.parametrize("confirmed", [False, True])
def test_an_equal_cause_reopens_an_issue_only_if_it_is_confirmed(replayer, suite, chat, confirmed):
    cause = "a backup with no rate limit"
    replayer("postmortem", chat(*CORRECTED), "--case", "A", "--root-cause", cause)
    suite().issues.update("ISS-0001", status="fixed")
    again = chat(PROMPT, [WRONG[0], "A hot region."], *CORRECTED[2:])
    ran = replayer("postmortem", again, "--case", "B", "--json", "--root-cause", cause if confirmed else "")
    assert [each["action"] for each in ran.json["issues"]] == ["reopened" if confirmed else "new"]


def test_another_drafts_damaged_postmortem_stops_nothing(replayer, suite, chat, pytester):
    command = "postmortem", chat(*CORRECTED), "--root-cause", "a backup with no rate limit", "--case"
    replayer(*command, "A")
    (pytester.path / "cases/A/postmortem.json").write_text("<<<<<<< HEAD")
    assert replayer(*command, "B").status == 0


def test_a_trial_of_a_draft_does_not_confirm_its_cause(postmortem, replayer, suite, agent, pytester):
    postmortem(NAMED)
    agent(lambda said: WRONG)
    (pytester.path / "SKILL.md").write_text("Diagnose.")
    pytester.runpytest("cases")
    command = "postmortem", run_folders(pytester.path)[-1] / "T-1/trial-1.json", "--case", "T-2", "--json"
    result = replayer(*command).json
    assert (result["is_suggested"], result["issues"]) == (True, [])
    result = replayer(*command, "--root-cause", NAMED).json
    assert (result["is_suggested"], len(result["issues"])) == (False, 1)


def test_a_trials_checkboxes_are_tried_and_its_evidence_is_scored_by_its_case(
    replayer, suite, agent, pytester
):
    rubric = (
        "- [ ] Read\n  - calls: logs\n- [ ] Name\n  - concludes: io_limit\n- [ ] Who\n  - says: operator\n"
    )
    write_case(pytester.path, "A", f"## Root cause\nio_limit was off.\n\n{rubric}")
    agent(lambda said: WRONG)
    (pytester.path / "SKILL.md").write_text("Diagnose.")
    pytester.runpytest("cases")
    trial = run_folders(pytester.path)[-1] / "A/trial-1.json"
    result = replayer("postmortem", trial, "--case", "B", "--json").json
    for part in ("would meet checkbox 1.", "cause meets checkbox 2.", "known to meet checkbox 3,"):
        assert part in result["check"]
    assert result["scores"][1]["reason"].endswith("unaided: logs.")
    assert result["scores"][1]["reason"] in replayer("score", trial, "--json").out
