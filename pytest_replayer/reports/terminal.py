"""Plain text for pytest and the command line. Every worker imports this, so it stays light."""

from collections.abc import Sequence
from pathlib import Path

from pytest_replayer.base.errors import place
from pytest_replayer.base.text import printable, shorten
from pytest_replayer.gate.outcomes import at_fault
from pytest_replayer.reports import wording
from pytest_replayer.reports.overview import ReportLine, overview, total_of
from pytest_replayer.reports.why import why_rows
from pytest_replayer.results.records import CaseResult, CheckSummary, RunInfo, Summary
from pytest_replayer.results.store import Run
from pytest_replayer.results.why import Why

LINES_PER_HEADING = 5
REQUESTS_PER_LINE = 3  # of the summary
REQUESTS_PER_FAILURE = 10
_BOXES = {
    "met": "[x]",
    "helped": "[x]",
    "missed": "[ ]",
    "excused": "[ ]",
    "undecided": "[?]",
    "unsettled": "[?]",
}


def failure_text(case: CaseResult, info: RunInfo, run_folder: Path) -> str:
    """Why a case failed, is an error or has known misses, and what to type next."""
    lines = _opening(case)
    for check in sorted(case.checks, key=lambda check: not at_fault(case, check)):
        unmet = check.status != "met" and not (case.outcome == "error" and check.status == "not_met")
        if unmet or at_fault(case, check) or check.change == "unconfirmed":
            lines += ["", *check_details(case, check)]
    error_lists_them = not set(case.unrecorded).isdisjoint(case.reason.split("\n"))
    if case.unrecorded and not error_lists_them:
        lines += ["", *unrecorded_lines(case, REQUESTS_PER_FAILURE)]
    if why := why_lines(case.why):
        lines += ["", *why]
    lines += ["", *(f"note: {_line(note)}" for note in case.notes)]
    for purpose, command in wording.commands(case, info, Run(run_folder)):
        lines.append(f"{purpose + ':':<12}{command}")
    return printable("\n".join(lines))


def _opening(case: CaseResult) -> list[str]:
    """The first lines of a failure. The very first stands alone in pytest's short summary and JUnit."""
    reason = wording.gist(case) if case.outcome == "error" else case.reason
    first, *rest = printable(reason).splitlines() or [""]
    if case.outcome in ("error", "skipped"):
        verb = "could not be measured" if case.outcome == "error" else "was skipped"
        return [f"{case.id} {verb}: {first or 'a checkbox is undecided'}", *(f"  {line}" for line in rest)]
    faults = [check for check in case.checks if at_fault(case, check)]
    lines = [f"{case.id}: {wording.tally(case)}", *(f"  {line}" for line in (first, *rest) if line)]
    if faults:
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        lines.insert(0, f"{wording.fault_word(faults[0])}: {_line(faults[0].text, 100)}{more}")
    return lines


def why_lines(why: Why | None, since: str = "approval") -> list[str]:
    return [f"{name + ':':<7}{_line(text)}" for name, text in why_rows(why, since=since)]


def unrecorded_lines(case: CaseResult, most: int) -> list[str]:
    return [f"{wording.unrecorded_words(case)}:", *_request_lines(case.unrecorded, most)]


def _request_lines(requests: Sequence[str], most: int) -> list[str]:
    lines = [f"    {_line(request)}" for request in requests[:most]]
    if len(requests) > most:
        lines.append(f"    and {len(requests) - most:,} more")
    return lines


def check_lines(case: CaseResult) -> list[str]:
    """One line for each checkbox."""
    return [_check_line(case, check) for check in case.checks]


def check_details(case: CaseResult, check: CheckSummary) -> list[str]:
    """A checkbox with all that is known about it."""
    rows = [("at", place(case.path, check.line) if case.path else ""), *wording.explanations(check)]
    return [_check_line(case, check), *(f"    {name}: {_line(text)}" for name, text in rows if text)]


def _check_line(case: CaseResult, check: CheckSummary) -> str:
    box, status = _BOXES[wording.state(case, check)], wording.status_and_change(case, check)
    return f"{box} {_line(check.text)} - {_line(status)}"


def summary_lines(summary: Summary) -> list[str]:
    """The end of a run: what changed, then the verdict and what it cost."""
    view = overview(summary)
    lines = [_line(problem) for problem in view.problems]
    lines += [f"Notice: {_line(notice)}" for notice in view.notices]
    for heading in view.headings:
        lines += heading_lines(heading.title, heading.lines, LINES_PER_HEADING)
    lines += ["", view.headline] if lines else [view.headline]
    if not summary.ok:  # a green headline has the totals
        lines.append(view.totals)
    return lines + [f"{name}: {_line(text)}" for name, text in view.facts]


def heading_lines(title: str, listed: list[ReportLine], most: int) -> list[str]:
    lines = []
    for entry in listed[:most]:
        lines += [f"  {_entry_line(entry)}", *_request_lines(entry.requests, REQUESTS_PER_LINE)]
    if len(listed) > most:
        lines.append(f"  and {total_of(listed[most:]):,} more")
    return [f"{title} ({total_of(listed):,})", *lines] if listed else []


def _entry_line(entry: ReportLine) -> str:
    if entry.without_quotes:
        detail = _line(entry.why)
    elif entry.remark and not entry.alike:
        detail = _line(entry.remark)  # an alarm's counts come at the end of its sentence
    else:
        detail = _line(f"{entry.remark}: {entry.why}" if entry.alike else entry.why, 240)
    text = " - ".join(filter(None, [_line(entry.text, 120), detail]))
    return f"{_line(entry.case)}  {text}".strip()


def _line(text: str, limit: int = 1_000) -> str:
    return shorten(printable(text), limit)
