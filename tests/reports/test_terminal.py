import shlex
import subprocess
import sys
from pathlib import Path

from pytest_replayer.reports.terminal import check_lines, failure_text, summary_lines
from pytest_replayer.results.records import AgentInfo, GateResult
from pytest_replayer.transcripts.model import Usage
from tests.reports.records import box, broken, case, eventful, hostile, summary_of


def failure_of(summary, name):
    return failure_text(next(c for c in summary.cases if c.id == name), summary, Path("results/R"))


def summary_text(*cases, **fields):
    return "\n".join(summary_lines(summary_of(*cases, **fields)))


def test_a_failure_names_the_miss_its_place_its_cause_and_what_to_type():
    lines = failure_of(eventful(), "BAD-1").splitlines()
    assert lines[:2] == ["regressed: Look in Activity Hub", "BAD-1: 1/2 checkboxes met, 3 follow-ups"]
    assert lines[3:7] == [
        "[ ] Look in Activity Hub - missed; regressed",
        "    at: cases/BAD-1/expected.md:12",
        "    why: no word of Look in Activity Hub",
        "    gate: 5 of 5 then, 0 of 4 now",
    ]
    assert "reproduce:  pytest cases/ -k BAD-1" in lines
    assert lines[-1] == "postmortem: replayer postmortem results/R/BAD-1/trial-1.json --case BAD-1"


def test_a_met_checkbox_that_needed_more_help_is_explained():
    text = failure_of(eventful(), "HELP-1")
    assert "met after follow-up 2; needs more help" in text
    assert "first missed: it never called logs" in text


def test_an_error_shows_no_miss_and_suggests_no_postmortem():
    text = failure_of(eventful(), "DOWN-1")
    assert text.startswith("DOWN-1 could not be measured: the agent answered 503")
    assert "missed" not in text
    assert "postmortem" not in text


def test_an_undecided_checkbox_is_named_in_an_error():
    summary = summary_of(broken("A", "", box("Explain it", None, status="unknown", reason="no such quote")))
    assert "[?] Explain it - undecided\n    at: cases/A/expected.md:7\n    why: no such quote" in failure_of(
        summary, "A"
    )


def test_commands_survive_the_shell():
    lines = failure_of(summary_of(case("it's $x", box("A", None))), "it's $x").splitlines()
    assert shlex.split(lines[-3])[-2:] == ["-k", "it's $x"]
    assert shlex.split(lines[-1])[-3:] == ["results/R/it's $x/trial-1.json", "--case", "it's $x"]


def test_each_way_to_end_has_its_words():
    checks = box("A"), box("B", 2), box("C", None, retracted=True), box("D", None, excuse="ISS-0001")
    assert check_lines(case("X", *checks)) == [
        "[x] A - met unaided",
        "[x] B - met after follow-up 2",
        "[ ] C - taken back",
        "[ ] D - known miss (ISS-0001)",
    ]


def test_the_summary_leads_with_changes_and_ends_with_totals():
    lines = summary_lines(eventful())
    assert [line.removesuffix(" (1)") for line in lines[:18:2]] == [
        "Regressed",
        "Needs more help",
        "Errors, not measured",
        "Rubric edits",
        "Ready to close",
        "Flaky",
        "Cannot gate",
        "Known misses",
        "Skipped",
    ]
    assert lines[1] == "  BAD-1  Look in Activity Hub - 5 of 5 then, 0 of 4 now"
    assert "9 cases: 2 failed, 1 error, 2 with known misses, 1 skipped, 3 passed" in lines[18:]


def test_a_run_can_be_red_with_every_case_green():
    text = summary_text(case("A", box("B")), ok=False, gate=GateResult(slipped="Ten cases slipped."))
    assert text.startswith("Ten cases slipped.\n\nRed: the suite as a whole slipped")
    assert "Not green" in summary_text(case("A", box("B")), ok=False, problems=["interrupted"])


def test_long_lists_are_capped_with_a_count():
    lines = summary_lines(summary_of(*(case(f"C-{n}", box("A", None)) for n in range(300))))
    assert (lines[0], lines[6]) == ("Missed (300)", "  and 295 more")
    assert len(lines) < 15


def test_spending_and_the_revision():
    spender = case("A", box("B"), trials=2, agent_usage=Usage(3, 900, 100), judge_usage=Usage(8, 2000, 50))
    text = summary_text(spender, agent=AgentInfo(name="prod", revision="abc"))
    assert "2 agent runs (3 turns, 1,000 tokens), 8 judge requests (2,050 tokens)" in text
    assert "revision unverified" in text
    assert "at revision 0123456789" in summary_text(spender)


def test_rates_come_from_planned_trials_only():
    cases = [case(f"C-{n}", box("A"), trials=5, clean_trials=5, passed_trials=n) for n in (5, 3)]
    text = summary_text(*cases, broken("DOWN", "503"), planned_trials=5)
    assert "Pass rate: 80% of trials meet every checkbox (95% interval 49% to 94%)" in text
    assert "pass^5: 50% of 2 cases pass 5 trials in a row (95% interval 9% to 91%)" in text
    assert "Pass rate" not in summary_text(*cases)


def test_no_text_steers_the_terminal():
    summary = hostile()
    for text in [*summary_lines(summary), *(failure_of(summary, each.id) for each in summary.cases)]:
        assert "\x1b" not in text
    assert "a|b red" in failure_of(summary, "DOWN-1")


def test_workers_import_nothing_heavy():
    probe = "import sys, pytest_replayer.reports.terminal; print({'jinja2', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_one_outage_is_one_line_and_buries_no_other_error():
    text = summary_text(*(broken(f"A-{n}", "503") for n in range(9)), broken("Z", "bad pattern"))
    assert text.startswith("Errors, not measured (10)\n  A-0  and 8 more cases: 503\n  Z  bad pattern\n")


def test_a_miss_in_another_trial_than_the_shown_one_is_named():
    summary = summary_of(case("A", box("Here", None, rounds=[None, 0]), box("There", rounds=[0, None])))
    assert "A  There - met unaided in 1 and missed in 1 of 2 trials" in "\n".join(summary_lines(summary))
    assert "trials: met unaided in 1 and missed in 1 of 2 trials" in failure_of(summary, "A")
