"""The words for one checkbox and one case, so that every report says the same."""

import re
import shlex
from collections.abc import Iterable
from typing import Literal

from pytest_replayer.base.errors import place
from pytest_replayer.base.text import count, duration
from pytest_replayer.gate.comparing import is_below_record
from pytest_replayer.gate.outcomes import WORSE, at_fault, is_missed
from pytest_replayer.gate.remarks import round_in_words, rounds_in_words
from pytest_replayer.gate.unrecorded import record_command
from pytest_replayer.reports.spending import against_usual
from pytest_replayer.results.records import OUTCOMES, CaseResult, CheckSummary, RunInfo
from pytest_replayer.results.store import Run

CheckboxState = Literal["met", "helped", "missed", "excused", "undecided", "unsettled"]

NOT_CONFIRMED = "missed, not confirmed"
SUITE_BROKE_OFF = "The suite's further trials broke off"  # goes on with a fault, which may quote the agent
CHANGES = {
    "regressed": "regressed",
    "needs_more_help": "needs more help",
    "flaky": "flaky",
    "cannot_gate": "cannot gate",
    "fixed": "fixed",
    "new": "no record",
    "unconfirmed": "not confirmed",
    "below_record": "below its record",
}
_EXCUSES = {
    "draft": "the case is a draft",
    "unsteady": "unsteady in the baseline",
    "duel": "its duel was not red",
}
_EXPIRED = "not replayable: its telemetry expired"
_OF_BLAME = ("agent", "judge", "follow-ups", "live")
MAX_NAMED = 5  # cases in one sentence


def state(case: CaseResult, check: CheckSummary) -> CheckboxState:
    """The one rule for a checkbox's mark, in the terminal and on the page."""
    if is_missed(case, check):
        return "excused" if check.excuse else "missed"
    if None in check.rounds and check.change != "needs_more_help" and at_fault(case, check):
        return "missed"  # in another trial
    if check.status != "met":
        return "undecided"
    if case.shown_trial_broke:  # what the agent would have gone on to do or say is not known
        return "unsettled"
    return "helped" if check.round else "met"


def status_words(case: CaseResult, check: CheckSummary) -> str:
    """How the checkbox ended: `met after follow-up 2`."""
    match state(case, check):
        case "met" | "helped":
            return round_in_words(check.round or 0)
        case "unsettled":
            return f"not settled: {round_in_words(check.round or 0)}, in a trial that then broke"
        case "undecided":
            return "could not be checked" if check.status == "error" else "undecided"
        case "excused":
            return f"known miss ({excuse(check)})"
    if not is_missed(case, check):
        return f"missed in another trial than trial {case.shown_trial}"
    if check.forbidden:
        return "forbidden, and done"
    return "taken back" if check.retracted else "missed"


def status_and_change(case: CaseResult, check: CheckSummary) -> str:
    status = status_words(case, check)
    if status == "missed" and check.change == "unconfirmed":
        return NOT_CONFIRMED
    return f"{status}; {change_words(check)}" if check.change else status


def change_words(check: CheckSummary) -> str:
    """How the checkbox stands against its record, if that is worth a word."""
    return CHANGES.get(check.change, "")


def excuse(check: CheckSummary) -> str:
    return _EXCUSES.get(check.excuse, check.excuse)


def explanations(check: CheckSummary) -> list[tuple[str, str]]:
    """What is known about a checkbox, each with its label."""
    why = check.reason if check.status != "met" else ""
    first = check.first_miss.reason if check.first_miss else ""
    rows = [
        ("why", why),
        ("first missed", first if first != why else ""),
        ("evidence", check.evidence),
        ("judge", check.reason if check.judged and not why else ""),
        ("trials", rounds_in_words(check.rounds) if len(check.rounds) > 1 and not check.remark else ""),
        ("gate", check.remark),
        ("issues", ", ".join(issue for issue in check.issues if issue != check.excuse)),
        ("pattern", check.pattern),
    ]
    return [row for row in rows if row[1]]


def fault_word(check: CheckSummary) -> str:
    if check.change == "unconfirmed":
        return NOT_CONFIRMED
    if check.change in (*WORSE, "flaky", "below_record"):
        return change_words(check)
    return "known miss" if check.excuse else "missed"


def score(case: CaseResult) -> str:
    """`4/5`, or nothing where there was no measurement."""
    if case.outcome in ("error", "skipped") or case.shown_trial_broke or not case.checks:
        return ""
    return f"{sum(check.status == 'met' for check in case.checks)}/{len(case.checks)}"


def tally(case: CaseResult) -> str:
    """`4/5 checkboxes met, 3 follow-ups`, with the trials if there were several."""
    if case.outcome == "failed" and case.shown_trial_broke:
        return f"a `never` check was broken, and trial {case.shown_trial} ended in a fault"
    if not score(case):
        return ""
    text = f"{score(case)} checkboxes met, {count(case.follow_ups, 'follow-up')}"
    if case.trials <= 1:
        return text
    text += f" in trial {case.shown_trial}"
    all_met = f"all met in {case.passed_trials} of {case.clean_trials}"
    if case.clean_trials == case.trials:
        return f"{text}; {all_met} trials"
    # The others were run because of a miss or a fault, and may have stopped early, so they make no rate.
    if case.clean_trials > 1:
        return f"{text}; {all_met} planned trials, and {case.trials - case.clean_trials} more ran"
    return f"{text}; {case.trials} trials ran"


def about(case: CaseResult) -> list[tuple[str, str]]:
    rows = [
        ("root cause", case.root_cause),
        ("file", f"{case.path} (a draft)" if case.draft else case.path),
        ("tags", ", ".join(case.tags)),
        ("took", duration(case.seconds) if case.seconds >= 0.05 else ""),
        ("a trial", against_usual(case.spending, case.usual_spending)),
        ("retries", str(case.retries or "")),
        ("control", count(case.control_trials, "trial") if case.control_trials else ""),
        ("ran on", "its snapshot" if case.on_snapshot else ""),
        *(("note", note) for note in case.notes),
    ]
    return [row for row in rows if row[1]]


def has_expired(case: CaseResult) -> bool:
    """An earlier release said so only in the reason."""
    return case.expired or (case.outcome == "skipped" and case.reason.startswith(_EXPIRED))


def named(ids: Iterable[str]) -> str:
    """The first few ids, and how many others there are."""
    ordered = sorted(ids)
    if len(ordered) <= MAX_NAMED + 1:
        return ", ".join(ordered)
    return f"{', '.join(ordered[:MAX_NAMED])} and {len(ordered) - MAX_NAMED:,} more"


def unrecorded_words(case: CaseResult) -> str:
    """How many requests the snapshot lacked. It quotes none, so a public repository may have it."""
    return f"{count(len(case.unrecorded), 'request was', 'requests were')} not recorded"


def gist(case: CaseResult) -> str:
    """The one thing to know about a case: its error, the checkbox that needs a look, or its cause."""
    if case.outcome in ("error", "skipped"):
        return case.reason or next((c.reason for c in case.checks if c.status in ("unknown", "error")), "")
    faults = (check for check in case.checks if at_fault(case, check))
    misses = (check for check in case.checks if check.status != "met" or is_below_record(check))
    check = next(faults, None) or next(misses, None)
    if check is None:
        return case.reason or case.root_cause.replace("`", "")
    return f"{fault_word(check)}: {check.text}"


def urgent_first(cases: Iterable[CaseResult]) -> list[CaseResult]:
    def urgency(case: CaseResult) -> tuple[int, bool, int, str]:
        unchanged = not any(check.change for check in case.checks)
        return OUTCOMES.index(case.outcome), unchanged, -case.follow_ups, case.id

    return sorted(cases, key=urgency)


def short_revision(revision: str) -> str:
    commit, plus, changes = revision.partition("+")
    return f"{commit[:10]}{plus}{changes}"


def reproduce_command(info: RunInfo, case_id: str, *, addresses: bool = True) -> str:
    """A public repository gets it without `addresses`, since they may come from the job's secrets."""
    start = info.reproduce if addresses else re.sub(r"\w+://[^\s']+", "URL", info.reproduce)
    return f"{start or 'pytest'} -k {shlex.quote(case_id)}"


def _blame_command(info: RunInfo, case_id: str) -> str:
    """With those of the run's options that `blame` has too."""
    given = (word.removeprefix("--replayer-") for word in shlex.split(info.reproduce))
    options = [f"--{word}" for word in given if word.partition("=")[0] in _OF_BLAME]
    return shlex.join(["replayer", "blame", case_id, *options])


def commands(case: CaseResult, info: RunInfo, run: Run) -> list[tuple[str, str]]:
    """What to type next, each with its purpose."""
    found = [("reproduce", reproduce_command(info, case.id))]
    if case.unrecorded and case.outcome != "error":  # an error's reason has its own remedy
        found.append(("record", record_command(case.id)))
    if info.can_blame and case.outcome == "failed" and case.why and case.why.has_new_skill:
        found.append(("blame", _blame_command(info, case.id)))
    if case.shown_trial:
        found.append(("read", shlex.join(["replayer", "show", case.id, "--run", run.id])))
        if case.outcome == "failed" and not case.shown_trial_broke:  # a postmortem needs a whole trial
            trial = place(run.trial_path(case.id, case.shown_trial))
            found.append(("postmortem", shlex.join(["replayer", "postmortem", trial, "--case", case.id])))
    return found
