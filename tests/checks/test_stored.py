"""A miss keeps its check in parts, unless that would store a secret."""

import pytest

from pytest_replayer.base.validation import read_record
from pytest_replayer.checks.calls import Calls
from pytest_replayer.results.records import Trial
from tests.support.stand_ins import call
from tests.support.suites import run_folders, write_case


def missed(pytester, agent, line, *arguments):
    agent(lambda said: [call("metrics"), "OOM"])
    write_case(pytester.path, "A", f"- [ ] Looks\n  - {line}")
    pytester.runpytest(*arguments).assert_outcomes(failed=1)
    return run_folders(pytester.path)[-1] / "A" / "trial-1.json"


def test_a_stored_call_is_not_parsed_again(pytester, agent, mode):
    path = missed(pytester, agent, 'calls: `slow logs` with {"id": 7} before metrics', *mode)
    miss = read_record(path, Trial).checks[0].first_miss
    miss.check = "for people"
    check = miss.as_check()
    assert isinstance(check, Calls)
    assert (check.tool, check.arguments, check.before) == ("slow logs", {"id": 7}, "metrics")


@pytest.mark.parametrize("arguments", ["-p12345678", '{"token": 12345678}', r'{"a": "12345678\ud800"}'])
def test_its_parts_hold_nothing_that_a_mask_would_change(pytester, agent, arguments):
    path = missed(pytester, agent, f"calls: mysql with {arguments}")
    miss = read_record(path, Trial).checks[0].first_miss
    assert (miss.parts, miss.as_check().tool) == (None, "mysql")
