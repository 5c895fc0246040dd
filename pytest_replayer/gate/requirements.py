"""What each checkbox is held to in this run, by the baseline and the issue registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.gate.baseline import Baseline, CaseBaseline, Record, prompt_hash
from pytest_replayer.gate.levels import SHORTEST_STREAK, FixLevel, Level, Levels, RecordedLevel
from pytest_replayer.issues.standing import IssueStanding
from pytest_replayer.results.records import RunInfo


@dataclass
class Requirement:
    """With neither steady levels nor an excuse, any miss fails. That is so only without a baseline."""

    box: Checkbox
    open_issues: Sequence[str] = ()
    record: Record | None = None  # in the baseline, whether or not it applies
    why_no_record: str = ""  # why none applies, although there is a baseline
    steady: Sequence[Level] = ()  # each can raise an alarm by a streak
    weighed: Sequence[RecordedLevel] = ()  # each moves the suite's odds
    excuse: str = ""
    # The issues whose fix it protects, so that it must be met unaided; each with its status now.
    fixes: Mapping[str, str] = field(default_factory=dict)

    @property
    def may_break_never(self) -> bool:
        """Whether a broken `never` check is no more than a miss. An unsteady record is no such excuse."""
        return bool(self.open_issues) or self.excuse == "draft"


class AgentBaseline:
    """One agent's part of the baseline, as it applies to one run."""

    def __init__(
        self, baseline: Baseline | None, issues: IssueStanding, info: RunInfo, false_alarm: float
    ) -> None:
        self.baseline, self.issues, self.info = baseline, issues, info
        self.false_alarm = false_alarm
        self.cases: Mapping[str, CaseBaseline] = baseline.agents.get(info.agent.name, {}) if baseline else {}
        self.levels = Levels(self.cases.values(), false_alarm, has_control=info.control is not None)
        self._known: dict[str, tuple[Case, list[Requirement]]] = {}

    def steady(self, record: Record | None) -> bool:
        return record is not None and bool(self.levels.steady(record.rounds))

    def open_issues(self, case: Case, box: Checkbox) -> list[str]:
        return self.issues.excusing(case.id, box.issues)

    def other_judge(self, approved: CaseBaseline) -> bool:
        return bool(approved.judge_hash) and not self.info.has_judge(approved.judge, approved.judge_hash)

    def record_of(self, case: Case, box: Checkbox) -> Record | None:
        """The checkbox's record, also one under an earlier title."""
        approved = self.cases.get(case.id)
        key = approved_key(approved, case, box) if approved else None
        return approved.checkboxes[key] if approved and key else None

    def requirements(self, case: Case) -> list[Requirement]:
        known = self._known.get(case.id)
        if known is None or known[0] is not case:
            known = self._known[case.id] = case, [self._requirement(case, box) for box in case.checkboxes]
        return known[1]

    def _requirement(self, case: Case, box: Checkbox) -> Requirement:
        required = self._by_baseline(case, box)
        if required.fixes:
            required.excuse = ""
            recorded = [level for level in required.steady if isinstance(level, RecordedLevel)]
            # A steady record of unaided trials knows better how many misses are chance.
            if all(level.follow_ups for level in recorded):
                streak = 1 if self.info.kind == "check" else SHORTEST_STREAK  # `check` has no fresh trials
                required.steady = [FixLevel(0, streak), *recorded]
        return required

    def _by_baseline(self, case: Case, box: Checkbox) -> Requirement:
        record = self.record_of(case, box)
        fixes = {issue: self.issues.statuses[issue] for issue in self.issues.protected(case.id, box.issues)}
        required = Requirement(box, self.open_issues(case, box), record, fixes=fixes)
        if not self.steady(record) and (required.open_issues or (case.draft and not fixes)):
            required.excuse = required.open_issues[0] if required.open_issues else "draft"
        if not self.cases:
            if self.baseline:
                required.why_no_record = f"the baseline has no agent `{self.info.agent.name}`"
            return required
        required.why_no_record = self._why_no_record(case, required)
        if required.excuse:
            return required
        most = self.info.max_follow_ups
        if required.why_no_record or record is None:
            approved = self.cases.get(case.id)
            allowed = min(approved.most_help, most) if approved else most  # the help that its case took
            required.steady = [Level(allowed, SHORTEST_STREAK)]
        else:
            required.weighed = [level for level in self.levels.of(record.rounds) if level.follow_ups <= most]
            required.steady = [level for level in required.weighed if level.streak]
            required.excuse = "" if required.steady else "unsteady"
        return required

    def _why_no_record(self, case: Case, required: Requirement) -> str:
        record, issues, allowed = required.record, required.box.issues, self.info.max_follow_ups
        if record is None:
            return "new or changed since the baseline"
        approved = self.cases[case.id]
        if approved.prompt != prompt_hash(case):
            return "not comparable with the baseline, which had another prompt"
        if required.box.judged and self.other_judge(approved):
            return "not comparable with the baseline, which had another judge"
        if steady := self.levels.steady(record.rounds):
            if (needed := steady[0].follow_ups) > allowed:
                return f"the baseline needed {count(needed, 'follow-up')}, and this run allows {allowed}"
        elif not required.excuse:
            if issues:
                return f"{issues[0]} is {self.issues.statuses.get(issues[0], 'unknown')}"
            if record.known:
                return "the issue that explained its misses in the baseline is no longer named"
        return ""


def approved_key(approved: CaseBaseline, case: Case, box: Checkbox) -> str | None:
    """The key of the checkbox's record: its own, or that of the same checks under a title that is gone."""
    if box.key in approved.checkboxes:
        return box.key
    return reworded(case, {key: record.text for key, record in approved.checkboxes.items()}).get(box.key)


def reworded(case: Case, titles: Mapping[str, str]) -> dict[str, str]:
    """By today's key, the earlier key of each checkbox with a new title. `titles` are by earlier key."""
    in_use = {box.key for box in case.checkboxes}
    gone = {key: title for key, title in titles.items() if key not in in_use}
    found: dict[str, str] = {}
    for box in case.checkboxes:
        if box.key in titles or box.key in found:
            continue
        if key := next((key for key, title in gone.items() if box.key_with(title) == key), None):
            found[box.key] = key
            del gone[key]
    return found
