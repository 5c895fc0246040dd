"""The page of approved patterns and candidates side by side, with all the runs that count towards each."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from pytest_replayer.base.files import write_atomic
from pytest_replayer.base.text import count
from pytest_replayer.patterns.agent_patterns import AgentPatterns
from pytest_replayer.patterns.collect import CollectedEvidence, Measured
from pytest_replayer.patterns.conclusions import abridged
from pytest_replayer.patterns.evidence import (
    Evidence,
    cases_of,
    checkboxes_of,
    group_by_signature,
    in_brief,
    scope_of,
)
from pytest_replayer.patterns.records import ApprovedPatterns, Assessment, Pattern
from pytest_replayer.patterns.terminal import heading, standing
from pytest_replayer.reports.html import page, render
from pytest_replayer.results.records import Outcome

PERIODS = 12
DETAILED_PATTERNS = 300
CASES_NAMED = 12
CHECKBOXES_FILTERED = 40
SAMPLES = 3
CASE_LINES = 3_000  # on the whole page, for the cases that are no samples

_Stretches = list[tuple[list[str], Counter[str]]]


@dataclass
class Period:
    first_run: str
    last_run: str
    failed: int
    trials: int  # of the pattern's own cases, so that a run of other cases does not look like a cure


class _PatternRow:
    """What the page says of an approved pattern, or of a candidate, whose `since` is 0."""

    def __init__(
        self, pattern: Pattern, stored: list[Evidence], periods: _Stretches, tags: dict[str, list[str]]
    ) -> None:
        self.name, self.since, self.reason = pattern.name, pattern.since, pattern.reason
        self.signatures = pattern.signatures
        held = {member.identity for member in pattern.members}
        matched = [each for each in stored if each.identity not in held]  # by a signature or an assessment
        runs = [*pattern.members, *matched]
        self.runs, self.unreviewed = len(runs), len(matched)
        self.scope, self.cases = scope_of(runs), cases_of(runs)
        self.last_run = max(each.run for each in runs)
        known = [*pattern.samples, *stored]  # a run that has left `results/` has grounds only as a sample
        checkboxes = checkboxes_of(known)
        self.checkboxes = in_brief(checkboxes)
        self.red = len({each.run for each in known if each.made_red})
        self.red_cases = cases_of(each for each in known if each.made_red)
        one_per_case = _telling_runs(known)
        self.samples, self.others = one_per_case[:SAMPLES], one_per_case[SAMPLES:]
        self.issues = sorted({*pattern.issues, *(issue for each in stored for issue in each.issues)})
        # What the page's filter goes by.
        self.outcome = _worst_outcome(known)
        scenarios = (each.scenario for each in self.signatures if each.scenario)
        self.tags = sorted({*scenarios, *(tag for case in self.cases for tag in tags.get(case, ()))})
        status, ids = "approved" if self.since else "candidate", (each.id for each in self.signatures)
        self.words = " ".join([self.name, status, *ids, *self.issues, *checkboxes[:CHECKBOXES_FILTERED]])
        failed = Counter(each.run.partition("/")[0] for each in stored)
        self.trend = [
            Period(ids[0], ids[-1], sum(failed[id] for id in ids), sum(trials[case] for case in self.cases))
            for ids, trials in periods
        ]


def _worst_outcome(evidence: list[Evidence]) -> Outcome:
    if any(each.made_red for each in evidence):
        return "failed"
    return "known" if any(each.verdict == "missed" for each in evidence) else "passed"


def _telling_runs(evidence: list[Evidence]) -> list[Evidence]:
    """Each case's newest red run, or else its newest. The red ones come first, and then the newer."""

    def rank(each: Evidence) -> tuple[bool, str]:
        return bool(each.made_red), each.run.partition("/")[0]

    best = {each.case: each for each in sorted(evidence, key=rank)}
    return sorted((best[case] for case in sorted(best)), key=rank, reverse=True)


def write_page(patterns: AgentPatterns, path: Path) -> None:
    latest = next(reversed(patterns.store.assessments()), None)
    rows = _rows(patterns.collected, patterns.baseline, latest)
    lines_each = CASE_LINES // max(1, sum(bool(row.others) for row in rows[:DETAILED_PATTERNS]))
    registry = patterns.project.issues
    linked = {id for row in rows for id in row.issues} & registry.entries().keys()
    body = render(
        "patterns.html",
        about=heading(patterns),
        entries=rows[:DETAILED_PATTERNS],
        approved=sum(row.since > 0 for row in rows),
        total=len(rows),
        baseline=patterns.baseline,
        latest=latest,
        issues={id: registry.get(id) for id in linked},
        cases_named=CASES_NAMED,
        lines_each=lines_each,
        standing=standing,
        abridged=abridged,
        command=patterns.command,
        day=_day,
        tip=_tip,
    )
    write_atomic(path.absolute(), page("Failure patterns", body))


def _rows(
    collected: CollectedEvidence, baseline: ApprovedPatterns | None, latest: Assessment | None
) -> list[_PatternRow]:
    """Each run counts once: for its pattern if it has one, and else for the candidate of its signature."""
    likely = _likely_patterns(baseline, latest, collected.evidence) if baseline else {}
    by_name: dict[str, list[Evidence]] = defaultdict(list)
    for each in collected.evidence:
        by_name[likely.get(each.run, "")].append(each)
    periods = _periods(collected.measured)
    approved = baseline.patterns if baseline else []
    rows = [_PatternRow(pattern, by_name[pattern.name], periods, collected.tags) for pattern in approved]
    for pack in group_by_signature(by_name[""]):
        candidate = Pattern.empty(pack.name, since=0).replace(signatures=[pack.evidence[0].signature])
        rows.append(_PatternRow(candidate, pack.evidence, periods, collected.tags))
    return sorted(rows, key=lambda row: (-len(row.red_cases), -len(row.cases), -row.runs))


def _likely_patterns(
    baseline: ApprovedPatterns, latest: Assessment | None, evidence: list[Evidence]
) -> dict[str, str]:
    """Each run's pattern. An approval outranks an assessment of this version, and that a signature."""
    assessed: dict[str, str] = {}
    if latest and latest.finding and latest.baseline == baseline.version:
        assessed = {run: each.pattern for each in latest.finding.assigned for run in each.runs}
        assessed |= {run: "" for signal in latest.finding.signals for run in signal.runs}
        assessed |= dict.fromkeys(latest.finding.undecided, "")
    likely = {}
    for each in evidence:
        names = baseline.names_for(each.signature, each.case, each.failures[0].key)
        by_signature = names[0] if len(names) == 1 else ""
        likely[each.run] = baseline.holder(each) or assessed.get(each.run, by_signature)
    return likely


def _periods(measured: Measured) -> _Stretches:
    """The stored runs in order, cut into even stretches, each with its number of trials per case."""
    runs = sorted(measured)
    parts = min(PERIODS, len(runs))
    cut = [runs[len(runs) * part // parts : len(runs) * (part + 1) // parts] for part in range(parts)]
    return [(stretch, Counter(case for run in stretch for case in measured[run])) for stretch in cut]


def _day(run: str) -> str:
    return f"{run[:4]}-{run[4:6]}-{run[6:8]}"


def _tip(period: Period) -> str:
    days = " to ".join(dict.fromkeys((_day(period.first_run), _day(period.last_run))))
    return f"{days}: {period.failed:,} of {count(period.trials, 'trial')}"
