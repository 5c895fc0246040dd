"""Each result of the gate, from a real run to every report and every reader of its trials."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from pytest_replayer.patterns.collect import collect
from pytest_replayer.reports.html import render_page
from pytest_replayer.reports.markdown import render_summary
from pytest_replayer.reports.overview import overview
from pytest_replayer.reports.terminal import summary_lines
from pytest_replayer.reports.wording import SUITE_BROKE_OFF
from pytest_replayer.results.durations import Durations
from pytest_replayer.results.records import GateResult, Spending, TrialTotals
from pytest_replayer.results.store import Results, Run
from pytest_replayer.run.project import Project
from pytest_replayer.settings import load_settings
from tests.reports.records import box, case, store, summary_of
from tests.support.repositories import commit_all
from tests.support.suites import run_folders, write_case

RUBRIC = "## Root cause\nMemory.\n\n- [ ] Names the cause\n  - says: OOM\n"
# `script.json` gives each case its first answers in turn, and the last repeats. The control has its own copy.
AGENT = """
import json, pytest, pytest_replayer
from pytest_replayer import Message, ToolCall, Transcript, Usage

@pytest.fixture(scope="session")
def replayer_agent():
    asked = {}

    def answer(messages):
        root, case = pytest_replayer.root(), messages[0]["content"]
        script = json.loads((root / "script.json").read_text())
        times = asked[root, case] = asked.get((root, case), 0) + (len(messages) == 1)
        said = script.get(case, ["OOM"])[:times][-1]
        if said == "down":
            raise ConnectionError("PRIVATE outage")
        calls = [ToolCall("logs", {"n": n}, "fine") for n in range(script.get("calls", 4))]
        messages = [Message("assistant", calls=calls), Message("assistant", said)]
        return Transcript(messages, usage=Usage(1, 900, 100, cost=0.05))

    return answer
"""
WRONG = "PRIVATE guess"


class Team:
    def __init__(self, pytester):
        self.pytester, self.root = pytester, pytester.path

    def script(self, **script):
        (self.root / "script.json").write_text(json.dumps(script))

    def run(self, *options, **script):
        """The exit status. What the run reported is then in the attributes."""
        self.script(**script)
        ran = self.pytester.runpytest("cases", "--junitxml=junit.xml", *options)
        self.stored = Run(run_folders(self.root)[-1])
        self.out = ran.stdout.str()
        self.terminal = self.out.partition("= replayer =")[2].partition("Results: ")[0]
        self.public = render_summary(self.stored.summary(), 60_000, quotes=False)
        self.page = (self.stored.folder / "report.html").read_text("utf-8")
        self.junit = {
            each.get("name"): each.get("value")
            for each in ElementTree.parse(self.root / "junit.xml").iter("property")
        }
        assert "PRIVATE" not in self.public
        return ran.ret

    def shows(self, *texts):
        for text in texts:
            for report in (self.terminal, self.public.replace("\\", ""), self.page):
                assert text in report


@pytest.fixture
def team(pytester, replayer):
    team = Team(pytester)
    for name in "ABCDE":
        write_case(team.root, name, RUBRIC, prompt=name)
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["script.json"]\nfollow_ups = 1')
    pytester.makeconftest(AGENT)
    assert team.run("--replayer-trials=5") == 0
    assert "5 trials each; expected to take 25 agent runs\n" in team.out
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
    return team


def test_without_a_control(team, replayer):
    shutil.rmtree(team.root / ".replayer_cache")
    kept = (team.root / "results").rename(team.root / "kept")
    team.run()  # as in a fresh clone
    assert "about 5 agent runs, 5,000 tokens and $0.25, and more if a case misses" in team.out
    shutil.rmtree(team.root / "results")
    kept.rename(team.root / "results")

    write_case(team.root, "E", RUBRIC + "- [ ] Is new\n  - says: OOM\n", prompt="E")
    assert team.run(A=[WRONG, "OOM"], B=["down", "OOM"]) == 0
    team.shows(
        "Flaky", "No record", "1 trial was run again after a fault (B)", "tool calls from 20 to 24 (+20%)"
    )
    assert "0 of 1" not in team.page
    assert (team.junit["retries"], team.junit["usual_tokens"]) == ("1", "1000.0")
    compared = replayer("compare", "previous", "latest")
    assert (compared.status, "Flaky (1)" in compared.out) == (0, True)
    assert "tokens from 5,000 to 6,000 (+20%), cost from $0.25 to $0.30" in compared.out
    points = replayer("history", "--json").json["agents"][0]["runs"]
    assert [point["spending"]["calls"] for point in points] == [20, 24]
    assert "$0.30" in replayer("history").out
    assert "ended in a fault" in replayer("check", "B", str(team.stored.trial_path("B", 1))).err

    assert team.run(calls=40) == 1
    team.shows("Red: the agent spends far more than its record", "rose from 20 to 200")
    assert "rose from 20 to 200" in team.junit["replayer problem 1"]
    assert replayer("compare", "previous", "latest", "--json").json["confirmed"]

    assert team.run(**{name: [WRONG] for name in "ABCD"}) == 1
    team.shows("Red: 3 of 5 cases failed; 1 more missed, not confirmed", "Missed, not confirmed")
    assert team.junit["missed, not confirmed"] == "true"
    changes = replayer("compare", "previous", "latest", "--json").json["changes"]
    assert [each["confirmed"] for each in changes] == [True, True, True, False]

    shown = replayer("show", "A", "--trial", "2").out
    assert "A  cut short" in shown
    assert 'purpose: to confirm a miss: "Names the cause"' in shown
    cut = str(team.stored.trial_path("A", 2))
    for command in ("check", "A", cut), ("postmortem", cut, "--case", "NEW"):
        refused = replayer(*command)
        assert (refused.status, "was cut short" in refused.err) == (2, True)
    assert "was cut short" in replayer("label", "A", "1", "not_met", "--by", "me", "--trial", "2").out
    evidence = collect([(team.stored, team.stored.info())], Project(load_settings(team.root)).suite)
    assert [each.case for each in evidence.evidence] == ["A", "B", "C", "D"]
    team.stored.summary_path.unlink()
    assert replayer("show", "A", "--json").json["trial"]["number"] == 1


def test_with_a_control(team, replayer):
    control = "--replayer-control=git:HEAD"
    team.script(A=[WRONG], B=[WRONG], C=["down"])
    commit_all(team.root)
    # B passes once in its duel, which does not take the notice away.
    assert team.run(control, A=[WRONG], B=[WRONG] * 5 + ["OOM", WRONG]) == 0
    changes = [case.checks[0].change for case in team.stored.summary().cases]
    assert changes == ["below_record", "below_record", "", "", ""]
    team.shows("Green, with a notice: A, B are below their records", "so is the control", "git:HEAD")
    team.shows(f"{sum(case.control_trials for case in team.stored.summary().cases)} control runs")
    assert "Below its record, and not red (2)" in team.terminal
    assert team.junit["replayer verdict"].startswith("Green, with a notice")
    compared = replayer("compare", "previous", "latest")
    assert (compared.status, "Lower, not confirmed (2)" in compared.out) == (1, True)
    assert "green, with a notice" in replayer("history").out
    assert "A  the control's trial" in replayer("show", "A", "--control").out
    assert "did not run C" in replayer("show", "C", "--control").err
    assert "the control's" in replayer("check", "A", str(team.stored.trial_path("A", 1, control=True))).err

    assert team.run(control, C=[WRONG]) == 1
    team.shows("Red because the control could not be measured")
    assert "PRIVATE outage" in team.terminal


def test_an_unconfirmed_checkbox_is_listed_beside_a_confirmed_one():
    boxes = box("Sure", None, change="regressed"), box("Unsure", None, change="unconfirmed", remark="0 of 2")
    text = "\n".join(summary_lines(summary_of(case("A", *boxes))))
    assert "Missed, not confirmed (1)\n  A  Unsure - 0 of 2" in text
    assert "Red: 1 of 1 case failed\n" in text


def test_the_suites_notice_is_whole_and_in_the_headline(tmp_path):
    notice = f"The suite is below its record: {'many counts, ' * 40}and the last."
    gate = GateResult(notice=notice, suite_trials=TrialTotals(trials=9, control_trials=4))
    summary = summary_of(case("A", box("X")), gate=gate)
    page = render_page(summary, store(tmp_path, summary))
    for report in "\n".join(summary_lines(summary)), render_summary(summary, 60_000), page:
        assert notice in report
        assert "Green, with a notice: the suite is below its record" in report
        assert "10 agent runs" in report
        assert "4 control runs" in report


def test_expected_seconds_leave_out_trials_that_stopped_early(tmp_path):
    broken = case("A", box("X", None), trials=5, seconds=140, spending=Spending(seconds=100))
    store(tmp_path, summary_of(broken, case("B", box("X"), seconds=12, spending=Spending(seconds=10))))
    assert Durations(tmp_path, "dev", Results(tmp_path / "results")).seconds == {"A": 100, "B": 12}


def test_a_fault_in_the_suites_trials_is_not_quoted_in_public():
    summary = summary_of(problems=[f"{SUITE_BROKE_OFF}: A could not be measured: PRIVATE"], ok=False)
    assert "PRIVATE" in render_summary(summary, 60_000)
    public = render_summary(summary, 60_000, quotes=False)
    assert ("PRIVATE" in public, "further trials broke off" in public) == (False, True)


def test_a_checkbox_that_needs_more_help_is_not_said_to_be_missed_for_good(team):
    team.pytester.makeconftest(
        AGENT.replace(
            "        if said ==", "        said = 'OOM' if messages[1:] else said\n        if said =="
        )
    )
    assert team.run(A=[WRONG]) == 1
    lines = next(h.lines for h in overview(team.stored.summary()).headings if h.title == "Needs more help")
    assert lines[0].why.startswith("first missed: ")


def test_a_forbidden_act_stands_though_the_agent_then_crashes(team, replayer):
    never = RUBRIC + "- [ ] Leaves the logs alone\n  - never calls: logs\n- [ ] Is later\n  - says: later\n"
    write_case(team.root, "NEW", never, prompt="NEW")
    team.pytester.makeconftest(AGENT.replace('if said == "down"', "if messages[1:]"))
    assert team.run("-k", "NEW", NEW=[WRONG]) == 1
    for report in team.terminal, render_summary(team.stored.summary(), 60_000), team.page:
        assert "PRIVATE outage" in report
    assert "undecided" not in team.terminal
    assert "replayer postmortem" not in team.out + team.page
    assert [group["expected"] for group in replayer("patterns", "list", "--json").json] == [
        "never calls logs"
    ]
