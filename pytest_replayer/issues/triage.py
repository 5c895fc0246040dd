"""From a finding to the registry: it joins the issue that it repeats, or becomes a new one."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.files import locked, packaged_text, to_json
from pytest_replayer.base.markdown import inline
from pytest_replayer.base.masking import mask_data
from pytest_replayer.base.text import one_line, printable, shorten
from pytest_replayer.base.validation import validate
from pytest_replayer.issues.model import Affected, FoundIn, Issue, choice
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.similar import Index, Match, same_place, wording
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask

SHORTLIST = 8
WORTH_SUGGESTING = 0.35


@dataclass(kw_only=True)
class Finding:
    """`context`, `cause`, `steps` and `verify` are Markdown; the title and description are plain text."""

    title: str
    type: str
    severity: str = "P2-medium"
    description: str = ""
    affects: list[Affected] = field(default_factory=list)
    context: str = ""
    cause: str = ""
    steps: list[str] = field(default_factory=list)
    verify: str = ""

    @property
    def simple(self) -> bool:
        """Its plan fits in one paragraph of the registry."""
        return not self.context and not self.cause and len(self.steps) <= 1

    def inline_plan(self) -> str:
        return " ".join(filter(None, (*self.steps, self.verify)))

    def plan(self, issue_id: str) -> str:
        sections = {
            "Context": "\n\n".join(filter(None, (inline(self.description), self.context))),
            "Cause": self.cause,
            "Steps": "\n".join(f"{number}. {step}" for number, step in enumerate(self.steps, 1)),
            "How to verify": self.verify,
        }
        body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
        return f"# {issue_id}: {inline(self.title)}\n{body}"


@dataclass
class Triaged:
    issue: Issue
    action: Literal["new", "merged", "reopened", "revised", "unchanged"]  # revised: by a corrected postmortem
    # Possible duplicates of a new issue, where no model decided.
    suggestions: list[Match] = field(default_factory=list)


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
) -> Triaged:
    """A model's fault is raised, and the finding is neither filed nor merged. Repeating the call is safe."""
    finding, source = cleaned(finding), validate(FoundIn, mask_data(asdict(source)))
    # The lock is held while the model thinks, or two writers could file one fault twice.
    with locked(registry.folder):
        if same := _near_identical(registry, finding, source):
            return _found_again(registry, same, finding, source)
        shortlist = Index(registry.issues()).nearest(finding.title, SHORTLIST, finding.affects)
        candidates = [registry.get(match.id) for match in shortlist]
        if model and candidates and (same := _ask_which(model, finding, candidates)):
            return _found_again(registry, same, finding, source)
        issue = Issue(
            title=finding.title,
            type=finding.type,
            severity=finding.severity,
            affects=finding.affects,
            description=finding.description,
            fix_plan=finding.inline_plan(),
            found_in=[source],
        )
        issue = registry.add(issue, None if finding.simple else finding.plan, reserved)
    suggestions = [] if model else [match for match in shortlist[:3] if match.score >= WORTH_SUGGESTING]
    return Triaged(issue, "new", suggestions)


def found_again(registry: Registry, issue: Issue, source: FoundIn) -> Triaged:
    """Notes a sighting that is known to be of this issue, as when a checkbox that names it was missed."""
    with locked(registry.folder):
        return _found_again(registry, registry.get(issue.id), Finding(title=issue.title, type="FLOW"), source)


def cleaned(finding: Finding) -> Finding:
    """The finding as it will be stored."""
    finding = validate(Finding, mask_data(asdict(finding)))
    finding.title = one_line(printable(finding.title)) or "Untitled finding"
    finding.type, finding.severity = choice("type", finding.type), choice("severity", finding.severity)
    return finding


def _near_identical(registry: Registry, finding: Finding, source: FoundIn) -> Issue | None:
    wanted = wording(finding.title)
    alike = [registry.get(e.id) for e in registry.entries().values() if wanted in map(wording, e.titles)]
    for issue in alike:
        if any(map(source.same_source, issue.found_in)):
            return issue
    for issue in alike:
        if not finding.affects or not issue.affects or same_place(finding.affects, issue.affects):
            return issue
    return None


def _ask_which(model: ConfiguredModel, finding: Finding, shortlist: list[Issue]) -> Issue | None:
    def shown(item: Finding | Issue) -> dict[str, object]:
        description = shorten(item.description, 600)
        return {"title": item.title, "type": item.type, "affects": item.affects, "description": description}

    listed = to_json([{"id": issue.id, **shown(issue)} for issue in shortlist]).decode()
    decision = ask(
        model,
        _DuplicateReply,
        packaged_text("issues/prompts/duplicate.md"),
        f"Registered issues: {listed}",
        f"New finding: {to_json(shown(finding)).decode()}",
    )
    if (named := decision.duplicate_of.strip().upper()) in ("", "NONE"):
        return None
    if chosen := next((issue for issue in shortlist if issue.id == named), None):
        return chosen
    raise ServiceError(
        f"{model.name} named `{shorten(named, 40)}` as a duplicate, which it was not offered. Try again."
    )


def _found_again(registry: Registry, issue: Issue, finding: Finding, source: FoundIn) -> Triaged:
    known = any(map(source.same_source, issue.found_in))
    if wording(finding.title) not in map(wording, issue.titles):
        source = replace(source, finding=finding.title)  # so that the same finding needs no model again
    elif known:
        return Triaged(issue, "unchanged")
    reopened = issue.status == "fixed" and not known
    with registry.changing() as change:
        change.extend(issue.id, "found_in", [source])
        change.extend(issue.id, "affects", [a for a in finding.affects if not same_place([a], issue.affects)])
        if reopened:
            change.set(issue.id, status="open")
    return Triaged(registry.get(issue.id), "reopened" if reopened else "merged")
