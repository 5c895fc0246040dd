"""`replayer lint`: a whole suite, with the files around it."""

from pytest_replayer.base.errors import InputError, ReplayerError, place
from pytest_replayer.cases.lint import LintMessage, lint_case
from pytest_replayer.cases.model import Case
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings


def lint_suite(project: Project, ids: list[str]) -> tuple[list[Case], list[LintMessage]]:
    """The named cases, or all of them, with what is wrong."""
    suite = project.suite
    cases = [suite.case(case_id) for case_id in ids] or suite.cases()
    if not cases:
        raise ReplayerError(f"{place(suite.folder)} has no case. Start a suite with `replayer init`.")
    findings = []
    try:
        issue_ids = set(project.issues.statuses())
    except InputError as error:
        findings.append(LintMessage("", "error", str(error)))
        issue_ids = {issue for case in cases for box in case.checkboxes for issue in box.issues}
    try:
        _ = project.baseline  # reading it checks it
    except InputError as error:
        findings.append(LintMessage("", "error", str(error)))
    for case in cases:
        try:
            findings += lint_case(case, issue_ids)
        except ReplayerError as error:  # a pattern that is too slow
            findings.append(LintMessage(case.id, "error", f"{place(case.path)}: {error}"))
        if case.has_snapshot:
            findings += _lint_snapshot(case)
    findings += _lint_series(project.settings, cases)
    # A fault of the registry shows in every case.
    return cases, list({finding.message: finding for finding in findings}.values())


def _lint_snapshot(case: Case) -> list[LintMessage]:
    from pytest_replayer.snapshots.listing import list_snapshot
    from pytest_replayer.snapshots.store import Snapshot

    try:
        list_snapshot(Snapshot(case.path.parent))  # reading it checks it
    except ReplayerError as error:
        return [LintMessage(case.id, "error", str(error))]
    return []


def _lint_series(settings: Settings, cases: list[Case]) -> list[LintMessage]:
    """Without a `prometheus` source, a case's `snapshot` key is the team's own."""
    sources = [name for name, source in settings.sources.items() if source.kind == "prometheus"]
    if not sources:
        return []
    from pytest_replayer.snapshots.sources.prometheus.wanted import read_wanted, read_window

    findings = []
    for name in sources:
        try:
            read_window(name, settings)
        except ReplayerError as error:
            findings.append(LintMessage("", "error", str(error)))
    for case in cases:
        try:
            read_wanted(case)
        except InputError as error:
            findings.append(LintMessage(case.id, "error", str(error)))
    return findings
