"""Whether a trial that fell short may have done so because its snapshot lacks what the agent asked for."""

import shlex
from collections.abc import Sequence

from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.requirements import Requirement
from pytest_replayer.gate.trials import has_met
from pytest_replayer.results.records import TrialHead

MAX_LISTED = 10


def record_command(case_id: str) -> str:
    return shlex.join(["replayer", "snapshot", case_id])


def unrecorded_fault(
    case: Case, trial: TrialHead, requirements: Sequence[Requirement], max_follow_ups: int
) -> str:
    """The trial's error, or nothing if it stands.

    It stands if nothing counts against the agent, or if something did before the first such request.
    """
    results = {result.key: result for result in trial.checks}
    first = min(each.round for each in trial.unrecorded)
    is_in_doubt = False
    for required in requirements:
        result = results.get(required.box.key)
        if result is None or required.excuse or result.status not in ("met", "not_met"):
            continue
        if result.forbidden:  # no missing reply makes an agent do what is forbidden
            return ""
        due = _due_round(required, max_follow_ups)
        if has_met(trial, result, due) is False:
            if due < first and not result.retracted:
                return ""
            is_in_doubt = True
    return unrecorded_message(case, trial) if is_in_doubt else ""


def _due_round(required: Requirement, max_follow_ups: int) -> int:
    """The last round in which the checkbox can be met without counting against the agent."""
    return min((level.follow_ups for level in required.steady), default=max_follow_ups)


def unrecorded_message(case: Case, trial: TrialHead) -> str:
    asked = [each.request for each in trial.unrecorded]
    lines = [f"{count(len(asked), 'request was', 'requests were')} not recorded, so this proves nothing."]
    lines += asked[:MAX_LISTED]
    if len(asked) > MAX_LISTED:
        lines.append(f"and {len(asked) - MAX_LISTED} more")
    if case.telemetry_expired:
        lines.append(f"The telemetry expired on {case.expires}, so nothing can be added. Retire the case.")
    else:
        lines.append(f"Record what is missing with: {record_command(case.id)}")
    return "\n".join(lines)
