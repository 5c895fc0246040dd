"""A verified fix stays protected, through `pytest` and `replayer issues`."""

import json

import pytest

from tests.support.stand_ins import call, chat_messages
from tests.support.suites import PROMPT, case_records, outcomes, write_case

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
