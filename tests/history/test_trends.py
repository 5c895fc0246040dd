import pytest

from pytest_replayer.results.records import AgentInfo
from tests.reports.browser import Page
from tests.reports.records import HOSTILE, box, broken, case, run_id, store, summary_of


@pytest.fixture
def add(pytester):
    """Stores the next run."""
    runs = []

    def run(*cases, **fields):
        runs.append(store(pytester.path, summary_of(*cases, number=len(runs), **fields)))
        return runs[-1]

    return run


@pytest.fixture
def week(add):
    for shaky, lasting in [(0, 0), (None, 0), (0, 0), (1, None)]:
        add(case("A", box("Shaky", shaky), box("Steady")), case("B", box("Broke for good", lasting)))
    add(broken("A", "503", box("Shaky", None)), case("B", box("Broke for good", None)))


def test_runs_trends_and_the_flakiest(replayer, week):
    [agent] = replayer("history", "--json").json["agents"]
    assert [run["ok"] for run in agent["runs"]] == [True, False, True, False, False]
    assert (agent["runs"][3]["met"], agent["runs"][3]["unaided"]) == (0.6667, 0.3333)
    assert [(c["text"], c["flips"], c["met"], c["trials"]) for c in agent["flakiest"]] == [("Shaky", 3, 3, 4)]
    rows = [line.split() for line in replayer("history").out.splitlines()]
    assert rows.index(["B", "3/5", "...FF"]) < rows.index(["A", "3/4", ".F..E"])


def test_one_case_shows_each_checkbox(replayer, week):
    out = replayer("history", "A").out
    assert ["3/4", "2/4", ".F.1_", "Shaky"] in [line.split() for line in out.splitlines()]
    assert "Broke for good" not in out
    ran = replayer("history", "AA")
    assert (ran.status, "Did you mean `A`?" in ran.err) == (2, True)


def test_agents_are_never_mixed(replayer, add):
    for name, met_in in [("dev", 0), ("prod", None)] * 2:
        add(case("A", box("X", met_in)), agent=AgentInfo(name=name))
    agents = replayer("history", "--json").json["agents"]
    assert {a["agent"]: [run["met"] for run in a["runs"]] for a in agents} == {"dev": [1, 1], "prod": [0, 0]}
    assert not any(agent["flakiest"] for agent in agents)


def test_a_change_of_skill_is_not_flakiness(replayer, add):
    for number, met_in in enumerate([0, None, 0]):
        add(case("A", box("X", met_in)), agent=AgentInfo(name="dev", skill_hash=str(number)))
    assert replayer("history", "--json").json["agents"][0]["flakiest"] == []


@pytest.mark.parametrize(
    ("agent", "flaky"),
    [
        (lambda n: {"revision": f"commit{n}"}, False),
        (lambda n: {"revision": "commit+changes", "uncommitted_hash": f"edit{n}"}, False),
        (lambda n: {"revision": "commit+changes"}, False),
        (lambda n: {"revision": "commit", "skill_hash": "skill", "profile_hash": f"model{n}"}, False),
        (lambda n: {"revision": "commit"}, True),
        (lambda n: {"revision": "commit+changes", "uncommitted_hash": "edit"}, True),
        (lambda n: {"revision": f"commit{n}", "skill_hash": "skill"}, True),
    ],
)
def test_only_what_changes_under_one_agent_is_flaky(replayer, add, agent, flaky):
    for number, met_in in enumerate([0, None, 0]):
        add(case("A", box("X", met_in)), agent=AgentInfo(name="dev", **agent(number)))
    assert bool(replayer("history", "--json").json["agents"][0]["flakiest"]) == flaky
    assert ("Flakiest" in replayer("history").out) == flaky


def test_trials_of_one_run_had_one_agent(replayer, add):
    add(case("A", box("X", rounds=[0, None, 0])), agent=AgentInfo(name="dev"))
    assert [check["flips"] for check in replayer("history", "--json").json["agents"][0]["flakiest"]] == [2]


def test_each_mark_stands_under_the_number_of_a_listed_run(replayer, add):
    for number in range(1, 24):
        add(case("A", box("X", None if number == 9 else 0)))
    lines = replayer("history").out.splitlines()
    ruler, marks = (next(line for line in lines if line.startswith(start)) for start in ("case ", "A "))
    assert (ruler.split()[-1], ruler[marks.index("F")]) == ("4----9----14---19", "9")
    listed = [line.split()[:2] for line in lines if "-abcd" in line]
    assert listed == [[str(number), run_id(number - 1)] for number in range(4, 24)]


def test_no_conversation_counts_twice(replayer, add):
    a, b = case("A", box("X")), case("B", box("X"))
    merged = add(a, b, kind="merge", sources=[add(a).id, add(b).id])
    add(a, b, kind="regrade", sources=[merged.id])
    assert [run["run"] for run in replayer("history", "--json").json["agents"][0]["runs"]] == [merged.id]


def test_unfinished_and_damaged_runs_are_mentioned(replayer, add):
    add(case("A", box("X"))).summary_path.unlink()
    add(case("A", box("X"))).summary_path.write_text("[")
    add(case("A", box("X")))
    ran = replayer("history")
    assert (ran.status, "Agent dev: 1 run" in ran.out) == (0, True)
    assert f"Left out {run_id(0)}: it did not finish" in ran.out
    assert "damaged" in ran.out


def test_the_page_plots_every_measured_run(pytester, replayer, week, add):
    add(broken(HOSTILE[9:37], "503"), broken("B", "503"))
    assert replayer("history", "--html", "out/trend.html").status == 0
    page = Page((pytester.path / "out/trend.html").read_text())
    met, unaided = ([float(p.split(",")[1]) for p in line["points"].split()] for line in page.all("polyline"))
    assert met[0] == met[2] == 0 < met[1] == met[3] < unaided[3]
    assert (len(met), len(page.all("g")), page.all("img")) == (5, 6, [])


def test_without_runs_it_says_what_to_do(replayer):
    ran = replayer("history", "--html", "trend.html")
    assert (ran.status, "pytest cases/" in ran.out) == (0, True)
