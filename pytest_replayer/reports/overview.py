"""What a reader must learn first about a run. The terminal, Markdown and HTML all show this."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pytest_replayer.base.text import count, duration
from pytest_replayer.gate.outcomes import WORSE, at_fault
from pytest_replayer.gate.remarks import rounds_in_words
from pytest_replayer.gate.statistics import pass_hat_k, wilson
from pytest_replayer.reports.wording import (
    excuse,
    gist,
    has_expired,
    named,
    short_revision,
    state,
    status_words,
    unrecorded_words,
    urgent_first,
)
from pytest_replayer.results.records import OUTCOMES, CaseResult, CheckSummary, Outcome, Summary
from pytest_replayer.transcripts.model import Usage

# In the order of reading, each with the outcome whose colour it takes.
_HEADINGS: dict[str, tuple[str, Outcome]] = {
    "regressed": ("Regressed", "failed"),
    "needs_more_help": ("Needs more help", "failed"),
    "missed": ("Missed", "failed"),
    "error": ("Errors, not measured", "error"),
    "unrecorded": ("Not recorded", "known"),
    "edit": ("Rubric edits", "known"),
    "close": ("Ready to close", "passed"),
    "fixed": ("Fixed", "passed"),
    "flaky": ("Flaky", "known"),
    "cannot_gate": ("Cannot gate", "skipped"),
    "known": ("Known misses", "known"),
    "skipped": ("Skipped", "skipped"),
}
# What it meant for a case that its snapshot lacked a request.
_DESPITE_UNRECORDED = {
    "passed": "it passed all the same",
    "known": "that may be behind its known misses",
    "failed": "it failed for another reason",
    "error": "it was not measured",
}


@dataclass(frozen=True)
class ReportLine:
    """One line under a heading."""

    case: str
    text: str = ""  # the checkbox; empty for the case as a whole
    remark: str = ""
    why: str = ""  # may quote the conversation
    alike: int = 0  # further cases with the same error, or skipped for the same reason
    requests: tuple[str, ...] = ()  # those that were not recorded, in the agent's own words


@dataclass(frozen=True)
class Heading:
    title: str
    tone: Outcome
    lines: list[ReportLine]


@dataclass(frozen=True)
class Overview:
    tone: Outcome
    headline: str
    problems: list[str]  # what is wrong with the run as a whole
    headings: list[Heading]
    counts: dict[str, int]  # outcomes that occurred, most urgent first
    facts: list[tuple[str, str]]
    cases: list[CaseResult]  # most urgent first

    @property
    def totals(self) -> str:
        return f"{count(len(self.cases), 'case')}: {outcome_list(self.counts)}".removesuffix(": ")


def overview(summary: Summary) -> Overview:
    cases = urgent_first(summary.cases)
    found: dict[str, list[ReportLine]] = {key: [] for key in _HEADINGS}
    for case in cases:
        for key, line in _case_lines(case):
            found[key].append(line)
    for key in ("error", "skipped"):
        found[key] = _without_repeats(found[key])
    problems = list(summary.problems)
    if gate := summary.gate:
        found["edit"] = [ReportLine(e.case, e.text, f"{e.edit}: {e.detail}".rstrip(": ")) for e in gate.edits]
        if gate.slipped:
            problems.insert(0, gate.slipped)
    counts = count_outcomes(cases)
    tone, headline = _verdict(summary, counts)
    if expired := named(case.id for case in cases if has_expired(case)):
        headline += f". Expired: {expired}"
    return Overview(
        tone,
        headline,
        problems=problems,
        headings=[Heading(*_HEADINGS[key], lines) for key, lines in found.items() if lines],
        counts=counts,
        facts=[*_rates(summary), *_snapshots(summary), ("Spent", _spent(summary)), *_setting(summary)],
        cases=cases,
    )


def _without_repeats(lines: list[ReportLine]) -> list[ReportLine]:
    """One outage is one line, so that it cannot bury another error."""
    groups: dict[tuple[str, str], list[ReportLine]] = {}
    for line in lines:
        groups.setdefault((line.text, line.why), []).append(line)
    return [
        replace(first, remark=f"and {count(len(rest), 'more case')}", alike=len(rest)) if rest else first
        for first, *rest in groups.values()
    ]


def total_of(lines: Iterable[ReportLine]) -> int:
    return sum(1 + line.alike for line in lines)


def count_outcomes(cases: Iterable[CaseResult]) -> dict[str, int]:
    counts = Counter(case.outcome for case in cases)
    return {outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome]}


def outcome_words(outcome: str, number: int) -> str:
    if outcome == "error":
        return count(number, "error")
    return f"{number:,} with known misses" if outcome == "known" else f"{number:,} {outcome}"


def outcome_list(counts: dict[str, int]) -> str:
    return ", ".join(outcome_words(outcome, number) for outcome, number in counts.items())


def _verdict(summary: Summary, counts: dict[str, int]) -> tuple[Outcome, str]:
    total, failed, errors = count(len(summary.cases), "case"), counts.get("failed"), counts.get("error")
    if failed:
        unmeasured = f", and {errors:,} could not be measured" if errors else ""
        return "failed", f"Red: {failed:,} of {total} failed{unmeasured}"
    if summary.gate and summary.gate.slipped:
        return "failed", "Red: the suite as a whole slipped below its baseline"
    if errors:
        return "error", f"Not green: {errors:,} of {total} could not be measured"
    if not summary.ok:
        return "error", "Not green, though no case failed"
    if not counts:
        return "passed", "Green: this shard has no case"
    if counts.keys() == {"passed"}:
        return "passed", f"Green: all {total} passed" if len(summary.cases) > 1 else f"Green: {total} passed"
    return "passed", f"Green: {outcome_list(dict(reversed(counts.items())))}"


def _case_lines(case: CaseResult) -> Iterator[tuple[str, ReportLine]]:
    if case.unrecorded:
        remark = f"{unrecorded_words(case)}; {_DESPITE_UNRECORDED.get(case.outcome, 'it was skipped')}"
        yield "unrecorded", ReportLine(case.id, remark=remark, requests=tuple(case.unrecorded))
    if case.outcome in ("error", "skipped"):
        requests = set(case.unrecorded)  # they have a heading of their own
        why = "\n".join(line for line in gist(case).split("\n") if line not in requests)
        yield case.outcome, ReportLine(case.id, why=why)
        return
    for check in case.checks:
        notable = check.change or check.status != "met" or None in check.rounds
        if notable and (found := _checkbox_line(case, check)):
            yield found
    if case.outcome == "failed" and not any(at_fault(case, check) for check in case.checks):
        yield "missed", ReportLine(case.id, why=case.reason)


def _checkbox_line(case: CaseResult, check: CheckSummary) -> tuple[str, ReportLine] | None:
    key, remark, why = str(check.change), check.remark, ""
    if at_fault(case, check):
        key = key if key in WORSE else "missed"
        why = check.first_miss.reason if check.status == "met" and check.first_miss else check.reason
    elif key == "fixed":
        if check.issues and check.round == 0:
            key, remark = "close", _with(", ".join(check.issues), remark or status_words(case, check))
    elif key not in ("flaky", "cannot_gate"):
        if state(case, check) == "undecided":
            return "error", ReportLine(case.id, check.text, status_words(case, check), check.reason)
        if not check.excuse:
            return None
        key, remark = "known", _with(excuse(check), remark)
        if case.unrecorded:
            remark += f" (note: {unrecorded_words(case)})"
    if not remark and check.status == "met" and None in check.rounds:
        remark = rounds_in_words(check.rounds)
    return key, ReportLine(case.id, check.text, remark, why)


def _with(name: str, remark: str) -> str:
    return remark if name in remark else f"{name}: {remark}".rstrip(": ")


def _rates(summary: Summary) -> Iterator[tuple[str, str]]:
    """The pass rates of planned trials. Those that confirm a miss are no fair sample."""
    measured = [case for case in summary.cases if case.clean_trials]
    if summary.planned_trials < 2 or not measured:
        return
    rate = sum(case.passed_trials / case.clean_trials for case in measured) / len(measured)
    k = min(summary.planned_trials, max(case.clean_trials for case in measured))
    trials = sum(min(case.clean_trials, k) for case in measured)
    low, high = wilson(round(rate * trials), trials)
    yield "Pass rate", f"{rate:.0%} of trials meet every checkbox (95% interval {low:.0%} to {high:.0%})"
    chances = [pass_hat_k(c.passed_trials, c.clean_trials, k) for c in measured if c.clean_trials >= k]
    low, high = wilson(round(sum(chances)), len(chances))
    share = f"{sum(chances) / len(chances):.0%} of {count(len(chances), 'case')}"
    yield f"pass^{k}", f"{share} pass {k} trials in a row (95% interval {low:.0%} to {high:.0%})"


def _snapshots(summary: Summary) -> Iterator[tuple[str, str]]:
    """Which cases ran on a snapshot. The smaller group is named."""
    on = [case.id for case in summary.cases if case.on_snapshot]
    live = [case.id for case in summary.cases if case.trials and not case.on_snapshot]
    if summary.live:
        yield "Snapshots", "ignored (--replayer-live), so every case ran live"
    elif on and not live:
        yield "Snapshots", "every case that ran used its own"
    elif len(on) > len(live):
        yield "Snapshots", f"{count(len(on), 'case')} ran on one; {named(live)} ran live"
    elif on:
        yield "Snapshots", f"{named(on)} ran on one; {count(len(live), 'case')} ran live"


def _spent(summary: Summary) -> str:
    agent = sum((case.agent_usage for case in summary.cases), Usage())
    judge = sum((case.judge_usage for case in summary.cases), Usage())
    trials = sum(case.trials for case in summary.cases)
    if summary.kind in ("regrade", "check"):
        runs = count(trials, "stored conversation")
    else:
        runs = count(trials, "agent run") + _in_brackets(agent, turns=agent.requests)
    judged = count(judge.requests, "judge request") + _in_brackets(judge)
    return f"{runs}, {judged}, {duration(summary.seconds)}"


def _in_brackets(usage: Usage, turns: int = 0) -> str:
    parts = [count(number, noun) for number, noun in ((turns, "turn"), (usage.tokens, "token")) if number]
    if usage.cached_tokens:
        parts.append(f"{usage.cached_tokens:,} of them cached")
    return f" ({', '.join(parts)})" if parts else ""


def _setting(summary: Summary) -> Iterator[tuple[str, str]]:
    agent = summary.agent
    revision = short_revision(agent.revision)
    if agent.verified:
        where = f"at revision {revision}" if revision else "from this folder"
    else:
        where = f"revision unverified (the checkout is at {revision})" if revision else "revision unverified"
    yield "Agent", f"{agent.name or 'unnamed'}, {where}"
    if summary.judge:
        yield "Judge", summary.judge
    if (gate := summary.gate) and gate.baseline_version:
        unsteady = f", {gate.cannot_gate:,} too unsteady to gate alone" if gate.cannot_gate else ""
        boxes = count(gate.checkboxes, "checkbox", "checkboxes")
        yield "Baseline", f"version {gate.baseline_version}, {boxes}{unsteady}"
    if summary.shard:
        yield "Shard", summary.shard
    if summary.sources:
        yield f"{summary.kind.capitalize()} of", ", ".join(summary.sources)
    if gate:
        yield from (("Note", note) for note in gate.notes)
