"""From an incident to a closed issue."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_replayer.issues.registry import Registry
from tests.support.stand_ins import call
from tests.support.suites import CHECKOUT, run_folders, write_case

FIXED = {"A": [[call("logs"), "OOM"]], "B": [["SIGTERM"]]}


def test_the_loop_in_the_docs_runs_as_written(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    page = (CHECKOUT / "docs/postmortems.md").read_text("utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("8765", port)
    # Only the port differs from the page, and the example's settings name the usual one.
    script = script.replace("--example\n", f"--example\nsed -i.old s/8765/{port}/ pyproject.toml\n")
    assert "sed -i" in script
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}", "HOME": str(tmp_path)}
    (folder := tmp_path / "suite").mkdir()
    with (log := tmp_path / "log").open("w") as out:
        shell = subprocess.Popen(
            ["sh", "-ec", script], cwd=folder, env=env, stdout=out, stderr=out, start_new_session=True
        )
    try:
        assert shell.wait(120) == 0, log.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
    steps = (
        "Suggested root cause, not confirmed",
        "the first answer misses its one checkbox",
        "INC-1: 3 trials added",
        "> The root cause is not checked.",
        "`logs` shows “full backup started, no rate limit”",
        "- calls: logs",
        "10 passed, 3 xfailed",
        "Snapshots: INC-1 ran on one",
        "11 passed, 2 xfailed",
        "ISS-0045 is fixed",
        "Only the case that found it supports the fix (INC-1)",
        "FAILED cases/INC-1",
        "1 failed, 10 passed, 2 xfailed",
    )
    assert re.search(".*".join(map(re.escape, steps)), log.read_text(), re.DOTALL), log.read_text()
    assert Registry(folder / "issues").get("ISS-0045").status == "fixed"


@pytest.fixture
def run(pytester, agent):
    """Two cases and the issue of the first. `run(A=…, B=…)` replays them on a skill with those turns."""
    root, turns = pytester.path, {}
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["SKILL.md"]\n')
    write_case(
        root, "A", "## Root cause\nOOM.\n\n- [ ] Read the logs\n  - calls: logs\n  - issue: ISS-0001\n", "A"
    )
    write_case(
        root, "B", "## Root cause\nA SIGTERM from an operator.\n\n- [ ] Name it\n  - says: SIGTERM\n", "B"
    )
    (root / "issues").mkdir()
    (root / "issues/issues.yaml").write_text("- id: ISS-0001\n  title: Skips logs\n  found_in: [A]\n")
    agent(lambda said: turns[said[0]][: len(said)][-1])

    def replay(*arguments, skill="", **changed):
        turns.update(FIXED | changed)
        (root / "SKILL.md").write_text(skill or repr(turns))
        return pytester.runpytest("cases", *arguments)

    return replay


def refusal(replayer, *arguments):
    ran = replayer("issues", "verify", *arguments)
    assert ran.status != 0
    assert replayer("issues", "show", "ISS-0001", "--json").json["status"] == "open"
    return ran.out + ran.err


def test_a_fix_is_verified_in_either_mode_and_a_second_case_widens_its_support(replayer, run, mode, pytester):
    with (pytester.path / "cases/B/expected.md").open("a") as file:
        file.write("  - issue: ISS-0001\n")
    run(*mode)
    (result,) = replayer("issues", "verify", "--json").json
    assert (result["fixed"], result["cases"], result["notes"]) == (True, ["A", "B"], [])
    assert replayer("issues", "show", "ISS-0001", "--json").json["verified_in"] == result["run"]


@pytest.mark.parametrize(
    ("arguments", "turns", "reason"),
    [
        ((), {"A": [["Traffic"]]}, '"Read the logs" is not met'),
        ((), {"B": [["Traffic"]]}, "B failed"),
        ((), {"B": [[""]]}, "B had an error"),
        (("-k", "A"), {}, "left out 1 case (B)"),
        (("-k", "B"), {}, "left out 1 case (A)"),
    ],
)
def test_a_run_that_does_not_show_the_fix_closes_nothing(replayer, run, arguments, turns, reason):
    run(*arguments, **turns)
    assert reason in refusal(replayer)


def test_a_checkbox_met_only_with_help_is_not_fixed(replayer, run, pytester):
    Registry(pytester.path / "issues").update("ISS-0001", status="fixed")
    run(A=[["Traffic"], *FIXED["A"]]).assert_outcomes(passed=1, failed=1)
    Registry(pytester.path / "issues").update("ISS-0001", status="open")
    assert "only after a follow-up" in refusal(replayer)


def test_a_fix_that_makes_another_case_need_help_is_refused_without_a_baseline(replayer, run):
    run(A=[["Traffic"]])
    for _ in range(2):
        run(B=[["Traffic"], ["SIGTERM"]]).assert_outcomes(passed=2)
        assert '"Name it" did better before the fix' in refusal(replayer)


def test_only_a_real_run_of_todays_rubric_and_skill_counts(replayer, run, pytester):
    assert "no run of the agent" in refusal(replayer)
    run()
    path = pytester.path / "cases/A/expected.md"
    path.write_text(path.read_text().replace("Read the logs", "Read them"))
    assert replayer("regrade").status == 0
    assert "A has changed since the run" in refusal(replayer)
    assert "only graded old conversations" in refusal(replayer, "--run", "latest")
    run()
    (pytester.path / "SKILL.md").write_text("Edited.")
    assert "The skill has changed" in refusal(replayer)


def test_a_stored_trial_takes_cause_and_checkboxes_from_its_case(replayer, run, pytester):
    registry = Registry(pytester.path / "issues")
    registry.update("ISS-0001", status="fixed")
    run(A=[["Traffic"]], B=[["Traffic"]])
    folder = run_folders(pytester.path)[-1]
    first, second = (
        replayer("postmortem", folder / c / "trial-1.json", "--case", c, "--json").json for c in "AB"
    )
    assert [(t["issue"]["id"], t["action"]) for t in first["issues"]] == [("ISS-0001", "reopened")]
    assert (second["case_id"], second["root_cause"]) == ("B-ws2", "A SIGTERM from an operator.")
    assert second["scores"][4]["reason"] == "0 interventions and 3 follow-ups."
    assert (
        "  - says: SIGTERM\n  - issue: ISS-0002\n" in (pytester.path / "cases/B-ws2/expected.md").read_text()
    )


def test_a_stored_trial_passes_on_its_expiry_but_no_overruled_miss(replayer, run, pytester):
    rubric = "## Root cause\nA signal.\n\n- [ ] Name it\n  - says: SIGTERM\n- [ ] Who\n  - says: operator\n"
    write_case(pytester.path, "B", rubric, "B", expires="2999-01-01")
    run(B=[["Traffic"]])
    replayer("label", "B", "Who", "met", "--by", "on-call")
    replayer("postmortem", run_folders(pytester.path)[-1] / "B/trial-1.json", "--case", "C")
    draft = (pytester.path / "cases/C/expected.md").read_text()
    assert ("expires: 2999-01-01" in draft, "Name it" in draft, "Who" in draft) == (True, True, False)


def test_a_fix_that_the_same_skill_has_missed_may_be_luck(replayer, run, pytester):
    run(A=[["Traffic"]])
    skill = (pytester.path / "SKILL.md").read_text()
    run()
    (result,) = replayer("issues", "verify", "ISS-0001", "iss-1", "--json").json
    assert "luck" not in str(result["notes"])
    run(skill=skill)
    assert (
        f"run {run_folders(pytester.path)[0].name}, so this may be luck"
        in replayer("issues", "verify", "ISS-0001").out
    )


def test_a_trial_that_was_an_error_gets_no_postmortem(replayer, run, pytester):
    run(B=[[""]])
    ran = replayer("postmortem", run_folders(pytester.path)[-1] / "B/trial-1.json", "--case", "B")
    assert (ran.status, "says nothing about the agent" in ran.err) == (2, True)


def test_a_trial_that_passed_files_nothing(replayer, run, pytester):
    run()
    ran = replayer("postmortem", run_folders(pytester.path)[-1] / "B/trial-1.json", "--case", "B", "--json")
    assert (ran.status, ran.json["useless"], ran.json["issues"]) == (1, True, [])
