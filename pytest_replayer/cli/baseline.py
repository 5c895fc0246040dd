"""`replayer baseline` and its subcommands."""

from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import locked
from pytest_replayer.base.text import count
from pytest_replayer.cli.options import By, Json, Reason, open_project
from pytest_replayer.cli.output import say, say_json, say_table
from pytest_replayer.gate import approve_baseline as approving
from pytest_replayer.gate.baseline import baseline_path, save_baseline, trial_marks
from pytest_replayer.gate.levels import Levels

app = typer.Typer(name="baseline", help="Approve or read what runs are held to.", no_args_is_help=True)


@app.command()
def approve(
    by: By,
    reason: Reason,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Runs of one agent, judge and skill. By default the latest."),
    ] = None,
    accepted: Annotated[
        list[str] | None,
        typer.Option(
            "--accept-regression", metavar="ID", help="A case whose steady checkboxes may be lowered."
        ),
    ] = None,
) -> None:
    """Write cases/baseline.yaml from the cases that have five clean trials."""
    project = open_project()
    folder = project.settings.cases_dir
    trials = [approving.read_trials(project.results.find(name)) for name in runs or ["latest"]]
    request = approving.ApprovalRequest(by, reason, accepted or ())
    false_alarm = project.settings.false_alarm
    with locked(folder):  # the baseline is first read here, so approvals at once each get a version
        cases, statuses = project.suite.cases(), project.issues.statuses()
        done = approving.approve(project.baseline, trials, cases, statuses, request, false_alarm)
        save_baseline(folder, done.baseline)
    taken = f"{count(len(done.taken), 'case')} of agent `{done.agent}`"
    say(f"Approved version {done.baseline.version} with {taken}. Commit {place(baseline_path(folder))}.")
    say(*approving.remarks(done, false_alarm))


@app.command()
def show(as_json: Json = False) -> None:
    """Print the baseline, with the trials that it takes to confirm each checkbox's regression."""
    project = open_project()
    if (baseline := project.baseline) is None:
        raise ReplayerError(
            f"there is no {place(baseline_path(project.settings.cases_dir))}. "
            "Run `pytest cases/ --replayer-trials 5`, then `replayer baseline approve`."
        )
    rows = []
    for agent, cases in baseline.agents.items():
        levels = Levels(cases.values(), project.settings.false_alarm, has_control=False)
        for case_id, case in cases.items():
            for key, record in case.checkboxes.items():
                needed = min(
                    (level.streak for level in levels.of(record.rounds) if level.streak), default=None
                )
                rows.append((agent, case_id, key, record, needed))
    if as_json:
        checkboxes = [
            {"agent": agent, "case": case_id, "key": key, **vars(record), "met": record.met}
            | {"trials": len(record.rounds), "trials_to_confirm": needed}
            for agent, case_id, key, record, needed in rows
        ]
        say_json(vars(baseline) | {"agents": list(baseline.agents), "checkboxes": checkboxes})
        return
    supersedes = f" (supersedes {baseline.supersedes})" if baseline.supersedes else ""
    approved = f"approved by {baseline.approved_by} at {baseline.approved_at}"
    say(f"Version {baseline.version}{supersedes}, {approved}")
    say(f"Reason: {baseline.reason}\nEvidence: {baseline.evidence_hash}, from {', '.join(baseline.runs)}\n")
    say_table(
        ("agent", "case", "met", "follow-ups per trial", "to confirm", "checkbox"),
        (
            (agent, case_id, f"{r.met}/{len(r.rounds)}", trial_marks(r), n or "cannot gate", r.text)
            for agent, case_id, _, r, n in rows
        ),
    )
