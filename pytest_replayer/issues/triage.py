"""From a finding to the registry: it joins the issue that it repeats, or becomes a new one."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.files import locked, packaged_text, to_json
from pytest_replayer.base.language import Phrases
from pytest_replayer.base.masking import mask_data
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import validate
from pytest_replayer.issues.finding import Finding, cleaned
from pytest_replayer.issues.model import CLOSED_AS_FIXED, Fault, FoundIn, Issue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.related import CauseOf, RelatedIssues, has_title
from pytest_replayer.issues.sightings import add_sighting, add_to_entry, add_to_plan_file
from pytest_replayer.issues.similar import Match
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask

WORTH_SUGGESTING = 0.35


@dataclass
class Triaged:
    issue: Issue
    action: Literal["new", "merged", "reopened", "revised", "unchanged"]  # revised: by a corrected postmortem
    suggestions: list[Match] = field(default_factory=list)  # its `possible_duplicates`, where they are shown


class _DuplicateReply(Shaped):
    reason: str
    duplicate_of: str


def triage(
    registry: Registry,
    finding: Finding,
    source: FoundIn,
    model: ConfiguredModel | None,
    *,
    reserved: Collection[str] = (),
    cause_of: CauseOf = lambda case: "",
) -> Triaged:
    """A model's fault is raised, and the finding is neither filed nor merged. Repeating the call is safe."""
    finding = cleaned(finding)
    source = replace(_masked(source), **asdict(Fault.of(finding)))
    # The lock is held while the model thinks, or two writers could file one fault twice.
    with locked(registry.folder):
        related = RelatedIssues(registry, finding)
        if same := related.with_this_sighting(source) or related.surely_same(cause_of):
            return _join(registry, same, source, finding)
        chosen = _ask_which(model, finding, related.shortlist()) if model else None
        if chosen and (chosen.status not in CLOSED_AS_FIXED or related.has_support(chosen, cause_of)):
            return _join(registry, chosen, source, finding)
        issue = _new_issue(finding, source, chosen or related.resembled())
        return Triaged(registry.add(issue, None if finding.simple else finding.plan, reserved), "new")


def possible_duplicates(registry: Registry, issue: Issue) -> list[Match]:
    """The older issues that a person should compare with a new one, where no model has."""
    finding = Finding(title=issue.title, type=issue.type, affects=issue.affects, **asdict(Fault.of(issue)))
    older = [match for match in RelatedIssues(registry, finding).nearest() if match.id < issue.id]
    matches = [match for match in older[:3] if match.score >= WORTH_SUGGESTING]
    if issue.resembles and issue.resembles not in (match.id for match in matches):
        matches.append(Match(issue.resembles, WORTH_SUGGESTING, registry.get(issue.resembles).title))
    return matches


def found_again(registry: Registry, issue: Issue, source: FoundIn) -> Triaged:
    """Notes a sighting that is known to be of this issue, as when a checkbox that names it was missed."""
    with locked(registry.folder):
        return _join(registry, registry.get(issue.id), _masked(source), None)


def _masked(source: FoundIn) -> FoundIn:
    return validate(FoundIn, mask_data(asdict(source)))


def _ask_which(model: ConfiguredModel, finding: Finding, shortlist: list[Issue]) -> Issue | None:
    if not shortlist:
        return None

    def shown(item: Finding | Issue, seen: list[Fault]) -> dict[str, object]:
        parts = {
            "title": item.title,
            "type": item.type,
            "affects": item.affects,
            "description": shorten(item.description, 600),
            "data_source": next((fault.data_source for fault in seen), ""),
            "signs": list(dict.fromkeys(fault.sign for fault in seen if fault.sign))[:5],
        }
        return {key: value for key, value in parts.items() if value}

    listed = [{"id": issue.id, **shown(issue, [fault for fault, _ in issue.faults])} for issue in shortlist]
    decision = ask(
        model,
        _DuplicateReply,
        packaged_text("issues/prompts/duplicate.md"),
        f"Registered issues: {to_json(listed).decode()}",
        f"New finding: {to_json(shown(finding, [Fault.of(finding)])).decode()}",
    )
    if (named := decision.duplicate_of.strip().upper()) in ("", "NONE"):
        return None
    if chosen := next((issue for issue in shortlist if issue.id == named), None):
        return chosen
    raise ServiceError(
        f"{model.name} named `{shorten(named, 40)}` as a duplicate, which it was not offered. Try again."
    )


def _new_issue(finding: Finding, source: FoundIn, resembled: Issue | None) -> Issue:
    description = finding.description
    if resembled and finding.title_only:
        say = Phrases("issues", finding.language)
        description = say("plan_same_title", description=description, issue=resembled.id)
    return Issue(
        title=finding.title,
        type=finding.type,
        severity=finding.severity,
        affects=finding.affects,
        description=description,
        **asdict(Fault.of(finding)),
        resembles=resembled.id if resembled else "",
        fix_plan=finding.inline_plan(),
        found_in=[source],
    )


def _join(registry: Registry, issue: Issue, source: FoundIn, finding: Finding | None) -> Triaged:
    retitled = finding and not has_title(issue, finding.title)
    if finding and retitled:
        source = replace(source, finding=finding.title)  # so that the same finding needs no model again
    rows = list(filter(source.same_source, issue.found_in))
    if not rows:
        add_sighting(registry, issue, source, finding)
        return Triaged(registry.get(issue.id), "reopened" if issue.status in CLOSED_AS_FIXED else "merged")
    # The entry must show that the issue has words of a conversation before its plan gets any.
    is_news = retitled or (source.is_conversation and not any(row.is_conversation for row in rows))
    if is_news:
        add_to_entry(registry, issue, source, finding)
    # A kill may have come between the entry and the plan. The first sighting is the plan itself.
    mended = rows[0] is not issue.found_in[0] and add_to_plan_file(registry, issue, rows[0], finding)
    return Triaged(registry.get(issue.id), "merged" if is_news or mended else "unchanged")
