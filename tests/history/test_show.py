import pytest

from pytest_replayer.results.records import CheckResult, Trial
from tests.reports.records import HOSTILE, box, case, eventful, run_id, store, summary_of, talk


@pytest.fixture
def run(pytester):
    return store(pytester.path, eventful(), talk(HOSTILE, "start " + "x" * 5_000 + " end"))


def test_it_shows_the_latest_run_that_has_the_case(pytester, replayer, run):
    store(pytester.path, summary_of(case("BAD-1", box("Older")), number=0))
    store(pytester.path, summary_of(case("OTHER", box("Newer")), number=2))
    ran = replayer("show", "BAD-1")
    assert ran.status == 0
    assert ran.out.startswith(f"BAD-1  failed  1/2 checkboxes met, 3 follow-ups\nrun: {run.id}")
    for part in (
        "evidence: said Establish",
        "[ ] Look in Activity Hub",
        '> logs {"node": 1}',
        "Follow-up 1:",
    ):
        assert part in ran.out
    assert "a|b red" in ran.out
    assert "[x] Older" in replayer("show", "BAD-1", "--run", run_id(0)).out


def test_tool_output_is_whole_on_request(replayer, run):
    assert "characters left out" in (short := replayer("show", "BAD-1").out)
    assert "--full" in short
    assert "x" * 5_000 in replayer("show", "BAD-1", "--full").out
    found = replayer("show", "BAD-1", "--json").json
    assert (found["run"], found["case"]["outcome"]) == (run.id, "failed")
    assert len(found["trial"]["transcript"]["messages"][1]["calls"][0]["result"]) > 5_000


def test_another_trial_has_its_own_verdicts(replayer, run):
    met = CheckResult(key="k", text="Look in Activity Hub", status="met", round=0)
    run.save_trial(Trial(case="BAD-1", number=2, checks=[met], transcript=talk("Second time.")))
    out = replayer("show", "BAD-1", "--trial", 2).out
    assert "[x] Look in Activity Hub" in out
    assert "Second time." in out
    ran = replayer("show", "BAD-1", "--trial", 3)
    assert (ran.status, "Stored trials: 1, 2" in ran.err) == (2, True)


def test_an_unfinished_run_shows_what_it_stored(replayer, run):
    run.summary_path.unlink()
    out = replayer("show", "BAD-1").out
    assert "did not finish" in out
    assert "[ ] Look in Activity Hub" in out


def test_a_damaged_trial_leaves_the_rubric(replayer, run):
    run.trial_path("BAD-1", 1).write_text("{")
    out = replayer("show", "BAD-1").out
    assert "damaged" in out
    assert "[ ] Look in Activity Hub" in out


def test_a_case_without_a_trial_shows_its_reason(replayer, run):
    assert replayer("show", "OLD-1").out.startswith("OLD-1  skipped\n    expired")


@pytest.mark.parametrize(
    ("name", "advice"), [("BAD-2", "Did you mean `BAD-1`?"), ("..", "Run it with pytest")]
)
def test_an_unknown_case_is_an_error(replayer, run, name, advice):
    ran = replayer("show", name)
    assert (ran.status, advice in ran.err) == (2, True)
