"""The one open pull request, and what it tells its reviewer."""

from pytest_replayer.base.text import count
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.texts import render
from pytest_replayer.postmortem.stored import stored_score


def keep_pull(branch: Branch, result: JobResult) -> None:
    project, repository = branch.project, branch.repository
    records = [branch.progress_of(number) for number in branch.unmerged_reports()]
    rows = [(record, stored_score(project, record.case) if record.case else None) for record in records]
    cases = [record for record in records if record.case] if project.settings.sources else []
    text = render(
        "pull",
        reports=rows,
        snapshots=[(each, bool(recording_files(project.settings.cases_dir / each.case))) for each in cases],
        quotes=bool(cases) and repository.takes_conversations,
        bot=project.settings.github.bot_name,
    )
    what = f"learn from {count(len(records), 'report')}" if records else "link issues to GitHub"
    result.pull_request = repository.keep_pull(branch.clone.branch, f"Replayer: {what}", text).html_url
