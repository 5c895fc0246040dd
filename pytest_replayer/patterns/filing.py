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
    """The earliest miss that made the case red; else the earliest below its record; else the earliest.

    A miss that the case has in its green runs too would hide what is new. An unfinished run has no `case`.
    """
    unusual = {check.key for check in case.checks if is_suspect(check) or is_cleared(check)} if case else ()
    below_record = [each for each in found if each.failure.key in unusual]
    return (made_red(found, case) or below_record or found)[0]
