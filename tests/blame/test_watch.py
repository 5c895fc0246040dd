"""What a trial shows of a checkbox."""

import pytest

from pytest_replayer.blame.watch import Watch, passed
from pytest_replayer.results.records import CheckResult, TrialHead, Unrecorded


@pytest.mark.parametrize(
    ("check", "trial", "due"),
    [
        ({"status": "met", "round": 1}, {}, True),
        ({"status": "met", "round": 2}, {}, False),
        ({"status": "unknown"}, {}, None),
        ({"status": "not_met"}, {"error": "503"}, None),
        ({"status": "met", "round": 0}, {"error": "503"}, None),
        ({"status": "not_met", "forbidden": True}, {"error": "503"}, False),
        ({"status": "not_met"}, {"unrecorded": [Unrecorded("logs", 1)]}, None),
        ({"status": "not_met"}, {"unrecorded": [Unrecorded("logs", 2)]}, False),
    ],
)
def test_only_a_decided_checkbox_passes_or_misses(check, trial, due):
    played = TrialHead(case="A", checks=[CheckResult(key="k", text="", **check)], **trial)
    assert passed(played, [Watch("k", "", follow_ups=1)]) is due
