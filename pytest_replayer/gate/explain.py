"""Why a case got worse: the good trials to hold it to, and what differs."""

from collections.abc import Collection, Iterator, Sequence

from pytest_replayer.cases.model import Case
from pytest_replayer.gate.comparing import is_below_record
from pytest_replayer.gate.outcomes import at_fault
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.results.records import CaseResult, TrialHead
from pytest_replayer.results.store import Load
from pytest_replayer.results.why import Against, Why
from pytest_replayer.why.reference import ReferencePath
from pytest_replayer.why.reference_text import read_path
from pytest_replayer.why.skill import skill_difference
from pytest_replayer.why.trials import (
    Needed,
    failing_against,
    missed_by,
    needed_by_record,
    needed_in,
    path_of_good_trials,
)


def why_worse(
    approved: AgentBaseline, case: Case, result: CaseResult, trials: Sequence[TrialHead], load: Load
) -> Why | None:
    """For a case that failed, or is below its record."""
    keys = {check.key for check in result.checks if at_fault(result, check) or is_below_record(check)}
    return _why(approved, case, result, keys, trials, load) if keys else None


def why_suspected(
    approved: AgentBaseline, case: Case, result: CaseResult, trials: Sequence[TrialHead], load: Load
) -> Why | None:
    """For a green case that is behind the suite's alarm."""
    own = [trial for trial in trials if trial.clean and not trial.control]
    recorded = _recorded_follow_ups(approved, case)
    keys = {key for trial in own for key in missed_by(trial, recorded)}
    return _why(approved, case, result, keys, trials, load) if keys else None


def _why(
    approved: AgentBaseline,
    case: Case,
    result: CaseResult,
    keys: Collection[str],
    trials: Sequence[TrialHead],
    load: Load,
) -> Why | None:
    trials = [trial for trial in trials if not trial.retried and trial.rubric_hash == result.rubric_hash]
    own = sorted((t for t in trials if not t.control), key=lambda trial: trial.number != result.shown_trial)
    recorded = {key: most for key, most in _recorded_follow_ups(approved, case).items() if key in keys}

    def references() -> Iterator[tuple[ReferencePath, Against, Needed]]:
        # The control's trials saw the same world as the change's, so what differs is the change's doing.
        if result.outcome == "failed":
            control = [trial for trial in trials if trial.control]
            needed = recorded or needed_in(keys, control)
            yield path_of_good_trials(needed, control, load), "control", needed
        if recorded:
            yield read_path(approved.cases[case.id].reference_path), "baseline", recorded
        needed = recorded or needed_in(keys, own)
        yield path_of_good_trials(needed, own, load), "run", needed

    why = Why()
    for path, against, needed in references():
        if path.good_trials:
            why.path = failing_against(path, against, needed, own, load)
            break
    if recorded:
        before, info = approved.cases[case.id], approved.info
        why.skill = skill_difference(
            before.skill_hash, before.skill_files, info.agent.skill_hash, info.skill_files
        )
    return why if why.path or why.skill else None


def _recorded_follow_ups(approved: AgentBaseline, case: Case) -> Needed:
    """For the checkboxes that the baseline's trials were held to, and mostly met."""
    held = (required for required in approved.requirements(case) if not required.why_no_record)
    return needed_by_record({each.box.key: each.record.rounds for each in held if each.record})
