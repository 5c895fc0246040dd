"""`replayer issues` and its subcommands."""

from collections import defaultdict
from enum import StrEnum
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import mask
from pytest_replayer.base.validation import without_defaults
from pytest_replayer.cli.options import DryRun, Json, open_project
from pytest_replayer.cli.output import say, say_json, say_table
from pytest_replayer.history.verify import verify as verify_issues
from pytest_replayer.issues.model import Affected, Issue, choice
from pytest_replayer.issues.similar import Index

app = typer.Typer(name="issues", help="The registry of the agent's known faults.", no_args_is_help=True)


class Grouping(StrEnum):
    type = "type"
    severity = "severity"
    file = "file"


@app.command("list")
def list_issues(
    group_by: Annotated[Grouping | None, typer.Option(case_sensitive=False, help="Group and count.")] = None,
    status: Annotated[str, typer.Option("--status", metavar="STATUS", help="Only this status.")] = "",
    as_json: Json = False,
) -> None:
    """List the issues."""
    try:
        wanted = choice("status", status) if status else ""
    except ValueError as error:
        raise ReplayerError(str(error)) from None
    issues = [issue for issue in open_project().issues.issues() if wanted in ("", issue.status)]
    if as_json:
        say_json(_grouped(issues, group_by) if group_by else issues)
    elif not issues:
        say("No issues.")
    elif not group_by:
        _say_issues(issues)
    else:
        for number, (name, members) in enumerate(_grouped(issues, group_by).items()):
            if number:
                say("")
            say(f"{name}: {len(members)} of {len(issues)} ({len(members) / len(issues):.0%})")
            _say_issues(members)


def _grouped(issues: list[Issue], by: Grouping) -> dict[str, list[Issue]]:
    """Severities by urgency; other groups by size. An issue is listed under each file that it affects."""
    groups = defaultdict(list)
    for issue in issues:
        names = {a.file or a.skill for a in issue.affects} if by == "file" else {getattr(issue, by)}
        for name in names or {""}:
            groups[name or "unspecified"].append(issue)
    return dict(sorted(groups.items(), key=lambda g: (0 if by == "severity" else -len(g[1]), g[0])))


def _say_issues(issues: list[Issue]) -> None:
    rows = ((i.id, i.status, i.severity, i.type, mask(i.title)) for i in issues)
    say_table(("ID", "STATUS", "SEVERITY", "TYPE", "TITLE"), rows)


@app.command()
def show(issue_id: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False) -> None:
    """Print an issue with its plan, and those that were merged into it."""
    registry = open_project().issues
    issue = registry.get(issue_id)
    merged = [e for e in registry.entries().values() if e.merged_into and registry.get(e.id).id == issue.id]
    plans = {item.id: registry.plan(item) for item in (issue, *merged)}
    if as_json:
        first, *others = (dict(item) | {"plan": plans[item.id]} for item in (issue, *merged))
        say_json(first | {"merged": others})
        return
    lines = [
        f"{issue.id}: {issue.title}",
        ", ".join(filter(None, (issue.status, issue.severity, issue.type))),
    ]
    if issue.github_issue:
        lines.append(f"GitHub: {issue.github_issue}")
    if issue.resembles:
        lines.append(f"Resembles: {issue.resembles}. If it is that fault, merge the two.")
    if issue.verified_in:
        lines.append(f"Verified in: run {issue.verified_in}")
    if issue.verified_by:
        lines.append(f"Held to the fix: {', '.join(issue.verified_by)}")
    for label, rows in (("Affects", issue.affects), ("Found in", issue.found_in)):
        for row in map(without_defaults, rows):
            lines.append(f"{label}: " + ", ".join(f"{key} {value}" for key, value in row.items()))
    lines += [f"{key}: {value}" for key, value in issue.extra.items()]
    parts = ["\n".join(lines), issue.description, plans[issue.id]]
    for item in merged:
        parts += [f"Merged into it, {item.id}: {item.title}", item.description, plans[item.id]]
    say(mask("\n\n".join(part.strip() for part in parts if part)))


@app.command()
def similar(
    titles: Annotated[list[str], typer.Argument(metavar="TITLE...")],
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many issues for each title.")] = 10,
    affects: Annotated[str, typer.Option(metavar="FILE", help="Favour issues that affect this file.")] = "",
    as_json: Json = False,
) -> None:
    """Find the issues that each title most resembles, best first."""
    index = Index(open_project().issues.issues())
    favoured = [Affected(file=affects)] if affects else []
    found = [index.nearest(title, limit, favoured) for title in titles]
    if as_json:
        say_json(found)
        return
    for number, (title, matches) in enumerate(zip(titles, found, strict=True)):
        say(f"\n{title}" if number else title)
        say_table(("ID", "SCORE", "TITLE"), ((m.id, f"{m.score:.2f}", mask(m.title)) for m in matches))


@app.command()
def merge(
    keep: Annotated[str, typer.Argument(metavar="KEEP", help="The issue that stays.")],
    duplicate: Annotated[str, typer.Argument(metavar="DUPLICATE", help="The one that joins it.")],
) -> None:
    """Make two issues one. Nothing is deleted, and cases may go on naming either id."""
    registry = open_project().issues
    joining = registry.get(duplicate)
    kept = registry.merge(keep, duplicate)
    say(f"{joining.id} is now part of {kept.id}, which is {kept.status}.")
    if joining.github_issue not in ("", kept.github_issue):
        say(f"`replayer issues file` or the daily loop will close {joining.github_issue} as a duplicate.")


@app.command()
def verify(
    issue_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Default: each unsolved one that a case names."),
    ] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Default: the latest.")] = None,
    as_json: Json = False,
) -> None:
    """Mark issues fixed whose checkboxes a stored run met unaided, with no other case the worse for it."""
    results = verify_issues(open_project(), issue_ids or [], run)
    if as_json:
        say_json(results)
    elif not results:
        say("No checkbox names an open issue.")
    else:
        for result in results:
            say(f"{result.id} is {'fixed' if result.fixed else 'not verified'} (run {result.run}).")
            for line in (*result.obstacles, *result.notes):
                say(mask(f"  {line}"))
    raise typer.Exit(0 if all(result.fixed for result in results) else 1)


@app.command()
def file(dry_run: DryRun = False, as_json: Json = False) -> None:
    """File the open issues that have a plan on GitHub, and keep the status of filed ones in step."""
    # At the top, these would double the time of every other subcommand.
    from pytest_replayer.cli.github import say_job_result
    from pytest_replayer.evolver.publish import publish_files
    from pytest_replayer.github.connect import open_repository

    project = open_project()
    repository = open_repository(project.settings, dry_run=dry_run)
    say_job_result(publish_files(project, repository) if repository else None, dry_run, as_json)
