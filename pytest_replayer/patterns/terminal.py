"""What `replayer patterns` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from pytest_replayer.base.text import count, one_line
from pytest_replayer.patterns.agent_patterns import AgentPatterns
from pytest_replayer.patterns.evidence import (
    Evidence,
    Occurrence,
    Pack,
    cases_of,
    checkboxes_of,
    hash_of,
    scope_of,
)
from pytest_replayer.patterns.grouping import some
from pytest_replayer.patterns.records import ApprovedPatterns, Assessment, Attempt, Review
from pytest_replayer.patterns.signature import Failure

GROUP_COLUMNS = ("signature", "cases", "runs", "red", "evidence", "approved", "scenario", "expected: instead")


def heading(patterns: AgentPatterns) -> list[str]:
    evidence, left_out = patterns.collected.evidence, patterns.collected.left_out
    size = f"{count(len(evidence), 'failed run')} in {count(len(patterns.groups), 'group')}"
    lines = [f"Agent {patterns.agent or 'unnamed'}: {size}."]
    if left_out:
        lines.append(f"Trials left out: {', '.join(f'{n:,} {why}' for why, n in left_out.items())}.")
    if patterns.other_agents:
        lines.append(f"Other agents, to be chosen with --agent: {', '.join(patterns.other_agents)}.")
    return lines


def group_row(pack: Pack, baseline: ApprovedPatterns | None) -> tuple[object, ...]:
    runs, signature = pack.evidence, pack.evidence[0].signature
    held = len(runs) - len(baseline.outside(runs)) if baseline else 0
    approved = {0: "no", len(runs): "yes"}.get(held, f"{held} of {len(runs)}")
    scenario = signature.scenario or "-"
    red = sum(bool(each.made_red) for each in runs)
    return pack.id, len(cases_of(runs)), len(runs), red, scope_of(runs), approved, scenario, pack.title


def group_data(pack: Pack, baseline: ApprovedPatterns | None, *, whole: bool) -> dict[str, object]:
    data = {
        "signature": pack.id,
        "name": pack.name,
        "checkboxes": checkboxes_of(pack.evidence),
        "cases": cases_of(pack.evidence),
        "runs": list(pack.by_run),
        "scope": scope_of(pack.evidence),
        **asdict(pack.evidence[0].signature),
        "hash": hash_of(pack.evidence),
        "patterns": sorted(set(map(baseline.holder, pack.evidence)) - {""}) if baseline else [],
    }
    return data | {"evidence": pack.evidence} if whole else data


def pack_lines(pack: Pack, baseline: ApprovedPatterns | None) -> Iterator[str]:
    signature = pack.evidence[0].signature
    yield f"{pack.id}  {pack.title}"
    yield f"Deviation: {signature.deviation}. Scenario: {signature.scenario or 'none'}."
    yield f"Evidence: {_size(pack.evidence)}, {scope_of(pack.evidence)}. Hash: {hash_of(pack.evidence)}."
    for each in pack.evidence:
        replay = "replayable" if each.replayable else "not replayable"
        yield f"\n{each.run}  {each.verdict}, {replay}, rubric {each.rubric}"
        if baseline and (name := baseline.holder(each)):
            yield f"  pattern: {name}"
        yield from (f"  {label}: {text}" for label, text in each.conclusions.items())
        for index, failure in enumerate(each.failures):
            yield f"  {'also ' if index else 'filed'}  {failure.checkbox} ({standing(each, failure)})"
            yield f"         {failure.check}"
            yield f"         {failure.grounds}"


def standing(evidence: Evidence, failure: Failure) -> str:
    words = "mended by a follow-up" if failure.mended else "missed"
    return f"{words}; made the case red" if failure.key in evidence.made_red else words


def _size(runs: Sequence[Occurrence]) -> str:
    return f"{count(len(runs), 'run')} in {count(len(cases_of(runs)), 'case')}"


def weak_signal(pack: Pack) -> str:
    replayable = cases_of(each for each in pack.evidence if each.replayable)
    return f"  {one_line(pack.title)} ({_size(pack.evidence)}, {len(replayable)} replayable)"


def review_lines(review: Review) -> Iterator[str]:
    for pack in review.packs:
        proposal = pack.proposal
        yield f"{pack.id}  {proposal.verdict if proposal else 'missing'}  {one_line(pack.title)}"
        yield from _rejections(pack.attempts)
        if proposal is None:
            continue
        if proposal.reason:
            yield f"  {one_line(proposal.reason)}"
        for group in proposal.groups:
            cases = some({cited.run.split("/")[1] for cited in group.runs}, 5)
            yield f'  - "{one_line(group.name)}": {count(len(group.runs), "run")} of {cases}'
            if group.reason:
                yield f"    {one_line(group.reason)}"


def _rejections(attempts: list[Attempt]) -> Iterator[str]:
    for number, attempt in enumerate(attempts, 1):
        for problem in attempt.problems:
            yield f"  attempt {number} {attempt.status}: {one_line(problem)}"


def baseline_lines(baseline: ApprovedPatterns) -> Iterator[str]:
    for pattern in baseline.patterns:
        yield f'  "{pattern.name}": {_size(pattern.members)}, since v{pattern.since}'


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
