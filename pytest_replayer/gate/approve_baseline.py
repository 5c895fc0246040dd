"""Making the next baseline from stored runs, and refusing what would not be evidence."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_replayer.base.errors import ReplayerError, did_you_mean
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, one_line, printable
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.bars import Bars
from pytest_replayer.gate.baseline import Baseline, Entry, Record, prompt_hash, trial_marks, within
from pytest_replayer.gate.edits import shown_text, successors
from pytest_replayer.gate.terms import Standard
from pytest_replayer.results.records import RunInfo, TrialHead
from pytest_replayer.results.store import Run, now

CLEAN_TRIALS = 5
_MEASURE = f"Run `pytest cases/ --replayer-trials {CLEAN_TRIALS}`, and approve that run."


class Evidence(NamedTuple):
    info: RunInfo
    trials: Mapping[str, Sequence[TrialHead]]  # by case id


class Decision(NamedTuple):
    by: str
    reason: str
    accepted: Collection[str] = ()  # the ids of the cases that may be lowered


@dataclass
class Approval:
    baseline: Baseline
    agent: str
    taken: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # by case id: why it stays as it was
    # By case id: each steady checkbox that is now held to less.
    lowered: dict[str, list[str]] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)  # cases and checkboxes that the suite no longer has


def read_evidence(run: Run) -> Evidence:
    if not run.finished:  # its finished cases would be the quick and lucky ones
        raise ReplayerError(f"run {run.id} did not finish. Continue it with `pytest --replayer-resume`.")
    return Evidence(run.info(), {case_id: run.heads(case_id) for case_id in run.case_ids()})


def approve(
    previous: Baseline | None,
    evidence: Sequence[Evidence],
    cases: Sequence[Case],
    issue_statuses: Mapping[str, str],
    decision: Decision,
    false_alarm: float,
) -> Approval:
    """`cases` is the whole suite as it is now. Nothing is written."""
    if not decision.by.strip() or not decision.reason.strip():
        raise ReplayerError("an approval needs a name and a reason. Give both --by and --reason some text.")
    _check_runs(evidence)
    info = evidence[0].info
    standard = Standard(previous, issue_statuses, info, false_alarm)
    ids = {case.id for case in cases}
    entries = {case_id: entry for case_id, entry in standard.entries.items() if case_id in ids}
    approval = Approval(_next_version(previous, evidence, decision), info.agent.name)
    approval.baseline.agents[info.agent.name] = entries
    approval.dropped = sorted(standard.entries.keys() - ids)
    used = []
    for case in cases:
        trials = [trial for run in evidence for trial in run.trials.get(case.id, ())]
        clean = [trial for trial in trials if trial.clean and trial.rubric_hash == case.rubric_hash]
        if why := _why_not(standard, case, trials, clean):
            approval.left[case.id] = why
            continue
        entries[case.id] = _entry(standard, case, clean)
        approval.taken.append(case.id)
        used += clean
        if case.id in standard.entries:
            _note_losses(approval, standard.bars, case, standard.entries[case.id], entries[case.id])
    _check_outcome(approval, decision.accepted, ids)
    approval.baseline.evidence_hash = digest(used)
    return approval


def remarks(approval: Approval, false_alarm: float) -> list[str]:
    """What the approver should know before committing the file."""
    entries = approval.baseline.agents[approval.agent]
    bars = Bars(entries.values(), false_alarm)
    weak = [
        (record, f'  {case_id} "{record.text}" ({trial_marks(record)})')
        for case_id in approval.taken
        for record in entries[case_id].checkboxes.values()
        if not record.known and not bars.of(record.rounds)
    ]
    topics = {
        "Left as they were:": _left_lines(approval),
        "Lowered, as accepted:": _lowered_lines(approval, approval.lowered),
        "Dropped, since the suite no longer has them:": [f"  {name}" for name in approval.dropped],
        "Too unsteady to fail a run alone:": [line for record, line in weak if record.met],
        "Never met, and no open issue explains why:": [line for record, line in weak if not record.met],
    }
    return [line for title, lines in topics.items() if lines for line in (title, *lines)]


def _check_runs(evidence: Sequence[Evidence]) -> None:
    first = evidence[0].info
    counted: dict[str, str] = {}
    for info, _ in evidence:
        if info.kind == "check":
            raise ReplayerError(f"run {info.run} only graded a conversation that already existed. {_MEASURE}")
        for what, same in {
            "agents": info.agent.name == first.agent.name,
            "judges": info.judge_hash == first.judge_hash,
            "skill revisions": _skill(info) == _skill(first),
            "limits on follow-ups": info.max_follow_ups == first.max_follow_ups,
        }.items():
            if not same:
                raise ReplayerError(
                    f"runs {first.run} and {info.run} had different {what}. Name only like runs."
                )
        for name in {info.run, *info.sources}:
            if name in counted:
                raise _counted_twice(counted[name], info.run)
            counted[name] = info.run
    if len(evidence) > 1:
        _check_conversations(evidence)


def _check_conversations(evidence: Sequence[Evidence]) -> None:
    """A regrade of a merge names only the merge as its source, but its trials keep their conversations."""
    seen: dict[tuple[object, ...], str] = {}
    for info, trials in evidence:
        for trial in (trial for of_case in trials.values() for trial in of_case):
            mark = trial.case, trial.number, trial.conversation, trial.started, trial.agent_seconds
            other = seen.setdefault(mark, info.run)
            if other != info.run and any(
                run.info.sources for run in evidence if run.info.run in (other, info.run)
            ):
                raise _counted_twice(other, info.run)


def _counted_twice(one: str, other: str) -> ReplayerError:
    cause = (
        f"run {one} is named twice" if one == other else f"runs {one} and {other} hold the same conversations"
    )
    return ReplayerError(f"{cause}, and no trial may count twice. Leave one out.")


def _skill(info: RunInfo) -> str:
    """Without `skill_paths`, the commit is all that tells whether the agent changed."""
    return info.agent.skill_hash or info.agent.revision


def _next_version(previous: Baseline | None, evidence: Sequence[Evidence], decision: Decision) -> Baseline:
    agent = evidence[0].info.agent
    return Baseline(
        version=previous.version + 1 if previous else 1,
        supersedes=previous.version if previous else None,
        approved_by=one_line(printable(mask(decision.by))),
        approved_at=now(),
        reason=one_line(printable(mask(decision.reason))),
        runs=[run.info.run for run in evidence],
        revision=agent.revision,
        evidence_hash="",
        agents=dict(previous.agents) if previous else {},
    )


def _why_not(standard: Standard, case: Case, trials: list[TrialHead], clean: list[TrialHead]) -> str:
    if case.problems:
        return "its file has a fault; see `replayer lint`"
    if case.draft:
        return "it is a draft"
    if not trials:
        return "it did not run"
    if unknown := [i for box in case.checkboxes for i in box.issues if i not in standard.statuses]:
        return f"{unknown[0]} is not in issues/issues.yaml"
    if len(clean) >= CLEAN_TRIALS:
        return ""
    if any(trial.rubric_hash != case.rubric_hash for trial in trials):
        return "its prompt or rubric was edited after the run"
    return f"it has {count(len(clean), 'clean trial')}, and needs {CLEAN_TRIALS}"


def _entry(standard: Standard, case: Case, trials: list[TrialHead]) -> Entry:
    entry = Entry(prompt=prompt_hash(case), checkboxes={})
    if case.judged:
        entry.judge, entry.judge_hash = standard.info.judge, standard.info.judge_hash
    by_key = [{check.key: check for check in trial.checks} for trial in trials]
    for box in case.checkboxes:
        results = [checks[box.key] for checks in by_key]
        rounds = tuple(result.round for result in results)
        broken = tuple(index for index, result in enumerate(results) if result.forbidden)
        known = None in rounds and bool(standard.open_issues(box))
        entry.checkboxes[box.key] = Record(shown_text(box), rounds, broken, known)
    return entry


def _note_losses(approval: Approval, bars: Bars, case: Case, old: Entry, new: Entry) -> None:
    for key, box in successors(old, case).items():
        before = old.checkboxes[key]
        if box is None:
            approval.dropped.append(f'{case.id} "{before.text}"')
        elif any(_losses(bars, before, after := new.checkboxes[box.key])):
            change = f'"{before.text}" from ({trial_marks(before)}) to ({trial_marks(after)})'
            approval.lowered.setdefault(case.id, []).append(change)


def _losses(bars: Bars, before: Record, after: Record) -> Iterator[bool]:
    yield bool(after.forbidden and not before.forbidden)
    for bar in bars.of(before.rounds):
        yield within(after.rounds, bar.level) * bar.trials < bar.met * len(after.rounds)


def _check_outcome(approval: Approval, accepted: Collection[str], ids: set[str]) -> None:
    if unknown := sorted(set(accepted) - ids):
        problem = f"--accept-regression takes a case's id, and there is no `{unknown[0]}`."
        raise ReplayerError(problem + did_you_mean(unknown[0], ids))
    if not approval.taken:
        raise ReplayerError("\n".join(["no case can be approved:", *_left_lines(approval), _MEASURE]))
    if refused := [case_id for case_id in approval.lowered if case_id not in accepted]:
        lines = _lowered_lines(approval, refused)
        options = " ".join(f"--accept-regression {case_id}" for case_id in refused)
        opening = "this would lower steady checkboxes (follow-ups needed per trial; `-` is a miss):"
        raise ReplayerError("\n".join([opening, *lines, f"Mend the agent, or add: {options}"]))


def _left_lines(approval: Approval) -> list[str]:
    """The cases that were not taken, a line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for case_id, why in approval.left.items():
        by_reason.setdefault(why, []).append(case_id)
    return [f"  {', '.join(ids)}: {why}" for why, ids in by_reason.items()]


def _lowered_lines(approval: Approval, ids: Collection[str]) -> list[str]:
    return [f"  {case_id} {change}" for case_id in ids for change in approval.lowered[case_id]]
