from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import count
from pytest_replayer.cli.common import (
    By,
    Json,
    JudgeOption,
    Reason,
    open_project,
    say,
    say_aside,
    say_json,
    say_table,
)

if TYPE_CHECKING:
    from pytest_replayer.patterns.commands import Patterns
    from pytest_replayer.patterns.evidence import Pack

app = typer.Typer(
    name="patterns", help="Find which failures are one problem, and notice a new one.", no_args_is_help=True
)

Agent = Annotated[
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
    agent: Agent = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page of patterns.")] = None,
    as_json: Json = False,
) -> None:
    """Group failed runs by signature. With a SIGNATURE, print its evidence pack."""
    from pytest_replayer.patterns import report

    work = _open(agent)
    baseline, packs = work.baseline, work.named(signatures) if signatures else work.groups
    if html:
        work.write_page(html)
    if as_json:
        say_json([report.group_data(pack, baseline, whole=bool(signatures)) for pack in packs])
        return
    if signatures:
        say("\n\n".join("\n".join(report.pack_lines(pack, baseline)) for pack in packs))
    else:
        _say_lines(work.heading())
        if packs:
            say()
            say_table(report.GROUP_COLUMNS, (report.group_row(pack, baseline) for pack in packs))
        if baseline:
            say(f"\nApproved in v{baseline.version} by {baseline.approved_by}:")
            _say_lines(report.baseline_lines(baseline))
    if html:
        say(f"Wrote {html}")


@app.command()
def review(
    signatures: Signatures = None,
    agent: Agent = None,
    judge: JudgeOption = None,
    draft: Draft = None,
    source: From = None,
    by: Author = "",
    as_json: Json = False,
) -> None:
    """Propose which runs of each group are one problem. Nothing counts until it is approved."""
    work = _open(agent, judge)
    packs = work.named(signatures) if signatures else work.groups if source else work.unapproved()
    nothing = f"Nothing to review: {work.agent or 'the agent'} has no failed run outside its baseline."
    _propose(work, packs, "", draft, source, by, as_json, nothing)


@app.command()
def approve(
    by: By,
    reason: Reason,
    review_id: Annotated[str, typer.Argument(metavar="[REVIEW]", help="Default: the latest.")] = "",
    agent: Agent = None,
    as_json: Json = False,
) -> None:
    """Make a review or an expansion the next version of the baseline."""
    from pytest_replayer.patterns.report import baseline_lines

    work = _open(agent)
    approval = work.approve(review_id, by, reason)
    if as_json:
        say_json(approval)
        return
    new = approval.baseline
    if approval.written:
        replaces = f", superseding v{new.supersedes}" if new.supersedes else ""
        say(f"Approved v{new.version} for {new.agent}{replaces}:")
        _say_lines(baseline_lines(new))
    else:
        say(f"Nothing changed: {new.approved_by} approved this as v{new.version}.")
    _say_lines(f"Left out {part}." for part in approval.left_out)
    if approval.written:
        say(f"Wrote {place(work.store.path(new))}. It quotes masked conversations: read it, then commit it.")


@app.command()
def drift(
    agent: Agent = None,
    judge: JudgeOption = None,
    by_signature: Annotated[
        bool, typer.Option("--by-signature", help="Ask no model, even if one is set.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Compare new failures with the approved patterns. Exits 1 if it finds drift."""
    from pytest_replayer.patterns.report import assessment_lines

    work = _open(agent, judge)
    assessment, is_new = work.drift(by_signature=by_signature)
    finding = assessment.finding if assessment else None
    if as_json:
        say_json({"assessed": is_new, "assessment": assessment})
    elif assessment and is_new:
        _say_lines(assessment_lines(assessment))
        say(f"Recorded in {place(work.store.path(assessment))}.")
        if finding and finding.signals:
            say(f"To propose new patterns: {_command(work, 'expand')}")
    else:
        last = (
            f" The last assessment, against v{assessment.baseline}, was: {finding.status}."
            if assessment and finding
            else ""
        )
        say(f"No new evidence, so nothing was assessed.{last}")
    if is_new and not finding:
        raise ReplayerError("no attempt gave a valid assessment. Try again, or pass --by-signature.")
    if is_new and finding and finding.status == "drift":
        raise typer.Exit(1)


@app.command()
def expand(
    agent: Agent = None,
    judge: JudgeOption = None,
    draft: Draft = None,
    source: From = None,
    by: Author = "",
    as_json: Json = False,
) -> None:
    """Propose new patterns from what the last drift check could not explain."""
    from pytest_replayer.patterns.approve_review import TWO_CASES
    from pytest_replayer.patterns.report import weak_signal

    work = _open(agent, judge)
    assessment, packs, weak = work.to_expand()
    if weak and not as_json:
        _say_lines([f"Not yet, since {TWO_CASES}:", *map(weak_signal, weak)])
    _propose(work, packs, assessment, draft, source, by, as_json, "Nothing to expand.")


def _propose(
    work: "Patterns",
    packs: list["Pack"],
    assessment: str,
    draft: Path | None,
    source: Path | None,
    by: str,
    as_json: bool,
    nothing: str,
) -> None:
    from pytest_replayer.patterns.approve_review import TWO_CASES
    from pytest_replayer.patterns.report import review_lines

    if draft and source:
        raise ReplayerError("--draft writes a grouping and --from reads one. Give one of them.")
    if not packs and not source:
        say("null" if as_json else nothing)
        return
    if draft:
        work.draft(packs, draft)
        then = _command(work, f"{'expand' if assessment else 'review'} --from {draft} --by NAME")
        if as_json:
            say_json({"draft": str(draft)})
        else:
            say(f"Wrote {draft}. Edit it, then run: {then}")
        return
    made = work.review(packs, source, by, assessment, say_aside)
    if as_json:
        say_json(made)
    else:
        _say_lines(review_lines(made))
        taken = work.approvable(made)
        _say_lines(f'"{name}" cannot be approved yet: {TWO_CASES}.' for name in taken if not taken[name])
        say(f"Recorded in {place(work.store.path(made))}.")
        if any(taken.values()):
            say(f"To approve it: {_command(work, f'approve {made.id} --by NAME --reason TEXT')}")
    if missing := [pack for pack in made.packs if pack.proposal is None]:
        last = missing[0].attempts[-1].problems[0].rstrip(".")
        raise ReplayerError(
            f"{count(len(missing), 'pack')} got no valid grouping. For {missing[0].id}: {last}."
        )


def _open(agent: str | None, judge: str | None = None) -> "Patterns":
    from pytest_replayer.patterns.commands import Patterns

    return Patterns(open_project(judge=judge), agent)


def _command(work: "Patterns", words: str) -> str:
    from shlex import quote

    return f"replayer patterns {words}" + f" --agent {quote(work.agent)}" * bool(work.other_agents)


def _say_lines(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)
