"""Two runs side by side, in words."""

from pytest_replayer.base.text import count
from pytest_replayer.gate.outcomes import WORSE
from pytest_replayer.history.compare import Comparison
from pytest_replayer.reports.overview import ReportLine
from pytest_replayer.reports.terminal import heading_lines
from pytest_replayer.results.rounds import rounds_in_words

MAX_LEFT_OUT = 10  # a run under `-k` leaves out nearly every case
_TITLES = {
    "regressed": "Regressed",
    "needs_more_help": "Needs more help",
    "unconfirmed": "Lower, not confirmed",
    "fixed": "Fixed",
    "needs_less_help": "Needs less help",
    "flaky": "Flaky",
}


def comparison_lines(found: Comparison) -> list[str]:
    changes: dict[str, list[ReportLine]] = {title: [] for title in _TITLES.values()}
    for each in found.changes:
        key = "unconfirmed" if each.change in WORSE and not each.confirmed else each.change
        both = f"A: {rounds_in_words(each.a)}; B: {rounds_in_words(each.b)}"
        changes[_TITLES[key]].append(ReportLine(each.case, each.text, both))
    lines = []
    for title, listed in changes.items():
        lines += heading_lines(title, listed, len(listed))
    for title, left in ("Errors in B, not measured", found.errors), ("Not comparable", found.not_comparable):
        lines += heading_lines(
            title, [ReportLine(each.case, each.text, each.why) for each in left], MAX_LEFT_OUT
        )
    lines += found.notes
    if lines:
        lines.append("")
    return [f"A: {found.a}", f"B: {found.b}", "", *lines, _verdict(found)]


def _verdict(found: Comparison) -> str:
    if not found.compared:
        return "The runs are not comparable: no checkbox was measured alike in both."
    scope = f"{count(found.compared, 'checkbox', 'checkboxes')} compared, {len(found.changes):,} changed"
    if found.confirmed:
        return f"B is worse than A ({scope})."
    if found.worse:
        return f"B is lower than A, not confirmed ({scope})."
    unmeasured = f", but {count(len(found.errors), 'case')} could not be measured" if found.errors else ""
    return f"B is no worse than A ({scope}){unmeasured}."
