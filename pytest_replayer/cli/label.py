from typing import Annotated, cast

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.cli.common import By, Json, Reason, open_project, say, say_json

app = typer.Typer()


@app.command()
def label(
    case_id: Annotated[str, typer.Argument(metavar="ID", help="The case.")],
    checkbox: Annotated[str, typer.Argument(metavar="CHECKBOX", help="Its number, or part of its text.")],
    verdict: Annotated[str, typer.Argument(metavar="VERDICT", help="Yours: met or not_met.")],
    by: By,
    reason: Reason = "",
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="A run. Default: the latest that has the case.")
    ] = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="A trial. Default: the one that `show` prints.")
    ] = None,
    unaided: Annotated[
        bool, typer.Option("--unaided", help="Label the first answer, before any follow-up.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Record your own verdict on a checkbox of a stored trial."""
    from pytest_replayer.calibration.calibrate import find_checkbox, record_label
    from pytest_replayer.history.show import find_case
    from pytest_replayer.results.labels import EXHIBITS, FILE, HumanVerdict, as_decision

    if (decision := as_decision(verdict)) not in ("met", "not_met"):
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
    new, old = record_label(
        project,
        found.trial,
        result,
        cast(HumanVerdict, decision),
        by=by.strip(),
        reason=reason,
        unaided=unaided,
    )
    if as_json:
        say_json(new)
        return
    cases_dir = project.settings.cases_dir
    say(f'{new.case}, trial {new.trial} of run {new.run}: "{new.checkbox}"')
    labelled = f"{new.label} unaided" if new.unaided else new.label
    say(f"Labelled {labelled} by {new.by}. The trial recorded {new.verdict}.")
    if old:
        say(f"This replaces the label {old.label} by {old.by}.")
    if new.verdict == "met" and result.round and not new.unaided:
        say("It was met only after a follow-up. To label the first answer, add --unaided.")
    say(f"Saved in {place(cases_dir / FILE)}.")
    if new.exhibit:
        say(f"The masked conversation is in {place(cases_dir / EXHIBITS)}/. Read it before you commit it.")
