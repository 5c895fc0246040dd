"""`replayer patterns` and its subcommands."""

from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import count
from pytest_replayer.cli.options import By, Json, JudgeOption, Reason, open_project
from pytest_replayer.cli.output import say, say_aside, say_json, say_table
from pytest_replayer.patterns import terminal
from pytest_replayer.patterns.agent_patterns import AgentPatterns
from pytest_replayer.patterns.approve_review import TWO_CASES, approvable, approve_review
from pytest_replayer.patterns.draft import write_draft
from pytest_replayer.patterns.drift import assess, to_expand
from pytest_replayer.patterns.evidence import Pack
from pytest_replayer.patterns.page import write_page
from pytest_replayer.patterns.review import review_packs

app = typer.Typer(
    name="patterns", help="Find which failures are one problem, and notice a new one.", no_args_is_help=True
)

WhoseRuns = Annotated[
    str | None,
    typer.Option(
        "--agent",
        metavar="NAME",
        help="Whose runs. Default: the configured agent, or else the latest stored.",
    ),
]
Signatures = Annotated[
    list[str] | None, typer.Argument(metavar="[SIGNATURE]...", help="Only these groups.", show_default=False)
]
Draft = Annotated[
    Path | None, typer.Option("--draft", metavar="FILE", help="Write a grouping for you to edit, and stop.")
]
From = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="Take your grouping, and ask no model.")
]
Author = Annotated[str, typer.Option("--by", metavar="NAME", help="Who wrote the --from file.")]


@app.command("list")
def list_groups(
    signatures: Signatures = None,
    agent: WhoseRuns = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page of patterns.")] = None,
    as_json: Json = False,
) -> None:
    """Group failed runs by signature. With a SIGNATURE, print its evidence pack."""
    patterns = AgentPatterns(open_project(), agent)
    baseline = patterns.baseline
    packs = patterns.named(signatures) if signatures else patterns.groups
    if html:
        write_page(patterns, html)
    if as_json:
        say_json([terminal.group_data(pack, baseline, whole=bool(signatures)) for pack in packs])
        return
    if signatures:
        say("\n\n".join("\n".join(terminal.pack_lines(pack, baseline)) for pack in packs))
    else:
        say(*terminal.heading(patterns))
        if packs:
            say("")
            say_table(terminal.GROUP_COLUMNS, (terminal.group_row(pack, baseline) for pack in packs))
        if baseline:
            say(f"\nApproved in v{baseline.version} by {baseline.approved_by}:")
            say(*terminal.baseline_lines(baseline))
    if html:
        say(f"Wrote {html}")


@app.command()
def review(
    signatures: Signatures = None,
    agent: WhoseRuns = None,
    judge: JudgeOption = None,
    draft: Draft = None,
    source: From = None,
    by: Author = "",
    as_json: Json = False,
) -> None:
    """Propose which runs of each group are one problem. Nothing counts until it is approved."""
    patterns = AgentPatterns(open_project(judge=judge), agent)
    if signatures:
        packs = patterns.named(signatures)
    elif source:  # a person's file may regroup what is approved already
        packs = patterns.groups
    else:
        packs = patterns.unapproved()
    nothing = f"Nothing to review: {patterns.agent or 'the agent'} has no failed run outside its baseline."
    _propose(patterns, packs, "", draft, source, by, as_json, nothing)


@app.command()
def approve(
    by: By,
    reason: Reason,
    review_id: Annotated[str, typer.Argument(metavar="[REVIEW]", help="Default: the latest.")] = "",
    agent: WhoseRuns = None,
    as_json: Json = False,
) -> None:
    """Make a review or an expansion the next version of the baseline."""
    patterns = AgentPatterns(open_project(), agent)
    approval = approve_review(patterns, review_id, by, reason)
    if as_json:
        say_json(approval)
        return
    new = approval.baseline
    if approval.written:
        replaces = f", superseding v{new.supersedes}" if new.supersedes else ""
        say(f"Approved v{new.version} for {new.agent}{replaces}:")
        say(*terminal.baseline_lines(new))
    else:
        say(f"Nothing changed: {new.approved_by} approved this as v{new.version}.")
    say(*(f"Left out {part}." for part in approval.left_out))
    if approval.written:
        path = place(patterns.store.path(new))
        say(f"Wrote {path}. It quotes masked conversations: read it, then commit it.")


@app.command()
def drift(
    agent: WhoseRuns = None,
    judge: JudgeOption = None,
    by_signature: Annotated[
        bool, typer.Option("--by-signature", help="Ask no model, even if one is set.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Compare new failures with the approved patterns. Exits 1 if it finds drift."""
    patterns = AgentPatterns(open_project(judge=judge), agent)
    assessment, is_new = assess(patterns, by_signature=by_signature)
    finding = assessment.finding if assessment else None
    if as_json:
        say_json({"assessed": is_new, "assessment": assessment})
    elif assessment and is_new:
        say(*terminal.assessment_lines(assessment))
        say(f"Recorded in {place(patterns.store.path(assessment))}.")
        if finding and finding.signals:
            say(f"To propose new patterns: {patterns.command('expand')}")
    elif assessment and finding:
        last = f"The last assessment, against v{assessment.baseline}, was: {finding.status}."
        say(f"No new evidence, so nothing was assessed. {last}")
    else:
        say("No new evidence, so nothing was assessed.")
    if is_new and not finding:
        raise ReplayerError("no attempt gave a valid assessment. Try again, or pass --by-signature.")
    if is_new and finding and finding.status == "drift":
        raise typer.Exit(1)


@app.command()
def expand(
    agent: WhoseRuns = None,
    judge: JudgeOption = None,
    draft: Draft = None,
    source: From = None,
    by: Author = "",
    as_json: Json = False,
) -> None:
    """Propose new patterns from what the last drift check could not explain."""
    patterns = AgentPatterns(open_project(judge=judge), agent)
    assessment, packs, weak = to_expand(patterns)
    if weak and not as_json:
        say(f"Not yet, since {TWO_CASES}:", *map(terminal.weak_signal, weak))
    _propose(patterns, packs, assessment, draft, source, by, as_json, "Nothing to expand.")


def _propose(
    patterns: AgentPatterns,
    packs: list[Pack],
    assessment: str,
    draft: Path | None,
    source: Path | None,
    by: str,
    as_json: bool,
    nothing: str,
) -> None:
    if draft and source:
        raise ReplayerError("--draft writes a grouping and --from reads one. Give one of them.")
    if not packs and not source:
        if as_json:
            say_json(None)
        else:
            say(nothing)
        return
    if draft:
        write_draft(draft.absolute(), packs, patterns.baseline)
        then = patterns.command(f"{'expand' if assessment else 'review'} --from {draft} --by NAME")
        if as_json:
            say_json({"draft": str(draft)})
        else:
            say(f"Wrote {draft}. Edit it, then run: {then}")
        return
    made = review_packs(patterns, packs, source, by, assessment, say_aside)
    if as_json:
        say_json(made)
    else:
        say(*terminal.review_lines(made))
        taken = approvable(patterns, made)
        say(*(f'"{name}" cannot be approved yet: {TWO_CASES}.' for name in taken if not taken[name]))
        say(f"Recorded in {place(patterns.store.path(made))}.")
        if any(taken.values()):
            say(f"To approve it: {patterns.command(f'approve {made.id} --by NAME --reason TEXT')}")
    if missing := [pack for pack in made.packs if pack.proposal is None]:
        last = missing[0].attempts[-1].problems[0].rstrip(".")
        raise ReplayerError(
            f"{count(len(missing), 'pack')} got no valid grouping. For {missing[0].id}: {last}."
        )
