"""The branch that a job works on, in a clone of its own, under the settings of the working folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ReplayerError, ServiceError, SettingsError, place
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import FOLDER, ReportProgress, load_progress
from pytest_replayer.github.git import PREFIX, Clone, checkout_of, choose_remote, origin_of
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.registry import Registry
from pytest_replayer.results.store import new_run_id
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings

_DAILY = re.compile(rf"{PREFIX}\d{{8}}-\d{{6}}-\d{{3}}-[0-9a-f]{{4}}")


class Branch:
    def __init__(self, settings: Settings, repository: Repository, folder: Path) -> None:
        top = checkout_of(settings.root) or settings.root
        if not settings.cases_dir.resolve().parent.is_relative_to(top.resolve()):
            raise SettingsError(f"`cases` must be a folder inside the repository, not {settings.cases_dir}.")
        self._cases = settings.cases_dir.resolve().relative_to(top.resolve())
        self._issues = self._cases.parent / "issues"
        self.settings, self.repository = settings, repository
        info = repository.info
        url = choose_remote(origin_of(settings.root), repository.name, info.clone_url)
        if not (url and info.default_branch):
            lacking = "default_branch" if url else "clone_url"
            raise ServiceError(f"GitHub names no `{lacking}` for {repository.name}. Check GITHUB_API_URL.")
        author = settings.github.bot_name
        self.clone = Clone(folder, url, info.default_branch, token=repository.api.token, author=author)
        self.is_ahead = False  # it holds work that the default branch has not
        self.reserved_issue_ids: set[str] = set()
        self.case_ids_elsewhere: set[str] = set()
        self._has_reserved = False

    def is_unmerged(self, name: str) -> bool:
        """Whether a branch's pull request is open, or a kill came before it was opened."""
        if name not in self.clone.branches:
            return False
        pulls = self.repository.pulls(name)
        if pulls:  # a closed one is a person's word
            return any(pull.state == "open" for pull in pulls)
        return bool(self.unmerged_reports(name))

    def unmerged_daily(self) -> str | None:
        newest = max(filter(_DAILY.fullmatch, self.clone.branches), default="")
        return newest if self.is_unmerged(newest) else None

    def start(self, name: str, base: str) -> None:
        self.clone.start(name, base)
        self.is_ahead = name == base
        self._registry = Registry(self.clone.folder / self._issues)

    def progress_of(self, report: int) -> ReportProgress:
        return load_progress(self.project.settings.issues_dir, report)

    @property
    def project(self) -> Project:
        """The clone's cases and issues as they are now. Its settings are never read."""
        project = Project(self.settings.replace(cases=str(self.clone.folder / self._cases), results=""))
        project.issues = self._registry  # it reads its file again only when that has changed
        return project

    def reserve_ids(self) -> None:
        """Learn the ids that are taken on our other branches, or on GitHub by a branch that is gone."""
        if self._has_reserved:
            return
        branches, project = [self.clone.default_branch, *self.clone.branches], self.project
        self.reserved_issue_ids.update(self.repository.filed)
        name = project.issues.path.name
        with TemporaryFolder("issues-", self.clone.folder.parent) as folder:
            for text in {self.clone.read(branch, (self._issues / name).as_posix()) for branch in branches}:
                (folder / name).write_text(text, encoding="utf-8")
                try:
                    self.reserved_issue_ids.update(Registry(folder).entries())
                except ReplayerError:  # one damaged branch must not stop the loop
                    self.reserved_issue_ids.update(re.findall(r"ISS-\d{4}\b", text))
        cases = {case for branch in branches for case in self.clone.names(branch, self._cases.as_posix())}
        self.case_ids_elsewhere = cases - set(project.suite.ids())
        self._has_reserved = True

    def unmerged_reports(self, name: str | None = None) -> list[int]:
        """The reports whose record on that branch, or else on this one, differs from the default branch's."""
        paths = map(Path, self.clone.differing(name, (self._issues / FOLDER).as_posix()))
        return sorted(int(path.stem) for path in paths if path.stem.isdecimal())

    def commit(self, message: str) -> bool:
        registry = self.project.suite.registry_path.relative_to(self.clone.folder)  # may be beside cases/
        return self.clone.commit([path.as_posix() for path in (self._cases, self._issues, registry)], message)

    def push(self) -> None:
        if not self.repository.dry_run:
            self.clone.push()
        self.is_ahead = True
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
        branch = Branch(settings, repository, clone)
        daily = branch.unmerged_daily()
        branch.start(daily or f"{PREFIX}{new_run_id()}", daily or repository.info.default_branch)
        with result.whole_job():
            yield branch
        # Paths as they are in the repository, since the clone is about to go.
        for problem in result.problems:
            problem.reason = problem.reason.replace(f"{place(clone)}/", "")
