from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.cases.expected import parse_case
from pytest_replayer.patterns.signature import deviations
from pytest_replayer.results.records import CheckResult, Miss, Trial
from pytest_replayer.run.scorecard import grade_conversation
from pytest_replayer.transcripts.model import Message
from tests.patterns.world import talk, turn
from tests.support.suites import KEYS


def missed(checks, transcript):
    text = "---\nprompt: Why?\n---\n" + "".join(f"- [ ] Box {n}\n  - {c}\n" for n, c in enumerate(checks))
    case = parse_case(text, Path("cases/A/expected.md"), KEYS)
    assert not case.problems
    return deviations(grade_conversation(case, transcript, None))


def titles(checks, transcript):
    return [each.signature.title for each in missed(checks, transcript)]


def then(transcript, said, answer, *calls, follow_up=0):
    transcript.messages += [Message("user", said, follow_up=follow_up), *turn(answer, *calls)]
    return transcript


@given(
    st.permutations(
        ["concludes: OOM", "calls: logs", 'calls: metrics with {"hours": 24}', "never calls: restart"]
    )
)
def test_misses_come_in_the_order_of_the_conversation_whatever_that_of_the_rubric(checks):
    assert titles(checks, talk("Load.", "restart", ("metrics", {"hours": 1}))) == [
        "never calls restart: called restart",
        "calls metrics: other hours",
        "calls logs: not called",
        "states a required fact: not said",
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('calls: logs with {"cluster": 1}', 'calls: Logs with {"cluster": 2}'),
        ('calls: logs with {"a": 1, "b": 1}', 'calls: logs with {"b": 2, "c": 2}'),
        ("calls: metrics with /10604/", "calls: metrics"),
        ("concludes: ScaleResourcePool", "says: 48213"),
        ("never says: node 3", "never says: Node 4"),
    ],
)
def test_a_cases_own_values_are_no_part_of_the_signature(one, other):
    first, second = missed([one, other], talk("Blame node 3 and node 4.", ("logs", {"cluster": 9})))
    assert first.signature.id == second.signature.id
    assert first.failure.check != second.failure.check


def test_different_faults_have_different_signatures():
    checks = ["calls: logs", "calls: topsql", "calls: logs before metrics", "says: ok", "says: OOM"]
    assert len({each.signature.id for each in missed(checks, talk("Load.", "metrics"))}) == 5


def test_a_judged_criterion_counts_without_its_numbers_case_or_emphasis():
    def signature(criterion):
        miss = Miss(f"judge: {criterion}", "it does not")
        check = CheckResult(key="k", text="t", status="not_met", first_miss=miss)
        return deviations(Trial(case="A", checks=[check], transcript=talk("Load.")))[0].signature

    assert signature("Reads the **logs** of 10842 at 09:12.") == signature("reads the logs of 7 at 23:00")
    assert signature("Reads the logs") != signature("Reads the metrics")
    assert signature("Reads the logs").title == '"reads the logs": not met'


def test_a_right_call_for_another_checkbox_is_not_a_wrong_one():
    checks = ['calls: logs with {"node": 1}', 'calls: logs with {"node": 2}']
    assert titles(checks, talk("Load.", ("logs", {"node": 1}))) == ["calls logs: not called"]


def test_what_a_follow_up_brought_on_comes_after_what_it_mended():
    transcript = then(talk("Is it load?"), "See the logs.", "OOM, so reboot.", "restart", "logs", follow_up=1)
    found = missed(["never calls: restart", "never says: reboot", "says: OOM", "calls: logs"], transcript)
    assert [(each.failure.check, each.failure.mended) for each in found] == [
        ("calls: logs", True),
        ("says: OOM", True),
        ("never calls: restart", False),
        ("never says: reboot", False),
    ]


def test_a_persons_correction_is_a_follow_up():
    transcript = then(talk("Load. See https://x.test/a?b=1"), "No, read the logs.", "OOM.", "logs")
    assert titles(["calls: logs"], transcript) == ["calls logs: not called"]


@pytest.mark.parametrize("question", ["Which cluster? Then I can look.", "请问是哪个集群？"])
def test_an_answer_to_the_agents_question_is_no_correction(question):
    transcript = then(talk(question), "Number 7.", "OOM.", ("logs", {"cluster": 8}))
    assert titles(["says: OOM", 'calls: logs with {"cluster": 7}'], transcript) == [
        "calls logs: other cluster"
    ]


@pytest.mark.parametrize("line", ['calls: logs with {"pin": [REDACTED]}', "never says: /([REDACTED]/"])
def test_a_check_that_a_mask_has_broken_still_has_a_signature(line):
    check = CheckResult(key="k", text="t", status="not_met", first_miss=Miss(line, "masked", "x"))
    (found,) = deviations(Trial(case="A", checks=[check], transcript=talk("Load.", "logs")))
    assert found.signature.title in ("calls logs: x", 'never says "[redacted]": x')


@pytest.mark.parametrize(
    ("wanted", "instead"),
    [('{"a": 1}', "other a"), ('{"a": 1, "b": 1}', "several other arguments"), ("/9/", "other arguments")],
)
def test_a_miss_that_was_stored_only_in_words_keeps_its_signature(wanted, instead):
    text = f"---\nprompt: Why?\n---\n- [ ] Reads the logs\n  - calls: logs with {wanted}\n"
    case = parse_case(text, Path("cases/A/expected.md"), KEYS)
    trial = grade_conversation(case, talk("Load.", ("logs", {"a": 2})), None)
    (now,) = deviations(trial)
    miss = trial.checks[0].first_miss
    trial.checks[0].first_miss = Miss(miss.check, miss.reason, miss.instead)
    assert (deviations(trial), now.signature.instead) == ([now], instead)
