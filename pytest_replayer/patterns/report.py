"""Failure patterns for people: the terminal's lines, and the page."""

from collections.abc import Iterator, Mapping

from pytest_replayer.base.text import count, one_line
from pytest_replayer.issues.model import Issue
from pytest_replayer.patterns.collect import Findings
from pytest_replayer.patterns.evidence import Pack, cases_of, hash_of, scope_of
from pytest_replayer.patterns.grouping import some
from pytest_replayer.patterns.overview import Entry, Period
from pytest_replayer.patterns.records import Assessment, Attempt, Baseline, Review

DETAILED_ENTRIES = 300
CASES_NAMED = 40
GROUP_COLUMNS = ("signature", "cases", "runs", "evidence", "approved", "scenario", "expected: instead")


def heading(agent: str, findings: Findings, groups: list[Pack], others: list[str]) -> list[str]:
    lines = [
        f"Agent {agent or 'unnamed'}: {count(len(findings.evidence), 'failed run')} "
        f"in {count(len(groups), 'group')}."
    ]
    if findings.left_out:
        lines.append(f"Trials left out: {', '.join(f'{n:,} {why}' for why, n in findings.left_out.items())}.")
    if others:
        lines.append(f"Other agents, to be chosen with --agent: {', '.join(others)}.")
    return lines


def group_row(pack: Pack, baseline: Baseline | None) -> tuple[object, ...]:
    held = len(pack.evidence) - len(baseline.outside(pack.evidence)) if baseline else 0
    return (
        pack.id,
        len(cases_of(pack.evidence)),
        len(pack.evidence),
        scope_of(pack.evidence),
        "yes" if held == len(pack.evidence) else f"{held} of {len(pack.evidence)}" if held else "no",
        pack.evidence[0].signature.scenario or "-",
        pack.title,
    )


def group_data(pack: Pack, baseline: Baseline | None, *, whole: bool) -> dict[str, object]:
    signature = pack.evidence[0].signature
    data = {
        "signature": pack.id,
        "cases": cases_of(pack.evidence),
        "runs": list(pack.by_run),
        "scope": scope_of(pack.evidence),
        **{name: getattr(signature, name) for name in signature.__dataclass_fields__},
        "hash": hash_of(pack.evidence),
        "patterns": sorted(set(map(baseline.holder, pack.evidence)) - {""}) if baseline else [],
    }
    return data | {"evidence": pack.evidence} if whole else data


def pack_lines(pack: Pack, baseline: Baseline | None) -> Iterator[str]:
    signature = pack.evidence[0].signature
    yield f"{pack.id}  {pack.title}"
    yield f"First deviation: {signature.deviation}. Scenario: {signature.scenario or 'none'}."
    yield f"Evidence: {_size(pack)}, {scope_of(pack.evidence)}. Hash: {hash_of(pack.evidence)}."
    for each in pack.evidence:
        replay = "replayable" if each.replayable else "not replayable"
        yield f"\n{each.run}  {each.verdict}, {replay}, rubric {each.rubric}"
        if baseline and (name := baseline.holder(each)):
            yield f"  pattern: {name}"
        for index, failure in enumerate(each.failures):
            yield f"  {'then ' if index else 'first'}  {failure.check}{' (mended)' * failure.mended}"
            yield f"         {failure.grounds}"


def _size(pack: Pack) -> str:
    return f"{count(len(pack.evidence), 'run')} in {count(len(cases_of(pack.evidence)), 'case')}"


def weak_signal(pack: Pack) -> str:
    replayable = cases_of(each for each in pack.evidence if each.replayable)
    return f"  {one_line(pack.title)} ({_size(pack)}, {len(replayable)} replayable)"


def review_lines(review: Review) -> Iterator[str]:
    for pack in review.packs:
        proposal = pack.proposal
        yield f"{pack.id}  {proposal.verdict if proposal else 'missing'}  {one_line(pack.title)}"
        yield from _rejections(pack.attempts)
        if proposal and proposal.reason:
            yield f"  {one_line(proposal.reason)}"
        for group in proposal.groups if proposal else []:
            cases = some({cited.run.split("/")[1] for cited in group.runs}, 5)
            yield f'  - "{one_line(group.name)}": {count(len(group.runs), "run")} of {cases}'
            if group.reason:
                yield f"    {one_line(group.reason)}"


def _rejections(attempts: list[Attempt]) -> Iterator[str]:
    for number, attempt in enumerate(attempts, 1):
        for problem in attempt.problems:
            yield f"  attempt {number} {attempt.status}: {one_line(problem)}"


def baseline_lines(baseline: Baseline) -> Iterator[str]:
    for pattern in baseline.patterns:
        size = f"{count(len(pattern.members), 'run')} in {count(len(cases_of(pattern.members)), 'case')}"
        yield f'  "{pattern.name}": {size}, since v{pattern.since}'


def assessment_lines(assessment: Assessment) -> Iterator[str]:
    finding = assessment.finding
    yield (
        f"{finding.status if finding else 'missing'}: {count(len(assessment.evidence), 'run')} "
        f"outside v{assessment.baseline}, snapshot {assessment.snapshot}"
    )
    yield from _rejections(assessment.attempts)
    if finding:
        yield f"  {one_line(finding.reason)}"
        yield from (f'  {count(len(each.runs), "run")}: "{each.pattern}"' for each in finding.assigned)
        yield from (f"  {count(len(s.runs), 'run')}, new: {one_line(s.hypothesis)}" for s in finding.signals)
        if finding.undecided:
            yield f"  {count(len(finding.undecided), 'run')} undecided: {some(finding.undecided)}"


def render_patterns(
    about: list[str],
    entries: list[Entry],
    baseline: Baseline | None,
    latest: Assessment | None,
    issues: Mapping[str, Issue],
) -> str:
    from pytest_replayer.reports.html import page, render

    body = render(
        "patterns.html",
        about=about,
        entries=entries[:DETAILED_ENTRIES],
        approved=sum(bool(entry.since) for entry in entries),
        total=len(entries),
        baseline=baseline,
        latest=latest,
        issues=issues,
        cases_named=CASES_NAMED,
        day=_day,
        tip=_tip,
    )
    return page("Failure patterns", body)


def _day(run: str) -> str:
    return f"{run[:4]}-{run[4:6]}-{run[6:8]}"


def _tip(period: Period) -> str:
    days = " to ".join(dict.fromkeys((_day(period.first_run), _day(period.last_run))))
    return f"{days}: {period.failed:,} of {count(period.trials, 'trial')}"
