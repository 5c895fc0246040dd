"""Making the next baseline from stored runs, and refusing what would not be evidence."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from pytest_replayer.base.errors import ReplayerError, did_you_mean
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, one_line, printable
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.baseline import Baseline, CaseBaseline, Record, prompt_hash, trial_marks
from pytest_replayer.gate.comparing import what_differs
from pytest_replayer.gate.drops import lowered
from pytest_replayer.gate.edits import shown_text, successors
from pytest_replayer.gate.levels import Levels
from pytest_replayer.gate.outcomes import counted_trials
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.unrecorded import record_command
from pytest_replayer.results.records import RunInfo, TrialHead
from pytest_replayer.results.store import Run, now

CLEAN_TRIALS = 5
_MEASURE = f"Run `pytest cases/ --replayer-trials {CLEAN_TRIALS}`, and approve that run."
_ONLY_ONCE = "and no trial may count twice. Leave one out."


class RunTrials(NamedTuple):
    info: RunInfo
    trials: Mapping[str, Sequence[TrialHead]]  # by case id


class ApprovalRequest(NamedTuple):
    by: str
    reason: str
    accepted: Collection[str] = ()  # the ids of the cases that may be lowered


@dataclass
class BaselineApproval:
    baseline: Baseline
    agent: str
    taken: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # by case id: why it stays as it was
    # By case id: each steady checkbox that is now held to less.
    lowered: dict[str, list[str]] = field(default_factory=dict)
    unrecorded: list[str] = field(default_factory=list)  # cases that a missing reply may have held back
    dropped: list[str] = field(default_factory=list)  # cases and checkboxes that the suite no longer has


def read_trials(run: Run) -> RunTrials:
    run.require_finished()  # or its cases would be the quick and lucky ones
    return RunTrials(run.info(), {case_id: run.heads(case_id) for case_id in run.case_ids()})


def approve(
    previous: Baseline | None,
    runs: Sequence[RunTrials],
    cases: Sequence[Case],
    issue_statuses: Mapping[str, str],
    request: ApprovalRequest,
    false_alarm: float,
) -> BaselineApproval:
    """The next baseline, not yet written. `cases` is the whole suite as it is now."""
    if not request.by.strip() or not request.reason.strip():
        raise ReplayerError("an approval needs a name and a reason. Give both --by and --reason some text.")
    _check_runs(runs)
    info = runs[0].info
    approved = AgentBaseline(previous, issue_statuses, info, false_alarm)
    ids = {case.id for case in cases}
    by_id = {case_id: recorded for case_id, recorded in approved.cases.items() if case_id in ids}
    approval = BaselineApproval(_next_version(previous, runs, request), info.agent.name)
    approval.baseline.agents[info.agent.name] = by_id
    approval.dropped = sorted(approved.cases.keys() - ids)
    used = []
    for case in cases:
        trials = [trial for run in runs for trial in run.trials.get(case.id, ())]
        clean = counted_trials(trials, case.rubric_hash)
        if why := _why_not(approved, case, trials, clean):
            approval.left[case.id] = why
            continue
        by_id[case.id] = _case_baseline(approved, case, clean)
        approval.taken.append(case.id)
        used += clean
        if any(trial.unrecorded and any(check.round != 0 for check in trial.checks) for trial in clean):
            approval.unrecorded.append(case.id)
        if case.id in approved.cases:
            _note_dropped(approval, case, approved.cases[case.id])
    taken = (
        [case for case in cases if case.id in set(approval.taken) & approved.cases.keys()] if previous else []
    )
    approval.lowered = lowered(
        approved, taken, {c.id: [t for r in runs for t in r.trials.get(c.id, ())] for c in taken}
    )
    _check_outcome(approval, request.accepted, ids)
    approval.baseline.evidence_hash = digest(used)
    return approval


def remarks(approval: BaselineApproval, false_alarm: float) -> list[str]:
    """What the approver should know before committing the file."""
    by_id = approval.baseline.agents[approval.agent]
    levels = Levels(by_id.values(), false_alarm, has_control=False)
    weak = [
        (record, f'  {case_id} "{record.text}" ({trial_marks(record)})')
        for case_id in approval.taken
        for record in by_id[case_id].checkboxes.values()
        if not record.known and not levels.steady(record.rounds)
    ]
    sections = {
        "Left as they were:": _left_lines(approval),
        "Lowered, as accepted:": _lowered_lines(approval, approval.lowered),
        "Dropped, since the suite no longer has them:": [f"  {name}" for name in approval.dropped],
        "Perhaps too low, since requests were not recorded. Record them, and approve a new run:": [
            f"  {record_command(case_id)}" for case_id in approval.unrecorded
        ],
        "Too unsteady to fail a run alone:": [line for record, line in weak if record.met],
        "Never met, and no open issue explains why:": [line for record, line in weak if not record.met],
    }
    return [line for title, lines in sections.items() if lines for line in (title, *lines)]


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


def _next_version(previous: Baseline | None, runs: Sequence[RunTrials], request: ApprovalRequest) -> Baseline:
    agent = runs[0].info.agent
    return Baseline(
        version=previous.version + 1 if previous else 1,
        supersedes=previous.version if previous else None,
        approved_by=one_line(printable(mask(request.by))),
        approved_at=now(),
        reason=one_line(printable(mask(request.reason))),
        runs=[run.info.run for run in runs],
        revision=agent.revision,
        evidence_hash="",
        agents=dict(previous.agents) if previous else {},
    )


def _why_not(approved: AgentBaseline, case: Case, trials: list[TrialHead], clean: list[TrialHead]) -> str:
    if case.problems:
        return "its file has a fault; see `replayer lint`"
    if case.draft:
        return "it is a draft"
    if not trials:
        return "it did not run"
    if unknown := [i for box in case.checkboxes for i in box.issues if i not in approved.statuses]:
        return f"{unknown[0]} is not in issues/issues.yaml"
    if len(clean) >= CLEAN_TRIALS:
        return ""
    if any(trial.rubric_hash != case.rubric_hash for trial in trials):
        return "its prompt or rubric was edited after the run"
    return f"it has {count(len(clean), 'clean trial')}, and needs {CLEAN_TRIALS}"


def _case_baseline(approved: AgentBaseline, case: Case, trials: list[TrialHead]) -> CaseBaseline:
    recorded = CaseBaseline(prompt=prompt_hash(case), checkboxes={})
    if case.judged:
        recorded.judge, recorded.judge_hash = approved.info.judge, approved.info.judge_hash
    by_key = [{check.key: check for check in trial.checks} for trial in trials]
    for box in case.checkboxes:
        results = [checks[box.key] for checks in by_key]
        rounds = tuple(result.round for result in results)
        broken = tuple(index for index, result in enumerate(results) if result.forbidden)
        known = None in rounds and bool(approved.open_issues(box))
        recorded.checkboxes[box.key] = Record(shown_text(box), rounds, broken, known)
    return recorded


def _note_dropped(approval: BaselineApproval, case: Case, old: CaseBaseline) -> None:
    for key, box in successors(old, case).items():
        if box is None:
            approval.dropped.append(f'{case.id} "{old.checkboxes[key].text}"')


def _check_outcome(approval: BaselineApproval, accepted: Collection[str], ids: set[str]) -> None:
    if unknown := sorted(set(accepted) - ids):
        problem = f"--accept-regression takes a case's id, and there is no `{unknown[0]}`."
        raise ReplayerError(problem + did_you_mean(unknown[0], ids))
    if not approval.taken:
        raise ReplayerError("\n".join(["no case can be approved:", *_left_lines(approval), _MEASURE]))
    if refused := [case_id for case_id in approval.lowered if case_id not in accepted]:
        lines = _lowered_lines(approval, refused)
        options = " ".join(f"--accept-regression {case_id}" for case_id in refused)
        opening = "this would lower records by more than chance explains:"
        raise ReplayerError("\n".join([opening, *lines, f"Mend the agent, or add: {options}"]))


def _left_lines(approval: BaselineApproval) -> list[str]:
    """The cases that were not taken, a line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for case_id, why in approval.left.items():
        by_reason.setdefault(why, []).append(case_id)
    return [f"  {', '.join(ids)}: {why}" for why, ids in by_reason.items()]


def _lowered_lines(approval: BaselineApproval, ids: Collection[str]) -> list[str]:
    return [f"  {case_id} {change}" for case_id in ids for change in approval.lowered[case_id]]
