"""The daily job's check whether unsolved issues are fixed, for as few agent turns as will tell."""

from pytest_replayer.base.errors import ReplayerError, WriteError
from pytest_replayer.base.text import count, one_line, shorten
from pytest_replayer.evolver.attempts import Attempts
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.clone_runs import RefusedRunError, run_cases, with_stored_runs
from pytest_replayer.evolver.default_skill import require_default_skill
from pytest_replayer.evolver.fix_candidates import Candidate, find_candidates
from pytest_replayer.evolver.job_result import FixCheck, FixOutcome, JobResult
from pytest_replayer.evolver.links import find_links
from pytest_replayer.evolver.sync_record import REOPENED_KEY
from pytest_replayer.history.verify import Verification, verify
from pytest_replayer.reports.wording import named
from pytest_replayer.results.records import Summary

_HELD_BACK = "the reason may quote a conversation. Run `pytest cases/` to see it."


def verify_fixes(branch: Branch, result: JobResult, deadline: float) -> bool:
    """Mark what the default branch has fixed, and reopen what was closed too soon. Says if it pushed any."""
    verifier = _Verifier(branch, result, deadline)
    attempts = verifier.check_all()
    has_changed = branch.commit("Record which fixes a run has shown")
    branch.push()
    result.verification = list(verifier.checks.values())
    if attempts and not branch.repository.dry_run:  # only now, or a kill would lose what the run has shown
        try:
            attempts.save()
        except WriteError as error:
            result.note(f"What was tried is not remembered: {error}")
    return has_changed


class _Verifier:
    def __init__(self, branch: Branch, result: JobResult, deadline: float) -> None:
        self._branch, self._result, self._deadline = branch, result, deadline
        self._project = with_stored_runs(branch)
        has_judge = bool(branch.settings.judge)
        cases = (case for case in self._project.suite.cases() if not case.expired)
        self._cases = [case for case in cases if not case.is_stuck_draft(has_judge=has_judge)]
        self.checks: dict[str, FixCheck] = {}

    def check_all(self) -> Attempts | None:
        if not (candidates := self._covered_issues()):
            return None
        attempts = None
        try:
            self._require_agent()
            attempts = Attempts(self._branch.settings, self._project, self._cases)
            if due := [each for each in candidates if self._is_due(each, attempts)]:
                self._try(due, attempts)
        except ReplayerError as error:  # a broken measurement is no result, and no fault of the job
            reason = self._fit_to_show(str(error)) if isinstance(error, RefusedRunError) else str(error)
            self._not_run([each for each in candidates if each.issue.id not in self.checks], reason)
        return attempts

    def _covered_issues(self) -> list[Candidate]:
        """Only an approved case may close an issue with nobody looking."""
        registry = self._project.issues
        links = find_links(registry, self._branch.repository, self._result)
        candidates = find_candidates(registry, self._cases, links)
        for each in candidates:
            if each.issue.status == "to_verify" and not each.approved:
                remedy = (
                    "merge it or set its status" if each.stays_closed else "approve one or set its status"
                )
                self._tell(
                    each, "waiting", f"closed, and no approved case can verify that. A person must {remedy}."
                )
        return [each for each in candidates if each.approved]

    def _require_agent(self) -> None:
        home = self._branch.settings
        conftests = (folder / "conftest.py" for folder in (home.root, home.cases_dir.parent, home.cases_dir))
        if not (home.agent or any(conftest.is_file() for conftest in conftests)):
            raise ReplayerError("no agent is configured.")
        if self._branch.history.conflicts:  # its cases and issues may be ones that people have since changed
            raise ReplayerError("the pull request's conflicts must be resolved first.")
        require_default_skill(self._branch)

    def _is_due(self, candidate: Candidate, attempts: Attempts) -> bool:
        why = attempts.why_not_again(candidate)
        if why and candidate.issue.status == "to_verify":
            self._tell(candidate, "waiting", f"closed, but {why} A person must settle it.")
        elif why:
            self._tell(candidate, "tried_before", why)
        return not why

    def _try(self, due: list[Candidate], attempts: Attempts) -> None:
        """First the cases that name the issues, and the rest of the suite only for a fix that they show."""
        own = {case_id for candidate in due for case_id in candidate.cases}
        approved = {case.id for case in self._cases if not case.draft}
        if self._branch.repository.dry_run:
            issues = named(candidate.issue.id for candidate in due)
            self._branch.repository.writes.append(f"run {named(own)} to verify {issues}")
            for candidate in due:
                self._tell(candidate, "not_run", "a dry run asks no agent.")
            return
        # Only an unaided answer shows a fix. A run that may have to stand for the suite is an ordinary one.
        run = run_cases(self._branch, sorted(own), self._deadline, follow_ups=approved <= own)
        passing = [candidate for candidate in due if self._passes(candidate, run, attempts)]
        if passing and not approved <= own:
            ids = approved.union(*(candidate.cases for candidate in passing))
            run = run_cases(self._branch, sorted(ids), self._deadline, follow_ups=True)
            passing = [candidate for candidate in passing if self._passes(candidate, run, attempts)]
        if by_id := {candidate.issue.id: candidate for candidate in passing}:
            for verification in verify(self._project, list(by_id), run.run):
                self._conclude(by_id[verification.id], verification, run, attempts)

    def _passes(self, candidate: Candidate, run: Summary, attempts: Attempts) -> bool:
        """Whether the run met all of its checkboxes unaided. If not, that is told and remembered."""
        met = candidate.met_in(run)
        if missed := [case.id for case in candidate.approved if met.get(case.id) is False]:
            self._note_broken(candidate, missed, run)
            attempts.add(candidate, run)
        elif drafts := [case_id for case_id, is_met in met.items() if not is_met]:
            text = f"not fixed: run {run.run} did not meet it unaided in the draft {named(drafts)}."
            self._tell(candidate, "not_fixed", text, run)
            attempts.add(candidate, run, blocked=True)
        elif undecided := candidate.cases.keys() - met.keys():
            reasons = [result.reason for result in run.cases if result.id in undecided and result.reason]
            reason = next(iter([*reasons, *run.problems]), "its cases gave no result.")
            self._not_run([candidate], self._fit_to_show(reason), run)
        return candidate.issue.id not in self.checks

    def _note_broken(self, candidate: Candidate, missed: list[str], run: Summary) -> None:
        shown = f"run {run.run} did not meet it unaided in {named(missed)}"
        if candidate.issue.status != "to_verify":
            self._tell(candidate, "not_fixed", f"not fixed: {shown}.", run)
        elif all(result.unrecorded for result in run.cases if result.id in missed):
            text = f"{shown}, whose snapshot lacked a reply. A person must add to it, or set the status."
            self._tell(candidate, "waiting", text, run)
        elif candidate.stays_closed:
            text = f"{shown}, but it was closed long ago or as a duplicate. A person must settle it."
            self._tell(candidate, "waiting", text, run)
        else:
            self._project.issues.update(candidate.issue.id, status="open", **{REOPENED_KEY: run.run})
            self._tell(candidate, "reopened", f"open again, since {shown}.", run)

    def _conclude(
        self, candidate: Candidate, verification: Verification, run: Summary, attempts: Attempts
    ) -> None:
        if verification.fixed:
            self._tell(
                candidate, "fixed", " ".join([f"fixed, as run {run.run} shows.", *verification.notes]), run
            )
            attempts.add(candidate, run, fixed=True)
            return
        first, *others = verification.obstacles
        first = self._fit_to_show(first) if first in run.problems else first
        more = f" `replayer issues verify` names {count(len(others), 'other obstacle')}." if others else ""
        self._tell(candidate, "not_fixed", f"not verified, though run {run.run} met it: {first}{more}", run)
        if not (run.count("error") or run.problems):  # an outage may be over tomorrow
            attempts.add(candidate, run, blocked=True)

    def _fit_to_show(self, reason: str) -> str:
        """The log of a public repository's workflow is public."""
        return shorten(one_line(reason), 400) if self._branch.repository.takes_conversations else _HELD_BACK

    def _not_run(self, candidates: list[Candidate], reason: str, run: Summary | None = None) -> None:
        self._result.note(f"Fixes could not be verified: {reason}")
        for candidate in candidates:
            self._tell(candidate, "not_run", reason, run)

    def _tell(self, candidate: Candidate, outcome: FixOutcome, text: str, run: Summary | None = None) -> None:
        self.checks[candidate.issue.id] = FixCheck(candidate.issue.id, outcome, text, run.run if run else "")
