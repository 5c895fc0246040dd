from typing import TYPE_CHECKING, Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import count, one_line
from pytest_replayer.cli.common import Json, open_project, say, say_json, say_table

if TYPE_CHECKING:
    from pytest_replayer.calibration.agreement import Estimate
    from pytest_replayer.calibration.calibrate import JudgeReport, LabelledVerdict

app = typer.Typer()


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
    from pytest_replayer.calibration.calibrate import calibrate

    found = calibrate(open_project(judge=judge), afresh=judge is not None)
    if as_json:
        say_json(found)
    else:
        for number, report in enumerate(found.judges):
            source = "asked afresh" if found.afresh else "stored verdicts"
            if number:
                say("")
            say(f"{report.judge} ({source})")
            _say_report(report)
        if found.decided_by_code:
            say(f"\nLeft out: {count(found.decided_by_code, 'label')} on checkboxes that code decided.")
    failed = [one for report in found.judges for one in report.undecided if one.verdict == "error"]
    if found.afresh and failed:
        raise ReplayerError(f"the judge failed on {count(len(failed), 'label')}: {failed[0].reason}")


def _say_report(report: "JudgeReport") -> None:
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


def _cells(figure: "Estimate | None", form: str) -> tuple[str, str]:
    if figure is None:
        return "-", "-"
    return f"{figure.value:z{form}}", f"{figure.low:z{form}} to {figure.high:z{form}}"


def _say_list(title: str, compared: "list[LabelledVerdict]") -> None:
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
