"""`replayer label` and `calibrate`."""

from typing import Annotated, cast

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import count, one_line
from pytest_replayer.calibration.agreement import Estimate
from pytest_replayer.calibration.calibrate import JudgeReport, LabelledVerdict, find_checkbox, record_label
from pytest_replayer.calibration.calibrate import calibrate as measure_judges
from pytest_replayer.cli.options import By, CaseId, Json, Reason, RunOfCase, open_project
from pytest_replayer.cli.output import say, say_json, say_table
from pytest_replayer.history.show import find_case
from pytest_replayer.reports.trial_words import caveats
from pytest_replayer.results.labels import EXHIBITS, FILE, HumanVerdict, as_decision

app = typer.Typer()


@app.command()
def label(
    case_id: CaseId,
    checkbox: Annotated[str, typer.Argument(metavar="CHECKBOX", help="Its number, or part of its text.")],
    verdict: Annotated[str, typer.Argument(metavar="VERDICT", help="Yours: met or not_met.")],
    by: By,
    reason: Reason = "",
    run: RunOfCase = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="A trial. Default: the one that `show` prints.")
    ] = None,
    unaided: Annotated[
        bool, typer.Option("--unaided", help="Label the first answer, before any follow-up.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Record your own verdict on a checkbox of a stored trial."""
    decision = cast(HumanVerdict, as_decision(verdict))
    if decision not in ("met", "not_met"):
        raise ReplayerError(f"`{verdict}` is not a verdict. Write met or not_met.")
    if not by.strip():
        raise ReplayerError("`--by` is empty. Name the person whose verdict this is.")
    project = open_project()
    found = find_case(project.results, case_id, run, trial)
    if found.trial is None or not found.trial.transcript.answer:
        raise ReplayerError(
            f"run {found.run} holds no answer to {case_id}. Choose another with `--run` or `--trial`."
        )
    found.trial.run = found.run
    result = find_checkbox(found.trial, checkbox)
    new, old = record_label(project, found.trial, result, decision, by=by, reason=reason, unaided=unaided)
    if as_json:
        say_json(new)
        return
    cases_dir = project.settings.cases_dir
    say(f'{new.case}, trial {new.trial} of run {new.run}: "{new.checkbox}"')
    labelled = f"{new.label} unaided" if new.unaided else new.label
    say(f"Labelled {labelled} by {new.by}. The trial recorded {new.verdict}.")
    for caveat in caveats(found.trial):
        say(f"This trial {caveat}. The label is for its conversation as far as it went.")
    if old:
        say(f"This replaces the label {old.label} by {old.by}.")
    if new.verdict == "met" and result.round and not new.unaided:
        say("It was met only after a follow-up. To label the first answer, add --unaided.")
    say(f"Saved in {place(cases_dir / FILE)}.")
    if new.exhibit:
        say(f"The masked conversation is in {place(cases_dir / EXHIBITS)}/. Read it before you commit it.")


@app.command()
def calibrate(
    judge: Annotated[
        str | None,
        typer.Option(
            "--judge", metavar="JUDGE", help="Ask this judge afresh. Default: use the stored verdicts."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure how well a judge agrees with people's labels."""
    found = measure_judges(open_project(judge=judge), afresh=judge is not None)
    if as_json:
        say_json(found)
    else:
        source = "asked afresh" if found.afresh else "stored verdicts"
        for number, report in enumerate(found.judges):
            if number:
                say("")
            say(f"{report.judge} ({source})")
            _say_report(report)
        if found.decided_by_code:
            say(f"\nLeft out: {count(found.decided_by_code, 'label')} on checkboxes that code decided.")
    failed = [one for report in found.judges for one in report.undecided if one.verdict == "error"]
    if found.afresh and failed:
        raise ReplayerError(f"the judge failed on {count(len(failed), 'label')}: {failed[0].reason}")


def _say_report(report: JudgeReport) -> None:
    figures = report.agreement
    met, not_met = figures.labelled_met, figures.labelled_not_met
    say(f"{count(met + not_met, 'label')} decided, {figures.undecided} undecided and not in the figures.\n")
    passes, misses = f"{figures.false_passes} of {not_met}", f"{figures.false_misses} of {met}"
    say_table(
        ("Figure", "Value", "95% interval", "Count"),
        [
            ("Balanced accuracy", *_cells(figures.balanced_accuracy, ".3f"), ""),
            ("False passes", *_cells(figures.false_pass_rate, ".0%"), f"{passes} labelled not_met"),
            ("False misses", *_cells(figures.false_miss_rate, ".0%"), f"{misses} labelled met"),
            ("Kappa", *_cells(figures.kappa, ".2f"), ""),
        ],
    )
    if figures.balanced_accuracy is None:
        say("Balanced accuracy and kappa need decided labels of both kinds, met and not_met.")
    _say_list("Disagreements", report.disagreements)
    _say_list("Undecided", report.undecided)


def _cells(figure: Estimate | None, form: str) -> tuple[str, str]:
    if figure is None:
        return "-", "-"
    return f"{figure.value:z{form}}", f"{figure.low:z{form}} to {figure.high:z{form}}"


def _say_list(title: str, compared: list[LabelledVerdict]) -> None:
    if compared:
        say(f"\n{title}")
    for one in compared:
        where = f"trial {one.trial} of run {one.run}"
        if one.unaided:
            where += ", first answer"
        say(one_line(f'- {one.case}, {where}: "{one.checkbox}"'))
        _say_opinion(one.by, one.label, one.label_reason)
        _say_opinion("the judge", one.verdict, one.reason)


def _say_opinion(who: str, verdict: str, reason: str) -> None:
    say("    " + one_line(f"{who}: {verdict} ({reason})" if reason else f"{who}: {verdict}"))
