"""A person's correction, from a comment to a revised draft on `evolver/issue-N`, and the reply."""

import re
from functools import partial
from itertools import count
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.evolver.branch import Branch, open_branch
from pytest_replayer.evolver.corrections import Correction
from pytest_replayer.evolver.evolve import publish, read_conversation_of, study, take_step
from pytest_replayer.evolver.filing import issue_body, issues_of
from pytest_replayer.evolver.job_result import Outcome
from pytest_replayer.evolver.progress import Progress, load_progress
from pytest_replayer.evolver.user_reports import Report, read_report
from pytest_replayer.github.git import PREFIX
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import Repository
from pytest_replayer.github.texts import render
from pytest_replayer.postmortem.create_or_revise import revise_postmortem
from pytest_replayer.postmortem.stored import stored_score
from pytest_replayer.settings import Settings

_REPORTED_IN = re.compile(r"^- \*\*Reported in:\*\* #(\d{1,9})\s*$", re.MULTILINE)  # see templates/issue.md


def correct(
    settings: Settings, repository: Repository, correction: Correction, scratch: Path | None = None
) -> Outcome:
    """The caller knows that its author can write, and replies if it could not be applied."""
    outcome = Outcome(repository.dry_run, writes=repository.writes)

    def reply(template: str, **values: object) -> None:
        repository.keep_comment(correction.issue, correction.marker("done"), render(template, **values))

    report = _report_meant(settings, repository, correction.issue)
    if report is None or not (report.workspace and correction.text and repository.takes_conversations):
        reply("declined", report=report, correction=correction)
        outcome.done.append(f"#{correction.issue}: nothing was revised, and the reply says why.")
        if report and not repository.takes_conversations:
            outcome.hold_back(f"the postmortem of #{report.number}", repository)
        return outcome
    with open_branch(settings, repository, scratch, outcome) as branch:
        _start(branch, report)
        study(branch, report, outcome, read_conversation=True)
        progress = _progress(branch, report)
        if progress.case and correction.comment not in progress.corrections:
            take_step(branch, report, partial(_revise, correction), outcome)
        publish(branch, [report], outcome)
        project, progress = branch.project, _progress(branch, report)
        if correction.comment in progress.corrections:
            _tell_revised_issues(branch, progress)
            reply(
                "corrected",
                case=progress.case,
                root_cause=project.suite.load(progress.case).root_cause,
                score=stored_score(project, progress.case),
                issues=issues_of(project, report, progress),
                warnings=progress.warnings,
                pull_request=outcome.pull_request,
            )
    return outcome


def _report_meant(settings: Settings, repository: Repository, number: int) -> Report | None:
    """The issue itself, or the one report that it was filed from."""
    issue = repository.issue(number)
    if repository.marker(issue, "issue"):
        sources = _REPORTED_IN.findall((issue.body or "").partition("\n---")[0])
        if len(sources) != 1:
            return None
        issue = repository.issue(int(sources[0]))
    return read_report(repository, issue, settings)


def _start(branch: Branch, report: Report) -> None:
    """From wherever the report's latest work is: a correction's branch, the default or the daily one."""
    names = (f"{PREFIX}issue-{report.number}{f'-{n}' if n > 1 else ''}" for n in count(1))
    # A branch that outlived its pull request is left alone, as going on with it would take a forced push.
    name = next(name for name in names if name not in branch.clone.branches or branch.is_unmerged(name))
    if name in branch.clone.branches:
        branch.start(name, name)
        return
    branch.start(name, branch.clone.default_branch)
    daily = None if _progress(branch, report).case else branch.unmerged_daily()
    if daily and report.number in branch.unmerged_reports(daily):
        branch.start(name, daily)


def _progress(branch: Branch, report: Report) -> Progress:
    return load_progress(branch.project.settings.issues_dir, report.number)


def _revise(correction: Correction, branch: Branch, report: Report, progress: Progress) -> str:
    try:
        source = read_conversation_of(branch, report)
    except ReplayerError:
        source = None  # workspaces expire, and the postmortem has kept an abridged copy
    result = revise_postmortem(
        branch.project,
        progress.case,
        correction.text,
        source=source,
        reserved_issue_ids=branch.reserved_issue_ids,
    )
    progress.corrections.append(correction.comment)
    progress.warnings = result.warnings + [result.check] * result.useless
    progress.revised = sorted(
        {*progress.revised, *(t.issue.id for t in result.issues if t.action == "revised")}
    )
    fate = "is revised" if result.written else "stays as it is"
    return f"case {progress.case} {fate} after {correction.author}'s comment"


def _tell_revised_issues(branch: Branch, progress: Progress) -> None:
    """In a comment, since people may have edited the issue's text on GitHub."""
    project, repository = branch.project, branch.repository
    for issue in project.issues.issues():
        if issue.id in progress.revised and (filed := repository.filed.get(issue.id)):
            text = render(
                "revised", issue=issue, report=progress.report, body=issue_body(project, repository, issue)
            )
            repository.keep_comment(filed.number, Marker("revision"), text)
