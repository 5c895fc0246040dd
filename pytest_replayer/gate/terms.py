"""What each checkbox is held to in this run, by the baseline and the issue registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.gate.bars import Bar, Bars
from pytest_replayer.gate.baseline import Baseline, Entry, Record, prompt_hash
from pytest_replayer.results.records import RunInfo

EXCUSING = ("open", "in_progress", "wontfix")


@dataclass
class Terms:
    """With bars, a checkbox is confirmed against them. With neither bars nor an excuse, it is strict."""

    box: Checkbox
    open_issues: Sequence[str] = ()
    record: Record | None = None  # in the baseline, comparable or not
    comparable: bool = False
    bars: Sequence[Bar] = ()
    excuse: str = ""
    most_help: int | None = None  # for a strict checkbox
    why_strict: str = ""


class Standard:
    """One agent's baseline, as it applies to one run."""

    def __init__(
        self, baseline: Baseline | None, issue_statuses: Mapping[str, str], info: RunInfo, false_alarm: float
    ) -> None:
        self.baseline, self.statuses, self.info = baseline, issue_statuses, info
        self.entries: Mapping[str, Entry] = baseline.agents.get(info.agent.name, {}) if baseline else {}
        self.bars = Bars(self.entries.values(), false_alarm)

    def steady(self, record: Record | None) -> bool:
        return record is not None and bool(self.bars.of(record.rounds))

    def open_issues(self, box: Checkbox) -> list[str]:
        return [issue for issue in box.issues if self.statuses.get(issue) in EXCUSING]

    def other_judge(self, entry: Entry) -> bool:
        return entry.judge_hash != self.info.judge_hash

    def terms(self, case: Case) -> list[Terms]:
        entry = self.entries.get(case.id)
        other_prompt = entry is not None and entry.prompt != prompt_hash(case)
        return [self._terms(case, box, entry, other_prompt) for box in case.checkboxes]

    def _terms(self, case: Case, box: Checkbox, entry: Entry | None, other_prompt: bool) -> Terms:
        record = entry.checkboxes.get(box.key) if entry else None
        terms = Terms(box, self.open_issues(box) if box.issues else (), record)
        bars = self.bars.of(record.rounds) if record else []
        if not bars and (terms.open_issues or case.draft):
            terms.excuse = terms.open_issues[0] if terms.open_issues else "draft"
        if entry is None or record is None:
            if self.baseline:
                terms.why_strict = "it is new or changed since the baseline"
                if not self.entries:
                    terms.why_strict = f"the baseline has no agent `{self.info.agent.name}`"
        elif other_prompt:
            terms.why_strict = "not comparable with the baseline, which had another prompt"
        elif entry.judge_hash and self.other_judge(entry) and box.judged:
            terms.why_strict = "not comparable with the baseline, which had another judge"
        else:
            terms.comparable = True
            self._compare(terms, record, bars)
        if entry and terms.why_strict:
            terms.most_help = entry.most_help
        return terms

    def _compare(self, terms: Terms, record: Record, bars: list[Bar]) -> None:
        allowed = self.info.max_follow_ups
        if bars:
            terms.bars = bars if bars[-1].level <= allowed else [bar for bar in bars if bar.level <= allowed]
            if not terms.bars:
                needed = count(bars[0].level, "follow-up")
                terms.why_strict = f"the baseline needed {needed}, and this run allows {allowed}"
        elif terms.excuse:
            return
        elif terms.box.issues:
            terms.why_strict = f"{terms.box.issues[0]} is {self.statuses.get(terms.box.issues[0], 'unknown')}"
        elif record.known:
            terms.why_strict = "the issue that explained its misses in the baseline is no longer named"
        else:
            terms.excuse = "unsteady"
