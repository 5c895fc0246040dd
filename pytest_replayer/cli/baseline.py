"""`replayer baseline` and its subcommands."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import locked
from pytest_replayer.base.text import count
from pytest_replayer.cases.layout import BASELINE
from pytest_replayer.cli.options import By, Json, Reason, open_project
from pytest_replayer.cli.output import say, say_json, say_table
from pytest_replayer.gate import approve_baseline as approving
from pytest_replayer.gate.approval_evidence import add_evidence
from pytest_replayer.gate.baseline import Baseline, Record, approval_of, trial_marks
from pytest_replayer.gate.baseline_files import has_single_file, save_baseline, settle_migrations
from pytest_replayer.gate.growth import GATED, figure_in_words, usual_spending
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
            "--accept-regression", metavar="ID", help="A case that may get worse, or spend far more."
        ),
    ] = None,
) -> None:
    """Add the runs' trials to each cases/ID/baseline.yaml. Five clean trials start a record."""
    project = open_project()
    settings, folder = project.settings, project.settings.cases_dir
    stored = [project.results.find(name) for name in runs or ["latest"]]
    trials = list(map(approving.read_trials, stored))
    request = approving.ApprovalRequest(by, reason, accepted or (), settings.max_growth)
    with locked(folder):  # the baseline is first read here, so approvals at once each get a version
        cases, issues, migrates = project.suite.cases(), project.issues.standing(), has_single_file(folder)
        done = approving.approve(project.baseline, trials, cases, issues, request, settings.false_alarm)
        add_evidence(done, project.baseline, cases, list(zip(stored, trials, strict=True)))
        save_baseline(folder, done.baseline, done.taken)
    taken = f"{count(len(done.taken), 'case')} of agent `{done.agent}`"
    files = place(folder / (done.taken[0] if len(done.taken) == 1 and not migrates else "*") / BASELINE)
    say(f"Approved version {done.baseline.version} with {taken}. Commit {files}.")
    if migrates:
        say(f"Moved {place(folder / BASELINE)} into the cases' folders. Commit its deletion too.")
    say(*approving.remarks(done, settings.false_alarm))


@app.command()
def migrate() -> None:
    """Move cases/baseline.yaml into the cases' folders, or end the conflicts of two branches that did."""
    project = open_project()
    folder = project.settings.cases_dir
    with locked(folder):
        settled = settle_migrations(folder)
        if settled:
            say(f"Settled the conflicts of {', '.join(settled)}. Add their {BASELINE} with `git add`.")
        baseline = project.baseline  # reading it refuses the conflicts that remain
        if has_single_file(folder):
            agents, dropped = approving.cases_that_remain(baseline, set(project.suite.ids()))
            save_baseline(folder, Baseline.of(agents))
            say(f"Moved {place(folder / BASELINE)} into the cases' folders. Commit {place(folder)}.")
            if dropped:
                say(f"Dropped, since the suite no longer has them: {', '.join(dropped)}")
        elif not settled:
            say(f"There is no {place(folder / BASELINE)} to move.")


@app.command()
def show(as_json: Json = False) -> None:
    """Print the baseline, with the trials that it takes to confirm each checkbox's regression."""
    project = open_project()
    if (baseline := project.baseline) is None:
        raise ReplayerError(
            f"there is no {BASELINE} in {place(project.settings.cases_dir)} or its cases. "
            "Run `pytest cases/ --replayer-trials 5`, then `replayer baseline approve`."
        )
    rows = list(_checkboxes(baseline, project.settings.false_alarm))
    if as_json:
        say_json(_as_data(baseline, rows))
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
    say("")
    say_table(("agent", "case", "version", "approved by", *GATED, "seconds"), _case_rows(baseline))


_Row = tuple[str, str, str, Record, int | None]  # agent, case, key, record, and the trials to confirm


def _checkboxes(baseline: Baseline, false_alarm: float) -> Iterator[_Row]:
    for agent, cases in baseline.agents.items():
        levels = Levels(cases.values(), false_alarm, has_control=False)
        for case_id, case in cases.items():
            for key, record in case.checkboxes.items():
                streaks = (level.streak for level in levels.of(record.rounds) if level.streak)
                yield agent, case_id, key, record, min(streaks, default=None)


def _case_rows(baseline: Baseline) -> Iterator[tuple[object, ...]]:
    for agent, cases in baseline.agents.items():
        for case_id, case in cases.items():
            usual = vars(usual_spending(case.spending)).items()
            figures = ("" if figure is None else figure_in_words(name, figure) for name, figure in usual)
            yield agent, case_id, case.version, case.approved_by, *figures


def _as_data(baseline: Baseline, rows: list[_Row]) -> dict[str, Any]:
    checkboxes = [
        {"agent": agent, "case": case_id, "key": key, **vars(record), "met": record.met}
        | {"trials": len(record.rounds), "trials_to_confirm": needed}
        for agent, case_id, key, record, needed in rows
    ]
    cases = [
        {"agent": agent, "case": case_id, **approval_of(case)}
        | {"spending": usual_spending(case.spending), "reference_path": case.reference_path}
        for agent, by_id in baseline.agents.items()
        for case_id, case in by_id.items()
    ]
    return vars(baseline) | {"agents": list(baseline.agents), "checkboxes": checkboxes, "cases": cases}
