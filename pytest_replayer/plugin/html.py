"""Our report at the top of pytest-html's page."""

import os
from pathlib import Path
from typing import Any

import pytest

from pytest_replayer.files import write_atomic
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import Run
from pytest_replayer.workflows.finish import REPORT


class HtmlReport:
    def __init__(self, session: pytest.Session, run: Run) -> None:
        self.summary: Summary | None = None
        self._run, self._ours = run, run.folder / REPORT
        config = session.config
        self._has_plugin = hasattr(config.option, "htmlpath")
        self._users = config.getoption("htmlpath", None)
        config.pluginmanager.register(self)
        if self._has_plugin and not self._users:
            self._switch_on(session)

    def _switch_on(self, session: pytest.Session) -> None:
        """Only collection shows that a run has cases, so pytest-html starts late and must catch up."""
        from pytest_html.plugin import pytest_configure

        config = session.config
        config.option.htmlpath, config.option.self_contained_html = str(self._ours), True
        before = config.pluginmanager.get_plugins()
        pytest_configure(config)
        started: Any = (config.pluginmanager.get_plugins() - before).pop()
        started.pytest_sessionstart(session)

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        from pytest_replayer.reports.html import render_fragment

        if self.summary is not None:
            prefix.insert(0, render_fragment(self.summary, self._run))

    def keep_copy(self) -> None:
        """The run's folder has the report too, wherever else it went."""
        from pytest_replayer.reports.html import render_page

        if self._users:
            write_atomic(self._ours, Path(os.path.expandvars(self._users)).expanduser().read_bytes())
        elif not self._has_plugin and self.summary is not None:
            write_atomic(self._ours, render_page(self.summary, self._run))
