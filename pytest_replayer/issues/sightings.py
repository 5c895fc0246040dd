"""An issue that is found again: the sighting goes into its entry and its plan, and may reopen it."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from pytest_replayer.base.files import MB, read_text, remove_leftovers
from pytest_replayer.base.language import Language, Phrases, language_of
from pytest_replayer.base.markdown import SafeMarkdown, block, code
from pytest_replayer.base.masking import mask
from pytest_replayer.base.rewrite import LINE_END, rewrite
from pytest_replayer.issues.finding import Finding
from pytest_replayer.issues.model import CLOSED_AS_FIXED, FoundIn, Issue
from pytest_replayer.issues.registry import Registry, verifying_cases
from pytest_replayer.issues.similar import same_place

MAX_PLAN_CHARS = 200_000  # a plan must stay small enough to be read. `found_in` still gets each sighting

_FENCED = re.compile(r"(?ms)^(`{3,}).*?^\1")
_SECTION_HEADING = re.compile(r"(?m)^##+ .*")


def add_sighting(registry: Registry, issue: Issue, source: FoundIn, finding: Finding | None) -> None:
    """Adds a place in which the issue had not been found. With no finding, a checkbox named the issue."""
    fields: dict[str, Any] = {}
    if issue.status in CLOSED_AS_FIXED:
        fields["status"] = "open"
        if not issue.verified_by and (cases := verifying_cases(issue)):
            fields["verified_by"] = cases
    if issue.fix_plan and not registry.plan_path(issue) and len(issue.fix_plan) < MAX_PLAN_CHARS:
        # The registry is no place for a long quotation.
        section = _section(source, finding and replace(finding, request=""), _language_of(issue.fix_plan))
        fields["fix_plan"] = f"{issue.fix_plan}\n\n{section}"
    # The entry comes first: `found_in` is what keeps a conversation's words out of a public repository.
    add_to_entry(registry, issue, source, finding, **fields)
    add_to_plan_file(registry, issue, source, finding)


def add_to_entry(
    registry: Registry, issue: Issue, source: FoundIn, finding: Finding | None, **fields: Any
) -> None:
    affects = finding.affects if finding else []
    with registry.changing() as change:
        change.extend(issue.id, "found_in", [source])
        change.extend(
            issue.id, "affects", [each for each in affects if not same_place([each], issue.affects)]
        )
        change.set(issue.id, **fields)


def add_to_plan_file(registry: Registry, issue: Issue, source: FoundIn, finding: Finding | None) -> bool:
    """Ends the plan's file with the sighting, unless it has it. Returns whether the file was written."""
    path = registry.plan_path(issue)
    if not path or not path.is_file() or _is_shared(registry, issue, path):
        return False
    plan = read_text(path, MB)
    if len(plan) > MAX_PLAN_CHARS or any(_heading(source, each) in plan for each in get_args(Language)):
        return False
    section = mask(_section(source, finding, _language_of(plan)))
    remove_leftovers(path.parent)
    rewrite(path, plan, lambda typed: _ending_with(typed, section))
    return True


def _is_shared(registry: Registry, issue: Issue, path: Path) -> bool:
    """Whether the file is another issue's plan too, with which a sighting of this one could be published."""
    ending = path.resolve().parts[-2:]

    def may_name_it(other: Issue) -> bool:  # resolving every issue's path would be slow
        if other.fix_plan == f"{other.id}/plan.md":
            return ending == (other.id, "plan.md")
        return PurePosixPath(other.fix_plan.replace("\\", "/")).name == path.name

    others = (other for other in registry.issues() if other.id != issue.id and may_name_it(other))
    return any(theirs and theirs.resolve() == path.resolve() for theirs in map(registry.plan_path, others))


def _language_of(plan: str) -> Language:
    """That of its first headings, if it has any, since what it quotes may be in another."""
    own_words = _FENCED.sub("", plan)
    headings = " ".join(_SECTION_HEADING.findall(own_words)[:4])
    return language_of(re.sub(r"`[^`\n]*`", "", headings or own_words))


def _heading(source: FoundIn, language: Language) -> str:
    place = ", ".join(filter(None, (source.case, source.ws))) or source.report
    return Phrases("issues", language)("sighting_heading", place=code(place))


def _section(source: FoundIn, finding: Finding | None, language: Language) -> str:
    say = Phrases("issues", language).markdown
    parts = [f"## {_heading(source, language)}"]
    facts: dict[str, str] = {}
    if finding is None:
        parts.append(say("sighting_checkbox"))
    elif source.fault:
        facts["sighting_source"] = source.data_source and SafeMarkdown(code(source.data_source))
    else:
        facts["sighting_finding"] = finding.title
        facts["sighting_description"] = "" if finding.title_only else finding.description
    facts["sighting_symptom" if source.blamed else "sighting_sign"] = source.sign
    facts["sighting_blamed"] = source.blamed
    if source.report and source.is_conversation:
        facts["sighting_report"] = SafeMarkdown(code(source.report))
    parts.append("\n".join(f"- {say(key, text=text)}" for key, text in facts.items() if text))
    if finding and finding.request:
        parts += [say("sighting_request"), block(finding.request)]
    return "\n\n".join(filter(None, parts))


def _ending_with(typed: str, section: str) -> str:
    """The person's text as it was saved, and then the section with the same line ends."""
    line_end = next(reversed(LINE_END.findall(typed)), "\n")
    gap = "\n" if typed.endswith(line_end) else "\n\n"
    return typed + f"{gap}{section}\n".replace("\n", line_end)
