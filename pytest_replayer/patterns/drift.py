"""Whether the approved patterns still explain the failures. It appends assessments, and changes nothing."""

from collections import defaultdict
from functools import partial
from itertools import chain

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import digest, locked
from pytest_replayer.base.text import count
from pytest_replayer.checks.says import ANSWER
from pytest_replayer.patterns.agent_patterns import AgentPatterns
from pytest_replayer.patterns.asking import Asker, ShownPack
from pytest_replayer.patterns.evidence import Evidence, Pack, group_by_signature, hash_of, may_be_new
from pytest_replayer.patterns.grouping import coverage_problems, some
from pytest_replayer.patterns.records import (
    ApprovedPatterns,
    Assessment,
    Assigned,
    Attempt,
    DriftFinding,
    Signal,
)
from pytest_replayer.results.store import new_run_id, now

BY_SIGNATURE = "signatures"


def assess(patterns: AgentPatterns, *, by_signature: bool) -> tuple[Assessment | None, bool]:
    """The latest assessment, and whether it is new. Signatures never stand in for a model that failed."""
    patterns.require_baseline()
    with locked(patterns.store.folder):
        assessments, baseline, outside = patterns.store.assessments(), patterns.baseline, patterns.outside
        if baseline is None or not _uncovered(outside, assessments):
            return next(reversed(assessments), None), False
        asker = None if by_signature else patterns.asker()
        assessment = Assessment(
            id=new_run_id(),
            agent=patterns.agent,
            baseline=baseline.version,
            snapshot=hash_of(outside),
            attempts=[],
            finding=None,
            evidence=[each.hash for each in outside],
        )
        try:
            if asker:
                assessment.finding = _by_model(baseline, outside, asker, assessment.attempts)
            else:
                assessment.finding = _by_signature(baseline, outside)
                assessment.attempts.append(Attempt(at=now(), by=BY_SIGNATURE, status="accepted"))
        finally:
            patterns.store.save(assessment)
        return assessment, True


def to_expand(patterns: AgentPatterns) -> tuple[str, list[Pack], list[Pack]]:
    """The latest assessment's id, its signals that could become patterns, and those that lack evidence."""
    patterns.require_baseline()
    assessments = patterns.store.assessments()
    new = _uncovered(patterns.outside, assessments)
    if new or not assessments:
        what = f"no assessment covers {count(len(new), 'failed run')}" if new else "there is no assessment"
        raise ReplayerError(f"{what}. Run `replayer patterns drift` first.")
    by_run, latest = {each.run: each for each in patterns.outside}, assessments[-1]
    signals = latest.finding.signals if latest.finding else []
    packs = []
    for signal in signals:
        if runs := sorted(by_run.keys() & signal.runs):  # the others have been approved since
            packs.append(Pack(digest(runs)[:10], signal.hypothesis, [by_run[run] for run in runs]))
    weak = [pack for pack in packs if not may_be_new(pack.evidence)]
    return latest.id, [pack for pack in packs if pack not in weak], weak


def _uncovered(outside: list[Evidence], assessments: list[Assessment]) -> list[Evidence]:
    """The runs that no assessment has seen as they are now."""
    covered = {hash for assessment in assessments for hash in assessment.evidence}
    return [each for each in outside if each.hash not in covered]


def _by_model(
    baseline: ApprovedPatterns, outside: list[Evidence], asker: Asker, attempts: list[Attempt]
) -> DriftFinding | None:
    shown = ShownPack(Pack("", "", outside), baseline, asker.max_chars)
    problems_of = partial(_finding_problems, shown.pack, baseline)
    finding = asker.ask("drift", shown.material, DriftFinding, problems_of, attempts.append)
    if finding:
        for runs in finding.run_lists:
            runs[:] = [run for cited in runs for run in shown.stands_for[cited]]
    return finding


def _finding_problems(snapshot: Pack, baseline: ApprovedPatterns, finding: DriftFinding) -> list[str]:
    """The finding's faults: none if each run stands in one place, each pattern exists and the status fits."""
    problems = coverage_problems(chain(*finding.run_lists), snapshot.by_run)
    if unknown := {each.pattern for each in finding.assigned} - {each.name for each in baseline.patterns}:
        problems.append(f"it assigns runs to a pattern that v{baseline.version} lacks: {some(unknown)}")
    if not all(signal.runs and signal.hypothesis.strip() for signal in finding.signals):
        problems.append("a signal lacks its runs or its hypothesis")
    if finding.status != finding.fitting_status:
        problems.append(f"the status is `{finding.status}`, but its lists mean `{finding.fitting_status}`")
    return problems


def _by_signature(baseline: ApprovedPatterns, outside: list[Evidence]) -> DriftFinding:
    """A signature that was split, or that only says a fact is lacking, decides only for approved misses."""
    assigned: dict[str, list[str]] = defaultdict(list)
    unexplained, undecided = [], []
    for each in outside:
        match baseline.names_for(each.signature, each.case, each.failures[0].key):
            case []:
                unexplained.append(each)
            case [name] if each.signature.deviation != ANSWER or baseline.holds_same_miss(each):
                assigned[name].append(each.run)
            case _:
                undecided.append(each.run)
    signals = [
        Signal(hypothesis=pack.name, runs=list(pack.by_run)) for pack in group_by_signature(unexplained)
    ]
    known = [Assigned(pattern=name, runs=runs) for name, runs in sorted(assigned.items())]
    reason = "Decided by signatures alone."
    found = DriftFinding(status="stable", reason=reason, assigned=known, signals=signals, undecided=undecided)
    return found.replace(status=found.fitting_status)
