"""Whether the approved patterns still explain the failures. It appends assessments, and changes nothing."""

from collections import defaultdict

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import digest
from pytest_replayer.base.text import count
from pytest_replayer.patterns.asking import Asker, ShownPack
from pytest_replayer.patterns.evidence import Evidence, Pack, group_by_signature, hash_of
from pytest_replayer.patterns.grouping import finding_problems, status_for
from pytest_replayer.patterns.records import Assessment, Assigned, Attempt, Baseline, Finding, Signal
from pytest_replayer.patterns.signature import ANSWER
from pytest_replayer.patterns.store import Store
from pytest_replayer.results.store import new_run_id, now

BY_SIGNATURE = "signatures"


def uncovered(outside: list[Evidence], assessments: list[Assessment]) -> list[Evidence]:
    covered = {hash for assessment in assessments for hash in assessment.evidence}
    return [each for each in outside if each.hash not in covered]


def assess(store: Store, baseline: Baseline, outside: list[Evidence], asker: Asker | None) -> Assessment:
    """Compares all evidence outside the baseline. Signatures never stand in for a model that failed."""
    assessment = Assessment(
        id=new_run_id(),
        agent=store.agent,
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
        store.save(assessment)
    return assessment


def signal_packs(assessments: list[Assessment], outside: list[Evidence]) -> list[Pack]:
    """What the latest assessment could not explain, as far as it is still outside the baseline."""
    if (new := uncovered(outside, assessments)) or not assessments:
        what = f"no assessment covers {count(len(new), 'failed run')}" if new else "there is no assessment"
        raise ReplayerError(f"{what}. Run `replayer patterns drift` first.")
    by_run, finding = {each.run: each for each in outside}, assessments[-1].finding
    packs = []
    for signal in finding.signals if finding else []:
        if runs := sorted(by_run.keys() & signal.runs):
            packs.append(Pack(digest(runs)[:10], signal.hypothesis, [by_run[run] for run in runs]))
    return packs


def _by_model(
    baseline: Baseline, outside: list[Evidence], asker: Asker, attempts: list[Attempt]
) -> Finding | None:
    shown = ShownPack(Pack("", "", outside))
    finding = asker.ask(
        "drift",
        shown.material(baseline),
        Finding,
        lambda reply: finding_problems(reply, shown.pack, baseline),
        attempts.append,
    )
    if finding:
        lists = [each.runs for each in finding.assigned] + [each.runs for each in finding.signals]
        for runs in (*lists, finding.undecided):
            runs[:] = [run for cited in runs for run in shown.stands_for[cited]]
    return finding


def _by_signature(baseline: Baseline, outside: list[Evidence]) -> Finding:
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
        Signal(hypothesis=pack.title, runs=list(pack.by_run)) for pack in group_by_signature(unexplained)
    ]
    known = [Assigned(pattern=name, runs=runs) for name, runs in sorted(assigned.items())]
    status, reason = status_for(signals, undecided), "Decided by signatures alone."
    return Finding(status=status, reason=reason, assigned=known, signals=signals, undecided=undecided)
