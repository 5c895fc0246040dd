"""What a reader must learn first about a run. The terminal, Markdown and HTML all show this."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pytest_replayer.base.text import count
from pytest_replayer.gate.comparing import is_below_record
from pytest_replayer.gate.outcomes import WORSE, at_fault, is_unconfirmed
from pytest_replayer.gate.remarks import rounds_in_words
from pytest_replayer.reports.facts import facts
from pytest_replayer.reports.why import why_rows
from pytest_replayer.reports.wording import (
    NOT_CONFIRMED,
    excuse,
    gist,
    has_expired,
    named,
    state,
    status_words,
    unrecorded_words,
    urgent_first,
)
from pytest_replayer.results.records import OUTCOMES, CaseResult, CheckSummary, Outcome, Summary

# In the order of reading, each with the outcome whose colour it takes.
_HEADINGS: dict[str, tuple[str, Outcome]] = {
    "regressed": ("Regressed", "failed"),
    "needs_more_help": ("Needs more help", "failed"),
    "missed": ("Missed", "failed"),
    "unconfirmed": (NOT_CONFIRMED.capitalize(), "failed"),
    "why": ("What differs from good trials", "failed"),
    "no_control": ("Red because the control could not be measured", "error"),
    "error": ("Errors, not measured", "error"),
    "below_record": ("Below its record, and not red", "known"),
    "unrecorded": ("Not recorded", "known"),
    "edit": ("Rubric edits", "known"),
    "close": ("Ready to close", "passed"),
    "fixed": ("Fixed", "passed"),
    "flaky": ("Flaky", "known"),
    "new": ("No record", "skipped"),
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
    without_quotes: str = ""  # takes the place of `why` in a public repository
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
    notices: list[str]  # the suite's alarm, where its duel kept it from being red
    headings: list[Heading]
    counts: dict[str, int]  # outcomes that occurred, most urgent first
    facts: list[tuple[str, str]]
    cases: list[CaseResult]  # most urgent first

    @property
    def outcomes(self) -> dict[str, str]:
        """`counts` in words."""
        parts = {outcome: outcome_words(outcome, number) for outcome, number in self.counts.items()}
        if unconfirmed := sum(map(is_unconfirmed, self.cases)):
            parts["failed"] += f" ({unconfirmed:,} not confirmed)"
        return parts

    @property
    def totals(self) -> str:
        return f"{count(len(self.cases), 'case')}: {', '.join(self.outcomes.values())}".removesuffix(": ")


def overview(summary: Summary) -> Overview:
    cases = urgent_first(summary.cases)
    found: dict[str, list[ReportLine]] = {key: [] for key in _HEADINGS}
    for case in cases:
        for key, line in _case_lines(case):
            found[key].append(line)
    for key in ("no_control", "error", "skipped"):
        found[key] = _without_repeats(found[key])
    problems, notices = list(summary.problems), []
    if gate := summary.gate:
        found["edit"] = [ReportLine(e.case, e.text, f"{e.edit}: {e.detail}".rstrip(": ")) for e in gate.edits]
        problems = [*gate.alarms, *problems]
        notices = [gate.notice] if gate.notice else []
    counts = count_outcomes(cases)
    tone, headline = _verdict(summary, counts)
    if expired := named(case.id for case in cases if has_expired(case)):
        headline += f". Expired: {expired}"
    return Overview(
        tone,
        headline,
        problems=problems,
        notices=notices,
        headings=[Heading(*_HEADINGS[key], lines) for key, lines in found.items() if lines],
        counts=counts,
        facts=facts(summary),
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
    total, errors, gate = count(len(summary.cases), "case"), counts.get("error"), summary.gate
    alarms = [_failures(summary)] if "failed" in counts else []
    if gate and gate.slipped:
        alarms.append("the suite as a whole slipped below its baseline")
    if gate and gate.wasteful:
        alarms.append("the agent spends far more than its record")
    if alarms:
        unmeasured = [f"{errors:,} could not be measured"] if errors else []
        return "failed", f"Red: {', and '.join(alarms + unmeasured)}"
    if errors:
        return "error", f"Not green: {errors:,} of {total} could not be measured"
    if not summary.ok:
        return "error", "Not green, though no case failed"
    if not counts:
        return "passed", "Green: this shard has no case"
    outcomes = outcome_list(dict(reversed(counts.items())))
    if below := _below_record(summary):
        return "known", f"Green, with a notice: {below} ({outcomes})"
    if counts.keys() == {"passed"}:
        return "passed", f"Green: all {total} passed" if len(summary.cases) > 1 else f"Green: {total} passed"
    return "passed", f"Green: {outcomes}"


def _failures(summary: Summary) -> str:
    total, unconfirmed = count(len(summary.cases), "case"), sum(map(is_unconfirmed, summary.cases))
    if not (failed := summary.count("failed") - unconfirmed):
        return f"{unconfirmed:,} of {total} {NOT_CONFIRMED}"
    others = f"; {unconfirmed:,} more {NOT_CONFIRMED}" if unconfirmed else ""
    return f"{failed:,} of {total} failed{others}"


def _below_record(summary: Summary) -> str:
    """What raised an alarm that its duel did not turn red, if anything did."""
    ids = [case.id for case in summary.cases if any(map(is_below_record, case.checks))]
    names = [named(ids)] if ids else []
    if summary.gate and summary.gate.notice:
        names.insert(0, "the suite")
    if not names:
        return ""
    verb = "are below their records" if len(names) > 1 or len(ids) > 1 else "is below its record"
    return f"{' and '.join(names)} {verb}"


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
    if case.why and (case.why.path or case.why.has_new_skill):
        private, public = ("; ".join(text for _, text in why_rows(case.why, quotes=q)) for q in (True, False))
        yield "why", ReportLine(case.id, why=private, without_quotes=public)
    if case.outcome == "failed" and not any(at_fault(case, check) for check in case.checks):
        yield "missed", ReportLine(case.id, why=case.reason)
    elif case.outcome == "failed" and case.reason and not is_unconfirmed(case):
        # A failure has a reason only if its own trial broke, or the control's did.
        yield "error" if case.shown_trial_broke else "no_control", ReportLine(case.id, why=case.reason)


def _checkbox_line(case: CaseResult, check: CheckSummary) -> tuple[str, ReportLine] | None:
    key, remark, why = str(check.change), check.remark, ""
    if at_fault(case, check) or (key == "unconfirmed" and case.outcome == "failed"):
        key = key if key in (*WORSE, "unconfirmed") else "missed"
        why = check.reason
        if check.status == "met" and check.first_miss:
            why = f"first missed: {check.first_miss.reason}"
    elif key == "fixed":
        if check.issues and check.round == 0:
            key, remark = "close", _with(", ".join(check.issues), remark or status_words(case, check))
    elif key not in ("flaky", "cannot_gate", "below_record"):
        if state(case, check) == "undecided":
            if case.shown_trial_broke:  # the case's own line has the fault
                return None
            return "error", ReportLine(case.id, check.text, status_words(case, check), check.reason)
        if not check.excuse:
            return (key, ReportLine(case.id, check.text, remark)) if key == "new" else None
        key, remark = "known", _with(excuse(check), remark)
        if case.unrecorded:
            remark += f" (note: {unrecorded_words(case)})"
    if not remark and check.status == "met" and None in check.rounds:
        remark = rounds_in_words(check.rounds)
    return key, ReportLine(case.id, check.text, remark, why)


def _with(name: str, remark: str) -> str:
    return remark if name in remark else f"{name}: {remark}".rstrip(": ")
