"""Which of a trial's misses it is filed under."""

from pytest_replayer.gate.comparing import is_cleared, is_suspect
from pytest_replayer.gate.outcomes import at_fault
from pytest_replayer.patterns.signature import Deviation
from pytest_replayer.results.records import CaseResult


def made_red(found: list[Deviation], case: CaseResult | None) -> list[Deviation]:
    """Those of a trial's misses for which its case failed."""
    checks = {check.key: check for check in case.checks if at_fault(case, check)} if case else {}
    # Without a record a mended miss fails nothing, so another trial is to blame for that checkbox.
    return [
        each
        for each in found
        if (check := checks.get(each.failure.key)) and (check.change or not each.failure.mended)
    ]


def leading(found: list[Deviation], case: CaseResult | None) -> Deviation:
    """The earliest miss that is worse than the case's record. One of its green runs would hide what is new.

    A miss that was left unconfirmed may be the cause of the one that made the case red, and so ranks with it.
    One that fresh trials cleared ranks below them. An unfinished run has no `case`.
    """
    checks = case.checks if case else []
    worse = {each.failure.key for each in made_red(found, case)} | {c.key for c in checks if is_suspect(c)}
    cleared = {check.key for check in checks if is_cleared(check)}
    return min(found, key=lambda each: (each.failure.key not in worse, each.failure.key not in cleared))
