"""A person's correction, from a comment to a revised draft on `evolver/issue-N`, and the reply."""

import math
import re
from functools import partial
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import conversation, learn
from pytest_replayer.evolver.branch import Branch, open_branch
from pytest_replayer.evolver.corrections import Correction
from pytest_replayer.evolver.filing import issue_body, issues_of
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress
from pytest_replayer.evolver.publish import publish, publish_snapshots
from pytest_replayer.evolver.report_steps import handle_report, push_step, read_conversation_of
from pytest_replayer.evolver.texts import render
from pytest_replayer.evolver.user_reports import UserReport, read_report
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import Repository
from pytest_replayer.postmortem.create_or_revise import revise_postmortem
from pytest_replayer.postmortem.stored import stored_score
from pytest_replayer.settings import Settings

# Issues on GitHub keep this line of templates/issue.md for good, so its form is fixed.
_REPORTED_IN = re.compile(r"^- \*\*Reported in:\*\* #(\d{1,9})\s*$", re.MULTILINE)


def apply_correction(
    settings: Settings,
    repository: Repository,
    correction: Correction,
    scratch: Path | None = None,
    deadline: float = math.inf,
) -> JobResult:
    """Revise and reply. The caller knows that the author can write, and replies itself if this fails."""
    result = JobResult(repository.dry_run, writes=repository.writes)

    def reply(template: str, **values: object) -> None:
        repository.keep_comment(correction.issue, correction.marker("done"), render(template, **values))

    report = _report_meant(settings, repository, correction.issue)
    if report is None or not (report.workspace and correction.text and repository.takes_conversations):
        reply("declined", report=report, correction=correction)
        result.done.append(f"#{correction.issue}: nothing was revised, and the reply says why.")
        if report and not repository.takes_conversations:
            result.hold_back(f"the postmortem of #{report.number}", repository)
        return result
    # The queue held the correction masked, and its secrets may stand bare in the conversation.
    with conversation(report.secrets):
        learn(each.body for each in repository.comments(correction.issue) if each.id == correction.comment)
    with open_branch(settings, repository, scratch, result) as branch:
        handle_report(branch, report, result, read_conversation=True)
        progress = branch.progress_of(report.number)
        if progress.case and correction.comment not in progress.corrections:
            push_step(branch, report, partial(_revise, correction), result)
        publish(branch, [report], result)
        project, progress = branch.project, branch.progress_of(report.number)
        if correction.comment in progress.corrections:
            _tell_revised_issues(branch, progress)
            reply(
                "corrected",
                case=progress.case,
                root_cause=project.suite.load(progress.case).root_cause,
                score=stored_score(project, progress.case),
                issues=issues_of(project, report, progress),
                warnings=progress.warnings,
                pull_request=result.pull_request,
            )
        publish_snapshots(branch, result, deadline, only=report.number)
    return result


def _report_meant(settings: Settings, repository: Repository, number: int) -> UserReport | None:
    """The report that a comment is about: the issue itself, or the one report that it was filed from."""
    issue = repository.issue(number)
    if repository.trusted_marker(issue, "issue"):
        sources = _REPORTED_IN.findall((issue.body or "").partition("\n---")[0])
        if len(sources) != 1:
            return None
        issue = repository.issue(int(sources[0]))
    return read_report(repository, issue, settings)


def _revise(correction: Correction, branch: Branch, report: UserReport, progress: ReportProgress) -> str:
    try:
        source = read_conversation_of(branch, report)
    except ReplayerError:
        source = None  # workspaces expire, and the postmortem has kept an abridged copy
    postmortem = revise_postmortem(
        branch.project,
        progress.case,
        correction.text,
        source=source,
        reserved_issue_ids=branch.reserved_issue_ids,
    )
    progress.corrections.append(correction.comment)
    progress.note_warnings(postmortem)
    revised = {triaged.issue.id for triaged in postmortem.issues if triaged.action == "revised"}
    progress.revised = sorted(revised.union(progress.revised))
    fate = "is revised" if postmortem.written else "stays as it is"
    return f"case {progress.case} {fate} after {correction.author}'s comment"


def _tell_revised_issues(branch: Branch, progress: ReportProgress) -> None:
    """Post each issue's new wording as a comment, since people may have edited its text on GitHub."""
    project, repository = branch.project, branch.repository
    for issue in project.issues.issues():
        if issue.id in progress.revised and (filed := repository.filed.get(issue.id)):
            text = render(
                "revised", issue=issue, report=progress.report, body=issue_body(project, repository, issue)
            )
            repository.keep_comment(filed.number, Marker("revision"), text)
