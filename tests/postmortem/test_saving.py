import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_replayer.postmortem.create_or_revise import revise_postmortem, run_postmortem
from pytest_replayer.postmortem.reported_issue import triage_report
from pytest_replayer.postmortem.scores import mean
from pytest_replayer.postmortem.stored import load_postmortem
from pytest_replayer.run.sources import read_source
from tests.postmortem.incident import CORRECTED, PROMPT, RIGHT, WRONG, finding, replies
from tests.support.servers import Reply

LATER = "A ScaleResourcePool request."


@pytest.fixture
def drafted(replayer, suite, chat):
    replayer("postmortem", chat(PROMPT, WRONG), "--case", "T-1", "--root-cause", "A backup by weekly_job")
    return suite


def test_a_second_run_changes_nothing_whatever_the_model_would_say(replayer, suite, chat, files, judge):
    judge(replies(finding("One fault")))
    replayer("postmortem", chat(*CORRECTED), "--case", "T-1")
    before, asked = files(), judge(replies(finding("Another fault"))).asked
    assert "Nothing changed." in replayer("postmortem", "chat.json", "--case", "t-1").out
    stored = load_postmortem(suite().settings.cases_dir / "T-1")
    assert (files(), asked, mean(stored.analysis.scores)) == (before, [], 2.4)


def test_another_conversation_gets_its_own_id_and_reopens_a_fixed_issue(replayer, suite, chat, files):
    replayer("postmortem", chat(*CORRECTED), "--case", "T-1")
    suite().issues.update("ISS-0001", status="fixed")
    first = files()["cases/T-1/expected.md"]
    for action in ("reopened", "unchanged"):
        source = chat(f"Again: {PROMPT}", *CORRECTED[1:])
        result = replayer("postmortem", source, "--case", "T-1", "--json").json
        assert (result["case_id"], [issue["action"] for issue in result["issues"]]) == ("T-1-ws2", [action])
    assert files()["cases/T-1/expected.md"] == first


def test_a_workspace_that_went_on_revises_its_own_postmortem(replayer, suite, agent):
    agent(lambda said: RIGHT if said[1:] else WRONG)
    assert replayer("postmortem", "--prompt", PROMPT, "--case", "T-1", "--json").json["workspace"] == "ws-1"
    project = suite()
    project.agent.adapter.attach("ws-1").send(CORRECTED[2])
    assert "misses its one checkbox" in replayer("postmortem", "ws-1", "--case", "T-1").out
    assert suite().suite.ids() == ["T-1"]


def test_an_answer_to_a_prompt_outlasts_a_failed_model_and_waits_for_its_cause(replayer, suite, agent, judge):
    answers = (f"Traffic has grown by {number}%." for number in itertools.count())
    told = agent(lambda said: next(answers))
    command = ("postmortem", "--prompt", PROMPT, "--case", "T-1")
    assert (replayer(*command, "--judge", "nobody").status, told.conversations) == (2, [])
    judge(lambda text: Reply(401))
    assert replayer(*command).status == 2
    judge(replies())
    assert "Using the agent's answer" in replayer(*command).err
    assert replayer(*command, "--root-cause", "A backup", "--json").json["root_cause"] == "A backup"
    assert (suite().suite.ids(), len(told.conversations)) == (["T-1"], 1)
    assert replayer(*command, "--json").json["case_id"] == "T-1-ws2"


@pytest.mark.parametrize("case_id", ["../x", "/x", "a/b", ".hidden", "_private", "", "cases.yaml"])
def test_an_id_that_is_no_plain_name_is_refused(replayer, suite, chat, pytester, case_id):
    source = chat(*CORRECTED)
    before = set(pytester.path.rglob("*"))
    assert replayer("postmortem", source, "--case", case_id).status == 2
    assert replayer("approve", case_id, "--by", "on-call").status == 2
    assert set(pytester.path.rglob("*")) == before


def test_eight_at_once_lose_no_entry_and_share_no_id(suite, chat):
    command = [sys.executable, "-c", "from pytest_replayer.cli.main import main; main()", "postmortem"]
    jobs = [
        [
            *command,
            chat(f"{PROMPT} {n}", WRONG, name=f"{n}.json"),
            "--case",
            "T",
            "--root-cause",
            f"fault_{n}",
        ]
        for n in range(8)
    ]
    assert [job.wait() for job in [subprocess.Popen(job, stdout=subprocess.DEVNULL) for job in jobs]] == [
        0
    ] * 8
    project = suite()
    assert project.suite.ids() == ["T", *(f"T-ws{n}" for n in range(2, 9))]
    assert len(project.issues.issues()) == 8
    for case in project.suite.cases():
        issue = project.issues.get(case.checkboxes[0].issues[0])
        assert (issue.found_in[0].case, case.extra["expected_root_cause"]) == (
            case.id,
            f"fault_{case.prompt[-1]}",
        )


def killed_at(step, job):
    """Runs the job in a child that dies just before its nth file appears. False if it got to the end."""
    if (child := os.fork()) == 0:
        steps = itertools.count()
        for name in ("replace", "rename"):
            real = getattr(Path, name)
            setattr(
                Path, name, lambda *paths, real=real: os._exit(9) if next(steps) == step else real(*paths)
            )
        try:
            job()
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("revising", [False, True])
def test_a_kill_at_any_write_leaves_a_sound_suite_and_a_rerun_finishes(
    suite, chat, files, pytester, revising
):
    source = read_source(suite(), str(chat(*CORRECTED)))

    def first():
        run_postmortem(suite(), source, "T-1")

    def reset():
        for name in ("cases", "issues"):
            shutil.rmtree(pytester.path / name, ignore_errors=True)
        if revising:
            first()

    job = (lambda: revise_postmortem(suite(), "T-1", LATER)) if revising else first
    reset()
    job()
    whole = files()
    for step in itertools.count():
        reset()
        if not killed_at(step, job):
            break
        project = suite()
        for case in project.suite.cases():
            assert (case.draft, case.problems, case.gaps) == (True, [], [])
            assert {
                issue for box in case.checkboxes for issue in box.issues
            } <= project.issues.statuses().keys()
        assert all(map(project.issues.plan, project.issues.issues()))
        job()
        assert files() == whole, step
    assert step > 8


def test_a_rerun_files_what_a_failing_model_left_unfiled(replayer, suite, chat, judge):
    script = replies(finding("Second fault"))
    judge(lambda text: Reply({}, 500) if "New finding:" in text else script(text))
    assert replayer("postmortem", chat(*CORRECTED), "--case", "T-1").status == 2
    judge(replies(finding("A different answer")))
    assert replayer("postmortem", "chat.json", "--case", "T-1").status == 0
    assert [issue.title for issue in suite().issues.issues()][1:] == ["Second fault"]


def test_a_correction_revises_the_postmortem_the_draft_and_the_issue(drafted, files):
    result = revise_postmortem(drafted(), "T-1", LATER)
    assert [(triaged.issue.id, triaged.action) for triaged in result.issues] == [("ISS-0001", "revised")]
    assert str(drafted().suite.case("T-1").checkboxes[0].checks[0]) == "concludes: ScaleResourcePool"
    texts = [text for name, text in files().items() if name.endswith((".md", ".yaml"))]
    assert ["ScaleResourcePool" in text and "backup" not in text for text in texts] == [True] * 5
    assert revise_postmortem(drafted(), "T-1", LATER).written == []


def test_a_correction_is_the_cause_as_it_stands_and_no_model_is_asked_for_it(drafted, judge):
    asked = judge(replies()).asked
    result = revise_postmortem(drafted(), "T-1", "大概是 tikv-2 的磁盘坏了")
    assert (result.root_cause, result.is_suggested) == ("大概是 tikv-2 的磁盘坏了", False)
    assert not any("Which sentences" in text for text in asked)


def test_corrections_that_were_stored_as_whole_comments_keep_their_cause(drafted, replayer, pytester):
    path = pytester.path / "cases/T-1/postmortem.json"
    stored = json.loads(path.read_text())
    stored["inputs"]["corrections"] = ["@evolver-bot It was caused by a failed disk.", "@evolver-bot thanks"]
    cause = {
        "text": "It was caused by a failed disk.",
        "where": "a later correction",
        "core": "a failed disk.",
    }
    stored["analysis"]["cause"] = cause
    path.write_text(json.dumps(stored))
    report = pytester.makefile(".txt", report="Still wrong.")
    again = replayer("postmortem", "chat.json", "--case", "T-1", "--report", report, "--json").json
    assert (again["root_cause"], again["is_suggested"]) == (cause["text"], False)
    assert revise_postmortem(drafted(), "T-1", LATER).root_cause == LATER


@pytest.mark.parametrize(
    "name",
    ["cases/T-1/expected.md", "cases/T-1/postmortem.md", "cases/cases.yaml", "issues/ISS-0001/plan.md"],
)
def test_what_a_person_edited_is_left_and_named(drafted, files, pytester, name):
    edited = files()[name].replace("A backup", "A nightly backup")
    (pytester.path / name).write_text(edited)
    result = revise_postmortem(drafted(), "T-1", LATER)
    assert files()[name] == edited
    assert sum("is left as it is" in warning for warning in result.warnings) == 1
    assert "ScaleResourcePool" in result.issues[0].issue.title


def test_an_approved_case_is_never_revised(drafted, replayer, files, pytester, judge):
    path = pytester.path / "cases/T-1/expected.md"
    path.write_bytes(b"\xef\xbb\xbf" + (draft := path.read_bytes().replace(b"\n", b"\r\n")))
    assert replayer("approve", "T-1", "--by", " ").status == 2
    assert replayer("approve", "t-1", "--by", "on-call: storage").status == 0
    case, before = drafted().suite.case("T-1"), files()
    assert (case.draft, case.extra["approved_by"], case.extra["reviewer"]) == (
        False,
        *["on-call: storage"] * 2,
    )
    assert path.read_bytes().endswith(draft.partition(b"draft: true\r\n")[2])
    judge(lambda text: Reply({}, 500))
    assert "T-1 is approved" in revise_postmortem(drafted(), "T-1", LATER).warnings[0]
    assert "T-1 is approved" in replayer("postmortem", "chat.json", "--case", "T-1", "--root-cause", "X").out
    assert "not a draft" in replayer("approve", "T-1", "--by", "another").out
    assert files() == before


def test_a_draft_that_the_registry_marks_can_be_approved(replayer, suite, pytester):
    (pytester.path / "cases/A").mkdir(parents=True)
    (pytester.path / "cases/A/expected.md").write_text("## Root cause\nX.\n\n- [ ] Y\n  - says: Z1\n")
    (pytester.path / "cases/cases.yaml").write_text("- issue_id: A\n  prompt: Why?\n  Draft: yes\n")
    assert replayer("approve", "A", "--by", "on-call").status == 0
    assert (suite().suite.case("A").draft, suite().suite.case("A").problems) == (False, [])


def test_a_teams_values_in_the_registry_stay_as_they_were_typed(replayer, suite, chat, pytester):
    (pytester.path / "cases/A").mkdir(parents=True)
    (pytester.path / "cases/A/expected.md").write_text("- [ ] Y\n  - says: Z1\n")
    typed = "- issue_id: A\n  prompt: Why?\n  commit: 83e4521\n  phone: +8613800138000\n"
    (path := pytester.path / "cases/cases.yaml").write_text(typed)
    assert replayer("postmortem", chat(*CORRECTED), "--case", "T-1", "--root-cause", "A backup").status == 0
    assert path.read_text().startswith(f"{typed}\n- issue_id: T-1\n")


def test_a_reports_title_alone_becomes_one_issue_above_the_reserved_ids(suite):
    def triaged(number):
        url = f"https://example.test/issues/{number}"
        return triage_report(suite(), "第二条回复丢失", report_url=url, reserved_issue_ids=["ISS-0041"])

    results = [triaged(number) for number in (1, 1, 2)]
    assert [(r.issue.id, r.action) for r in results] == [
        ("ISS-0042", a) for a in ("new", "unchanged", "merged")
    ]
    assert suite().issues.plan(results[0].issue)
