"""`issues/issues.yaml` and the plans beside it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pytest_replayer.base.errors import InputError, ReplayerError, did_you_mean, place
from pytest_replayer.base.files import (
    MB,
    locked,
    on_refusal,
    read_if_present,
    read_text,
    remove_leftovers,
    write_atomic,
)
from pytest_replayer.base.masking import mask
from pytest_replayer.base.rewrite import rewrite_text
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, entries_under, parse_yaml
from pytest_replayer.issues.edit import Change, RegistryEdit, change_entries, changed_issues
from pytest_replayer.issues.model import CHOICES, Issue, id_for, number_of, plain_id, read_issue
from pytest_replayer.issues.similar import Index
from pytest_replayer.issues.standing import IssueStanding

T = TypeVar("T")

_PLAN_PATH = re.compile(r"\S+\.(?:md|markdown|txt)|(?:\.{1,2}|~)?[/\\]\S+", re.IGNORECASE)
_ID_LINE = re.compile(r"(?im)^[\s#-]*id: *[\"']?ISS-(\d{1,9})\b")  # also of an entry that is commented out


class Registry:
    """The issues of one folder. Each call sees the file as it is then.

    Rewriting a long file for each of many changes takes long. So a folder's only writer can set `holds`:
    changes then count at once, and wait in memory for `write_held`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        names = (folder / name for name in ("issues.yaml", "issues.yml"))
        self.path = next((path for path in names if path.is_file()), folder / "issues.yaml")
        self.last_id_path = folder / "last-id.txt"
        self._read: tuple[str, dict[str, Issue]] = "", {}
        self._index: Index | None = None
        self._derived: dict[object, dict[str, tuple[Issue, Any]]] = {}
        self.holds = False
        self._held: list[Change] = []

    def issues(self) -> list[Issue]:
        """The issues in the file's order, without those that were merged into another."""
        return [issue for issue in self.entries().values() if not issue.merged_into]

    def entries(self) -> dict[str, Issue]:
        """Every entry by its id, merged ones too."""
        if not self._held and (text := self._text()) != self._read[0]:
            self._read = text, read_entries(text, self.path)
        return self._read[1]

    def get(self, issue_id: str) -> Issue:
        """The issue, or the one that it was merged into."""
        entries, wanted = self.entries(), plain_id(issue_id)
        if wanted not in entries:
            near = did_you_mean(wanted, entries)
            raise ReplayerError(f"{place(self.path)} has no issue `{issue_id}`.{near}")
        return _survivor(entries[wanted], entries, self.path)

    def get_known(self, issue_ids: Iterable[str]) -> list[Issue]:
        """What `get` gives for those of the ids that have an entry, each issue once."""
        entries = self.entries()
        issues = (_survivor(entries[each], entries, self.path) for each in issue_ids if each in entries)
        return list({issue.id: issue for issue in issues}.values())

    def index(self) -> Index:
        if self._index is None:
            self._index = Index(())
        self._index.update(self.issues())
        return self._index

    def derived(self, derive: Callable[[Issue], T]) -> list[tuple[Issue, T]]:
        """Each entry with what `derive` makes of it, which is kept until the entry changes."""
        known = self._derived.setdefault(derive, {})
        for issue_id, issue in (entries := self.entries()).items():
            if issue_id not in known or known[issue_id][0] is not issue:
                known[issue_id] = issue, derive(issue)
        return [known[issue_id] for issue_id in entries]

    def statuses(self) -> dict[str, str]:
        """A merged id has the status of the issue that took it in, so cases that name it stay valid."""
        entries = self.entries()
        return {issue.id: _survivor(issue, entries, self.path).status for issue in entries.values()}

    def standing(self) -> IssueStanding:
        """What the gate goes by. A merge takes no case's protection away."""
        entries = self.entries()
        verified_by, found_in = {}, {}
        for issue in entries.values():
            *merged, kept = _merges_from(issue, entries, self.path)
            verified_by[issue.id] = set(kept.verified_by).union(*map(verifying_cases, merged))
            if kept.status != "fixed" and any(each.verified_in for each in (*merged, kept)):
                found_in[issue.id] = {source.case for source in kept.found_in}
        return IssueStanding(self.statuses(), verified_by, found_in)

    def plan(self, issue: Issue) -> str:
        path = self.plan_path(issue)
        return read_text(path, MB) if path else issue.fix_plan

    def plan_path(self, issue: Issue) -> Path | None:
        """The plan's file, if it has one. Plans get published, so it must lie in the registry's folder."""
        if not _PLAN_PATH.fullmatch(issue.fix_plan):
            return None
        path = self.folder / issue.fix_plan.replace("\\", "/").removeprefix(f"{self.folder.name}/")
        if "\0" in issue.fix_plan or not path.resolve().is_relative_to(self.folder.resolve()):
            problem = f"the fix_plan of {issue.id} lies outside {place(self.folder)}. Use {issue.id}/plan.md."
            raise InputError(self.path, issue.line, problem)
        return path

    def update(self, issue_id: str, **fields: Any) -> Issue:
        """Set fields of one issue."""
        with self.changing() as change:
            change.set(self.get(issue_id).id, **fields)
        return self.get(issue_id)

    @contextmanager
    def changing(self) -> Iterator[RegistryEdit]:
        """Several changes that are written together or not at all."""
        self.entries()  # a fault is reported with its line before anything is touched
        with locked(self.folder):
            yield (edit := RegistryEdit())
            if self.holds:
                self._hold(edit.changes)
            else:
                self._write(edit.changes)

    def write_held(self) -> None:
        if self._held:
            self._write([])

    def _hold(self, changes: list[Change]) -> None:
        issues = changed_issues(self.entries(), changes)
        self._keep_for_a_refusal()
        self._read = self._read[0], issues
        self._held += changes

    def _write(self, changes: list[Change]) -> None:
        from pytest_replayer.base.yaml_edit import editing  # every run reads the registry, and none edits it

        with editing(self.path) as data:
            change_entries(_issue_entries(data, self.path), [*self._held, *changes])
        self._keep_for_a_refusal()
        self._held = []

    def _keep_for_a_refusal(self) -> None:
        """A failed step loses its own changes, and none that waited, even if it had written those too."""
        read, held, count = self._read, self._held, len(self._held)

        def take_back() -> None:
            self._read, self._held = read, held[:count]

        on_refusal(take_back)

    def add(
        self, issue: Issue, plan: Callable[[str], str] | None = None, reserved: Collection[str] = ()
    ) -> Issue:
        """File the issue under the next id. `plan` gives the text of its plan.md for that id."""
        with locked(self.folder):
            remove_leftovers(self.folder)
            last_id = read_if_present(self.last_id_path, MB)
            issue = issue.replace(id=self._next_id(plan, reserved, last_id.split()))
            if plan:  # before the entry, which must never name a file that is not there
                issue.fix_plan = f"{issue.id}/plan.md"
                remove_leftovers(self.folder / issue.id)
                write_atomic(self.folder / issue.fix_plan, mask(plan(issue.id)))
            rewrite_text(self.last_id_path, last_id, f"{issue.id}\n")
            with self.changing() as change:
                change.append(issue)
            return self.get(issue.id)

    def merge(self, keep_id: str, duplicate_id: str) -> Issue:
        """The duplicate's entry and plan stay, marked `merged_into`, so nothing is lost and its id works."""
        with self.changing() as change:
            keep, duplicate = self.get(keep_id), self.get(duplicate_id)
            if keep.id == duplicate.id:
                raise ReplayerError(f"`{keep_id}` and `{duplicate_id}` are one issue already, {keep.id}.")
            sources = [replace(s, finding=s.finding or duplicate.title) for s in duplicate.found_in]
            change.set(duplicate.id, merged_into=keep.id)
            change.extend(keep.id, "found_in", [s for s in sources if s not in keep.found_in])
            change.extend(keep.id, "affects", [a for a in duplicate.affects if a not in keep.affects])
            change.set(keep.id, **_taken_over(keep, duplicate))
        return self.get(keep.id)

    def _next_id(
        self, plan: Callable[[str], str] | None, reserved: Collection[str], given_out: list[str]
    ) -> str:
        """An id above every one that has left a trace, so that a deleted entry's is not used again."""
        added = next((change.issue_id for change in reversed(self._held) if change.how == "append"), "")
        following = id_for((number_of(added) or 0) + 1)
        if added and following not in reserved:  # the traces were searched for that one, and none came since
            return following
        in_use = {number_of(name) or 0 for name in (*self.entries(), *reserved)}
        in_use.update(map(int, _ID_LINE.findall(self._text())))
        traces = [*given_out, *(path.name for path in self.folder.iterdir())]
        highest = max(0, *in_use, *(number_of(name) or 0 for name in traces))
        if plan and highest not in in_use and self._left_by_a_kill(id_for(highest), plan, given_out):
            return id_for(highest)
        return id_for(highest + 1)

    def _left_by_a_kill(self, issue_id: str, plan: Callable[[str], str], given_out: list[str]) -> bool:
        """Whether the id's folder holds this very plan, or is empty and its id was never given out."""
        folder = self.folder / issue_id
        if plans := [read_text(path, MB) for path in folder.glob("*.md")]:
            return plans == [mask(plan(issue_id))]
        return folder.is_dir() and issue_id not in given_out

    def _text(self) -> str:
        return read_if_present(self.path, MAX_YAML_BYTES)


def verifying_cases(issue: Issue) -> list[str]:
    """The cases that showed its fix. Where a fixed issue names none, those that found it stand for them."""
    if issue.verified_by or issue.status != "fixed":
        return issue.verified_by
    return list(dict.fromkeys(source.case for source in issue.found_in if source.case))


def _taken_over(keep: Issue, duplicate: Issue) -> dict[str, Any]:
    """The fields that a merge copies to the issue that stays."""
    fields: dict[str, Any] = {
        name: getattr(duplicate, name)
        for name in ("type", "severity", "github_issue", "description", "fix_plan")
        if getattr(duplicate, name) and not getattr(keep, name)
    }
    severities = CHOICES["severity"]
    if keep.severity and duplicate.severity in severities[: severities.index(keep.severity)]:
        fields["severity"] = duplicate.severity
    if keep.status == "fixed" and duplicate.status != "fixed":
        fields["status"] = duplicate.status  # a merge must not close what nobody has verified
        if cases := verifying_cases(keep):
            fields["verified_by"] = cases
    return fields


def _issue_entries(document: Any, path: Path) -> list[Any]:
    return entries_under(document, "issues", path, "id: ISS-NNNN")


def read_entries(text: str, path: Path) -> dict[str, Issue]:
    entries: dict[str, Issue] = {}
    line = 1
    for item in filter(None, _issue_entries(parse_yaml(text.removeprefix("\ufeff"), path) or [], path)):
        if not isinstance(item, YamlMap):
            raise InputError(path, line, "an entry from here on is not an issue. Start it `- id: ISS-NNNN`.")
        issue, line = read_issue(item, path), item.line
        if (first := entries.setdefault(issue.id, issue)) is not issue:
            raise InputError(path, line, f"{issue.id} is also on line {first.line}. Give one a new id.")
    return entries


def _survivor(issue: Issue, entries: dict[str, Issue], path: Path) -> Issue:
    return _merges_from(issue, entries, path)[-1]


def _merges_from(issue: Issue, entries: dict[str, Issue], path: Path) -> list[Issue]:
    """The issue, the one that it was merged into, and so on to the one that stands."""
    chain = {issue.id: issue}
    while target := issue.merged_into:
        if target not in entries or target in chain:
            problem = f"`merged_into: {target}` leads to no issue that stands. Correct it or remove it."
            raise InputError(path, issue.line, problem)
        issue = chain[target] = entries[target]
    return list(chain.values())
