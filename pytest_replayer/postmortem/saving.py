"""Putting a postmortem on disk. Each step can be repeated, and none replaces what a person has edited."""

import shutil
from collections.abc import Collection
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import digest, read_text, write_atomic
from pytest_replayer.base.locks import remove_leftovers
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import write_record
from pytest_replayer.base.yaml_edit import editing
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, plain_key
from pytest_replayer.cases import layout
from pytest_replayer.cases.registry import case_entries, case_entry
from pytest_replayer.cases.suite import Suite
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.triage import Finding, Triaged, triage
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.postmortem import template
from pytest_replayer.postmortem.draft import draft_text
from pytest_replayer.postmortem.stored import FILE, Postmortem
from pytest_replayer.settings import Settings


class PostmortemSaver:
    """The caller holds the lock of the cases' folder."""

    def __init__(self, record: Postmortem, settings: Settings, registry: Registry) -> None:
        self._record, self._settings, self._registry = record, settings, registry
        self._folder = settings.cases_dir / record.case
        self.written: list[Path] = []
        self.warnings: list[str] = []

    def begin(self) -> None:
        """Claim the id and keep the analysis. A new folder appears whole, since half of one breaks runs."""
        texts = self._texts()
        for name, text in texts.items():
            self._remember(name, text)
        if self._folder.exists():
            return self._save()
        staged = self._settings.cases_dir / ".replayer_cache" / "new-case"
        shutil.rmtree(staged, ignore_errors=True)
        write_record(staged / FILE, self._record)
        for name, text in texts.items():
            write_atomic(staged / name, text)
        try:
            staged.rename(self._folder)
        except OSError as error:
            raise ReplayerError(f"cannot create {place(self._folder)}: {error.strerror}.") from None
        self.written += [self._folder / name for name in texts]
        return None

    def finish(self, model: ConfiguredModel | None, reserved: Collection[str]) -> list[Triaged]:
        remove_leftovers(self._folder)
        self.restore_missing()
        triaged = self._file_issues(model, reserved)
        self._write_files()
        self._write_entry()
        self._record.finished = True
        self._save()
        self.written.append(self._folder / FILE)
        return triaged

    def restore_missing(self) -> None:
        self._write_files([name for name in (layout.FILE, template.FILE) if not self._existing(name)])

    def _texts(self) -> dict[str, str]:
        record = self._record
        return {layout.FILE: draft_text(record), template.FILE: template.report_text(record, self._settings)}

    def _existing(self, name: str) -> Path | None:
        return next((path for path in self._folder.iterdir() if path.name.lower() == name), None)

    def _write_files(self, names: Collection[str] = (layout.FILE, template.FILE)) -> None:
        for name in names:
            text, path = self._texts()[name], self._existing(name)
            if path and (present := read_text(path, MAX_YAML_BYTES)) == text:
                continue
            if path and not self._is_ours(name, present):
                self.warnings.append(
                    f"{self._record.case}/{name} was edited by a person, and is left as it is."
                )
                continue
            self._remember(name, text)
            self._save()
            write_atomic(path := path or self._folder / name, text)
            self.written.append(path)

    def _write_entry(self) -> None:
        record, path = self._record, Suite(self._settings).registry_path
        cause = shorten(record.analysis.cause.text, 300) if record.analysis.cause else ""
        with editing(path) as data:
            entries = case_entries(data, path)
            if (entry := case_entry(entries, record.case)) is None:
                fields = {"issue_id": record.case, "prompt": record.analysis.facts.prompt}
                entries.append(entry := fields | {"date_added": str(record.date)})
                self.written.append(path)
            key = next((key for key in entry if plain_key(str(key)) == "expected_root_cause"), None)
            if not cause or (key and entry[key] == cause):
                return
            if key and entry[key] and not self._is_ours("entry", str(entry[key])):
                self.warnings.append(f"The root cause in {path.name} is a person's, and is left as it is.")
                return
            self._remember("entry", cause)
            self._save()
            entry[key or "expected_root_cause"] = cause
            self.written.append(path)

    def _file_issues(self, model: ConfiguredModel | None, reserved: Collection[str]) -> list[Triaged]:
        record, registry = self._record, self._registry
        source = FoundIn(record.case, record.inputs.workspace, record.inputs.report_url)
        done = []
        for key, finding in record.analysis.findings.items():
            if record.links.get(key) in registry.entries():
                linked = self._revise_issue(registry.get(record.links[key]), finding)
                # A finding that now says something else does not belong to an issue that stayed as it was.
                if linked.issue.title == finding.title or self._is_ours(key, finding.title):
                    record.written[key] = [digest(finding.title)]
                    done.append(linked)
                    continue
            (triaged,) = triage(registry, [finding], source, model, reserved=reserved)
            record.links[key], record.written[key] = triaged.issue.id, [digest(finding.title)]
            if self._says(triaged.issue) == _wanted(triaged.issue, finding, registry):
                self._remember(triaged.issue.id, self._says(triaged.issue))
            self._save()
            done.append(triaged)
        for box in record.analysis.boxes:
            for issue in [registry.get(tied) for tied in box.issues if tied in registry.entries()]:
                again = Finding(title=issue.title, type=issue.type or "FLOW", affects=issue.affects)
                done += triage(registry, [again], source, None)
        standing = {triaged.issue.id for triaged in done}
        for key in record.links.keys() - record.analysis.findings.keys():
            if (stale := record.links.pop(key)) not in standing:
                self.warnings.append(
                    f"{stale} no longer follows from this postmortem. Close it if you agree."
                )
        for triaged in done:
            if triaged.action != "unchanged":
                self.written.append(registry.path)
            if triaged.action == "new":
                self.written += filter(None, [registry.last_id_path, registry.plan_path(triaged.issue)])
        return list({triaged.issue.id: triaged for triaged in reversed(done)}.values())[::-1]

    def _revise_issue(self, issue: Issue, finding: Finding) -> Triaged:
        """Reword an issue that is still just as this postmortem filed it."""
        registry = self._registry
        with registry.locked():
            present, wanted = self._says(issue), _wanted(issue, finding, registry)
            if present == wanted or issue.id not in self._record.written:
                return Triaged(issue, "unchanged")
            ours = all(self._is_ours(issue.id, part) for part in present)
            if not ours or issue.status != "open" or len(issue.found_in) > 1:
                self.warnings.append(
                    f"{issue.id} has been edited, taken up or found again, and is left as it is."
                )
                return Triaged(issue, "unchanged")
            self._remember(issue.id, wanted)
            self._save()
            (title, severity, description), plan = wanted
            if path := registry.plan_path(issue):
                remove_leftovers(path.parent)
                write_atomic(path, plan)
                self.written.append(path)
            fields = {"title": title, "severity": severity, "description": description}
            return Triaged(
                registry.update(issue.id, **fields, **({} if path else {"fix_plan": plan})), "revised"
            )

    def _says(self, issue: Issue) -> "_IssueText":
        path = self._registry.plan_path(issue)
        plan = self._registry.plan(issue) if path is None or path.is_file() else ""
        return (issue.title, issue.severity, issue.description), plan

    def _remember(self, name: str, content: "str | _IssueText") -> None:
        """Before it is written: after a kill in between, either version is known to be ours."""
        hashes = self._record.written.setdefault(name, [])
        parts = [content] if isinstance(content, str) else content
        hashes += [digest(part) for part in parts if digest(part) not in hashes]

    def _is_ours(self, name: str, content: object) -> bool:
        return digest(content) in self._record.written.get(name, ())

    def _save(self) -> None:
        write_record(self._folder / FILE, self._record)


_IssueText = tuple[tuple[str, str, str], str]  # the entry's fields, and the plan


def _wanted(issue: Issue, finding: Finding, registry: Registry) -> _IssueText:
    plan = finding.plan(issue.id) if registry.plan_path(issue) else finding.inline_plan()
    return (finding.title, finding.severity, finding.description.strip()), plan
