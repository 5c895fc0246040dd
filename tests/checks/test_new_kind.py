"""A new kind of check is one class, and one line in the registry."""

from unittest.mock import ANY

from pytest_replayer.checks import registry
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.verdict import Verdict
from tests.support.stand_ins import call
from tests.support.suites import case_records, write_case


class AtMost(Check):
    kind = "at most"

    @classmethod
    def read(cls, written, never, line):
        if not written.removesuffix(" calls").isdecimal():
            raise ValueError("write a number of calls.")
        return cls(written, never, line)

    def decide(self, reading):
        made = len(reading.transcript.calls)
        if made <= int(self.value.split()[0]):
            return Verdict("met")
        return Verdict("not_met", reason=f"it made {made} calls", final=True, instead="more calls")


def test_a_registered_kind_is_read_decided_stored_and_grouped(pytester, agent, replayer, monkeypatch):
    monkeypatch.setattr(registry, "BUILT_IN", [*registry.BUILT_IN, f"{__name__}:AtMost"])
    agent(lambda said: [call("logs"), call("metrics"), "OOM"])
    write_case(pytester.path, "A", "- [ ] Is frugal\n  - at most: 2 calls")
    write_case(pytester.path, "B", "- [ ] Is frugal\n  - **At_Most**: 1 calls")
    pytester.runpytest().assert_outcomes(passed=1, failed=1)
    assert case_records(pytester.path)["B"]["checks"][0]["first_miss"] == {
        "check": "at most: 1 calls",
        "reason": "it made 2 calls",
        "instead": "more calls",
        "wrong_arguments": 0,
        "parts": {
            "kind": "at most",
            "never": False,
            "value": "1 calls",
            "line": ANY,
            "tool": "",
            "arguments": None,
            "before": "",
        },
    }
    assert "at most: more calls" in replayer("patterns", "list").out

    write_case(pytester.path, "B", "- [ ] A\n  - at most: few\n  - at mots: 1 calls\n  - at most 3")
    said = replayer("lint").out
    assert "write a number of calls" in said
    assert "Did you mean `at most:`?" in said
    assert "put a colon after `at most`" in said
