"""An issue for a report that gets no postmortem, and the ids that no new issue may take."""

from collections.abc import Collection

from pytest_replayer.base.language import Phrases
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import shorten
from pytest_replayer.issues.finding import Finding
from pytest_replayer.issues.model import FoundIn
from pytest_replayer.issues.triage import Triaged, triage
from pytest_replayer.run.project import Project


def triage_report(
    project: Project,
    title: str,
    *,
    report_url: str,
    issue_type: str = "UX",
    reserved_issue_ids: Collection[str] = (),
) -> Triaged:
    """An issue from a report's title alone."""
    title = mask(title)
    say = Phrases("postmortem", project.settings.language_for(title))
    finding = Finding(
        title=shorten(title, 200),
        type=issue_type,
        description=say("reported_description", title=title),
        steps=[say("reported_step")],
        verify=say("reported_verify"),
        language=say.language,
        title_only=True,
    )
    source, reserved = FoundIn(report=report_url), taken_issue_ids(project, reserved_issue_ids)
    return triage(project.issues, finding, source, project.model, reserved=reserved)


def taken_issue_ids(project: Project, reserved: Collection[str]) -> set[str]:
    """The reserved ids, and those that cases name."""
    return {*reserved, *project.issues_in_cases}
