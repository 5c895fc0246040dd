"""Approved patterns and candidates side by side, with all the runs that count towards each."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from pytest_replayer.patterns.collect import Measured
from pytest_replayer.patterns.evidence import (
    Evidence,
    Scope,
    cases_of,
    group_by_signature,
    samples_of,
    scope_of,
)
from pytest_replayer.patterns.records import Assessment, Baseline, Member, Pattern
from pytest_replayer.patterns.signature import Signature

PERIODS = 12

_Stretches = list[tuple[list[str], Counter[str]]]


@dataclass
class Period:
    first_run: str
    last_run: str
    failed: int
    trials: int  # of the entry's own cases, so that a run of other cases does not look like a cure


@dataclass(kw_only=True)
class Entry:
    name: str
    since: int  # the version that approved it; 0 for a candidate
    reason: str
    signatures: list[Signature]
    scope: Scope
    cases: list[str]
    runs: int
    unreviewed: int  # of an approved pattern's runs, those that only a signature or an assessment puts there
    last_run: str
    trend: list[Period]
    samples: list[Evidence]
    issues: list[str]


def entries(
    evidence: list[Evidence], measured: Measured, baseline: Baseline | None, latest: Assessment | None
) -> list[Entry]:
    """Each run counts once: for its pattern if it has one, and else for the candidate of its signature."""
    likely = _likely_patterns(baseline, latest, evidence) if baseline else {}
    by_name: dict[str, list[Evidence]] = defaultdict(list)
    for each in evidence:
        by_name[likely.get(each.run, "")].append(each)
    periods = _periods(measured)
    found = [_entry(p, by_name[p.name], periods) for p in (baseline.patterns if baseline else [])]
    found.sort(key=lambda entry: (-len(entry.cases), -entry.runs))
    for pack in group_by_signature(by_name[""]):
        stub = Pattern(
            name=pack.title,
            reason="",
            since=0,
            signatures=[pack.evidence[0].signature],
            issues=[],
            samples=[],
            members=[],
        )
        found.append(_entry(stub, pack.evidence, periods))
    return found


def _likely_patterns(
    baseline: Baseline, latest: Assessment | None, evidence: list[Evidence]
) -> dict[str, str]:
    """An approval outranks an assessment of this version, which outranks a signature."""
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


def _entry(pattern: Pattern, stored: list[Evidence], periods: _Stretches) -> Entry:
    held = {member.identity for member in pattern.members}
    runs: list[Member | Evidence] = [*pattern.members, *(e for e in stored if e.identity not in held)]
    cases = cases_of(runs)
    per_run = Counter(each.run.partition("/")[0] for each in stored)
    return Entry(
        name=pattern.name,
        since=pattern.since,
        reason=pattern.reason,
        signatures=pattern.signatures,
        scope=scope_of(runs),
        cases=cases,
        runs=len(runs),
        unreviewed=len(runs) - len(held),
        last_run=max(each.run for each in runs),
        trend=[
            Period(ids[0], ids[-1], sum(per_run[id] for id in ids), sum(trials[case] for case in cases))
            for ids, trials in periods
        ],
        samples=samples_of([*pattern.samples, *stored]),
        issues=sorted({*pattern.issues, *(issue for each in stored for issue in each.issues)}),
    )
