"""Making the next baseline from stored runs, and refusing what would not be evidence."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from pytest_replayer.base.errors import ReplayerError, did_you_mean
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, one_line, printable
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.baseline import CLEAN_TRIALS, Approved, Baseline, CaseBaseline, Record, trial_marks
from pytest_replayer.gate.case_approval import CaseApproval
from pytest_replayer.gate.comparing import what_differs
from pytest_replayer.gate.drops import lowered
from pytest_replayer.gate.edits import successors
from pytest_replayer.gate.extend_records import trial_id, with_purposes
from pytest_replayer.gate.growth import GATED, in_words, wasteful_cases
from pytest_replayer.gate.levels import Levels
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.unrecorded import record_command
from pytest_replayer.issues.standing import IssueStanding
from pytest_replayer.results.records import RunInfo, TrialHead
from pytest_replayer.results.store import Run, now

_MEASURE = f"Run `pytest cases/ --replayer-trials {CLEAN_TRIALS}`, and approve that run."
_ONLY_ONCE = "and no trial may count twice. Leave one out."


class RunTrials(NamedTuple):
    info: RunInfo
    trials: Mapping[str, Sequence[TrialHead]]  # by case id


class ApprovalRequest(NamedTuple):
    by: str
    reason: str
    accepted: Collection[str] = ()  # the ids of the cases that may be lowered
    max_growth: float = 2


@dataclass
class BaselineApproval:
    baseline: Baseline
    agent: str
    taken: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # by case id: why it stays as it was
    # By case id: each drop, or growth in spending, that is beyond chance.
    lowered: dict[str, list[str]] = field(default_factory=dict)
    risen: list[str] = field(default_factory=list)  # checkboxes whose record starts again for that reason
    unrecorded: list[str] = field(default_factory=list)  # cases that a missing reply may have held back
    dropped: list[str] = field(default_factory=list)  # cases and checkboxes that the suite no longer has
    closed: set[tuple[str, str]] = field(default_factory=set)  # case and key, where every issue is closed


def read_trials(run: Run) -> RunTrials:
    run.require_finished()  # or its cases would be the quick and lucky ones
    info = run.info()
    return RunTrials(info, {i: with_purposes(run.heads(i), info.planned_trials) for i in run.case_ids()})


def approve(
    previous: Baseline | None,
    runs: Sequence[RunTrials],
    cases: Sequence[Case],
    issues: IssueStanding,
    request: ApprovalRequest,
    false_alarm: float,
) -> BaselineApproval:
    """The next baseline, not yet written. `cases` is the whole suite as it is now.

    It reads no file: `add_evidence` adds what only the stored trials can tell.
    """
    if not request.by.strip() or not request.reason.strip():
        raise ReplayerError("an approval needs a name and a reason. Give both --by and --reason some text.")
    _check_runs(runs)
    approved = AgentBaseline(previous, issues, runs[0].info, false_alarm)
    ids = {case.id for case in cases}
    agents, dropped = cases_that_remain(previous, ids)
    signed = _next_version(previous, runs, request)
    approval = BaselineApproval(Baseline(**dict(signed), agents=agents), approved.info.agent.name)
    approval.dropped = dropped
    candidates = []
    for case in cases:
        trials = [(trial_id(each, run.info), each) for run in runs for each in run.trials.get(case.id, ())]
        candidate = CaseApproval(approved, case, trials)
        if why := candidate.why_not():
            approval.left[case.id] = why
        else:
            candidates.append(candidate)
    if approved.cases:
        approval.lowered = _beyond_chance(approved, candidates, request.max_growth)
    _check_accepted(approval, request.accepted, ids)
    by_id = approval.baseline.agents.setdefault(approval.agent, {})
    for candidate in candidates:
        _take(approval, by_id, candidate, signed)
    if not approval.taken:
        raise ReplayerError("\n".join(["no case can be approved:", *_left_lines(approval), _MEASURE]))
    return approval


def cases_that_remain(
    baseline: Baseline | None, ids: Collection[str]
) -> tuple[dict[str, dict[str, CaseBaseline]], list[str]]:
    """Each agent's cases that the suite still has, and the ids of the others."""
    agents = baseline.agents if baseline else {}
    kept = {name: {i: case for i, case in cases.items() if i in ids} for name, cases in agents.items()}
    gone = {case_id for cases in agents.values() for case_id in cases if case_id not in ids}
    return {name: cases for name, cases in kept.items() if cases}, sorted(gone)


def remarks(approval: BaselineApproval, false_alarm: float) -> list[str]:
    """What the approver should know before committing the files."""
    by_id = approval.baseline.agents[approval.agent]
    levels = Levels(by_id.values(), false_alarm, has_control=False)
    weak: dict[str, list[str]] = {}
    for case_id in approval.taken:
        for key, record in by_id[case_id].checkboxes.items():
            if title := _weakness(record, levels, (case_id, key) in approval.closed):
                weak.setdefault(title, []).append(f'  {case_id} "{record.text}" ({trial_marks(record)})')
    sections = {
        "Left as they were:": _left_lines(approval),
        "Lowered, as accepted:": _lowered_lines(approval, approval.lowered),
        "Started again, since they rose beyond chance:": [f"  {name}" for name in approval.risen],
        "Dropped, since the suite no longer has them:": [f"  {name}" for name in approval.dropped],
        "Perhaps too low, since requests were not recorded. Record them, and approve a new run:": [
            f"  {record_command(case_id)}" for case_id in approval.unrecorded
        ],
        **dict(sorted(weak.items(), reverse=True)),
    }
    return [line for title, lines in sections.items() if lines for line in (title, *lines)]


def _weakness(record: Record, levels: Levels, has_closed_issue: bool) -> str:
    """What later runs will make of a record that is not simply held to, as a title."""
    if record.known:
        return ""
    if record.forbidden:
        return "Broke a `never` check. A run that does so is red, until an open issue explains it:"
    if levels.steady(record.rounds):
        return ""
    if has_closed_issue:
        return "Unsteady, though their issue is closed. Five misses in a row are red, until it is reopened:"
    if record.met:
        return "Too unsteady to fail a run alone:"
    return "Never met, and no open issue explains why:"


def _check_runs(runs: Sequence[RunTrials]) -> None:
    for info, _ in runs:
        if info.kind == "check":
            raise ReplayerError(f"run {info.run} only graded a conversation that already existed. {_MEASURE}")
    for one, other in combinations(runs, 2):
        both = f"runs {one.info.run} and {other.info.run}"
        if what := what_differs(one.info, other.info):
            raise ReplayerError(f"{both} differ in {what}. Name only like runs.")
        if one.info.run == other.info.run:
            raise ReplayerError(f"run {one.info.run} is named twice, {_ONLY_ONCE}")
        if _overlap(one, other):
            raise ReplayerError(f"{both} hold the same conversations, {_ONLY_ONCE}")


def _overlap(one: RunTrials, other: RunTrials) -> bool:
    if not one.info.sources and not other.info.sources:
        return False
    # A regrade of a merge names only the merge as its source, but its trials keep their conversations.
    same_source = {one.info.run, *one.info.sources} & {other.info.run, *other.info.sources}
    return bool(same_source or _conversations(one) & _conversations(other))


def _conversations(run: RunTrials) -> set[tuple[object, ...]]:
    trials = (trial for of_case in run.trials.values() for trial in of_case)
    return {(t.case, t.number, t.conversation, t.started, t.agent_seconds) for t in trials}


def _next_version(previous: Baseline | None, runs: Sequence[RunTrials], request: ApprovalRequest) -> Approved:
    return Approved(
        version=previous.version + 1 if previous else 1,
        supersedes=previous.version if previous else None,
        approved_by=one_line(printable(mask(request.by))),
        approved_at=now(),
        reason=one_line(printable(mask(request.reason))),
        runs=[run.info.run for run in runs],
        revision=runs[0].info.agent.revision,
    )


def _beyond_chance(
    approved: AgentBaseline, candidates: Sequence[CaseApproval], max_growth: float
) -> dict[str, list[str]]:
    """By case id, a line for each change that the approver must accept."""
    news = {each.case.id: each.news() for each in candidates}
    found = lowered(approved, [each.case for each in candidates], news)
    for each in candidates:
        if each.case.id not in found and (declines := each.slow_declines()):
            found[each.case.id] = declines
    for measure in GATED:
        spent = filter(None, (each.spending(measure) for each in candidates if news[each.case.id]))
        for grown in wasteful_cases(measure, spent, max_growth):
            found.setdefault(grown.case, []).append(f"raised its {in_words(measure, grown.usual, grown.now)}")
    return found


def _check_accepted(approval: BaselineApproval, accepted: Collection[str], ids: set[str]) -> None:
    if unknown := sorted(set(accepted) - ids):
        problem = f"--accept-regression takes a case's id, and there is no `{unknown[0]}`."
        raise ReplayerError(problem + did_you_mean(unknown[0], ids))
    if refused := [case_id for case_id in approval.lowered if case_id not in accepted]:
        options = " ".join(f"--accept-regression {case_id}" for case_id in refused)
        remedy = f"Mend the agent, or approve {CLEAN_TRIALS} trials of each with: {options}"
        lines = _lowered_lines(approval, refused)
        raise ReplayerError("\n".join(["these cases got worse, beyond chance:", *lines, remedy]))


def _take(
    approval: BaselineApproval, by_id: dict[str, CaseBaseline], candidate: CaseApproval, signed: Approved
) -> None:
    case, is_lowered = candidate.case, candidate.case.id in approval.lowered
    risen = [] if is_lowered else candidate.risen()
    if (is_lowered or risen) and len(candidate.evidence) < CLEAN_TRIALS:
        change = "got worse" if is_lowered else "got better"
        approval.left[case.id] = f"it {change}, and {count(CLEAN_TRIALS, 'clean trial')} must start it again"
        approval.lowered.pop(case.id, None)
        return
    by_id[case.id] = candidate.next_baseline(signed, restart=is_lowered, risen=risen)
    approval.taken.append(case.id)
    approval.closed |= {(case.id, key) for key in candidate.with_closed_issues()}
    approval.risen += [f'{case.id} "{candidate.new[key].text}"' for key in risen]
    if any(t.unrecorded and any(check.round != 0 for check in t.checks) for t in candidate.evidence):
        approval.unrecorded.append(case.id)
    if before := candidate.before:
        gone = (before.checkboxes[key].text for key, box in successors(before, case).items() if box is None)
        approval.dropped += [f'{case.id} "{text}"' for text in gone]


def _left_lines(approval: BaselineApproval) -> list[str]:
    """The cases that were not taken, a line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for case_id, why in approval.left.items():
        by_reason.setdefault(why, []).append(case_id)
    return [f"  {', '.join(ids)}: {why}" for why, ids in by_reason.items()]


def _lowered_lines(approval: BaselineApproval, ids: Collection[str]) -> list[str]:
    return [f"  {case_id} {change}" for case_id in ids for change in approval.lowered[case_id]]
