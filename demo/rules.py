"""Steps and causes, and how they apply to the rows that the tools returned."""

from collections.abc import Iterable
from dataclasses import dataclass

from demo.tools import Row

Readings = dict[str, list[Row]]


@dataclass(frozen=True)
class Condition:
    source: str
    field: str
    operator: str
    value: str

    def holds(self, row: Row) -> bool:
        if self.field not in row:
            return False
        found = row[self.field]
        if self.operator == "is":
            return str(found).casefold() == self.value.casefold()
        if self.operator == "has":
            return self.value.casefold() in str(found).casefold()
        if not isinstance(found, int | float):
            return False
        return found > float(self.value) if self.operator == ">" else found < float(self.value)


@dataclass(frozen=True)
class Step:
    conditions: tuple[Condition, ...]
    sources: tuple[str, ...]


@dataclass(frozen=True)
class Cause:
    name: str
    chinese_name: str | None
    conditions: tuple[Condition, ...]
    explanation: str
    remedy: str


def support(conditions: Iterable[Condition], readings: Readings) -> Readings:
    """Return, for each source that the conditions name, the rows that meet all of its own."""
    rows: Readings = {}
    for condition in conditions:
        candidates = rows.get(condition.source, readings.get(condition.source, []))
        rows[condition.source] = [row for row in candidates if condition.holds(row)]
    return rows


def applies(rule: Step | Cause, readings: Readings) -> bool:
    return all(support(rule.conditions, readings).values())


@dataclass(frozen=True)
class Skill:
    steps: tuple[Step, ...]
    causes: tuple[Cause, ...]

    def next_source(self, readings: Readings) -> str | None:
        """Return the first source that a step calls for and that has not been read."""
        due = (name for step in self.steps if applies(step, readings) for name in step.sources)
        return next((name for name in due if name not in readings), None)

    def diagnose(self, readings: Readings) -> Cause | None:
        """Return the fitting cause with the most conditions; of equals, the first."""
        fitting = (cause for cause in self.causes if applies(cause, readings))
        return max(fitting, key=lambda cause: len(cause.conditions), default=None)
