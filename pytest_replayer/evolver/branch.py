"""The branch that a job works on, in a clone of its own, under the settings of the working folder."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import Timeout

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ReplayerError, ServiceError, SettingsError, place
from pytest_replayer.base.files import all_or_none
from pytest_replayer.cases.entries import CaseEntries
from pytest_replayer.cases.layout import case_folders
from pytest_replayer.evolver.conflicts import resolved
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import FOLDER, ReportProgress, load_progress
from pytest_replayer.github.git import PREFIX, Clone, Conflict, checkout_of, choose_remote, origin_of
from pytest_replayer.github.model import Pull
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.model import Issue
from pytest_replayer.issues.registry import Registry, read_entries
from pytest_replayer.results.store import new_run_id
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings

UNPUSHED_SECONDS = 30  # the most work that a kill leaves to be done again, beside the step at hand
MAX_LINES_IN_COMMIT = 100

_OURS = re.compile(rf"{PREFIX}\d{{8}}-\d{{6}}-\d{{3}}-[0-9a-f]{{4}}")


class Branch:
    def __init__(self, settings: Settings, repository: Repository, folder: Path, result: JobResult) -> None:
        top = checkout_of(settings.root) or settings.root
        if not settings.cases_dir.resolve().parent.is_relative_to(top.resolve()):
            raise SettingsError(f"`cases` must be a folder inside the repository, not {settings.cases_dir}.")
        self._cases = settings.cases_dir.resolve().relative_to(top.resolve())
        self._issues = self._cases.parent / "issues"
        self.settings, self.repository, self._result = settings, repository, result
        info = repository.info
        url = choose_remote(origin_of(settings.root), repository.name, info.clone_url)
        if not (url and info.default_branch):
            lacking = "default_branch" if url else "clone_url"
            raise ServiceError(f"GitHub names no `{lacking}` for {repository.name}. Check GITHUB_API_URL.")
        author = settings.github.bot_name
        self.clone = Clone(folder, url, info.default_branch, token=repository.api.token, author=author)
        self._clone_settings = settings.replace(cases=str(folder / self._cases), results="")
        self._case_entries = CaseEntries(self._clone_settings)
        self.reserved_issue_ids: set[str] = set()
        self.case_ids_elsewhere: set[str] = set()
        self.conflicts: list[str] = []  # the files for whose sake the default branch could not be merged in
        self._has_reserved = False
        self._issues_in_cases: set[str] | None = None
        self._steps: list[str] = []  # those that wait for a commit
        self._steps_since = 0.0
        self._untold: list[str] = []  # steps that wait for a push, before which nobody is told of them
        self._has_news = False  # a commit that the remote must get

    def take_up(self) -> None:
        """Go on with the branch of the open pull request, brought up to date, or else start a new one."""
        newest = max(filter(_OURS.fullmatch, self.clone.branches), default="")
        pulls = self.repository.pulls(newest) if newest else []
        # With no pull request, a kill came before it was opened. One that is closed is a person's word.
        if newest and (not pulls or any(pull.state == "open" for pull in pulls)):
            self.clone.start(newest, newest)
            self._catch_up()
        elif (merged := _merged_commit(pulls)) and merged != self.clone.commit_of(newest):
            self.clone.start(newest, newest)
            self._carry_over(merged)
        else:
            self.clone.start(_new_name(), self.clone.default_branch)

    def follow_merge(self) -> None:
        """Catch up with a person who merged the pull request during this job."""
        if merged := _merged_commit(self.repository.pulls(self.clone.branch)):
            self.clone.fetch_default()
            self._carry_over(merged)
            self.push()

    def _catch_up(self) -> None:
        """Merge the default branch in, if its cases or issues have changed."""
        base = self.clone.merge_base()
        if base and self.clone.differing(self._paths, base):
            self._merge_default(base)

    def _carry_over(self, merged: str) -> None:
        """Take what was pushed after that commit to a new branch: after a squash, the old one conflicts."""
        if base := self.clone.merge_base(merged):
            self._merge_default(base)
            if not self.conflicts:
                self.clone.move_to(_new_name(), "Carry over what came after the last pull request")
                self._has_news = self.is_ahead

    def _merge_default(self, base: str) -> None:
        """Each push costs the team a run of its gate, so a merge with no conflict waits for other work."""
        disputed: list[str] = []

        def resolve(conflict: Conflict) -> str | None:
            disputed.append(conflict.path)
            return resolved(conflict)

        self.conflicts = self.clone.merge_default(base, resolve)
        if self.conflicts:
            self._result.notes.append(
                f"{self.clone.branch} conflicts with {self.clone.default_branch} in "
                f"{', '.join(self.conflicts)}. A person must merge them."
            )
        elif disputed:
            self._has_news = True

    @property
    def is_ahead(self) -> bool:
        """Whether it holds work that the default branch has not."""
        return bool(self.clone.differing(self._paths))

    def progress_of(self, report: int) -> ReportProgress:
        return load_progress(self._clone_settings.issues_dir, report)

    @property
    def project(self) -> Project:
        """The clone's cases and issues as they are now. Its settings are never read."""
        project = Project(self._clone_settings.replace())
        project.issues, project.case_entries = self._registry, self._case_entries
        if self._issues_in_cases is not None:
            project.issues_in_cases = self._issues_in_cases
        return project

    @cached_property
    def _registry(self) -> Registry:
        """Made once the branch is checked out, since it looks which file there is."""
        return Registry(self._clone_settings.issues_dir)

    def reserve_ids(self) -> None:
        """Learn the ids that are taken on our other branches, or on GitHub by a branch that is gone."""
        if self._has_reserved:
            return
        branches, project = [self.clone.default_branch, *self.clone.branches], self.project
        self.reserved_issue_ids.update(self.repository.filed)
        path = self._issues / self._registry.path.name
        for text in {self.clone.read(branch, path.as_posix()) for branch in branches}:
            try:
                self.reserved_issue_ids.update(read_entries(text, path))
            except ReplayerError:  # one damaged branch must not stop the loop
                self.reserved_issue_ids.update(re.findall(r"ISS-\d{4}\b", text))
        self._issues_in_cases = project.issues_in_cases
        cases = {case for branch in branches for case in self.clone.names(branch, self._cases.as_posix())}
        self.case_ids_elsewhere = cases - set(project.suite.ids())
        self._has_reserved = True

    def unmerged_reports(self) -> list[int]:
        """The reports whose record on this branch differs from the default branch's."""
        paths = map(Path, self.clone.differing([(self._issues / FOLDER).as_posix()]))
        ours = (path for path in paths if path.stem.isdecimal() and (self.clone.folder / path).is_file())
        return sorted(int(path.stem) for path in ours)

    def unmerged_cases(self) -> list[str]:
        """The cases that this branch adds or changes."""
        paths = map(Path, self.clone.differing([self._cases.as_posix()]))
        names = {path.relative_to(self._cases).parts[0] for path in paths}
        return [name for name in case_folders(self._clone_settings.cases_dir) if name in names]

    def default_issues(self) -> dict[str, Issue]:
        """The registry as the default branch has it."""
        path = self._issues / self._registry.path.name
        return read_entries(self.clone.read(self.clone.default_branch, path.as_posix()), path)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Work that is kept whole or not at all. Its changes to the two registries wait for `commit`."""
        self._registry.holds = self._case_entries.holds = True
        try:
            with all_or_none((Exception,)):
                yield
        finally:
            self._registry.holds = self._case_entries.holds = False

    def note_step(self, line: str) -> None:
        """Quick steps share a commit and a push, either of which takes longer than they do."""
        if not self._steps:
            self._steps_since = time.monotonic()
        self._steps.append(line)
        if time.monotonic() - self._steps_since > UNPUSHED_SECONDS:
            self.push()

    def commit(self, message: str) -> bool:
        """Commit what has changed, the steps that wait included. False if nothing has."""
        steps, self._steps = self._steps, []
        self._registry.write_held()
        self._case_entries.write_held()
        has_changed = self.clone.commit(self._paths, "\n".join([message, "", *steps[:MAX_LINES_IN_COMMIT]]))
        if steps and not has_changed:
            raise SettingsError("git keeps none of the new cases and issues. Take them out of .gitignore.")
        self._untold += steps
        self._has_news |= has_changed
        return has_changed

    def push(self) -> None:
        """Does nothing if the remote lacks nothing."""
        if self._steps:
            self.commit("Learn from reports")
        if not self._has_news:
            return
        if not self.repository.dry_run:
            self.clone.push()
        self._result.done += self._untold
        self._has_news, self._untold = False, []
        if (what := f"push {self.clone.branch}") not in self.repository.writes:
            self.repository.writes.append(what)

    @property
    def _paths(self) -> list[str]:
        """All that the loop writes."""
        entries = self.project.suite.registry_path.relative_to(self.clone.folder)  # may be beside cases/
        return [path.as_posix() for path in (self._cases, self._issues, entries)]


def _new_name() -> str:
    return f"{PREFIX}{new_run_id()}"


def _merged_commit(pulls: list[Pull]) -> str:
    """The last commit that a branch's latest pull request held, if that was merged."""
    latest = max(pulls, key=lambda pull: pull.number, default=None)
    return latest.head.sha if latest and latest.merged_at else ""


@contextmanager
def open_branch(
    settings: Settings, repository: Repository, scratch: Path | None, result: JobResult
) -> Iterator[Branch]:
    """An error in the block becomes one of the result's problems."""
    try:
        held = repository.api.machine_lock(repository.name.casefold(), "evolve").acquire(timeout=0)
    except Timeout:
        raise ReplayerError(
            f"the loop for {repository.name} is running on this machine. Let it end."
        ) from None
    with held, TemporaryFolder("replayer-", scratch) as folder:
        clone = folder / "clone"
        clone.mkdir()
        branch = Branch(settings, repository, clone, result)
        branch.take_up()
        with result.whole_job():
            yield branch
        # Paths as they are in the repository, since the clone is about to go.
        for problem in result.problems:
            problem.reason = problem.reason.replace(f"{place(clone)}/", "")
