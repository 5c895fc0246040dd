"""Our report at the top of pytest-html's page. pytest-html's private names are touched only here."""

from html import escape
from typing import Any

import pytest

from pytest_replayer.base.files import write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, printable
from pytest_replayer.reports.wording import urgent_first
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import REPORT, Run

# pytest-html draws every row as the page opens, and again on each click. The grid has the cases anyway.
MAX_CASE_ROWS = 200


class HtmlReport:
    def __init__(self, session: pytest.Session, run: Run) -> None:
        self.summary: Summary | None = None
        self._run = run
        self._config = config = session.config
        # The run's folder always gets a report: pytest-html's page, unless that goes elsewhere or is off.
        # It needs both pytest-html and pytest-metadata.
        usable = all(hasattr(config.option, name) for name in ("htmlpath", "metadata"))
        self._writes_ours = usable and not config.option.htmlpath
        config.pluginmanager.register(self)
        if self._writes_ours:
            self._switch_on(session)

    def _switch_on(self, session: pytest.Session) -> None:
        """Only collection shows that a run has cases, so pytest-html starts late and must catch up."""
        from pytest_html.plugin import pytest_configure

        option = self._config.option
        option.htmlpath, option.self_contained_html = str(self._run.folder / REPORT), True
        pytest_configure(self._config)
        self._writer().pytest_sessionstart(session)

    def _writer(self) -> Any:
        from pytest_html.basereport import BaseReport

        return next(p for p in self._config.pluginmanager.get_plugins() if isinstance(p, BaseReport))

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_summary(self, prefix: list[str], postfix: list[str]) -> None:
        from pytest_replayer.reports.html import page_title, render_fragment

        writer = self._writer()
        page, tests = writer._report, writer._report.data["tests"]
        if (summary := self.summary) is not None:
            if page.title == writer._report_path.name:  # the team has not chosen one
                page.title = page_title(summary)
            if left_out := _drop_rows(tests, summary):
                postfix.append(f"<p>The table below leaves out {count(left_out, 'less urgent case')}.</p>")
            prefix.insert(0, render_fragment(summary, self._run))
        for node, rows in tests.items():
            for row in rows:
                _make_safe(row, node)

    def keep_copy(self) -> None:
        """Called last. A copy of the user's page could lack its style sheet, so this one stands alone."""
        from pytest_replayer.reports.html import render_page

        if not self._writes_ours and self.summary is not None:
            write_atomic(self._run.folder / REPORT, render_page(self.summary, self._run))


def _drop_rows(tests: dict[str, Any], summary: Summary) -> int:
    """Leaves only the most urgent cases among the tests, and returns how many went."""
    less_urgent = {case.id for case in urgent_first(summary.cases)[MAX_CASE_ROWS:]}
    dropped = [node for node in tests if node.partition("::")[2] in less_urgent]
    for node in dropped:
        del tests[node]
    return len(dropped)


def _make_safe(row: dict[str, Any], node: str) -> None:
    """pytest-html takes a test's id as HTML, and its captured output as it came."""
    row["resultsTableRow"] = [cell.replace(node, escape(printable(node))) for cell in row["resultsTableRow"]]
    row["log"] = mask(row["log"])
