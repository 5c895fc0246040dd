"""Which times are worth a reader's attention."""

from pytest_replayer.reports.spending import against_usual, changes_in_words
from pytest_replayer.results.records import Spending


def test_times_under_a_second_are_left_out():
    assert changes_in_words([("calls", 4, 8), ("seconds", 0.3, 0.4)]) == "tool calls from 4 to 8 (+100%)"
    assert changes_in_words([("seconds", 0.01, 30)]) == "time from 0.0 s to 30.0 s"
    assert changes_in_words([("seconds", 2, 0.5)]) == "time from 2.0 s to 0.5 s (-75%)"
    assert against_usual(Spending(seconds=0.1), Spending(seconds=0.01)) == ""
    assert against_usual(Spending(seconds=0.1), Spending(seconds=9)) == "time 0.1 s (usually 9.0 s)"
