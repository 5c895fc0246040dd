"""Ending a run: every case that it set out to play gets an outcome, and the summaries are written."""

import os
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import write_atomic
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.decide import Gate
from pytest_replayer.reports.markdown import render_summary
from pytest_replayer.reports.wording import SUITE_BROKE_OFF
from pytest_replayer.results.records import CaseResult, Summary
from pytest_replayer.results.store import MARKDOWN, REPORT, Run
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.visibility import is_private_by_event

STEP_SUMMARY_BYTES = 1_000_000  # GitHub drops a step's summary above 1 MiB


def summarise_run(
    project: Project, ledger: Ledger, gate: Gate, seconds: float, problems: list[str]
) -> Summary:
    if ledger.stopped:
        problems = [*problems, f"The run stopped early: {ledger.stopped}"]
    elif fault := ledger.suite_queue.fault:
        problems = [*problems, f"{SUITE_BROKE_OFF}: {fault}"]
    return gate.whole_run.summary(
        results_so_far(project, ledger, gate),
        project.suite,
        ledger.trials,
        seconds,
        problems,
        load=ledger.whole,
    )


def results_so_far(project: Project, ledger: Ledger, gate: Gate) -> list[CaseResult]:
    return [
        ledger.results.get(case_id) or _from_disk(gate, ledger, project.suite.load(case_id))
        for case_id in gate.info.selected
    ]


def _from_disk(gate: Gate, ledger: Ledger, case: Case) -> CaseResult:
    """The result of a case that did not end in this sitting: it ended in an earlier one, or is an error."""
    if result := gate.without_running(case):
        return result
    trials = gate.worth_keeping(case, ledger.trials(case.id))
    if not all(trial.retried for trial in trials):
        result = gate.result(case, trials)
        gate.explain(case, result, trials, ledger.whole)
        return result
    reason = "the run ended before this case did. Continue it with --replayer-resume."
    return gate.unmeasured(case, "error", reason)


def write_summaries(project: Project, run: Run, summary: Summary) -> None:
    """`summary.json`, `summary.md`, and the job's summary on GitHub Actions."""
    run.save_summary(summary)
    write_atomic(run.folder / MARKDOWN, render_summary(summary, STEP_SUMMARY_BYTES))
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        # Anyone can read a public repository's job summaries.
        quotes = project.settings.github.publish_conversations or is_private_by_event() is True
        try:
            with Path(name).open("ab") as file:
                if (room := STEP_SUMMARY_BYTES - file.tell()) > 0:
                    file.write(render_summary(summary, room, quotes=quotes).encode())
        except OSError as error:
            raise ReplayerError(f"cannot write to GITHUB_STEP_SUMMARY ({name}): {error.strerror}.") from None


def write_reports(project: Project, run: Run, summary: Summary) -> None:
    """The summaries and the HTML report of a run that pytest did not make."""
    from pytest_replayer.reports.html import render_page

    write_summaries(project, run, summary)
    write_atomic(run.folder / REPORT, render_page(summary, run))
