"""What a thread on GitHub is about, and so which case or issue a command there means."""

from dataclasses import dataclass
from functools import cached_property

from pytest_replayer.base.errors import suppress_status
from pytest_replayer.base.language import Language
from pytest_replayer.evolver.bot.commands import DeclinedError
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.filing import reports_of
from pytest_replayer.evolver.progress import FOLDER, ReportProgress
from pytest_replayer.evolver.user_reports import UserReport, read_report
from pytest_replayer.github.model import GitHubIssue
from pytest_replayer.issues.model import Issue, number_of
from pytest_replayer.postmortem.stored import load_postmortem

MAX_CHOICES = 10


@dataclass(frozen=True)
class Diagnosis:
    """A case, the report that it came from, or both."""

    case: str = ""
    report: int = 0


class Thread:
    """A report, an issue that was filed from the registry, or a pull request of the Evolver's."""

    def __init__(self, branch: Branch, item: GitHubIssue) -> None:
        self._branch, self._repository, self._project = branch, branch.repository, branch.project
        self._registry = self._project.issues
        self.number, self._text = item.number, item.body or ""
        self.report = read_report(self._repository, item, branch.settings)
        self.issue_id = self._filed_as(item)
        self._is_open_pull = item.pull_request is not None and item.number == self.open_pull
        self._is_pull = self._is_open_pull or bool(self._repository.trusted_marker(item, "pull"))

    @property
    def is_ours(self) -> bool:
        """On another pull request, a person would be looking at other files than those that we change."""
        return bool(self.report or self.issue_id or self._is_pull)

    @cached_property
    def open_pull(self) -> int | None:
        pulls = self._repository.pulls(self._branch.clone.branch) if self._branch.is_ahead else []
        return next((pull.number for pull in pulls if pull.state == "open"), None)

    @cached_property
    def case_names(self) -> list[str]:
        """Every name that a command may give a case: its id, or the number of its report."""
        return [*self._project.suite.ids(), *(f"#{each.report}" for each in self._reports if each.case)]

    def diagnosis(self, name: str) -> Diagnosis:
        """The one that a command names, or else the thread's only one."""
        if name.startswith("#"):
            named = [self._of_report(each) for each in self._reports if f"#{each.report}" == name]
        elif name:
            ids = self._project.suite.ids()
            alike = [name] if name in ids else [case for case in ids if case.lower() == name.lower()]
            named = [self._of_case(case) for case in alike]
        else:
            return self._only_diagnosis()
        if len(named) != 1:
            raise DeclinedError("bot_unknown_case", case=name)
        return named[0]

    def issue(self, name: str) -> Issue:
        """The one that a command names, or else the thread's only one; after any merges."""
        if not name and not self.issue_id:
            own = self.issues_of(*self._own_diagnoses())
            if self.report and not own:
                raise DeclinedError("bot_no_issue_yet", report=self.number)
            if len(own) != 1:
                phrase = "bot_which_issue" if own else "bot_name_issue"
                raise DeclinedError(phrase, choices=_choices([issue.id for issue in own]))
            return own[0]
        issue_id = self._id_of(name) if name else self.issue_id
        if issue_id not in self._registry.entries():
            raise DeclinedError("bot_unknown_issue", issue=issue_id or name)
        return self._registry.get(issue_id)

    def issues_of(self, *diagnoses: Diagnosis) -> list[Issue]:
        cases = {each.case for each in diagnoses if each.case}
        feedback = {self._feedback_issue(self._branch.progress_of(each.report)) for each in diagnoses}
        return [
            issue
            for issue in self._registry.issues()
            if issue.id in feedback or any(place.case in cases for place in issue.found_in)
        ]

    def report_of(self, number: int) -> UserReport | None:
        if number == self.number:
            return self.report
        item = self._item(number) if number else None
        return read_report(self._repository, item, self._branch.settings) if item else None

    def language(self, comment: str, *named: Diagnosis) -> Language:
        """The setting, else the language that the cases' conversations share, else the comment's."""
        settings = self._branch.settings
        if settings.language == "auto":
            languages = {self._language_of(each) for each in named or self._own_diagnoses()} - {None}
            if len(languages) == 1 and (language := languages.pop()):
                return language
        return settings.language_for(comment)

    def _language_of(self, diagnosis: Diagnosis) -> Language | None:
        if diagnosis.case and (found := load_postmortem(self._project.settings.cases_dir / diagnosis.case)):
            return found.analysis.language
        progress = self._branch.progress_of(diagnosis.report)
        return progress.language if progress.feedback_issue else None

    def _only_diagnosis(self) -> Diagnosis:
        own = self._own_diagnoses()
        own = [each for each in own if each.case] or own
        if len(own) != 1:
            cases = [each.case for each in own if each.case]
            raise DeclinedError("bot_which_case" if cases else "bot_name_case", choices=_choices(cases))
        return own[0]

    def _own_diagnoses(self) -> list[Diagnosis]:
        if self.report:
            return [self._of_report(self._branch.progress_of(self.number))]
        if self._is_open_pull:
            return [self._of_report(self._branch.progress_of(n)) for n in self._branch.unmerged_reports()]
        if not self.issue_id:
            return []
        if self.issue_id not in self._registry.entries():  # its pull request was closed unmerged
            return [self._of_report(self._branch.progress_of(n)) for n in reports_of(self._text)]
        # Not the issue that took it in: the person is reading this one.
        issue, ids = self._registry.entries()[self.issue_id], self._project.suite.ids()
        found = [self._of_case(place.case) for place in issue.found_in if place.case in ids]
        found += [self._of_report(each) for each in self._reports if each.feedback_issue == issue.id]
        return list(dict.fromkeys(found))

    @cached_property
    def _reports(self) -> list[ReportProgress]:
        names = (path.stem for path in (self._project.settings.issues_dir / FOLDER).glob("*.json"))
        return [self._branch.progress_of(number) for number in sorted(map(int, filter(str.isdecimal, names)))]

    def _of_report(self, progress: ReportProgress) -> Diagnosis:
        return Diagnosis(progress.case, progress.report)

    def _of_case(self, case: str) -> Diagnosis:
        return Diagnosis(case, next((each.report for each in self._reports if each.case == case), 0))

    def _feedback_issue(self, progress: ReportProgress) -> str:
        is_there = progress.feedback_issue in self._registry.entries()
        return self._registry.get(progress.feedback_issue).id if is_there else ""

    def _id_of(self, name: str) -> str:
        """From `ISS-0012`, `#12` or an address. Nothing if that is none of the issues that we filed."""
        if number_of(name) is not None:
            return name
        item = self._item(int(name.rpartition("/")[2].removeprefix("#")))
        is_here = item is not None and (name.startswith("#") or name.casefold() == item.html_url.casefold())
        return self._filed_as(item) if item and is_here else ""

    def _filed_as(self, item: GitHubIssue) -> str:
        if marker := self._repository.trusted_marker(item, "issue"):
            return marker.key
        linked = (issue for issue in self._registry.entries().values() if issue.github_issue)
        return next((issue.id for issue in linked if issue.github_issue == item.html_url), "")

    def _item(self, number: int) -> GitHubIssue | None:
        with suppress_status(404, 410):
            return self._repository.issue(number)
        return None


def _choices(names: list[str]) -> str:
    return ", ".join(names[:MAX_CHOICES] + (["…"] if len(names) > MAX_CHOICES else []))
