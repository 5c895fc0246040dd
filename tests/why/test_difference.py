"""A failing trial against good ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.reports.why import path_words
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from pytest_replayer.why.calls import calls_of
from pytest_replayer.why.difference import MAX_ROWS, path_difference
from pytest_replayer.why.reference import typical_path, with_good_trials
from pytest_replayer.why.reference_text import MAX_STEPS, path_text, read_path

FOLLOW_UP = "follow-up"


def call(tool, result="fine", **arguments):
    return ToolCall(tool, arguments, result, failed=result == "down")


def trial(*steps):
    messages, follow_ups = [], 0
    for step in steps:
        follow_ups += step is FOLLOW_UP
        asked = Message("user", "Look again.", follow_up=follow_ups)
        messages.append(asked if step is FOLLOW_UP else Message("assistant", calls=[step]))
    return calls_of(Transcript(messages))


def difference(good, *failing, last_round=0):
    """Through the baseline's text, as in a run."""
    path = read_path(path_text(typical_path([trial(*steps) for steps in good], 1_000)))
    return path_difference(path, [trial(*steps) for steps in failing], last_round, "run")


def words(good, *failing, **options):
    return path_words(difference(good, *failing, **options)).rsplit(" (", 1)[0]


METRICS, LOGS, PLAN = call("metrics", hours=1), call("logs", pod="a"), call("plan")
NOTHING = "no call or result sets it apart from 2 good trials"


@pytest.mark.parametrize(
    ("failing", "said"),
    [
        ([METRICS, LOGS], NOTHING),
        ([LOGS, METRICS, METRICS], NOTHING),
        ([METRICS], 'dropped logs {"pod": "a"}'),
        ([], 'dropped metrics {"hours": 1} and logs'),
        ([METRICS, FOLLOW_UP, LOGS, PLAN], 'dropped logs {"pod": "a"} until follow-up 1'),
        ([METRICS, PLAN, LOGS], "added plan"),
        ([METRICS, LOGS, call("logs", pod="b")], 'added logs {"pod": "b"}'),
        ([call("metrics", hours=24), LOGS], "other arguments to metrics (hours: 1 → 24)"),
        ([call("metrics", hours=1, 区域="华东"), LOGS], 'other arguments to metrics (区域: none → "华东")'),
        ([call("metrics", "high", hours=1), LOGS], 'the same call gave another result: metrics {"hours": 1}'),
        (
            [call("metrics", "down", hours=1)],
            'the same call gave another result: metrics {"hours": 1} (the call failed); '
            'dropped logs {"pod": "a"}',
        ),
        ([call("metrics", "down", hours=1), METRICS, LOGS], NOTHING),
    ],
)
def test_against_steady_trials(failing, said):
    assert words([[METRICS, LOGS]] * 2, failing) == said


def shell(command, about):
    return call("Bash", command, command=command, description=about)


@pytest.mark.parametrize(
    ("good", "failing", "said"),
    [
        ([[METRICS, LOGS], [METRICS]], [METRICS], NOTHING),
        ([[METRICS], [METRICS, LOGS]], [METRICS, call("logs", "other", pod="b")], NOTHING),
        ([[LOGS], [call("logs", pod="b")]], [call("logs", pod="c")], NOTHING),
        ([[LOGS], [call("logs", pod="b")]], [], "dropped logs"),
        ([[call("now", "09:00")], [call("now", "09:01")]], [call("now", "09:02")], NOTHING),
        (
            [[call("now", "09:00")], [call("now", "09:01")]],
            [call("now", "down")],
            "the same call gave another result: now (the call failed)",
        ),
        ([[call("now", "down")], [call("now", "09:01")]], [call("now", "down")], NOTHING),
        (
            [[call("logs", pod="a", query="x")], [call("logs", pod="a", query="y")]],
            [call("logs", pod="b", query="z")],
            'other arguments to logs (pod: "a" → "b")',
        ),
        (
            [[shell("ls", "List"), shell("top", "Load")], [shell("top", "See load"), shell("ls", "Files")]],
            [shell("ls", "Look")],
            'dropped Bash {"command": "top"}',
        ),
    ],
)
def test_what_comes_and_goes_among_good_trials_is_not_blamed(good, failing, said):
    assert words(good, failing) == said


def test_what_few_failing_trials_did_is_not_blamed():
    assert words([[METRICS, LOGS]], [METRICS, PLAN], [METRICS], [METRICS]) == 'dropped logs {"pod": "a"}'


def test_the_help_that_good_trials_had_is_allowed():
    good = [[METRICS, FOLLOW_UP, LOGS]] * 2
    assert words(good, [METRICS]) == words(good, [METRICS, LOGS], last_round=1) == NOTHING
    assert words(good, [METRICS, FOLLOW_UP], last_round=1) == 'dropped logs {"pod": "a"}'


def test_long_values_are_told_apart_by_their_ends():
    good, failing = (call("sql", query="SELECT a, " * 50 + table) for table in ("users", "orders"))
    assert words([[good]], [failing]) == "other arguments to sql (query)"


def test_a_long_sentence_gives_up_arguments_before_tools():
    good = [call(tool, query="x" * 70) for tool in "abcde"]
    assert words([good], [call("f", query="y" * 70)]).startswith('dropped a {"query": "xxx')
    assert words([good], [call("f", query="y" * 70)]).endswith(", b, c and 2 more; added f")


def test_a_long_path_keeps_the_rows_where_it_parts():
    steps = [call("logs", page=n) for n in range(300)]
    found = difference([steps], [*steps[:100], *steps[150:], PLAN])
    assert (found.parts_at, found.changes, len(found.rows)) == (101, 51, MAX_ROWS)
    assert [(row.step, row.call, row.hidden_before) for row in found.rows[:3]] == [
        (99, 99, 98),
        (100, 100, 0),
        (101, 0, 0),
    ]
    assert len(found.rows) + sum(row.hidden_before for row in found.rows) + found.hidden_after == 301
    assert path_words(found).startswith('dropped logs {"page": 100}; added plan (51 changes from call 101,')


def test_the_path_is_that_of_the_typical_trial_and_is_bounded():
    usual = call("logs", a=1, b="x > y | made in 1"), PLAN
    path = typical_path(
        [trial(METRICS), trial(*usual), trial(call("logs", b="x > y | made in 1", a=1), PLAN)], MAX_STEPS
    )
    assert [(step.tool, step.made) for step in path.steps] == [("logs", 2), ("plan", 2)]
    token = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"
    steps = [ToolCall("a tool\n" * 50, f"{'x ' * 40}{token}\x1b\n" * 5)] * 150
    long = typical_path([trial(*steps, PLAN)], MAX_STEPS)
    assert (len(long.steps), long.other_tools, read_path(path_text(long))) == (MAX_STEPS, ("plan",), long)
    assert len(path_text(long)) < 200 * MAX_STEPS
    assert "a1B2" not in path_text(long)


VALUES = st.recursive(
    st.none() | st.integers(0, 2) | st.floats() | st.text(max_size=4), lambda v: st.lists(v, max_size=2)
)
ARGUMENTS = st.dictionaries(st.sampled_from(["a", "b", "", '"\u2028']), VALUES, max_size=3) | VALUES
CALLS = st.builds(
    ToolCall,
    st.sampled_from(["a", "b", "follow-up", "good trials: 1", ""]),
    ARGUMENTS,
    st.sampled_from([None, "x", "y"]),
    st.booleans(),
)
TRIALS = st.lists(CALLS | st.just(FOLLOW_UP), max_size=5).map(lambda steps: trial(*steps))


@given(st.lists(TRIALS, min_size=1, max_size=3), st.lists(TRIALS, max_size=2), TRIALS)
def test_no_good_trial_differs_from_its_own_path(first, later, other):
    path = typical_path(first, most_steps=4)
    assert read_path(path_text(path)) == path
    path = with_good_trials(path, later)
    assert [path_difference(path, [calls], 5, "run").changes for calls in first + later] == [
        0
    ] * path.good_trials
    found = path_difference(path, [other], 5, "run")
    if found.changes:
        assert [row.call for row in found.rows if row.call] == list(range(1, len(other) + 1))
        assert sorted(row.step for row in found.rows if row.step) == list(range(1, len(path.steps) + 1))


LS, TOP = shell("ls", "List"), shell("top", "Load")


@pytest.mark.parametrize(
    ("good", "failing", "said"),
    [
        (  # the call goes to the step that it resembles, not to the first
            [[TOP, LS]],
            [shell("ls", "Look")],
            'dropped Bash {"command": "top", "description": "Load"}; '
            'other arguments to Bash (description: "List" → "Look")',
        ),
        (  # a command that one good trial spared does not come to stand for any command
            [[TOP, LS], [TOP, LS], [shell("ls", "Look")]],
            [LS, call("Bash", command="reboot")],
            'added Bash {"command": "reboot"}',
        ),
        (  # one that they word differently does, but leaves the others their own
            [[shell("df -h", "Disk"), TOP], [shell("df -k", "Space"), TOP]],
            [shell("top", "See load"), shell("df", "Free")],
            'other arguments to Bash (description: "Load" → "See load")',
        ),
        ([[TOP, LS], [TOP, LS], [TOP], [LS]], [], "dropped Bash"),
        (
            [[call("sql", query="a")], [call("sql", query="b")]],
            [call("sql", "down", query="SELEC")],
            'a similar call gave another result: sql {"query": "SELEC"} (the call failed)',
        ),
        (
            [[call("Bash", command="kubectl logs tikv-0 --namespace prod --since=24h")]],
            [call("Bash", command="kubectl logs tikv-0 --namespace prod --since=5m")],
            'other arguments to Bash (command: …24h" → …5m")',
        ),
        ([[call("now", None)]] * 2, [call("now")], NOTHING),
    ],
)
def test_with_one_tool_for_everything(good, failing, said):
    assert words(good, failing) == said


def test_finding_nothing_says_where_a_change_could_hide():
    good = [[METRICS, shell(f"df -{n}", "Disk"), call("now", f"09:0{n}")] for n in range(2)]
    found = difference(good, [METRICS, shell("reboot", "Mend"), call("now", "never"), PLAN], *good)
    assert path_words(found) == f"{NOTHING} (but trials vary in Bash, now and plan, which may hide a change)"
    assert path_words(difference([[METRICS]] * 2, [METRICS])) == NOTHING


def test_a_value_is_not_shown_beside_its_mask():
    good, failing = (call("login", who=who) for who in ("Xk29qLm7Rw4z", "[REDACTED]"))
    assert words([[good]], [failing]) == "other arguments to login (who)"


def test_a_value_is_not_cut_within_a_word():
    (cut,) = trial(call("sql", query="x " * 41 + "cust-12345678 and more"))
    assert "x x … #" in cut.arguments["query"]


def test_beside_one_good_trial_the_failing_ones_show_what_varies():
    good, *failing = (
        [shell("ls", f"List {n}"), call("now", f"09:0{n}"), shell(f"df {n}", f"Disk {n}")] for n in range(4)
    )
    assert words([[TOP, *good]], *failing) == (
        'dropped Bash {"command": "top", "description": "Load"}; '
        'other arguments to Bash (command: "df 0" → "df 1", description: "Disk 0" → "Disk 1")'
    )


def test_a_dropped_call_is_the_last_to_lose_its_arguments():
    good = [shell("ls", "List all the files there"), shell("journalctl -u tikv", "Read the logs")]
    assert words([good], [shell("ls", "Show every file there")]) == (
        "other arguments to Bash; "
        'dropped Bash {"command": "journalctl -u tikv", "description": "Read the logs"}'
    )


def test_a_later_good_trial_masks_what_it_knows_for_a_secret():
    path = typical_path([trial(call("login", who="Xk29qLm7Rw4z"))], MAX_STEPS)
    assert "Xk29" not in path_text(with_good_trials(path, [trial(call("login", who="[REDACTED]"))]))


@pytest.mark.parametrize("tail", ["token=expired", '{"password": "Xk29qLm7Rw4z"}', "api_key=${KEY}"])
def test_reading_a_path_does_not_change_what_was_cut(tail):
    cut = [call("sh", command=f"{'x' * size} {tail}{' and so on' * 9}") for size in range(60, 95)]
    path = typical_path([trial(call("sh", command=f"cd\n{tail}"), *cut)], MAX_STEPS)
    assert read_path(path_text(path)) == path
