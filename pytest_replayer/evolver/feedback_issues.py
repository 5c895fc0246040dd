"""No case names the issue that "wrong diagnosis" became, so it is fixed with what its postmortems found."""

from collections import defaultdict

from pytest_replayer.base.text import fold
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.filing import report_numbers
from pytest_replayer.evolver.fix_candidates import find_candidates
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.links import find_links
from pytest_replayer.evolver.sync_record import FIXED_WITH_KEY
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.model import UNSOLVED, Issue


def settle_feedback(branch: Branch, result: JobResult) -> bool:
    """Mark each such issue as fixed whose reports' findings are all solved. Says if it committed any."""
    project, repository = branch.project, branch.repository
    findings = defaultdict(list)
    for issue in project.issues.issues():
        for report in {place.report for place in issue.found_in if place.is_conversation}:
            findings[report].append(issue)
    fixes = {}
    for issue in project.issues.issues():
        found = [findings[place.report] for place in issue.found_in]
        if issue.status in UNSOLVED and _is_feedback(issue, repository) and all(map(_are_fixed, found)):
            fixes[issue.id] = {
                each.id: each.verified_in for row in found for each in row if _is_verified(each)
            }
    if not fixes or branch.history.conflicts:
        return False
    links = find_links(project.issues, repository, result)
    for each in find_candidates(project.issues, project.suite.cases(), links):
        runs = fixes.get(each.issue.id, {})
        # What closed it once does not close it again after a person has reopened it.
        if not each.cases and (run := max(runs.values(), default="")) > each.last_fix:
            names = ", ".join(runs)
            project.issues.update(each.issue.id, status="fixed", verified_in=run, **{FIXED_WITH_KEY: names})
            result.done.append(f"{each.issue.id} is fixed with what its reports' postmortems found: {names}.")
    return branch.commit("Close the feedback whose findings are fixed")


def _is_feedback(issue: Issue, repository: Repository) -> bool:
    """Whether it is only a report's words on the diagnosis, and no issue that a person wrote."""
    if issue.type != "REASONING" or any(place.is_conversation for place in issue.found_in):
        return False
    reports = (repository.listed.get(number) for number in report_numbers(issue, repository))
    return any(report and fold(issue.title) in fold(report.title) for report in reports)


def _are_fixed(findings: list[Issue]) -> bool:
    return any(map(_is_verified, findings)) and not any(each.status in UNSOLVED for each in findings)


def _is_verified(issue: Issue) -> bool:
    return issue.status == "fixed" and bool(issue.verified_in)
