"""`judge:` and `never judge:`. A round's checks of this kind are put to the model together, by `judging/`."""

from pytest_replayer.checks.check import Check
from pytest_replayer.checks.values import without_numbers


class Judged(Check):
    kind = "judge"
    by_judge = True
    repeatable = False

    def signature(self) -> tuple[str, str]:
        return "judged", f'"{without_numbers(self.value)}"'
