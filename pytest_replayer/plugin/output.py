"""Masking what pytest itself shows and stores of a case: captured output, tracebacks, logs and warnings."""

import logging
import warnings
from collections.abc import Callable, Generator
from contextlib import ExitStack

import pytest

from pytest_replayer.base import masking
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.cases.model import Case


class CaseOutput:
    """It runs where the case does, since only that process knows the conversation's secrets."""

    def __init__(self, config: pytest.Config) -> None:
        # Of each case that is yet to be reported. Cases that run at once share standard output.
        self.secrets: dict[str, KnownValues] = {}
        self._of_earlier_cases = KnownValues()  # for fixtures that outlive a case, and fail in the end
        self._in_case = False
        logs = config.pluginmanager.get_plugin("logging-plugin")
        self._live_handlers = [logs.log_cli_handler, logs.log_file_handler] if logs else []
        config.pluginmanager.register(self)

    def _mask(self, text: str) -> str:
        return masking.Masker([text], also=list(self.secrets.values())).text(text)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if not isinstance(case := getattr(item, "case", None), Case):
            return (yield)
        with ExitStack() as undo:
            for handler in self._live_handlers:
                undo.callback(handler.setFormatter, handler.formatter)
                handler.setFormatter(_Masking(handler.formatter or logging.Formatter(), self._mask))
            undo.callback(self._leave, case)
            self._in_case = True
            return (yield)

    def _leave(self, case: Case) -> None:
        self._in_case = False
        if known := self.secrets.pop(case.id, None):
            self._of_earlier_cases.add(known.values)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown" and report.failed:
            self._mask_report(report, self._of_earlier_cases)
        elif self._in_case:
            self._mask_report(report)
        return report

    def _mask_report(self, report: pytest.TestReport, *also: KnownValues) -> None:
        skip = report.longrepr if isinstance(report.longrepr, tuple) else None
        failure = skip[2] if skip else report.longreprtext
        texts = [failure, *(text for _, text in report.sections)]
        mask = masking.Masker(texts, also=[*self.secrets.values(), *also]).text
        report.sections = [(title, mask(text)) for title, text in report.sections]
        if (safe := mask(failure)) != failure:
            report.longrepr = (skip[0], skip[1], safe) if skip else safe

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        text = str(warning_message.message)
        if self._in_case and (safe := self._mask(text)) != text:
            warning_message.message = safe


class _Masking(logging.Formatter):
    def __init__(self, inner: logging.Formatter, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._inner, self._mask = inner, mask

    def format(self, record: logging.LogRecord) -> str:
        return self._mask(self._inner.format(record))
