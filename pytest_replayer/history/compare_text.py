"""Two runs side by side, in words."""

from pytest_replayer.base.text import count
from pytest_replayer.history.compare import Comparison, Gap, Rounds
from pytest_replayer.reports.overview import Item
from pytest_replayer.reports.terminal import topic_lines
from pytest_replayer.results.rounds import rounds_in_words

MAX_GAPS = 10  # a run under `-k` leaves out nearly every case
_TITLES = {
    "regressed": "Regressed",
    "needs_more_help": "Needs more help",
    "fixed": "Fixed",
    "needs_less_help": "Needs less help",
    "flaky": "Flaky",
}


def comparison_lines(found: Comparison) -> list[str]:
    lines = [f"A: {found.a}", f"B: {found.b}", ""]
    for change, title in _TITLES.items():
        items = [Item(d.case, d.text, _both(d.a, d.b)) for d in found.changes if d.change == change]
        lines += topic_lines(title, items, len(items))
    lines += topic_lines("Errors in B, not measured", _items(found.errors), MAX_GAPS)
    lines += topic_lines("Not comparable", _items(found.not_comparable), MAX_GAPS)
    return [*lines, *found.notes, *[""] * bool(lines[-1]), _verdict(found)]


def _both(a: Rounds, b: Rounds) -> str:
    return f"A: {rounds_in_words(a)}; B: {rounds_in_words(b)}"


def _items(gaps: list[Gap]) -> list[Item]:
    return [Item(gap.case, gap.text, gap.why) for gap in gaps]


def _verdict(found: Comparison) -> str:
    if not found.compared:
        return "The runs are not comparable: no checkbox was measured alike in both."
    scope = f"{count(found.compared, 'checkbox', 'checkboxes')} compared, {len(found.changes):,} changed"
    if found.worse:
        return f"B is worse than A ({scope})."
    unmeasured = f", but {count(len(found.errors), 'case')} could not be measured" * bool(found.errors)
    return f"B is no worse than A ({scope}){unmeasured}."
