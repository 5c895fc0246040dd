"""`at most:`, which bounds the first turn."""

import json

import pytest

from pytest_replayer import Message, ToolCall, Transcript, Usage, grade, load_case, read_transcript
from pytest_replayer.checks.check import Reading
from pytest_replayer.transcripts.model import FirstTurn
from tests.support.suites import KEYS, case_records, open_suite, run_folders, write_case

SPELLINGS = {
    ("calls", 30): ["30 calls", "30 Tool Calls.", "`30 tool-calls`", "３０次", "30 次工具调用"],
    ("calls", 0): ["0 calls"],
    ("tokens", 50_000): ["50000 tokens", "50,000 tokens", "50 000 tokens", "50K tokens", "5万个token"],
    ("tokens", 1_100_000): ["1.1M tokens", "1.1 million tokens", "1,100k tokens"],
    ("seconds", 90): ["90 s", "90s", "90 seconds", "1.5 minutes", "1.5min", "90秒", "1.5 分钟"],
    ("seconds", 3600): ["1 hour", "1小时"],
}


def calling(count):
    return Message("assistant", calls=[ToolCall("logs", result="ok")] * count)


def test_a_limit_is_read_as_people_write_it():
    def status(written, measure, amount):
        messages = [Message("user", "Why?"), calling(amount if measure == "calls" else 0)]
        transcript = Transcript(messages, first_turn=FirstTurn(amount, amount))
        return KEYS.read_check("at most", written).decide(Reading(transcript)).status

    for (measure, amount), spellings in SPELLINGS.items():
        for written in spellings:
            found = status(written, measure, amount), status(written, measure, amount + 1)
            assert found == ("met", "not_met"), written


def test_anything_else_is_an_error_with_its_line(tmp_path):
    values = ["30", "calls", "-1 calls", "2m", "1,5 minutes", "$2", "3 restarts", "30 calls, 9 tokens"]
    faults = {f"at most: {value}": "such as `30 calls`" for value in values}
    faults |= {"at most: 50.000 tokens": "counted whole", "at most: 2.5 calls": "counted whole"}
    faults |= {"never at most: 3 calls": "Drop `never`", "at most 30 calls": "put a colon after `at most`"}
    faults |= {"atmost: 3 calls": "Did you mean `at most:`"}
    for line, remedy in faults.items():
        write_case(tmp_path, "A", f"- [ ] A\n  - {line}\n")
        (problem,) = open_suite(tmp_path / "cases").load("A").problems
        assert "expected.md:5: " in problem, line
        assert remedy in problem


def test_prose_that_starts_with_its_words_stays_prose(tmp_path):
    for line in ("at most once", "at most 30 seconds", "- at most two nodes", "- At host: db-0"):
        write_case(tmp_path, "A", f"- [ ] Says that it was down\n  {line}\n")
        case = open_suite(tmp_path / "cases").load("A")
        assert (case.problems, [check.kind for check in case.checks]) == ([], ["judge"]), line


def test_a_team_keeps_its_own_check_of_that_name(pytester, graded):
    pytester.makepyfile(own_limit="def check(value, transcript):\n    return value == 'two restarts'")
    pytester.makepyprojecttoml('[tool.replayer.checks]\nat_most = "own_limit:check"')
    assert graded("at_most: two restarts", "Disk.").status == "met"


def test_what_is_not_reported_is_no_pass(graded):
    gap = Message("system", "A sub-agent's file is missing.", gap="calls")
    assert graded("at_most: 2 calls", calling(2), "Disk.").status == "met"
    assert graded("at most: 2 calls", calling(2), gap, "Disk.").status == "unknown"
    assert graded("at most: 2 calls", calling(3), gap, "Disk.").status == "not_met"
    assert graded("at most: 9 tokens", "Disk.").status == "unknown"
    assert graded("at most: 1 hour", "Disk.").status == "unknown"


def test_a_file_is_bounded_in_the_turn_that_answers_its_prompt(pytester):
    write_case(pytester.path, "A", "- [ ] A\n  - at most: 100 tokens\n- [ ] B\n  - at most: 99 tokens\n")
    write_case(pytester.path, "B", "- [ ] A\n  - at most: 1 call\n")

    def statuses(transcript, case="A"):
        return [check.status for check in grade(load_case(case), transcript).checks]

    asked, said = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Disk."}
    usage = {"usage": {"input_tokens": 100}}
    assert statuses(read_transcript([asked, said | usage] * 2)) == ["met", "not_met"]
    assert statuses(read_transcript({"messages": [asked, said]} | usage)) == ["met", "not_met"]
    assert statuses(read_transcript({"messages": [asked, said] * 2} | usage)) == ["unknown"] * 2
    turn = [Message("user", "Why?"), calling(2), Message("assistant", "Disk.")]
    assert statuses(Transcript([Message("assistant", "Hello."), *turn], usage=Usage()), "B") == ["not_met"]


AGENT = """
from pytest_replayer import Message, ToolCall, Transcript, Usage

def answer(messages):
    is_first = len(messages) == 1
    calls = [ToolCall("logs", result="ok")] * (2 if is_first else 9)
    said = [Message("assistant", calls=calls), Message("assistant", "Unclear." if is_first else "Disk.")]
    return Transcript(said, usage=Usage(1, 100 if is_first else 900, cost=0.25))
"""
LIMITS = {"2 calls": "met", "100 tokens": "met", "1 hour": "met", "1 call": "not_met", "99 tokens": "not_met"}


@pytest.mark.parametrize("options", [(), ("-n1",)])
def test_follow_ups_do_not_count_and_a_stored_trial_decides_the_same(pytester, replayer, options):
    pytester.makepyfile(spending_agent=AGENT)
    pytester.makepyprojecttoml('[tool.replayer]\nagent = "python:spending_agent:answer"')
    boxes = "".join(f"- [ ] Within {limit}\n  - at most: {limit}\n" for limit in LIMITS)
    write_case(pytester.path, "A", f"{boxes}- [ ] Name the cause\n  - says: disk\n")
    expected = [(status, 0 if status == "met" else None) for status in LIMITS.values()] + [("met", 1)]

    def expect_latest():
        path = run_folders(pytester.path)[-1] / "A" / "trial-1.json"
        trial = json.loads(path.read_text("utf-8"))
        assert [(check["status"], check["round"]) for check in trial["checks"]] == expected
        assert not any(check["forbidden"] for check in trial["checks"])
        assert ["Within" in text for text in trial["follow_ups"]] == [False]
        usage = trial["agent_usage"]
        assert (trial["tool_calls"], usage["input_tokens"], usage["cost"]) == (11, 1000, 0.5)
        assert case_records(pytester.path)["A"]["outcome"] == "failed"
        return path

    pytester.runpytest(*options)
    stored = expect_latest()
    replayer("regrade")
    expect_latest()
    replayer("check", "A", stored)
    expect_latest()
    assert len(run_folders(pytester.path)) == 3
    checks = grade(load_case("A"), read_transcript(stored)).checks
    assert [check.status for check in checks] == [status for status, _ in expected]
