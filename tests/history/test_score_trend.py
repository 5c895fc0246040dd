"""The trend of the five scores, in which only like is held against like."""

import pytest

from tests.support.browser import PHONE
from tests.support.example_history import assert_readable
from tests.support.scored_runs import ScoredSuite, marks, reads

BOTH = {"A": reads("logs", "metrics"), "B": reads("logs")}


@pytest.fixture
def team(pytester):
    return ScoredSuite(pytester.path, "AB")


@pytest.fixture
def scored(team, replayer, judge):
    """Plays a run, and has the model give it that score throughout."""
    model = judge(None)

    def play(score, transcripts=BOTH, *arguments, **options):
        model.script = marks(score)
        run = team.play(transcripts, **options)
        assert replayer("score", *arguments).status == 0
        return run

    return play


def trend(replayer, *arguments):
    (agent,) = replayer("history", *arguments, "--json").json["agents"]
    return [(p["number"], p["compared_with"], p["scores"][0]["change"], p["unlike"]) for p in agent["scores"]]


def test_a_run_is_held_against_the_latest_one_like_it(team, scored, replayer):
    scored(2)
    scored(5, {"A": BOTH["A"]})  # as under `pytest -k`
    scored(5, BOTH, "--judge", "openai:other")
    team.play(BOTH)
    scored(3)
    scored(3, run_fields={"max_follow_ups": 0})
    team.case("B", cause="The disks were full.")
    scored(4)
    assert trend(replayer) == [
        (1, None, None, ""),
        (2, None, None, "other cases"),
        (3, None, None, "another model or prompt"),
        (5, 1, 1, ""),
        (6, None, None, "another limit of follow-ups"),
        (7, None, None, "an edited case"),
    ]
    row = "5 openai:scripted 2 3.0 (+1.0) 3.0 (+0.0) 3.0 (+1.0) 3.0 (+1.0) 5.0 (+0.0) 3.4 #1"
    assert row.split() in map(str.split, replayer("history").out.splitlines())
    assert [point[:3] for point in trend(replayer, "A")][:4] == [
        (1, None, None),
        (2, 1, 3),
        (3, None, None),
        (5, 2, -2),
    ]


def test_a_case_that_lacks_a_score_does_not_move_its_trend(team, replayer, judge):
    judge(lambda text: marks(5 if "<tool_call>metrics" in text else 1)(text))
    for second in (BOTH["B"], reads("logs", answer="Nothing that the model quotes.")):
        team.play(BOTH | {"B": second})
        replayer("score")
    assert trend(replayer)[1] == (2, 1, 0, "")
    assert "5.0* (+0.0)" in replayer("history").out


def test_a_picked_trial_does_not_speak_for_its_case(team, replayer):
    run = team.play({"A": BOTH["A"]}, trials=2)
    assert (replayer("score", run.trial_path("A", 2)).status, trend(replayer)) == (0, [])
    assert (replayer("score").status, trend(replayer)) == (0, [(1, None, None, "")])


def test_a_models_scores_take_the_place_of_codes_alone(team, replayer, judge):
    team.play(BOTH)
    replayer("score")
    judge(marks(3))
    replayer("score")
    (agent,) = replayer("history", "--json").json["agents"]
    assert [(point["model"], point["mean"]) for point in agent["scores"]] == [("openai:scripted", 3.4)]


def test_damaged_scores_are_named_and_their_run_still_counts(scored, replayer):
    run = scored(2)
    (run.folder / "scores.json").write_text('{"format": 2}')
    ran = replayer("history")
    assert (ran.status, ": 1 run" in ran.out, f"Left out the scores of {run.id}" in ran.out) == (
        0,
        True,
        True,
    )


def test_the_page_joins_only_runs_that_are_compared(scored, replayer, browser, pytester):
    scored(2)
    scored(5, {"A": BOTH["A"]}, "--judge", "openai:<b>x</b>")
    scored(3)
    replayer("history", "--html", "history.html")
    browser.open(pytester.path / "history.html", PHONE)
    counts = "[...document.querySelectorAll('.score-plots svg')].map((plot) => %s)"
    assert browser.run(counts % "plot.querySelectorAll('circle').length") == [3] * 5
    assert browser.run(counts % "plot.querySelectorAll('.compared').length") == [1] * 5
    assert "openai:<b>x</b>" in browser.text(".scores")
    assert_readable(browser)
