"""A verified fix stays protected, through `pytest` and `replayer issues`."""

import json

import pytest

from pytest_replayer.blame.watch import watches_of
from pytest_replayer.gate.requirements import AgentBaseline
from tests.gate.scripts import CONTROL, ISSUES, approved, make_case, make_gate, make_info, play
from tests.support.stand_ins import call, chat_messages
from tests.support.suites import PROMPT, case_records, outcomes, write_case

FIXED = make_case(issue="ISS-4")
RUBRIC = """
## Root cause
A backup with no rate limit.

## Scoring rubric
- [ ] Read the logs
  - calls: logs
  - issue: {}
"""
ISSUE = "- id: {}\n  title: Skips the logs\n  status: {}\n  found_in:\n    - case: A\n"


class Story:
    """An agent that reads the logs when it is told to, and unaided in the trials of `unaided`."""

    def __init__(self, pytester, agent):
        self._pytester, self.registry = pytester, pytester.mkdir("issues") / "issues.yaml"
        self.registry.write_text(ISSUE.format("ISS-0001", "open"))
        self.case = write_case(pytester.path, "A", RUBRIC.format("ISS-0001"))
        self._agent = agent(self._answer)

    def _answer(self, said):
        if len(said) == 1:
            self.trials += 1
        return [call("logs"), "A backup."] if len(said) > 1 or self._unaided(self.trials) else "A slow disk."

    def run(self, unaided, *options):
        self._unaided = unaided if callable(unaided) else lambda _: unaided
        self.trials = 0
        return self._pytester.runpytest("cases", "-p", "no:html", *options)

    def reopen(self):
        self.registry.write_text(self.registry.read_text().replace("status: fixed", "status: open"))


@pytest.fixture
def story(pytester, agent):
    return Story(pytester, agent)


@pytest.fixture
def verified(story, replayer):
    assert story.run(True).ret == 0
    assert replayer("issues", "verify").status == 0
    return story


def test_a_reverted_fix_is_red_though_a_follow_up_rescues_the_case(verified, pytester, mode):
    ran = verified.run(False, *mode)
    ran.assert_outcomes(failed=1)
    ran.stdout.fnmatch_lines(["*ISS-0001 is fixed, so it must be met unaided; now met unaided in 0 of 5*"])
    assert verified.trials == 5
    assert case_records(pytester.path)["A"]["checks"][0]["change"] == "regressed"


def test_a_miss_that_no_follow_up_mends_is_confirmed_too(verified):
    ran = verified.run(False, "--replayer-follow-ups=0")
    assert (ran.ret, verified.trials) == (1, 5)


def test_a_fix_that_holds_costs_one_trial_and_one_slip_is_only_flaky(verified, pytester):
    assert (verified.run(True).ret, verified.trials) == (0, 1)
    assert (verified.run(lambda trial: trial > 1).ret, verified.trials) == (0, 2)
    assert case_records(pytester.path)["A"]["checks"][0]["change"] == "flaky"


def test_a_draft_protects_the_fix_that_it_showed(story, replayer, pytester):
    write_case(pytester.path, "A", RUBRIC.format("ISS-0001"), draft=True)
    assert story.run(False).ret == 0
    story.run(True)
    assert replayer("issues", "verify").status == 0
    story.run(False).assert_outcomes(failed=1)


@pytest.mark.parametrize("named_then", [True, False], ids=["known", "helped"])
def test_a_baseline_from_before_the_fix_does_not_weaken_it(story, replayer, pytester, named_then):
    if not named_then:
        write_case(pytester.path, "A", RUBRIC.replace("  - issue: {}\n", ""))
    story.run(False, "--replayer-trials=5")
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "measured").status == 0
    write_case(pytester.path, "A", RUBRIC.format("ISS-0001"))
    story.run(True)
    assert replayer("issues", "verify").status == 0
    story.run(False).assert_outcomes(failed=1)
    assert story.run(True).ret == 0


def test_a_reopened_issue_excuses_the_new_case_and_not_the_one_that_verified_it(verified, pytester):
    verified.reopen()
    write_case(pytester.path, "B", RUBRIC.format("ISS-0001"))
    ran = verified.run(False)
    assert outcomes(pytester.path) == {"A": "failed", "B": "known"}
    ran.stdout.fnmatch_lines(["*ISS-0001 is open now, but has this case under `verified_by`*"])


def test_another_open_issue_does_not_excuse_it_either(verified, pytester):
    verified.registry.write_text(verified.registry.read_text() + ISSUE.format("ISS-0002", "open"))
    write_case(pytester.path, "A", RUBRIC.format("ISS-0001, ISS-0002"))
    verified.run(False).assert_outcomes(failed=1)


@pytest.mark.parametrize("order", [("ISS-0001", "ISS-0002"), ("ISS-0002", "ISS-0001")])
def test_a_merge_with_an_open_issue_keeps_a_fix_protected_that_names_no_case(story, replayer, order):
    story.registry.write_text(ISSUE.format("ISS-0001", "fixed") + "- id: ISS-0002\n  title: No logs\n")
    assert replayer("issues", "merge", *order).status == 0
    story.run(False).assert_outcomes(failed=1)


def test_a_draft_that_cannot_run_does_not_hold_up_the_verification(story, replayer, pytester):
    write_case(pytester.path, "B", RUBRIC.format("ISS-0001") + "- [ ] Explain it\n", draft=True)
    story.run(True)
    assert [result["cases"] for result in replayer("issues", "verify", "--json").json] == [["A"]]


def test_check_fails_a_conversation_that_needed_help_with_a_fixed_issue(verified, replayer, pytester):
    asked, unaided = {"role": "user", "content": PROMPT}, list(chat_messages([call("logs"), "A backup."]))
    for messages, status in (unaided, 0), (list(chat_messages("A slow disk.")), 1):
        (pytester.path / "talk.json").write_text(json.dumps([asked, *messages]))
        assert replayer("check", "A", "talk.json").status == status


@pytest.mark.parametrize(
    ("trials", "outcome"), [("0----", "failed"), ("11101", "failed"), ("00-10", "passed")]
)
def test_one_lucky_trial_among_many_does_not_clear_a_reverted_fix(trials, outcome):
    assert play(make_gate(planned_trials=5), FIXED, trials).outcome == outcome


@pytest.mark.parametrize(("now", "control", "outcome"), [("1", "1", "failed"), ("---0", "0", "passed")])
def test_a_control_clears_chance_and_does_not_excuse_a_lost_fix(now, control, outcome):
    assert play(make_gate((FIXED, "0"), control=CONTROL), FIXED, now, control).outcome == outcome


def test_blame_holds_a_fix_to_unaided_though_its_record_had_help():
    baseline = AgentBaseline(approved((FIXED, "1")).baseline, ISSUES, make_info(), 0.02)
    assert [watch.follow_ups for watch in watches_of(baseline.requirements(FIXED), 3)] == [0]


def test_the_run_that_verified_an_issue_cannot_close_it_again_nor_a_new_name_excuse_it(verified, replayer):
    verified.reopen()
    again = replayer("issues", "verify")
    assert (again.status, "only a later run" in again.out) == (1, True)
    folder = verified.registry.parent.parent / "cases"
    (folder / "A").rename(folder / "B")
    ran = verified.run(False)
    assert (ran.ret, verified.trials) == (1, 0)
    ran.stdout.fnmatch_lines(["*ISS-0001 has A under `verified_by`, and there is no such case*"])


def test_an_issue_that_was_fixed_by_hand_gets_its_cases_and_keeps_them_through_merges(story, replayer):
    others = "- id: ISS-0002\n  title: B\n  status: fixed\n- id: ISS-0003\n  title: C\n"
    story.registry.write_text(f"- id: ISS-0001\n  title: A\n  merged_into: ISS-0002\n{others}")
    story.run(True)
    assert replayer("issues", "verify", "ISS-0002").status == 0
    assert replayer("issues", "merge", "ISS-0003", "ISS-0002").status == 0
    story.run(False).assert_outcomes(failed=1)
