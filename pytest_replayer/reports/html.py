"""`report.html`: a run as one self-contained page."""

from collections.abc import Sequence
from itertools import groupby
from unicodedata import east_asian_width

from markupsafe import Markup

from pytest_replayer.gate.outcomes import RED
from pytest_replayer.reports.html_cases import CaseParts
from pytest_replayer.reports.overview import ReportLine, count_outcomes, outcome_list, overview
from pytest_replayer.reports.templating import TEMPLATES, render
from pytest_replayer.reports.trial_list import find_suspects
from pytest_replayer.results.records import CaseResult, Summary
from pytest_replayer.results.store import Run

__all__ = ["page", "page_title", "render", "render_fragment", "render_page"]

LINES_PER_HEADING = 100
NAMED_CASES = 20  # under the headline

_VIEWPORT = '<meta name="viewport" content="width=device-width, initial-scale=1">'
_REPORT_STYLES = ("style.css", "report.css", "paths.css")
_REPORT_SCRIPTS = ("answers.js", "filter.js", "script.js")


def render_fragment(summary: Summary, run: Run) -> str:
    """The report with its style and script, to be placed in another page's body."""
    return _dressed(_report(summary, run), _REPORT_STYLES, _REPORT_SCRIPTS)


def render_page(summary: Summary, run: Run) -> str:
    return render("page.html", title=page_title(summary), body=Markup(render_fragment(summary, run)))


def page_title(summary: Summary) -> str:
    return f"{'Green' if summary.ok else 'Red'} · Replayer run {summary.run}"


def page(title: str, body: str) -> str:
    """A page in the report's style. `title` is text; `body` is HTML that the caller has escaped."""
    dressed = _dressed(body, ["style.css", "report.css"], ["filter.js", "lists.js"])
    return render("page.html", title=title, body=Markup(dressed))


def _dressed(body: str, styles: Sequence[str], scripts: Sequence[str]) -> str:
    style, script = (
        "".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)
        for names in (styles, scripts)
    )
    # The braces keep our names from pytest-html's script.
    script = script and f"<script>{{\n{script}}}</script>"
    return f'{_VIEWPORT}<style>{style}</style>\n<main id="replayer">{body}</main>\n{script}'


def _report(summary: Summary, run: Run) -> str:
    view, suspects = overview(summary), find_suspects(summary, run)
    shown = CaseParts(view.cases, suspects, summary, run)
    listed = [line.case for heading in view.headings for line in heading.lines[:LINES_PER_HEADING]]
    return render(
        "report.html",
        summary=summary,
        view=view,
        shown=shown,
        suspects=suspects,
        red=[case for case in view.cases if case.outcome in RED],
        id_width=max(map(_columns, [*listed, *(each.case.id for each in suspects)]), default=0),
        unlisted=_alike(shown.unlisted),
        unlisted_counts=outcome_list(count_outcomes(shown.unlisted)),
        by_case=_by_case,
        has_tags=any(case.tags for case in view.cases),
        most=LINES_PER_HEADING,
        most_named=NAMED_CASES,
    )


def _columns(text: str) -> int:
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _by_case(lines: Sequence[ReportLine]) -> list[list[ReportLine]]:
    return [list(of_case) for _, of_case in groupby(lines, lambda line: line.case)]


def _alike(cases: Sequence[CaseResult]) -> dict[tuple[str, tuple[str, ...]], list[str]]:
    """The ids by outcome and tags: all that the filter needs, in little room."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for case in cases:
        groups.setdefault((case.outcome, tuple(case.tags)), []).append(case.id)
    return groups
