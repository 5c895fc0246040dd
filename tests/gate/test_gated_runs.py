"""The gate as users meet it: `pytest` and `replayer baseline`."""

import subprocess
import sys

import pytest

from tests.support.servers import Reply
from tests.support.stand_ins import SHORT_GRACE_IN_WORKERS
from tests.support.suites import case_records, copy_example, outcomes, run_folders, summary, write_case

RUBRIC = "## Root cause\nA scaling.\n\n## Scoring rubric\n- [ ] Name the operation\n  - says: ScalePool\n"
RIGHT, WRONG = "It was ScalePool.", "I cannot tell."
APPROVE = "baseline", "approve", "--by", "on-call", "--reason", "measured"
WORKERS = pytest.mark.parametrize("workers", ["0", "2"])


class Team:
    """Cases A and B. The agent gives `answers` to A in turn, repeating the last, and gets B right."""

    def __init__(self, pytester, agent):
        self.pytester, self.root, self.answers = pytester, pytester.path, [RIGHT]
        self.url = agent(self._answer).server.url
        write_case(self.root, "A", RUBRIC)
        write_case(self.root, "B", RUBRIC, prompt="Another incident.")
        self.baseline = self.root / "cases" / "A" / "baseline.yaml"

    def _answer(self, said):
        if said[0] == "Another incident.":
            return RIGHT
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]

    def run(self, *options, answers=(RIGHT,)):
        self.answers = list(answers)
        agent = f"--replayer-agent=workspace:{self.url}"
        return self.pytester.runpytest("cases", agent, "--replayer-follow-ups=0", *options)


@pytest.fixture
def team(pytester, agent, replayer):
    team = Team(pytester, agent)
    team.run("--replayer-trials=5").assert_outcomes(passed=2)
    assert replayer(*APPROVE).status == 0
    return team


@WORKERS
def test_deleting_a_step_of_the_example_skill_is_red(pytester, workers):
    copy_example(pytester.path)
    skill = pytester.path / "demo" / "SKILL.md"
    step = "- When `metrics.restarts > 0`, read `activity_hub`.\n"
    skill.write_text(skill.read_text("utf-8").replace(step, ""), "utf-8")
    ran = pytester.runpytest_subprocess("cases", "-n", workers)
    ran.assert_outcomes(failed=1, passed=9, xfailed=2)
    ran.stdout.fnmatch_lines(["*TCOC-5140*passes only after a follow-up, where the baseline needed none*"])
    # The example's own baseline is up to date with its cases.
    assert summary(pytester.path)["gate"]["edits"] == []
    changes = {check["change"] for case in case_records(pytester.path).values() for check in case["checks"]}
    assert changes == {"", "needs_more_help"}


@WORKERS
def test_one_chance_miss_is_green_and_shown_as_flaky(team, workers):
    ran = team.run("-n", workers, answers=[WRONG, RIGHT])
    assert ran.ret == 0
    ran.stdout.fnmatch_lines(["Flaky (1)", "*A  Name the operation*"])
    assert {name: case["trials"] for name, case in case_records(team.root).items()} == {"A": 2, "B": 1}


@WORKERS
def test_an_outage_during_confirmation_is_an_error(team, workers):
    team.pytester.makeconftest(SHORT_GRACE_IN_WORKERS)
    team.run("-n", workers, answers=[WRONG, WRONG, Reply("down", 503)]).assert_outcomes(passed=1, errors=1)
    assert not summary(team.root)["ok"]


def test_a_resumed_run_finishes_the_confirmation(team):
    team.run(answers=[WRONG, WRONG, Reply("down", 503)])
    team.run("--replayer-resume", answers=[WRONG]).assert_outcomes(passed=1, failed=1)
    assert len(list((run_folders(team.root)[-1] / "A").glob("trial-*"))) == 8  # five, and three outages


@pytest.mark.parametrize(("excuse", "workers"), [("issue", "0"), ("draft", "0"), ("both", "2")])
def test_an_excuse_added_to_a_steady_case_changes_nothing(team, excuse, workers):
    (team.root / "issues").mkdir()
    (team.root / "issues" / "issues.yaml").write_text("- id: ISS-0001\n  title: Misses it\n  status: open\n")
    rubric = RUBRIC if excuse == "draft" else RUBRIC + "  - issue: ISS-0001\n"
    write_case(team.root, "A", rubric, draft=excuse != "issue")
    ran = team.run("-n", workers, answers=[WRONG])
    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["Regressed (1)", "Rubric edits (1)", "*steady and still gates*"])


def test_a_steady_case_turned_into_an_incomplete_draft_is_an_error(team):
    write_case(team.root, "A", RUBRIC.replace("A scaling.", "MISSING"), draft=True)
    team.run(answers=[WRONG]).assert_outcomes(passed=1, errors=1)


@WORKERS
def test_a_baseline_edited_by_hand_stops_the_run(team, replayer, workers):
    team.baseline.write_text(team.baseline.read_text().replace("5/5 (0 0 0 0 0)", "0/5 (- - - - -)"))
    ran = team.run("-n", workers, answers=[WRONG])
    assert ran.ret != 0
    assert "baseline.yaml: the baseline was edited" in ran.stdout.str() + ran.stderr.str()
    assert (replayer(*APPROVE).status, replayer("baseline", "show").status) == (2, 2)


def test_a_stale_baseline_excuses_nothing(team, replayer):
    team.run("--replayer-trials=5", answers=[WRONG])
    assert replayer(*APPROVE, "--accept-regression", "A").status == 0
    team.run(answers=[WRONG])
    assert outcomes(team.root)["A"] == "known"
    write_case(team.root, "A", RUBRIC, prompt="A new question.")
    team.run(answers=[WRONG]).stdout.fnmatch_lines(["*not comparable*another prompt*"])
    assert outcomes(team.root)["A"] == "failed"


def test_a_refused_approval_leaves_the_file_as_it_was(team, replayer):
    before = team.baseline.read_bytes()
    team.run("--replayer-follow-ups=1")
    assert "A, B: it has 1 clean trial, and needs 5" in replayer(*APPROVE).err
    team.run("--replayer-trials=5", answers=[WRONG])
    assert "--accept-regression A" in replayer(*APPROVE).err
    first = run_folders(team.root)[0].name
    replayer("regrade", first)
    assert "the same conversations" in replayer(*APPROVE, first, "latest").err
    (run_folders(team.root)[-1] / "summary.json").unlink()
    assert "did not finish" in replayer(*APPROVE).err
    assert team.baseline.read_bytes() == before


def test_an_edited_rubric_is_approved_only_after_a_regrade(team, replayer):
    write_case(team.root, "A", RUBRIC + "- [ ] Be definite\n  - says: It was\n")
    assert "A: its prompt or rubric was edited after the run" in replayer(*APPROVE).out
    replayer("regrade", "latest")
    assert "version 3 with 2 cases" in replayer(*APPROVE).out
    shown = replayer("baseline", "show", "--json").json
    assert (shown["supersedes"], shown["approved_by"]) == (2, "on-call")
    assert [(box["case"], box["met"]) for box in shown["checkboxes"]] == [("A", 5), ("A", 5), ("B", 5)]
    assert "Be definite" in replayer("baseline", "show").out


def test_simultaneous_approvals_each_get_a_version(team, replayer):
    command = [sys.executable, "-c", "from pytest_replayer.cli.main import main; main()", *APPROVE]
    running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert replayer("baseline", "show", "--json").json["version"] == 4


def test_show_without_a_baseline_says_how_to_get_one(replayer):
    ran = replayer("baseline", "show")
    assert (ran.status, "--replayer-trials 5" in ran.err) == (2, True)
