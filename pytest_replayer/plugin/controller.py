"""The side of a run that owns `results/` and the terminal: pytest's only process, or xdist's controller."""

import time
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import pytest

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, printable
from pytest_replayer.gate.outcomes import GREEN, RED, excuse_failure, is_green
from pytest_replayer.plugin import junit, team_hooks
from pytest_replayer.plugin.html import HtmlReport
from pytest_replayer.plugin.progress import Progress
from pytest_replayer.plugin.starting import CollectedSuite, start
from pytest_replayer.reports.terminal import check_lines, summary_lines
from pytest_replayer.results.durations import Durations
from pytest_replayer.results.records import CaseResult, Outcome, Summary
from pytest_replayer.run.finish import results_so_far, summarise_run, write_summaries
from pytest_replayer.run.forecast import Forecast
from pytest_replayer.run.resume import recall
from pytest_replayer.run.slots import Slots

_NOT_RED = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_RESUME = "Continue the run with --replayer-resume."


class Controller:
    def __init__(self, session: pytest.Session, collected: CollectedSuite, slots: int) -> None:
        """Starts the run, or raises UsageError before any agent call."""
        self._config = config = session.config
        self.nodes = collected.nodes
        self._started = time.monotonic()
        self._summary: Summary | None = None
        self._unwritten = ""  # why the results are incomplete
        self._failed_reports = 0  # of cases
        self._crashed: list[pytest.TestReport] = []
        self._unfinished = set(self.nodes.values())  # not yet told to pytest_replayer_case_finished
        self._hook_faults: list[str] = []
        try:
            self.project, self.ledger = start(config, collected)
        except ReplayerError as error:
            raise pytest.UsageError(printable(mask(str(error)))) from None
        info = self.ledger.setup().info
        self._gate = self.project.gate(info)
        self.ledger.slots, self.ledger.cases_to_run = Slots(slots), len(self.nodes)
        self.may_want_suite_trials = self._gate.has_records and self.ledger.setup().is_kept and not info.shard
        if not self.may_want_suite_trials or session.testsfailed:
            self.ledger.suite_queue.close()
        self._durations = Durations(self.project.settings.cache_dir, info.agent.name, self.project.results)
        self._forecast = Forecast(
            self.project, self._gate, self.nodes.values(), collected.idle, self._durations
        )
        self.expected = self._forecast.seconds
        self._html = HtmlReport(session, self.ledger.run)
        self.progress = Progress(config, self.ledger, len(self.nodes))
        is_resumed = self.ledger.setup().resumed
        self._announce(
            slots, recall(self.project, self.ledger, self._gate, collected.marked) if is_resumed else {}
        )
        config.pluginmanager.register(self)

    def _announce(self, slots: int, due: dict[str, int]) -> None:
        setup = self.ledger.setup()
        info = setup.info
        line = f"replayer: {count(len(self.nodes), 'case')} on {info.agent.name}"
        if info.planned_trials > 1:
            line += f", {info.planned_trials} trials each"
        if info.judge:
            line += f", judged by {info.judge}"
        if setup.resumed:
            line += f"; resuming {info.run}, a run of {count(len(info.selected), 'case')}"
        if expected := self._forecast.words(slots, due):
            line += f"; expected to take {expected}"
        self.progress.announce(line)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:  # the run is not green, whatever further trials would show
            self.ledger.suite_queue.close()
        if (case_id := self.nodes.get(report.nodeid)) is None:
            return
        if report.failed:
            self._failed_reports += 1
        result = self.ledger.results.get(case_id)
        # A team's fixture or mark, a timeout or a crash can end a case in ways that its worker never sees.
        skipped_unseen = report.skipped and result is None
        failed_unseen = report.failed and (result is None or result.outcome not in RED)
        if skipped_unseen or failed_unseen:
            self._overrule(case_id, *_as_pytest_saw_it(report))
            if report.when == "teardown" and result and result.outcome in GREEN:
                with self._noting_what_is_unwritten():
                    self.ledger.fault_trials(case_id, self.ledger.results[case_id].reason)
        elif result and result.outcome == "failed" and hasattr(report, "wasxfail"):
            excuse_failure(result, "marked xfail")
        verbose = self._config.getoption("verbose", 0) > 0  # there is no such option under -p no:terminal
        if result and verbose and (report.when == "call" or report.failed):
            self.progress.lines(f"    {line}" for line in check_lines(result))
        if case_id in self.ledger.results and (report.when == "teardown" or report in self._crashed):
            self._case_finished(self.ledger.results[case_id])
            if not self._unfinished and self.may_want_suite_trials:
                self._open_suite_queue()

    def _open_suite_queue(self) -> None:
        self.may_want_suite_trials = False
        queue, suite = self.ledger.suite_queue, self.project.suite
        try:
            results = results_so_far(self.project, self.ledger, self._gate)
            is_red = any(result.outcome in RED for result in results)
            evidence = (
                None if is_red else self._gate.whole_run.suite_evidence(results, suite, self.ledger.trials)
            )
        except ReplayerError:  # a stored trial is damaged, which the summary will say
            evidence = None
        if queue.open(evidence) and evidence:
            step = "a duel with the control" if evidence.alarm else "a second look"
            self.progress.announce(f"replayer: {evidence.sentence}; {step} follows")

    def give_up_on_unreported_cases(self) -> None:
        """Another plugin may keep a case from running, and nobody is to wait for that one."""
        if self._unfinished:
            self.ledger.suite_queue.close()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """A worker that crashes or stops the session leaves work undone, and nobody is to wait for that."""
        output = getattr(node, "workeroutput", {})
        if error or output.get("shouldfail") or output.get("shouldstop"):
            self.ledger.suite_queue.close(f"worker {node.gateway.id} went down. {_RESUME}")

    def pytest_internalerror(self) -> None:
        self.ledger.suite_queue.close("pytest had an internal error.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # the workers collected different tests, and xdist runs none
            self.ledger.suite_queue.close()

    def _case_finished(self, result: CaseResult) -> None:
        if result.id in self._unfinished and self.ledger.setup().is_kept:
            self._unfinished.remove(result.id)
            team_hooks.call_case_finished(self._config, result, self._hook_faults)

    def _overrule(self, case_id: str, outcome: Outcome, reason: str) -> None:
        self.ledger.finish_case(self._gate.unmeasured(self.project.suite.load(case_id), outcome, reason))

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if crashitem in self.nodes:
            report.when = "setup"  # an error, not a missed rubric
            self.ledger.results.pop(self.nodes[crashitem], None)
            self._crashed.append(report)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None]:
        self.progress.close()
        self.ledger.suite_queue.close(f"pytest ended before they did. {_RESUME}")
        for crash in self._crashed:  # JUnit and pytest-html keep a test only once its teardown is reported
            done = pytest.TestReport(crash.nodeid, crash.location, {}, "passed", None, "teardown")
            done.node = getattr(crash, "node", None)  # type: ignore[attr-defined]
            self._config.hook.pytest_runtest_logreport(report=done)
        if self.ledger.setup().probe:  # blame has its outcome, and nobody would read a report
            yield
            return
        with self._noting_what_is_unwritten():
            self._finish(self._problems(session, exitstatus))
        with self._noting_what_is_unwritten():
            yield
            self._html.keep_copy()
        green = self._summary is not None and self._summary.ok and not self._unwritten
        if session.exitstatus in _NOT_RED:
            session.exitstatus = pytest.ExitCode.OK if green else pytest.ExitCode.TESTS_FAILED

    @contextmanager
    def _noting_what_is_unwritten(self) -> Generator[None]:
        try:
            yield
        except (ReplayerError, OSError) as error:
            self._unwritten = self._unwritten or f"The results are incomplete: {error}"

    def _problems(self, session: pytest.Session, exitstatus: int) -> list[str]:
        """No report may say green where pytest does not."""
        if (others := session.testsfailed - self._failed_reports) > 0:
            return [f"Besides the cases, pytest reported {count(others, 'failure')}."]
        return [] if exitstatus in _NOT_RED or session.testsfailed else ["The run was interrupted."]

    def _finish(self, problems: list[str]) -> None:
        seconds = time.monotonic() - self._started
        self._summary = summary = summarise_run(self.project, self.ledger, self._gate, seconds, problems)
        self.ledger.stop("pytest is exiting.")
        for result in summary.cases:
            self._case_finished(result)
        if self._hook_faults:
            how_often = count(len(self._hook_faults), "case")
            summary.problems.append(f"{self._hook_faults[0]} ({how_often} in all)")
            summary.ok = is_green(summary)
        self._html.summary = summary
        junit.add_run_properties(self._config, summary)
        if self.project.settings.patterns_dir.is_dir():
            from pytest_replayer.patterns.annotate import name_patterns

            name_patterns(self.project.settings, self.ledger.run, summary)
        write_summaries(self.project, self.ledger.run, summary)
        self._durations.save(summary.cases)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._summary is not None:
            terminalreporter.section("replayer", red=not self._summary.ok, green=self._summary.ok)
            for line in summary_lines(self._summary):
                terminalreporter.line(line)
            terminalreporter.line(f"Results: {place(self.ledger.run.folder)}")
        if self._unwritten:
            terminalreporter.line(self._unwritten, red=True)


def _as_pytest_saw_it(report: pytest.TestReport) -> tuple[Outcome, str]:
    if report.skipped and isinstance(report.longrepr, tuple):
        return "skipped", report.longrepr[2].removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    reason = crash.message if crash else report.longreprtext
    if report.skipped and "XFailed" in reason.partition(":")[0]:
        return "skipped", f"marked xfail: {report.wasxfail}"
    return "error", reason  # an xfail mark excuses a miss, and not a broken set-up
