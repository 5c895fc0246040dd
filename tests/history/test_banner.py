"""What history says first, above all after a run of only some cases."""

import pytest

from pytest_replayer.results.records import AgentInfo, GateResult
from tests.reports.records import box, broken, case, store, summary_of
from tests.support.repositories import commit_all
from tests.support.suites import write_case


def cases_of(letters):
    """A capital passed, and a small letter failed."""
    return [case(letter.upper(), box("X", 0 if letter.isupper() else None)) for letter in letters]


@pytest.fixture
def after(pytester, replayer):
    """The agent's history after these runs. Each is its cases' letters, or those with its other fields."""

    def history(*runs, **shared):
        for number, run in enumerate(runs):
            letters, fields = (run, {}) if isinstance(run, str) else run
            store(pytester.path, summary_of(*cases_of(letters), number=number, **shared | fields))
        return replayer("history", "--json").json["agents"][0]

    return history


SLIPPED = {"ok": False, "gate": GateResult(slipped="It slipped.")}
EDITED = {"agent": AgentInfo(name="dev", skill_hash="edited")}


@pytest.mark.parametrize("recorded", [{"suite_size": 3}, {}], ids=["size recorded", "earlier release"])
@pytest.mark.parametrize(
    ("runs", "tone", "headline"),
    [
        (["abC", "ABC"], "passed", "The latest run is green"),
        (["abC", "C"], "failed", "2 cases were red when they last ran"),
        (["abC", "A"], "failed", "1 case was red when it last ran"),
        (["ABC", "a", "B"], "failed", "1 case was red when it last ran"),
        (["abC", "A", "B"], "known", "No case is red now, but the latest run of the whole suite was"),
        (["ABC", "A"], "passed", "The latest run of the whole suite is green"),
        (["ABC", ("A", EDITED)], "known", "The latest run of the whole suite is green"),
        ([("ABC", SLIPPED), "A"], "failed", "The latest run of the whole suite is red"),
        (["ABC", ("A", SLIPPED)], "failed", "The latest run is red"),
        ([("aC", {"shard": "1/2"}), ("B", {"shard": "2/2"})], "failed", "1 case was red when it last ran"),
        ([("AC", {"shard": "1/2"})], "known", "No run has had the whole suite"),
        (["ABC", ("", {"shard": "4/4"})], "passed", "The latest run of the whole suite is green"),
    ],
)
def test_a_part_never_speaks_for_the_suite(after, replayer, runs, tone, headline, recorded):
    banner = after(*runs, **recorded)["banner"]
    assert (banner["tone"], banner["headline"]) == (tone, headline)
    assert replayer("history", "--html", "h.html").out.splitlines()[1].startswith(headline)


def test_errors_alone_are_not_called_red(pytester, replayer):
    def headline(number, *cases, **fields):
        store(pytester.path, summary_of(*cases, number=number, suite_size=2, **fields))
        return replayer("history", "--html", "h.html").out.splitlines()[1]

    down = [broken(name, "the agent is down") for name in "AB"]
    assert headline(0, *down).startswith("The latest run is not green")
    assert "not green since" in (pytester.path / "h.html").read_text("utf-8")
    assert headline(1, down[0]).startswith("2 cases were not green when they last ran")
    assert headline(2, *down, **SLIPPED).startswith("The latest run is red")


def test_its_figures_are_those_of_whole_runs(after):
    agent = after("ABCD", "aBCD", "B", suite_size=4)
    assert [run["partial"] for run in agent["runs"]] == [False, False, True]
    assert agent["banner"]["lines"] == [
        "The latest run, #3, had only 1 of 4 cases: 1 passed.",
        "The latest run of the whole suite, #2, is red. It met 75% of its measured checkboxes, 75% unaided.",
        "Green: 1 of 2 runs of the whole suite.",
    ]


def test_a_suite_may_grow_and_shrink(pytester, after):
    for name in "AC":
        write_case(pytester.path, name, "- [ ] X\n  - says: x\n")
    agent = after("A", "AbC", "AC")
    assert [run["partial"] for run in agent["runs"]] == [False] * 3
    assert (agent["banner"]["tone"], agent["banner"]["red_cases"]) == ("passed", [])
    assert [(each["id"], each["removed"]) for each in agent["cases"]][-1] == ("B", True)


def test_one_case_is_told_by_its_own_outcome(pytester, replayer):
    for number, latest in enumerate([case("A", box("X")), broken("A", "503"), case("A", outcome="skipped")]):
        store(pytester.path, summary_of(latest, *cases_of("b"), number=number))
    assert replayer("history", "A").out.splitlines()[1:3] == [
        "A was skipped in its latest run, #3.",
        "It passed in 1 of 1 run that measured it.",
    ]
    (skipped,) = (line for line in replayer("history", "A").out.splitlines() if line.startswith("3 "))
    assert " not green " in skipped


def test_real_runs_of_an_agent_without_skill_paths(pytester, replayer):
    def run(answer, *selection):
        pytester.makepyfile(bot=f"def ask(messages):\n    return {answer!r}\n")
        commit_all(pytester.path)
        pytester.runpytest("cases", "--replayer-agent=python:bot:ask", *selection)
        return replayer("history", "--json").json["agents"][0]

    pytester.makefile("", **{".gitignore": "__pycache__\nresults\n.*_cache\n"})
    for name, cause in ("A", "disk"), ("B", "load"):
        write_case(pytester.path, name, f"- [ ] Name the cause\n  - says: {cause}\n")
    assert run("The disk.", "-k", "A")["banner"]["headline"] == "No run has had the whole suite"
    assert run("It is load.")["banner"]["red_cases"] == ["A"]
    mended = run("The disk is under load.")
    assert (mended["banner"]["headline"], mended["flakiest"]) == ("The latest run is green", [])
    assert [point["changed"] for point in mended["runs"]] == ["", "the checkout", "the checkout"]
