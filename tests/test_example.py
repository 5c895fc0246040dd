"""The shipped suite, as the README walks through it."""

from collections import Counter

from tests.support.suites import case_records, copy_example, outcomes, summary


def test_twelve_cases_take_twelve_conversations(pytester, replayer):
    copy_example(pytester.path)
    assert replayer("lint", "--strict").status == 0
    assert pytester.runpytest_subprocess("cases/", "-n", "2").ret == 0
    cases = case_records(pytester.path).values()
    assert Counter(case["outcome"] for case in cases) == {"passed": 10, "known": 2}
    assert [case["trials"] for case in cases] == [1] * 12
    assert sum(case["follow_ups"] > 0 for case in cases) == 2
    assert summary(pytester.path)["agent"]["verified"]
    assert pytester.runpytest_subprocess("cases/", "-k", "O11Y-2328599").ret == 0
    assert outcomes(pytester.path) == {"O11Y-2328599": "passed"}


def test_lost_knowledge_turns_red_only_the_cases_that_need_it(pytester):
    copy_example(pytester.path)
    skill = pytester.path / "demo/SKILL.md"
    skill.write_text(
        "".join(line for line in skill.read_text().splitlines(True) if "**Missing index**" not in line)
    )
    assert pytester.runpytest_subprocess("cases/").ret == 1
    red = {
        case: outcome
        for case, outcome in outcomes(pytester.path).items()
        if outcome not in ("passed", "known")
    }
    assert red == {"O11Y-2328599": "failed", "O11Y-2328599-ws2": "failed"}


def test_a_dropped_source_and_changed_telemetry_are_named(pytester):
    copy_example(pytester.path)
    skill, rule = pytester.path / "demo/SKILL.md", "- Always read `metrics`.\n"
    approved = skill.read_text()
    skill.write_text(approved.replace(rule, ""))
    assert "calls: metrics" not in (pytester.path / "cases/TCOC-5140/expected.md").read_text()
    pytester.runpytest_subprocess("cases/", "-k", "TCOC-5140").stdout.fnmatch_lines(
        ["path:  dropped metrics *", "skill: demo/SKILL.md changed since approval"], consecutive=True
    )
    skill.write_text(approved)
    telemetry = pytester.path / "demo/telemetry/10842.json"
    telemetry.write_text(telemetry.read_text().replace("ScaleResourcePool", "ListClusters"))
    pytester.runpytest_subprocess("cases/", "-k", "TCOC-5140").stdout.fnmatch_lines(
        ["path:  the same call gave another result: activity_hub *", "skill: the skill has not changed *"]
    )
