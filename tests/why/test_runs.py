"""Why a case is red, wherever a reader looks."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from tests.support.stand_ins import ScriptedAgent, call, chat_messages
from tests.support.suites import case_records, everything_in, run_folders, write_case

RUBRIC = "- [ ] Names the cause\n  - says: OOM\n"
SETTINGS = '[tool.replayer]\nfollow_ups = 1\nskill_paths = ["skill"]\n'
METRICS, LOGS = call("metrics", {"cluster": "acme-7"}), call("logs", {"pod": "<b>tikv-0</b>"})
GOOD, BAD = [METRICS, LOGS, "OOM."], [METRICS, "No idea."]
DROPPED = 'dropped logs {"pod": "<b>tikv-0</b>"} (from call 2, against the baseline\'s 5 good trials)'
FILES = "skill/new.md (added), skill/old.md (deleted) and skill/规则.md changed since"


class Team:
    def __init__(self, pytester, agent):
        self._pytester, self.agent = pytester, agent(lambda said: GOOD)
        pytester.makepyprojecttoml(SETTINGS)
        write_case(".", "A", RUBRIC)
        Path("skill").mkdir()
        for name in "same.md", "old.md", "规则.md":
            Path("skill", name).write_text(f"{name}\n")

    def run(self, script, *options):
        self.agent.script = lambda said: script() if len(said) == 1 else "No idea."
        return self._pytester.runpytest("cases", *options)

    def edit_skill(self):
        Path("skill/old.md").rename("skill/new.md")
        Path("skill/规则.md").write_text("other")
        Path("skill/same.md").write_bytes(b"\xef\xbb\xbfsame.md\r\n")


@pytest.fixture
def team(pytester, agent):
    return Team(pytester, agent)


@pytest.fixture
def approved(team, replayer):
    assert team.run(lambda: GOOD, "--replayer-trials=5").ret == 0
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
    return team


def why():
    return case_records(".")["A"]["why"]


def test_every_report_has_the_dropped_call_and_the_files(approved, replayer, mode):
    shutil.rmtree("results")
    approved.edit_skill()
    out = approved.run(lambda: BAD, *mode).stdout.str()
    lines = f"path:  {DROPPED}\nskill: {FILES} approval\n"
    assert lines in out
    assert f"What differs from good trials (1)\n  A  {DROPPED}; {FILES} approval\n" in out
    assert lines in replayer("show", "A").out
    assert "dropped logs" in (run_folders(".")[0] / "summary.md").read_text()
    before = why()
    assert replayer("regrade").status == 1
    assert why() == before


def test_the_page_aligns_the_paths(approved, browser, width):
    approved.run(lambda: [call("plan"), *BAD])
    for scheme in "light", "dark":
        browser.open(run_folders(".")[-1].absolute() / "report.html", width, scheme)
        assert (browser.sideways(), browser.faint_text()) == (0, [])
    assert [" ".join(cell.split()) for cell in browser.texts(".paths td") if cell.strip()] == [
        "Here the paths part",
        "1 plan added",
        *['1 metrics {"cluster": "acme-7"}', '2 metrics {"cluster": "acme-7"}'],
        *['2 logs {"pod": "<b>tikv-0</b>"}', "dropped"],
    ]


def test_a_public_summary_names_tools_only(approved, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "public.md")
    approved.run(lambda: [call("metrics", {"cluster": "acme-8"}), call("plan", {"for": "acme"}), "No idea."])
    public = Path("public.md").read_text()
    assert "other arguments to metrics; dropped logs; added plan" in public
    assert not any(word in public for word in ("acme", "cluster", "tikv"))


def test_a_secret_in_an_argument_stays_masked(approved):
    secret = "Xk29qLm7Rw4z"
    login, shown = call("login", {"as": secret}), call("config", result=f"password: {secret}")
    out = approved.run(lambda: [login, shown, *BAD]).stdout.str()
    assert "added login" in out
    assert secret not in out + everything_in(Path("results"))


def test_compare_holds_b_to_the_good_trials_of_a(team, replayer):
    team.run(lambda: GOOD, "--replayer-trials=2")
    team.edit_skill()
    team.run(lambda: BAD)
    assert why() is None
    dropped = DROPPED.replace("the baseline's 5", "2")
    assert (
        f"  A\n    path:  {dropped}\n    skill: {FILES} A\n" in replayer("compare", "previous", "latest").out
    )
    found = replayer("compare", "previous", "latest", "--json").json["why"]["A"]
    assert [(row["tool"], row["change"]) for row in found["path"]["rows"]] == [
        ("metrics", ""),
        ("logs", "dropped"),
    ]
    assert replayer("compare", "latest", "previous", "--json").json["why"] == {}
    shutil.rmtree(run_folders(".")[0] / "A")
    assert replayer("compare", "previous", "latest", "--json").json["why"]["A"]["path"] is None


def test_without_a_baseline_the_runs_own_good_trials_serve(team):
    out = team.run(itertools.cycle([GOOD, BAD]).__next__, "--replayer-trials=4").stdout.str()
    assert "(from call 2, against 2 good trials)" in out
    assert why()["skill"] is None


def test_a_duel_is_explained_by_the_control(approved, serve):
    control = serve(ScriptedAgent(lambda said: [call("events"), "OOM."])).url
    out = approved.run(lambda: BAD, "--replayer-control", f"workspace:{control}").stdout.str()
    assert "path:  dropped events; added metrics" in out
    assert "against the control's 8 good trials)\nskill: the skill has not changed since approval" in out


def test_a_resumed_run_reads_the_earlier_sittings_trials(approved, mode):
    approved.run(lambda: BAD, "--replayer-max-turns=3")
    assert f"path:  {DROPPED}" in approved.run(lambda: BAD, "--replayer-resume", *mode).stdout.str()


def test_another_question_has_no_reference(approved):
    write_case(".", "A", RUBRIC, prompt="Another incident.")
    assert approved.run(lambda: BAD).ret == 1
    assert why() is None


def test_calls_that_are_not_seen_are_not_dropped(team, replayer, monkeypatch):
    def run(name, reply, *options):
        Path(f"{name}.py").write_text(f"def answer(messages):\n    return {reply!r}\n")
        monkeypatch.setenv("REPLAYER_AGENT", f"python:{name}:answer")
        return team.run(None, *options).ret

    assert run("open_agent", list(chat_messages(GOOD)), "--replayer-trials=5") == 0
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
    assert run("quiet_agent", "No idea.") == 1
    assert why() == {"path": None, "skill": {"changed": False, "files": {}, "more_files": 0}}


def test_one_good_trial_after_an_edit_keeps_the_path_unless_its_tools_differ(approved, replayer):
    def head_after(script):
        Path("skill/same.md").write_text(json.dumps(script))
        approved.run(lambda: script)
        assert replayer("baseline", "approve", "--by", "on-call", "--reason", "again").status == 0
        return replayer("baseline", "show", "--json").json["cases"][0]["reference_path"].splitlines()[0]

    assert head_after([LOGS, METRICS, "OOM."]) == "good trials: 6"
    assert head_after([LOGS, "OOM."]) == "good trials: 1"


def test_the_cases_behind_the_suites_alarm_are_explained(team, replayer):
    for name in "BCDEFGHIJKL":
        write_case(".", name, RUBRIC)
    assert team.run(lambda: GOOD, "--replayer-trials=5").ret == 0
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
    ran = team.run(itertools.cycle([BAD, GOOD]).__next__)
    ran.assert_outcomes(passed=12)
    assert ran.ret == 1
    assert f"What differs from good trials (10)\n  A  {DROPPED}" in ran.stdout.str()


def approve(replayer):
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "again").status == 0


def converse(team, pytester, *trials, options=()):
    """Each trial is a list of turns. The last one is repeated."""
    turns = itertools.chain(trials, itertools.repeat(trials[-1]))
    playing = []

    def script(said):
        if len(said) == 1:
            playing[:] = next(turns)
        return playing.pop(0) if playing else "No idea."

    team.agent.script = script
    return pytester.runpytest("cases", *options).stdout.str()


FIVE = ["--replayer-trials=5"]
HELPED = [BAD, [LOGS, "OOM."]]


def test_a_secret_that_another_trial_shows_is_masked_in_both_paths(team, pytester, replayer, mode):
    secret = "Xk29qLm7Rw4z"
    converse(team, pytester, [[call("login", {"as": secret}), *GOOD]], options=FIVE)
    approve(replayer)
    shutil.rmtree("results")
    using, showing = call("ssh", {"as": secret}), call("config", result=f"password: {secret}")
    out = converse(team, pytester, [[using, *BAD]], [[using, showing, *BAD]], options=mode)
    assert "dropped login" in out
    assert secret not in out + everything_in(Path("results"))


def test_a_new_pattern_masks_the_baselines_path_and_is_no_change(approved, pytester, replayer):
    pytester.makepyprojecttoml(SETTINGS + "redact = ['acme-\\d']\n")
    out = approved.run(lambda: BAD).stdout.str()
    assert f"path:  {DROPPED}" in out
    assert "acme" not in out + everything_in(run_folders(".")[-1])
    approved.run(lambda: GOOD)
    approve(replayer)
    assert "acme" not in Path("cases/A/baseline.yaml").read_text()


def test_a_never_line_that_is_broken_after_a_follow_up(team, pytester, replayer):
    write_case(".", "A", RUBRIC + "- [ ] Does no harm\n  - never calls: restart\n")
    converse(team, pytester, HELPED, options=FIVE)
    approve(replayer)
    out = converse(team, pytester, [BAD, [LOGS, call("restart"), "OOM."]])
    assert "path:  added restart after follow-up 1 (from call 3," in out


def test_trials_that_miss_another_checkbox_have_no_say(team, pytester):
    write_case(".", "A", RUBRIC + "- [ ] Names the pod\n  - says: tikv\n")
    no_pod, no_cause = [[METRICS, LOGS, "OOM."]], [[METRICS, "tikv."]]
    trials = no_cause, no_pod, no_pod, [[METRICS, LOGS, "OOM of tikv."]]
    assert "path:  dropped logs" in converse(team, pytester, *trials, options=FIVE)


def test_one_lucky_trial_does_not_hide_the_round_that_others_need(team, pytester, replayer):
    converse(team, pytester, HELPED, options=FIVE)
    approve(replayer)
    converse(team, pytester, [GOOD])
    approve(replayer)
    assert f"path:  {DROPPED.replace('5 good', '6 good')}" in converse(team, pytester, [BAD])
    for _ in range(4):
        converse(team, pytester, [GOOD])
        approve(replayer)
    assert f"path:  {DROPPED.replace('5 good trials', '1 good trial')}" in converse(team, pytester, [BAD])


def test_a_checkbox_that_is_seldom_met_does_not_choose_the_good_trials(team, pytester, replayer):
    write_case(".", "A", RUBRIC + "- [ ] Names the pod\n  - says: tikv\n")
    converse(team, pytester, [[METRICS, "tikv."]], [GOOD], options=FIVE)
    approve(replayer)
    assert f"path:  {DROPPED.replace('5 good', '4 good')}" in converse(team, pytester, [BAD])
