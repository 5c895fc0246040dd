"""What history says first. A run of a few cases speaks for those cases, and never for the suite."""

from pytest_replayer.base.text import count
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.history.trend_records import Banner, CaseTrend, RunPoint, passes
from pytest_replayer.reports.overview import outcome_list
from pytest_replayer.results.records import OUTCOMES, Outcome

_DID: dict[Outcome, str] = {
    "passed": "passed",
    "failed": "failed",
    "known": "had only known misses",
    "error": "could not be measured",
    "skipped": "was skipped",
}


def suite_banner(runs: list[RunPoint], cases: list[CaseTrend]) -> Banner:
    latest, whole_runs = runs[-1], [point for point in runs if not point.partial]
    whole = whole_runs[-1] if whole_runs else None
    current = (case for case in cases if not case.removed and (not whole or max(case.outcomes) >= whole.run))
    red = [case for case in current if case.latest in RED]
    changed = next((point.changed for point in runs[whole.number :] if point.changed), "") if whole else ""
    tone, headline = _headline(latest, whole, red)
    if changed and tone == "passed":
        tone = "known"
    lines = []
    if latest.partial:
        lines.append(f"The latest run, #{latest.number}, had only {extent(latest)}{_outcomes(latest)}.")
    if whole:
        which = f"The latest run of the whole suite, #{whole.number}," if latest.partial else "It"
        lines.append(f"{which} {_measured(whole, with_verdict=latest.partial)}.")
        if changed:
            lines.append(f"Changed since then: {changed}.")
        green = sum(point.ok for point in whole_runs)
        lines.append(f"Green: {green:,} of {count(len(whole_runs), 'run')} of the whole suite.")
    return Banner(tone, headline, lines, [case.id for case in red])


def _outcomes(point: RunPoint) -> str:
    return f": {outcomes_of(point)}" if point.outcomes else ""


def _measured(point: RunPoint, *, with_verdict: bool) -> str:
    met = "measured no checkbox"
    if point.met is not None and point.unaided is not None:
        met = f"met {percent(point.met)} of its measured checkboxes, {percent(point.unaided)} unaided"
    return f"is {verdict(point)}. It {met}" if with_verdict else met


def _headline(latest: RunPoint, whole: RunPoint | None, red: list[CaseTrend]) -> tuple[Outcome, str]:
    if not latest.partial:
        return tone_of(latest), f"The latest run is {verdict(latest)}"
    if red:
        tone: Outcome = "failed" if any(case.latest == "failed" for case in red) else "error"
        was = "red" if all(case.latest == "failed" for case in red) else "not green"
        one, many = f"case was {was} when it last ran", f"cases were {was} when they last ran"
        return tone, count(len(red), one, many)
    if not latest.ok:
        return tone_of(latest), f"The latest run is {verdict(latest)}"
    if whole is None:
        return "known", "No run has had the whole suite"
    if any(outcome in RED for outcome in whole.outcomes):
        was = "was" if whole.red else "was not green"
        return "known", f"No case is red now, but the latest run of the whole suite {was}"
    return tone_of(whole), f"The latest run of the whole suite is {verdict(whole)}"


def case_banner(runs: list[RunPoint], case: CaseTrend) -> Banner:
    passed, measured = passes(case)
    headline = f"{case.id} {_DID[case.latest]} in its latest run, #{runs[-1].number}"
    lines = [f"It passed in {passed:,} of {count(measured, 'run')} that measured it."]
    return Banner(case.latest, headline, lines, [case.id] if case.latest in RED else [])


def verdict(point: RunPoint) -> str:
    if point.ok:
        return "green, with a notice" if point.notice else "green"
    return "red" if point.red else "not green"


def tone_of(point: RunPoint) -> Outcome:
    if point.ok:
        return "known" if point.notice else "passed"
    if point.outcomes.keys() == {"skipped"}:
        return "skipped"
    return "failed" if point.red else "error"


def outcomes_of(point: RunPoint) -> str:
    return outcome_list({name: point.outcomes[name] for name in OUTCOMES if name in point.outcomes})


def extent(point: RunPoint) -> str:
    """How much of the suite a partial run had."""
    size = count(point.size, "case")
    if point.size < point.suite_size:
        size = f"{point.size:,} of {count(point.suite_size, 'case')}"
    return f"{size} (shard {point.shard})" if point.shard else size


def percent(share: float) -> str:
    """The share in percent, and never 100% while something was missed."""
    return f"{min(share, 0.99):.0%}" if share < 1 else "100%"
