"""`replayer postmortem` and `approve`."""

from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.text import count, shorten
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.cases.model import Case
from pytest_replayer.cli.options import AgentOption, By, Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_aside, say_json, say_table
from pytest_replayer.issues.triage import possible_duplicates
from pytest_replayer.postmortem.approve_draft import approve as approve_case
from pytest_replayer.postmortem.conversation import conversation_for_prompt
from pytest_replayer.postmortem.create_or_revise import PostmortemResult, check_case_id, run_postmortem
from pytest_replayer.postmortem.first_snapshot import (
    inherit_snapshot,
    needs_snapshot,
    snapshot_warning,
    take_first_snapshot,
)
from pytest_replayer.results.records import Trial
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import read_source
from pytest_replayer.run.take_snapshots import taken_lines
from pytest_replayer.run.visibility import public_warning
from pytest_replayer.snapshots.recorder import Taken

app = typer.Typer()


@app.command()
def postmortem(
    case_id: Annotated[
        str, typer.Option("--case", metavar="ID", help="The new case's id, such as a ticket.")
    ],
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]", help="A transcript file, a stored trial, or a workspace id or URL."
        ),
    ] = None,
    root_cause: Annotated[
        str, typer.Option(metavar="TEXT", help="The true cause, in a person's words.")
    ] = "",
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="Ask the agent this, in place of SOURCE.")] = "",
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What a person wrote about the diagnosis.")
    ] = None,
    no_snapshot: Annotated[
        bool, typer.Option("--no-snapshot", help="Do not record what the agent asks its sources.")
    ] = False,
    agent: AgentOption = None,
    judge: JudgeOption = None,
    as_json: Json = False,
) -> None:
    """Turn a conversation that went wrong into a postmortem, a draft case and issues."""
    check_case_id(case_id)
    if bool(source) == bool(prompt.strip()):
        raise ReplayerError("give either a SOURCE or `--prompt TEXT`.")
    project = open_project(agent=agent, judge=judge)
    reported = read_text(report, MB) if report else ""
    if source:
        conversation = read_source(project, source)
    else:
        adds_cause = bool(root_cause.strip() or reported)
        conversation = conversation_for_prompt(
            project, prompt, case_id, adds_cause=adds_cause, tell=say_aside
        )
    result = run_postmortem(project, conversation, case_id, root_cause=root_cause, report=reported)
    for triaged in result.issues:
        if triaged.action == "new" and not project.model:
            triaged.suggestions = possible_duplicates(project.issues, triaged.issue)
    if conversation.trial and conversation.trial.unrecorded:
        lacking = count(len(conversation.trial.unrecorded), "request")
        result.warnings.append(f"The trial's snapshot lacked {lacking}. A finding may come from that.")
    if not as_json:
        _say_findings(result)  # first, since a snapshot is slow
    options = {"agent": agent, "judge": judge}
    taken = None if no_snapshot else _add_snapshot(project, result, conversation.trial, options)
    if as_json:
        say_json(vars(result) | {"written": [place(path) for path in result.written], "snapshot": taken})
    else:
        _say_ending(result, project.suite.load(result.case_id))
    raise typer.Exit(1 if result.useless else 0)


def _add_snapshot(
    project: Project, result: PostmortemResult, trial: Trial | None, options: dict[str, str | None]
) -> Taken | None:
    """Give the case its snapshot, if that is due, and add the file and any warnings to `result`."""
    case = project.suite.load(result.case_id)
    taken = inherit_snapshot(project, case, trial)
    if taken is None and needs_snapshot(project, case):
        taken = take_first_snapshot(project, case, options, tell=say_aside)
    if taken is None:
        return None
    warnings = [snapshot_warning(taken)]
    if taken.file:
        for line in taken_lines(taken) or [f"{case.id} has a copy of the snapshot of the trial's case."]:
            say_aside(line)
        result.written += recording_files(case.path.parent)
        warnings.append(public_warning(project.settings))
    result.warnings += filter(None, warnings)
    return taken


def _say_findings(result: PostmortemResult) -> None:
    origin = f" of workspace {result.workspace}" if result.workspace else ""
    say(f"Postmortem {result.case_id}{origin}")
    label = "Suggested root cause, not confirmed" if result.is_suggested else "Root cause"
    say(f"{label}: {shorten(result.root_cause, 300) or 'missing'}\n")
    rows = [(score.name, score.value or "not scored", score.reason) for score in result.scores]
    say_table(("DIMENSION", "SCORE", "WHY"), [*rows, ("Mean", result.score or "not scored", "")])
    say("")
    for triaged in result.issues:
        say(f"{triaged.issue.id} ({triaged.action}) {triaged.issue.title}")
        for match in triaged.suggestions:
            say(f"  like {match.id}: {match.title}")
            say(f"  if they are one: replayer issues merge {match.id} {triaged.issue.id}")
    say(result.check)


def _say_ending(result: PostmortemResult, draft: Case) -> None:
    for warning in result.warnings:
        say(f"warning: {warning}")
    if result.written:
        say("\nWrote " + ", ".join(map(place, result.written)))
        task = "completes" if draft.gaps else "reviews"
        say(f"Next, a person {task} {place(draft.path)} and runs: replayer approve {draft.id} --by NAME")
        if result.is_suggested:
            say("To give another root cause, run this again with --root-cause TEXT.")
    else:
        say("\nNothing changed.")


@app.command()
def approve(case_id: Annotated[str, typer.Argument(metavar="ID", help="A draft case.")], by: By) -> None:
    """End a draft and confirm its cause: from now on a miss that no open issue explains fails the run."""
    project = open_project()
    known = set(project.issues.entries())
    case, was_draft = approve_case(project, case_id, by)
    say(f"{case.id} is approved by {by}." if was_draft else f"{case.id} is not a draft. Nothing changed.")
    for issue_id in sorted(project.issues.entries().keys() - known):
        say(f"{issue_id} (new) {project.issues.get(issue_id).title}")
    if was_draft and not project.settings.judge and case.judged:
        say("warning: it needs a judge, and none is set. A run without one now stops.")
