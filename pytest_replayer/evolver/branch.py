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
from pytest_replayer.base.language import Language
from pytest_replayer.cases.entries import CaseEntries
from pytest_replayer.cases.layout import case_folders
from pytest_replayer.evolver.branch_history import BranchHistory
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import FOLDER, ReportProgress, load_progress
from pytest_replayer.github.git import Clone, checkout_of, choose_remote, origin_of
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.model import Issue
from pytest_replayer.issues.registry import Registry, read_entries
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings

UNPUSHED_SECONDS = 30  # the most work that a kill leaves to be done again, beside the step at hand
MAX_LINES_IN_COMMIT = 100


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
        self.history = BranchHistory(self.clone, repository, self._cases, self._issues)
        self.pull: tuple[int, Language] | None = None  # its number and language, once this job has kept it
        self._has_reserved = False
        self._issues_in_cases: set[str] | None = None
        self._steps: list[str] = []  # those that wait for a commit
        self._steps_since = 0.0
        self._untold: list[str] = []  # steps that wait for a push, before which nobody is told of them

    @property
    def is_ahead(self) -> bool:
        """Whether it holds work that the default branch has not."""
        return bool(self._changed(*self.history.paths))

    def _changed(self, *folders: str) -> list[Path]:
        return [Path(name) for name in self.clone.differing(folders, self.history.base)]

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
        paths = self._changed((self._issues / FOLDER).as_posix())
        ours = (path for path in paths if path.stem.isdecimal() and (self.clone.folder / path).is_file())
        return sorted(int(path.stem) for path in ours)

    def unmerged_cases(self) -> list[str]:
        """The cases that this branch adds or changes."""
        names = {path.relative_to(self._cases).parts[0] for path in self._changed(self._cases.as_posix())}
        return [name for name in case_folders(self._clone_settings.cases_dir) if name in names]

    def issues_before(self) -> dict[str, Issue]:
        """The registry without this branch's changes."""
        path = self._issues / self._registry.path.name
        return read_entries(self.clone.read_at(self.history.base, path.as_posix()), path)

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
        message = "\n".join([message, "", *steps[:MAX_LINES_IN_COMMIT]])
        has_changed = self.clone.commit(self.history.paths, message)
        if steps and not has_changed:
            raise SettingsError("git keeps none of the new cases and issues. Take them out of .gitignore.")
        self._untold += steps
        self.history.has_news |= has_changed
        return has_changed

    def push(self) -> None:
        """Does nothing if the remote lacks nothing."""
        if self._steps:
            self.commit("Learn from reports")
        if not self.history.has_news:
            return
        if not self.repository.dry_run:
            self.history.push()
        self._result.done += self._untold
        self.history.has_news, self._untold = False, []
        if (what := f"push {self.clone.branch}") not in self.repository.writes:
            self.repository.writes.append(what)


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
        branch.history.take_up()
        with result.whole_job():
            yield branch
        if conflicts := branch.history.conflicts:
            result.note(
                f"{branch.clone.branch} conflicts with {branch.clone.default_branch} in "
                f"{', '.join(conflicts)}. A person must merge them."
            )
        # Paths as they are in the repository, since the clone is about to go.
        for problem in result.problems:
            problem.reason = problem.reason.replace(f"{place(clone)}/", "")
