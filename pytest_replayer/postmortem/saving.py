"""Putting a postmortem on disk. Each step can be repeated, and none replaces what a person has edited."""

import shutil
from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from pytest_replayer.base.files import create_folder, digest, read_text, remove_leftovers, write_atomic
from pytest_replayer.base.rewrite import rewrite_text
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import write_record
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, key_in
from pytest_replayer.cases import layout
from pytest_replayer.cases.suite import Suite
from pytest_replayer.issues.faults import supports
from pytest_replayer.issues.finding import Finding
from pytest_replayer.issues.model import Fault, FoundIn, Issue
from pytest_replayer.issues.triage import Triaged, found_again, triage
from pytest_replayer.postmortem.draft import draft_text
from pytest_replayer.postmortem.reported_issue import taken_issue_ids
from pytest_replayer.postmortem.stored import REPORT_FILE, STORED_FILE, Postmortem, has_suggested_cause
from pytest_replayer.postmortem.template import report_text
from pytest_replayer.run.project import Project

_IssueText = tuple[tuple[str, str, str], str]  # the entry's title, severity and description, and the plan


class PostmortemSaver:
    """Writes one postmortem's files and issues. The caller holds the locks of both folders."""

    def __init__(self, postmortem: Postmortem, project: Project, *, writes_draft: bool = True) -> None:
        self._postmortem, self._project = postmortem, project
        self._files = (layout.FILE, REPORT_FILE) if writes_draft else (REPORT_FILE,)
        self._settings, self._registry = project.settings, project.issues
        self._folder = project.settings.cases_dir / postmortem.case
        self.written: list[Path] = []
        self.warnings: list[str] = []

    def begin(self) -> None:
        """Claim the id and keep the analysis. A new folder appears whole, since half of one breaks runs."""
        texts = {name: self._text(name) for name in self._files}
        for name, text in texts.items():
            self._remember(name, text)
        if self._folder.exists():
            self._save()
            return
        staged = self._settings.cases_dir / ".replayer_cache" / "new-case"
        shutil.rmtree(staged, ignore_errors=True)
        write_record(staged / STORED_FILE, self._postmortem)
        for name, text in texts.items():
            write_atomic(staged / name, text)
        create_folder(self._folder, staged)
        self.written += [self._folder / name for name in texts]

    def finish(self, reserved: Collection[str]) -> list[Triaged]:
        """Write whatever is still missing, and return the postmortem's issues."""
        postmortem, registry = self._postmortem, self._registry
        self._write_files([name for name in self._files if not self._existing(name)])
        if postmortem.finished:
            known = registry.get_known(postmortem.links.values())
            return _each_once([Triaged(issue, "unchanged") for issue in (*known, *self._tied_issues())])
        remove_leftovers(self._folder)
        triaged = self._file_issues(taken_issue_ids(self._project, reserved))
        self._write_files(self._files)
        self._write_entry()
        postmortem.finished = True
        self._save()
        self.written.append(self._folder / STORED_FILE)
        return _each_once(triaged)

    def _text(self, name: str) -> str:
        if name == REPORT_FILE:
            return report_text(self._postmortem, self._settings)
        return draft_text(self._postmortem)

    def _existing(self, name: str) -> Path | None:
        return next((path for path in self._folder.iterdir() if path.name.lower() == name), None)

    def _write_files(self, names: Collection[str]) -> None:
        for name in names:
            text, existing = self._text(name), self._existing(name)
            present = read_text(existing, MAX_YAML_BYTES) if existing else None
            if existing and present != text and not self._is_ours(name, present):
                self._warn("draft_left_file", file=f"{self._postmortem.case}/{name}")
                continue
            if present != text:
                self._remember(name, text)
                self._save()
                path = existing or self._folder / name
                rewrite_text(path, present or "", text)
                self.written.append(path)
            if name == layout.FILE and self._postmortem.left_in_draft:
                self._postmortem.left_in_draft = None
                self._save()

    def _write_entry(self) -> None:
        postmortem, path = self._postmortem, Suite(self._settings).registry_path
        found = postmortem.analysis.cause
        cause = shorten(found.text, 300) if found and not found.suggested else ""
        with self._project.case_entries.editing(postmortem.case) as entry:
            if not entry:
                prompt, added = postmortem.analysis.facts.prompt, str(postmortem.date)
                entry |= {"issue_id": postmortem.case, "prompt": prompt, "date_added": added}
                self.written.append(path)
            key = key_in(entry, "expected_root_cause")
            if not cause or entry.get(key) == cause:
                return
            if entry.get(key) and not self._is_ours("entry", str(entry[key])):
                self._warn("draft_left_entry", file=path.name)
                return
            self._remember("entry", cause)
            self._save()
            entry[key] = cause
            self.written.append(path)

    def _file_issues(self, reserved: Collection[str]) -> list[Triaged]:
        postmortem, registry = self._postmortem, self._registry
        source = FoundIn(postmortem.case, postmortem.inputs.workspace, postmortem.inputs.report_url)
        done = [self._file_finding(key, source, reserved) for key in postmortem.analysis.findings]
        done += [found_again(registry, issue, source) for issue in self._tied_issues()]
        standing = {triaged.issue.id for triaged in done}
        for key in postmortem.links.keys() - postmortem.analysis.findings.keys():
            stale = postmortem.links.pop(key)
            if stale not in standing:
                self._warn("draft_stale_issue", issue=stale)
        for triaged in done:
            if triaged.action != "unchanged":
                self.written.append(registry.path)
            if triaged.action == "new":
                self.written += filter(None, [registry.last_id_path, registry.plan_path(triaged.issue)])
        return done

    def _file_finding(self, key: str, source: FoundIn, reserved: Collection[str]) -> Triaged:
        postmortem, registry = self._postmortem, self._registry
        finding = postmortem.analysis.findings[key]
        if postmortem.links.get(key) in registry.entries():
            linked = self._revise_issue(registry.get(postmortem.links[key]), finding)
            # A finding that now says something else does not belong to an issue that stayed as it was.
            if linked.issue.title == finding.title or self._is_ours(key, finding.title):
                postmortem.written[key] = [digest(finding.title)]
                return linked
        cause_of = partial(self._cause_of, finding)
        triaged = triage(registry, finding, source, self._project.model, reserved=reserved, cause_of=cause_of)
        postmortem.links[key], postmortem.written[key] = triaged.issue.id, [digest(finding.title)]
        present = self._present_text(triaged.issue)
        if present == self._wanted_text(triaged.issue, finding):
            self._remember(triaged.issue.id, *present)
        self._save()
        return triaged

    def _cause_of(self, finding: Finding, case_id: str) -> str:
        """Another case's cause, to compare. A suggested one may keep two incidents apart, but joins none."""
        case, own = self._project.suite.load(case_id, patterns=False), self._postmortem.analysis.cause
        fault = Fault.of(finding)
        may_join = supports(fault, fault, (finding.incident_cause, case.root_cause))
        if may_join and ((own and own.suggested) or has_suggested_cause(case)):
            return ""
        return case.root_cause

    def _tied_issues(self) -> list[Issue]:
        """The registered issues that the checkboxes of a stored trial's case already named."""
        ids = (issue_id for box in self._postmortem.analysis.boxes for issue_id in box.issues)
        return self._registry.get_known(ids)

    def _revise_issue(self, issue: Issue, finding: Finding) -> Triaged:
        """Reword an issue that is still just as this postmortem filed it."""
        registry = self._registry
        present, wanted = self._present_text(issue), self._wanted_text(issue, finding)
        if present == wanted or issue.id not in self._postmortem.written:
            return Triaged(issue, "unchanged")
        ours = all(self._is_ours(issue.id, part) for part in present)
        if not ours or issue.status != "open" or len(issue.found_in) > 1:
            self._warn("draft_left_issue", issue=issue.id)
            return Triaged(issue, "unchanged")
        self._remember(issue.id, *wanted)
        self._save()
        (title, severity, description), plan = wanted
        fields: dict[str, object] = {"title": title, "severity": severity, "description": description}
        fields |= _fault_changes(issue, finding)
        if path := registry.plan_path(issue):
            remove_leftovers(path.parent)
            rewrite_text(path, present[1], plan)
            self.written.append(path)
        else:
            fields["fix_plan"] = plan
        return Triaged(registry.update(issue.id, **fields), "revised")

    def _present_text(self, issue: Issue) -> _IssueText:
        path = self._registry.plan_path(issue)
        plan = self._registry.plan(issue) if path is None or path.is_file() else ""
        return (issue.title, issue.severity, issue.description), plan

    def _wanted_text(self, issue: Issue, finding: Finding) -> _IssueText:
        plan = finding.plan(issue.id) if self._registry.plan_path(issue) else finding.inline_plan()
        return (finding.title, finding.severity, finding.description.strip()), plan

    def _remember(self, name: str, *parts: object) -> None:
        """Note content as ours before it is written: after a kill in between, either version is known."""
        hashes = self._postmortem.written.setdefault(name, [])
        hashes += [digest(part) for part in parts if digest(part) not in hashes]

    def _is_ours(self, name: str, content: object) -> bool:
        return digest(content) in self._postmortem.written.get(name, ())

    def _warn(self, phrase: str, **values: str) -> None:
        self.warnings.append(self._postmortem.say(phrase, **values))

    def _save(self) -> None:
        write_record(self._folder / STORED_FILE, self._postmortem)


def _fault_changes(issue: Issue, finding: Finding) -> dict[str, object]:
    """The fields by which later findings are matched must follow a revision, unless a person has set them."""
    filed, now = Fault.of(issue), asdict(Fault.of(finding))
    changed = {name: value for name, value in now.items() if value != getattr(filed, name)}
    if not changed or [*map(Fault.of, issue.found_in)] != [filed]:
        return {}
    return changed | {"found_in": [replace(issue.found_in[0], **now)]}


def _each_once(triaged: list[Triaged]) -> list[Triaged]:
    """The first result for each issue."""
    first: dict[str, Triaged] = {}
    for result in triaged:
        first.setdefault(result.issue.id, result)
    return list(first.values())
