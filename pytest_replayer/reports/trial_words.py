"""What a stored trial was for, and whether it may stand for the agent."""

import shlex

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.results.records import Purpose, TrialHead

_PURPOSES: dict[Purpose, str] = {
    "planned": "planned",
    "confirming": "to confirm a miss",
    "duel": "in its case's duel",
    "second_look": "for a second look at the suite",
    "suite_duel": "in the suite's duel",
}


def purpose_words(trial: TrialHead) -> str:
    """`in its case's duel, pair 3: "Name the cause"`."""
    words = _PURPOSES[trial.purpose]
    if trial.pair:
        words += f", pair {trial.pair}"
    suspects = ", ".join(f'"{check.text}"' for check in trial.checks if check.key in trial.confirms)
    return f"{words}: {suspects}" if suspects else words


def caveats(trial: TrialHead) -> list[str]:
    """Why it is no whole trial of the agent. Each goes on from "this trial"."""
    found = []
    if trial.control:
        found.append("is the control's, and says nothing about the agent under test")
    if trial.retried:
        found.append("ended in a fault, and another took its place")
    if trial.cut_short:
        found.append("was cut short with follow-ups still due, so its misses are not final")
    return found


def show_command(run_id: str, case_id: str, number: int, *, control: bool) -> str:
    """The command that prints this trial whole."""
    side = ["--control"] if control else []
    return shlex.join(["replayer", "show", case_id, "--run", run_id, *side, "--trial", str(number), "--full"])


def require_whole(trial: TrialHead | None) -> None:
    """Raises if a conversation comes from a stored trial that cannot stand for the agent."""
    if trial is None:
        return
    if any(check.forbidden for check in trial.checks):
        trial = trial.replace(cut_short=False)  # no follow-up could have mended it
    if found := caveats(trial):
        raise ReplayerError(f"this trial {found[0]}. Give the file of a planned trial of {trial.case}.")
