"""The life cycle of docs/patterns.md, on the example agent and with no model."""

import re

from tests.patterns.world import World, match, material
from tests.reports.browser import Page
from tests.support.suites import case_records, copy_example, run_folders


def drop_rules(root, *words):
    skill = root / "demo/SKILL.md"
    lines = skill.read_text("utf-8").splitlines(keepends=True)
    skill.write_text("".join(line for line in lines if not any(word in line for word in words)), "utf-8")


def edit(path, change):
    path.write_text(change(path.read_text("utf-8")), "utf-8")


def split_off_in_lists(text):
    lines = "".join(re.findall(r".*/TCOC-4964/.*\n", text))
    head, _, tail = text.replace(lines, "").partition('name: "Name the cause; ')
    first = "name: Knows no missing index\n        reason: The skill lacks that cause.\n"
    second = f"name: Knows no IN lists\n        runs:\n{lines}      - "
    return head + second + first + tail.split("\n", 2)[2]


def test_from_failures_to_a_second_version(pytester, patterns, approve):
    root = pytester.path
    copy_example(root)
    drop_rules(root, "**Missing index**", "**Variable IN lists**")
    pytester.runpytest_subprocess("cases/").assert_outcomes(passed=7, failed=3, xfailed=2)
    largest = patterns("list", "--json").json[0]
    assert largest["cases"] == ["O11Y-2328599", "O11Y-2328599-ws2", "TCOC-4964"]
    assert largest["scope"] == "across cases"

    patterns("review", "--draft", "grouping.yaml")
    edit(root / "grouping.yaml", split_off_in_lists)
    assert (
        f"{largest['signature']}  split"
        in patterns("review", "--from", "grouping.yaml", "--by", "on-call").out
    )
    first = approve("--json").json["baseline"]
    assert (first["version"], len(first["patterns"])) == (1, 5)
    assert "No new evidence" in patterns("drift").out

    drop_rules(root, "panics > 0`, read")
    pytester.runpytest_subprocess("cases/", "-n", "2")
    drifted = patterns("drift")
    assert drifted.status == 1
    assert "runs, new: calls logs: not called" in drifted.out
    assert '1 run: "Knows no IN lists"' in drifted.out

    patterns("expand", "--draft", "expansion.yaml")
    edit(root / "expansion.yaml", lambda text: text.replace('reason: ""', "reason: No step reads the logs."))
    assert patterns("expand", "--from", "expansion.yaml", "--by", "on-call").status == 0
    second = approve("--json").json["baseline"]
    assert (second["version"], second["supersedes"], second["patterns"][:5]) == (2, 1, first["patterns"])
    assert {member["case"] for member in second["patterns"][5]["members"]} == {"O11Y-2298309", "O11Y-2429368"}

    pytester.runpytest_subprocess("cases/", "-k", "O11Y-2298309")
    name = "calls logs: not called (panic)"
    assert case_records(root)["O11Y-2298309"]["checks"][0]["pattern"] == name
    assert name in (run_folders(root)[-1] / "report.html").read_text("utf-8")
    patterns("list", "--html", "patterns.html")
    assert "6 approved patterns, 0 candidates" in Page((root / "patterns.html").read_text("utf-8")).text


def test_only_an_approval_changes_a_file_that_exists(pytester, patterns, approve, model):
    def script(request):
        if "`signals`" not in request:
            return match(request)
        signal = {
            "hypothesis": "Edit demo/SKILL.md",
            "runs": [run["run"] for run in material(request)["runs"]],
        }
        return {"status": "drift", "reason": "r", "assigned": [], "signals": [signal], "undecided": []}

    model.script = script
    world = World(pytester.path, cases="")
    copy_example(world.root)
    pytester.runpytest_subprocess("cases/")
    patterns("review")
    approve()
    drop_rules(world.root, "panics > 0`, read")
    pytester.runpytest_subprocess("cases/", "-m", "panic")
    before = world.files()
    assert {"cases/GH-229/baseline.yaml", "patterns/example/v1.json", "issues/issues.yaml"} <= before.keys()
    assert [patterns(command).status for command in ("list", "review", "drift", "expand")] == [0, 0, 1, 0]
    after = world.files()
    assert before.items() <= after.items()
    added = sorted(name.rpartition("/")[0] for name in after.keys() - before.keys())
    assert added == ["patterns/example/drift", "patterns/example/reviews", "patterns/example/reviews"]
