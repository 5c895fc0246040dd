"""One case of a stored run, found and put into words for `replayer show`."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from textwrap import indent

from pytest_replayer.base.errors import ReplayerError, did_you_mean, place
from pytest_replayer.base.text import printable
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.gate.outcomes import trial_outcome
from pytest_replayer.reports.conversation import Step, steps_of
from pytest_replayer.reports.terminal import check_details, unrecorded_lines, why_lines
from pytest_replayer.reports.trial_list import as_suspect
from pytest_replayer.reports.trial_words import caveats, purpose_words
from pytest_replayer.reports.wording import about, tally
from pytest_replayer.results.masked import masked_case, masked_trial
from pytest_replayer.results.records import CaseResult, CheckSummary, Trial
from pytest_replayer.results.store import Results, Run

ASIDE_CHARS = 400


class NotStoredError(ReplayerError):
    """No run that was searched has the case."""


@dataclass(kw_only=True)
class StoredCase:
    format: int = FORMAT
    run: str
    case: CaseResult | None  # as in `summary.json`; None if the run has no summary to read
    trial: Trial | None = None
    trials: list[int] = field(default_factory=list)
    control_trials: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_case(
    results: Results, case_id: str, run_name: str | None, number: int | None, *, control: bool = False
) -> StoredCase:
    """The case from the named run, or else from the latest that has the case."""
    known: set[str] = set()
    for run in [results.find(run_name)] if run_name else reversed(results.runs()):
        found = StoredCase(run=run.id, case=None)
        try:
            summary = run.summary()
        except ReplayerError as error:
            cases, found.notes = {}, [str(error)]
        else:
            cases = {case.id: case for case in summary.cases}
        found.case = cases.get(case_id)
        if (
            found.case
            and number is None
            and not control
            and (suspect := as_suspect(found.case, summary, run))
        ):
            number, control = suspect.against[0].number, suspect.against[0].control
            found.notes.append(f"the case is green by itself, but counts against the run: {suspect.words}")
        names = {*cases, *run.case_ids()}
        if case_id in names and _add_trial(found, run, case_id, number, control):
            return found
        known |= names
    where = f"run {run_name} has no" if run_name else f"no run in {place(results.folder)} has the"
    raise NotStoredError(
        f"{where} case `{case_id}`.{did_you_mean(case_id, known) or ' Run it with pytest first.'}"
    )


def _add_trial(found: StoredCase, run: Run, case_id: str, number: int | None, control: bool) -> bool:
    """Add the trial to show, and return whether there is anything to show."""
    found.trials, found.control_trials = run.trial_numbers(case_id), run.trial_numbers(case_id, control=True)
    stored = found.control_trials if control else found.trials
    if control and not stored:
        raise ReplayerError(f"the control did not run {case_id} in run {run.id}. Choose another with --run.")
    if control and number is None:
        number = stored[0]
    if number is not None and number not in stored:
        noun = "control's trial" if control else "trial"
        raise ReplayerError(
            f"{case_id} has no {noun} {number} in run {run.id}. Stored trials: {_listed(stored) or 'none'}."
        )
    if shown := number or (found.case.shown_trial if found.case else _last_whole(run, case_id, stored)):
        try:
            trial = run.trial(case_id, shown, control=control)
            found.trial = masked_trial(trial)
            if found.case and found.trial is not trial:
                found.case = masked_case(found.case)
        except ReplayerError as error:
            if number or not found.case:
                raise
            found.notes.append(f"the conversation cannot be shown. {error}")
    return bool(found.case or found.trial)


def _last_whole(run: Run, case_id: str, numbers: list[int]) -> int:
    """The trial to show where no summary names one."""
    for number in reversed(numbers):
        with suppress(ReplayerError):  # it is reported if no other will do
            if not caveats(run.trial(case_id, number)):
                return number
    return max(numbers, default=0)


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))


def _about_trial(found: StoredCase, trial: Trial) -> list[tuple[str, str]]:
    rows = []
    if trial.control:
        rows.append(("control's trial", f"{trial.number} (stored: {_listed(found.control_trials)})"))
    elif len(found.trials) > 1:
        rows.append(("trial", f"{trial.number} (stored: {_listed(found.trials)})"))
    if rows or trial.purpose != "planned":
        rows.append(("purpose", purpose_words(trial)))
    rows += [("note", f"this trial {caveat}") for caveat in caveats(trial)]
    if found.control_trials and not trial.control:
        rows.append(("note", "--control shows the control's trials"))
    return rows


def stored_text(found: StoredCase, *, full: bool) -> str:
    case, trial = found.case, found.trial
    if trial and (not case or trial.control or trial.number != case.shown_trial):
        case = _as_case(trial, case)
        verdict = "error" if case.outcome == "error" else "as graded, without the gate"
        if trial.cut_short:
            verdict = f"cut short, {verdict}"
        if trial.control:
            verdict = f"the control's trial, {verdict}"
    else:
        assert case is not None
        if trial:  # the summary of an earlier release does not say
            case = case.replace(shown_trial_broke=bool(trial.error))
        verdict = case.outcome
    rows = [("run", found.run), *about(case), *(("note", note) for note in found.notes)]
    if trial:
        rows[1:1] = _about_trial(found, trial)
    lines = [f"{case.id}  {verdict}  {tally(case)}".rstrip(), *filter(None, [_indented(case.reason)])]
    lines += [f"{name}: {_indented(text).lstrip()}" for name, text in rows]
    for check in case.checks:
        lines += ["", *check_details(case, check)]
    if why := why_lines(case.why):
        lines += ["", *why]
    if case.unrecorded:
        lines += ["", *unrecorded_lines(case, len(case.unrecorded))]
    if trial:
        steps = steps_of(trial.transcript)
        shown = steps if full else [step.clipped(ASIDE_CHARS) if step.folded else step for step in steps]
        lines += ["", "Conversation"]
        for folded, group in groupby(shown, lambda step: step.folded):
            lines += ["", ("\n" if folded else "\n\n").join(map(_step_text, group))]
        if shown != steps:
            lines += ["", "Shortened where marked. Add --full for all of it."]
    return printable("\n".join(lines))


def _as_case(trial: Trial, whole: CaseResult | None) -> CaseResult:
    why = whole.why if whole and not trial.control else None
    return CaseResult(
        id=trial.case,
        shown_trial_broke=bool(trial.error),
        why=why if why and why.path and why.path.trial == trial.number else None,
        outcome=trial_outcome(trial),
        follow_ups=len(trial.follow_ups),
        checks=[CheckSummary(**vars(check)) for check in trial.checks],
        reason=trial.error,
        path=whole.path if whole else "",
        root_cause=whole.root_cause if whole else "",
        seconds=trial.seconds,
        spending=trial.spending,
        notes=trial.notes,
        on_snapshot=bool(trial.snapshot),
        unrecorded=[each.request for each in trial.unrecorded],
    )


def _step_text(step: Step) -> str:
    if not step.folded:
        return f"{step.label}:\n{_indented(step.text)}"
    head = " ".join(filter(None, [step.label, f"[{step.fault}]" if step.fault else "", step.arguments]))
    return f"  > {_indented(head, 6).lstrip()}\n{_indented(step.text, 6)}".rstrip()


def _indented(text: str, spaces: int = 4) -> str:
    """The text with every line indented, so that none of the agent's can pass for one of ours."""
    return indent(printable(text).strip(), " " * spaces)
