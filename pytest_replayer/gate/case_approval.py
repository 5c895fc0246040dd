"""One case in an approval: which of its records go on, which start again, and what they then hold."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.gate.baseline import (
    CLEAN_TRIALS,
    Approved,
    CaseBaseline,
    Measure,
    Record,
    SpendingRecord,
    TrialId,
    approval_of,
    marks_of,
    prompt_hash,
)
from pytest_replayer.gate.drops import has_risen, slow_decline
from pytest_replayer.gate.edits import shown_text
from pytest_replayer.gate.extend_records import (
    extended,
    extended_spending,
    is_evidence,
    new_record,
    new_spending,
)
from pytest_replayer.gate.growth import GATED, CaseSpending, had_unusual_help
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.results.records import TrialHead


class CaseApproval:
    def __init__(
        self, approved: AgentBaseline, case: Case, trials: Sequence[tuple[TrialId, TrialHead]]
    ) -> None:
        """`trials` are all that the runs hold of the case."""
        self.case, self.before = case, approved.cases.get(case.id)
        self._approved, self._trials = approved, trials
        fair = [each for each in trials if is_evidence(each[1], case.rubric_hash)]
        fair.sort(key=lambda each: each[0])
        self._ids, self.evidence = tuple(each[0] for each in fair), [each[1] for each in fair]

    @cached_property
    def new(self) -> dict[str, Record]:
        """Each checkbox over the new trials alone, by key."""
        boxes = self.case.checkboxes
        return {box.key: new_record(shown_text(box), box.key, self.evidence, self._ids) for box in boxes}

    @cached_property
    def old(self) -> dict[str, Record]:
        """The records that measured the same thing as the new trials, by today's key."""
        return {box.key: old for box in self.case.checkboxes if (old := self._record_to_extend(box))}

    def why_not(self) -> str:
        case, statuses = self.case, self._approved.issues.statuses
        if case.problems:
            return "its file has a fault; see `replayer lint`"
        if case.draft:
            return "it is a draft"
        if not self._trials:
            return "it did not run"
        if unknown := [issue for box in case.checkboxes for issue in box.issues if issue not in statuses]:
            return f"{unknown[0]} is not in issues/issues.yaml"
        if len(self.evidence) >= CLEAN_TRIALS or (self.evidence and len(self.old) == len(case.checkboxes)):
            return ""
        if any(trial.rubric_hash != case.rubric_hash for _, trial in self._trials):
            return "its prompt or rubric was edited after the run"
        if not self.evidence:
            return "it has no clean trial"
        return (
            f"it has {count(len(self.evidence), 'clean trial')}, and needs {CLEAN_TRIALS} to start a record"
        )

    def news(self) -> list[TrialHead]:
        """The trials of every purpose, less those of runs that the records already hold as they are."""
        held = self._held_runs
        trials = (trial for (run, _), trial in self._trials if run not in held)
        return [trial for trial in trials if trial.rubric_hash == self.case.rubric_hash and not trial.error]

    def risen(self) -> list[str]:
        """The keys of the checkboxes whose record would only hold them back."""
        if all(run in self._held_runs for run, _ in self._ids):
            return []
        return [key for key, old in self.old.items() if has_risen(old, self.new[key].rounds)]

    def slow_declines(self) -> list[str]:
        """A line for each record that these trials would leave far below its own beginning."""
        return [
            f'"{old.text}" {decline}'
            for key, old in self.old.items()
            if (decline := slow_decline(self._approved, old, extended(old, self.new[key])))
        ]

    def with_closed_issues(self) -> list[str]:
        """The keys of the checkboxes that name issues, none of which is open."""
        named = (box for box in self.case.checkboxes if box.issues)
        return [box.key for box in named if not self._approved.open_issues(self.case, box)]

    def spending(self, measure: Measure) -> CaseSpending | None:
        """What to weigh against `max_growth`, as a run of these trials would."""
        before, figures = self.before, self._new_spending.of(measure)
        if not (before and figures) or before.prompt != prompt_hash(self.case):
            return None
        if had_unusual_help(before, (len(trial.follow_ups) for trial in self.evidence)):
            return None
        return CaseSpending(self.case.id, before.spending.of(measure), fmean(figures), len(figures))

    def next_baseline(self, signed: Approved, *, restart: bool, risen: Collection[str]) -> CaseBaseline:
        case, info, before = self.case, self._approved.info, self.before
        checkboxes = {}
        for box in case.checkboxes:
            old = None if restart or box.key in risen else self.old.get(box.key)
            record = extended(old, self.new[box.key])
            if box.issues and None in record.rounds and self._approved.open_issues(case, box):
                record = replace(record, known=True)
            checkboxes[box.key] = record
        # Another outcome takes other follow-ups and calls, so the figures start again with the records.
        goes_on = before is not None and self._is_alike and not (restart or risen)
        spent = before.spending if before and goes_on and not self._spends_far_less() else SpendingRecord()
        return CaseBaseline(
            **approval_of(signed.replace(supersedes=before.version if before else None)),
            skill_hash=info.agent.skill_hash,
            skill_files=info.skill_files,
            max_follow_ups=info.max_follow_ups,
            prompt=prompt_hash(case),
            judge=info.judge if case.judged else "",
            judge_hash=info.judge_hash if case.judged else "",
            checkboxes=checkboxes,
            spending=extended_spending(spent, self._new_spending),
            reference_path=before.reference_path if before and goes_on else "",
        )

    @cached_property
    def _new_spending(self) -> SpendingRecord:
        return new_spending(self.evidence, self._ids)

    @cached_property
    def _is_alike(self) -> bool:
        """Whether the prompt and the limit are the same. Under another limit, a miss means something else."""
        before, limit = self.before, self._approved.info.max_follow_ups
        if before is None or before.prompt != prompt_hash(self.case):
            return False
        return before.most_help <= limit if before.max_follow_ups is None else before.max_follow_ups == limit

    @cached_property
    def _held_runs(self) -> set[str]:
        """The runs whose every trial is in the records, with the same results."""
        held = {run for run, _ in self._ids} if self.old else set()
        for key, old in self.old.items():
            marks = dict(zip(old.trials, marks_of(old), strict=True))
            now = zip(self._ids, marks_of(self.new[key]), strict=True)
            held -= {trial[0] for trial, mark in now if marks.get(trial) != mark}
        return held

    def _record_to_extend(self, box: Checkbox) -> Record | None:
        approved = self._approved
        if not (self.before and self._is_alike) or (box.judged and approved.other_judge(self.before)):
            return None
        record = approved.record_of(self.case, box)
        # Those misses got no follow-up, and were of a fault that is said to be gone.
        return None if record and record.known and not approved.open_issues(self.case, box) else record

    def _spends_far_less(self) -> bool:
        """Whether old figures would hide a return to them: five new ones are below half the least of them."""
        for measure in GATED:
            old, new = self.before.spending.of(measure) if self.before else [], self._new_spending.of(measure)
            if old and len(new) >= CLEAN_TRIALS and 2 * max(new) < min(old):
                return True
        return False
