"""Which `evolver/` branch a job goes on with, and how it keeps up with what people push and merge."""

import re
from collections.abc import Sequence
from pathlib import Path

from pytest_replayer.base.errors import InputError, ServiceError
from pytest_replayer.cases.suite import find_registry
from pytest_replayer.evolver.conflicts import resolved
from pytest_replayer.github.git import PREFIX, Clone, Conflict
from pytest_replayer.github.model import Pull
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.registry import read_entries
from pytest_replayer.results.store import new_run_id

# When it was started, and which of a row it is once work has been carried over.
_OURS = re.compile(rf"({PREFIX}\d{{8}}-\d{{6}}-\d{{3}}-[0-9a-f]{{4}})(?:-(\d+))?")


class BranchHistory:
    def __init__(self, clone: Clone, repository: Repository, cases: Path, issues: Path) -> None:
        self._clone, self._repository, self._cases, self._issues = clone, repository, cases, issues
        self.conflicts: list[str] = []  # the files for whose sake the default branch could not be merged in
        self.base = ""  # the commit beside which the branch's own changes show
        self.has_news = False  # a commit that the remote must get
        self._pushed = ""  # the branch's tip on the remote, as far as we know
        self._before_work = ""  # what came after this commit is the job's own, and is not pushed

    @property
    def paths(self) -> list[str]:
        """All that the loop writes."""
        top = self._clone.folder
        entries = find_registry(top / self._cases).relative_to(top)  # may be beside cases/
        return [path.as_posix() for path in (self._cases, self._issues, entries)]

    def take_up(self) -> None:
        """Go on with the branch of the open pull request, brought up to date, or else start a new one."""
        newest = max(filter(_OURS.fullmatch, self._clone.branches), key=_parts_of, default="")
        pulls = self._repository.pulls(newest) if newest else []
        if newest and self._has_work_left(newest, pulls):
            self._resume(newest, pulls)
        else:
            self._clone.start(f"{PREFIX}{new_run_id()}", self._clone.default_branch)
            self.base = self._before_work = self._clone.commit_of()

    def _has_work_left(self, name: str, pulls: list[Pull]) -> bool:
        # With no pull request, a kill came before it was opened. One that is closed is a person's word.
        if not pulls or any(pull.state == "open" for pull in pulls):
            return True
        if _merged_commit(pulls) in ("", self._clone.commit_of(name)):
            return False
        return not self._repository.pulls(_successor(name))  # whose branch may be deleted by now

    def _resume(self, name: str, pulls: list[Pull]) -> None:
        self._clone.start(name, name)
        self._pushed = self._clone.commit_of()
        if merged := _merged_commit(pulls):
            self._carry_over(merged)
        else:
            self._catch_up()
        self._before_work = self._clone.commit_of()

    def follow_merge(self) -> None:
        """Catch up with a person who merged the pull request during this job."""
        if merged := _merged_commit(self._repository.pulls(self._clone.branch)):
            self._clone.fetch(self._clone.default_branch)
            self._carry_over(merged)

    def push(self) -> None:
        """If a reviewer has pushed during the job, the job's work goes on top: it may have taken hours."""
        clone = self._clone
        try:
            clone.push()
        except ServiceError:
            if not (self._pushed and self._put_work_on_top()):
                raise
            clone.push()
        self._pushed = self._before_work = clone.commit_of()

    def _put_work_on_top(self) -> bool:
        """False if nobody has pushed or merged."""
        clone, name = self._clone, self._clone.branch
        base, work = self._before_work, clone.commit_of()
        try:
            clone.fetch(name)
        except ServiceError:  # it may have been deleted with its merge
            self.follow_merge()
            return clone.branch != name
        if clone.commit_of(name) == self._pushed:
            return False
        clone.fetch(clone.default_branch)
        self._resume(name, self._repository.pulls(name))
        theirs = clone.commit_of()
        if conflicts := self._merge(base, work, theirs):
            # As it was, so that no later push leaves this work out.
            clone.reset(work)
            clone.branch, self._before_work = name, base
            raise ServiceError(f"somebody changed {', '.join(conflicts)} on {name} meanwhile. Try again.")
        clone.commit_staged("Add what was done while a reviewer pushed", theirs)
        return True

    def _catch_up(self) -> None:
        """Merge the default branch in, if its cases or issues have changed or it has lost what we have."""
        clone = self._clone
        base = clone.merge_base()
        dropped = clone.dropped_commit() if base else ""
        ours, theirs = clone.commit_of(), clone.commit_of(clone.default_branch)
        if base and not dropped and not clone.differing(self.paths, base, theirs):
            self.base, self.conflicts = theirs, []
        elif self._merge_default(dropped or base):
            clone.commit_staged(f"Merge {clone.default_branch} into {clone.branch}", ours, theirs)
            self.has_news |= bool(dropped)

    def _carry_over(self, merged: str) -> None:
        """Take what was pushed after that commit to a new branch: after a squash, the old one conflicts."""
        clone = self._clone
        if self._merge_default(clone.merge_base(merged) or clone.merge_base()):
            clone.commit_staged("Carry over what came after the last pull request", self.base)
            clone.branch, self._pushed = _successor(clone.branch), ""
            self.has_news = bool(clone.differing(self.paths))

    def _merge_default(self, base: str) -> bool:
        """Stage the merge, or else note its conflicts."""
        clone = self._clone
        theirs = clone.commit_of(clone.default_branch)
        if base:
            self.conflicts = self._merge(base, clone.commit_of(), theirs)
        else:  # its history has been replaced
            self.conflicts = clone.differing(self.paths)
        self.base = base if base and self.conflicts else theirs
        return not self.conflicts

    def _merge(self, base: str, ours: str, theirs: str) -> list[str]:
        """Each push costs the team a run of its gate, so a merge with no conflict waits for other work."""
        clone, before, disputed = self._clone, self._clone.commit_of(), []

        def resolve(conflict: Conflict) -> str | None:
            disputed.append(conflict.path)
            return resolved(conflict)

        conflicts = clone.merge(base, ours, theirs, resolve)
        if not conflicts and (conflicts := self._spoilt_registries(ours, theirs)):
            clone.reset(before)
        self.has_news |= bool(disputed and not conflicts)
        return conflicts

    def _spoilt_registries(self, *sides: str) -> list[str]:
        """git sees no conflict where both sides add one id, or one key, on lines that lie apart."""

        def is_readable(commit: str, path: Path) -> bool:
            try:
                read_entries(self._clone.read_at(commit, path.as_posix()), path)
            except InputError:
                return False
            return True

        staged = ""
        paths = (self._issues / name for name in ("issues.yaml", "issues.yml"))
        return [
            path.as_posix()
            for path in paths
            if not is_readable(staged, path) and all(is_readable(side, path) for side in sides)
        ]


def _parts_of(name: str) -> tuple[str, int]:
    found = _OURS.fullmatch(name)
    assert found
    return found[1], int(found[2] or 1)


def _successor(name: str) -> str:
    """Its name follows from the old one, so that its pull request shows that the work was carried over."""
    start, number = _parts_of(name)
    return f"{start}-{number + 1}"


def _merged_commit(pulls: Sequence[Pull]) -> str:
    """The last commit that a branch's latest pull request held, if that was merged."""
    latest = max(pulls, key=lambda pull: pull.number, default=None)
    return latest.head.sha if latest and latest.merged_at else ""
