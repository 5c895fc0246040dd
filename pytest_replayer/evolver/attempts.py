"""`results/.evolver/attempts.json`: the last try at verifying each issue, so that none is paid for twice.

It holds only ids and hashes, and to lose it costs only agent turns.
"""

import datetime
from collections.abc import Iterable
from pathlib import Path

from pytest_replayer.agents.revision import skill_hash
from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import digest
from pytest_replayer.base.validation import Stored, Validated, read_record, write_record
from pytest_replayer.cases.model import Case, today
from pytest_replayer.evolver.fix_candidates import Candidate
from pytest_replayer.evolver.sync_record import changes_seen
from pytest_replayer.results.records import Summary
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings

RETRY_DAYS = 7  # where a deployment may change the agent while the skill's files stay as they are


class Attempt(Validated):
    run: str
    day: datetime.date
    inputs: str  # a hash of the agent's name, the skill, the judge and the approved cases that name the issue
    fixed: bool = False
    others: str = ""  # a hash of the other cases and the baseline, if only they stood in the way
    closings: int = 0  # how many changes on GitHub the entry had seen
    is_revision_known: bool = False


class _AttemptsFile(Stored):
    issues: dict[str, Attempt] = {}


def state_dir(home: Settings) -> Path:
    """Where the daily job keeps what it has tried and assessed, beside the runs that this is about."""
    return home.results_dir / ".evolver"


class Attempts:
    """What was tried before, beside the skill and the suite of today."""

    def __init__(self, home: Settings, project: Project, cases: list[Case]) -> None:
        self._home, self._results, self._skill = home, project.results, skill_hash(home)
        baseline = project.baseline.content_hash if project.baseline else ""
        self._suite = digest(baseline, _rubrics(case for case in cases if not case.draft))
        self._path = state_dir(home) / "attempts.json"
        try:
            self._earlier = read_record(self._path, _AttemptsFile).issues
        except InputError:
            self._earlier = {}
        self._new: dict[str, Attempt] = {}

    def why_not_again(self, candidate: Candidate) -> str:
        """Why a run could tell nothing new of that issue, if so."""
        issue, last = candidate.issue, self._earlier.get(candidate.issue.id)
        if last and last.run < candidate.last_fix:  # somebody has verified it since
            last = None
        if last and not last.fixed:
            # A person who closes it may know of a fix outside the skill.
            is_closed_anew = issue.status == "to_verify" and last.closings != changes_seen(issue)["status"]
            if not is_closed_anew and self._would_repeat(last, candidate):
                return f"not fixed in run {last.run}, and nothing has changed since."
        elif candidate.last_fix and issue.status != "to_verify" and not self._is_changed(candidate, last):
            return f"reopened after run {candidate.last_fix}, and nothing has changed since."
        return ""

    def _would_repeat(self, last: Attempt, candidate: Candidate) -> bool:
        is_recent = (today() - last.day).days < RETRY_DAYS
        is_same_agent = bool(self._skill) and (last.is_revision_known or is_recent)
        is_same_suite = last.others in ("", self._others(candidate))
        return is_same_agent and is_same_suite and last.inputs == self._inputs(candidate)

    def _is_changed(self, candidate: Candidate, fix: Attempt | None) -> bool:
        """What closed an issue once must not close it again: its reopening showed that to be too little."""
        if fix:
            return fix.inputs != self._inputs(candidate)
        verified_by = set(candidate.issue.verified_by)
        if verified_by and not verified_by.issuperset(case.id for case in candidate.approved):
            return True
        run = next((run for run in self._results.runs() if run.id == candidate.last_fix), None)
        if run and run.info().agent.skill_hash != self._skill:
            return True
        # Today's skill stands for that of a run that was made elsewhere, so the next change is tried.
        stand_in = Attempt(run=candidate.last_fix, day=today(), inputs=self._inputs(candidate), fixed=True)
        self._new[candidate.issue.id] = stand_in
        return False

    def add(self, candidate: Candidate, run: Summary, *, fixed: bool = False, blocked: bool = False) -> None:
        """`blocked` says that its approved cases passed, and that others did not."""
        self._new[candidate.issue.id] = Attempt(
            run=run.run,
            day=today(),
            inputs=self._inputs(candidate),
            fixed=fixed,
            others=self._others(candidate) if blocked else "",
            closings=changes_seen(candidate.issue)["status"],
            is_revision_known=run.agent.verified,
        )

    def save(self) -> None:
        if self._new:
            write_record(self._path, _AttemptsFile(issues=self._earlier | self._new))

    def _inputs(self, candidate: Candidate) -> str:
        return digest(self._home.agent, self._skill, self._home.judge, _rubrics(candidate.approved))

    def _others(self, candidate: Candidate) -> str:
        return digest(self._suite, _rubrics(candidate.cases.values()))


def _rubrics(cases: Iterable[Case]) -> list[object]:
    """A checkbox's key leaves out the issues that it names, and those decide what a miss means."""
    return [(case.id, case.rubric_hash, [box.issues for box in case.checkboxes]) for case in cases]
