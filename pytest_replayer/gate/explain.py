"""Why a case got worse: the good trials to hold it to, and what differs."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pytest_replayer.cases.model import Case
from pytest_replayer.gate.comparing import is_below_record
from pytest_replayer.gate.outcomes import at_fault
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.trials import is_for_suite
from pytest_replayer.results.records import CaseResult, TrialHead
from pytest_replayer.results.why import Why
from pytest_replayer.why.reference import ReferencePath
from pytest_replayer.why.reference_text import read_path
from pytest_replayer.why.skill import skill_difference
from pytest_replayer.why.trials import Load, Needed, failing_against, fewest_follow_ups, path_of_good_trials

_Reference = tuple[ReferencePath | None, Literal["baseline", "control", "run"], Needed]


def why_worse(
    approved: AgentBaseline, case: Case, result: CaseResult, trials: Sequence[TrialHead], load: Load
) -> Why | None:
    keys = {check.key for check in result.checks if at_fault(result, check) or is_below_record(check)}
    if not keys:
        return None
    trials = [trial for trial in trials if not (trial.retried or is_for_suite(trial))]
    own = sorted((t for t in trials if not t.control), key=lambda trial: trial.number != result.shown_trial)
    recorded = _recorded_follow_ups(approved, case, keys)

    def references() -> Iterator[_Reference]:
        # The control's trials saw the same world as the change's, so what differs is the change's doing.
        if result.outcome == "failed":
            control = [trial for trial in trials if trial.control]
            needed = recorded or fewest_follow_ups(keys, control)
            yield path_of_good_trials(needed, control, load), "control", needed
        if recorded:
            yield read_path(approved.cases[case.id].reference_path), "baseline", recorded
        needed = recorded or fewest_follow_ups(keys, own)
        yield path_of_good_trials(needed, own, load), "run", needed

    why = Why()
    for path, against, needed in references():
        if path and path.good_trials:
            why.path = failing_against(path, against, needed, own, load)
            break
    if recorded:
        before, info = approved.cases[case.id], approved.info
        why.skill = skill_difference(
            before.skill_hash, before.skill_files, info.agent.skill_hash, info.skill_files
        )
    return why if why.path or why.skill else None


def _recorded_follow_ups(approved: AgentBaseline, case: Case, keys: set[str]) -> Needed:
    """For those of the checkboxes that the baseline's trials were held to, and met."""
    found = {}
    for required in approved.requirements(case):
        if (
            required.box.key in keys
            and required.record
            and required.record.met
            and not required.why_no_record
        ):
            found[required.box.key] = min(n for n in required.record.rounds if n is not None)
    return found
