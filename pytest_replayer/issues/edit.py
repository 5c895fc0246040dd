"""Changes to the registry. Each can be made to the issues in memory, and to the entries as typed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import mask_data
from pytest_replayer.base.validation import without_defaults
from pytest_replayer.base.yaml_read import key_in
from pytest_replayer.issues.model import CHOICES, Issue, choice, plain_id
from pytest_replayer.issues.our_keys import PREFIX, names_of_the_team


@dataclass(frozen=True)
class Change:
    how: Literal["append", "set", "extend"]
    issue_id: str
    fields: dict[str, Any]  # as they are stored, and masked while the conversation's secrets are known


class RegistryEdit:
    """Collects the changes of one `Registry.changing` block."""

    def __init__(self) -> None:
        self.changes: list[Change] = []

    def append(self, issue: Issue) -> None:
        fields = {key: value for key, value in dict(issue.replace(line=0)).items() if value}
        self._add("append", issue.id, fields)

    def set(self, issue_id: str, **fields: Any) -> None:
        try:
            chosen = {name: choice(name, value) for name, value in fields.items() if name in CHOICES}
        except ValueError as error:
            raise ReplayerError(str(error)) from None
        self._add("set", issue_id, fields | chosen)

    def extend(self, issue_id: str, name: str, rows: Collection[Any]) -> None:
        """Add to a list such as `found_in`. The rows that are there stay as they were typed."""
        if rows:
            self._add("extend", issue_id, {name: list(rows)})

    def _add(self, how: Literal["append", "set", "extend"], issue_id: str, fields: dict[str, Any]) -> None:
        self.changes.append(Change(how, issue_id, {name: _stored(value) for name, value in fields.items()}))


def change_entries(entries: list[Any], changes: Iterable[Change]) -> None:
    """Make the changes to the file's entries, under each team's spelling of a key."""
    by_id = {plain_id(str(entry[key_in(entry, "id")])): entry for entry in entries if entry}
    for change in changes:
        if change.how == "append":
            by_id[change.issue_id] = {}
            entries.append(by_id[change.issue_id])
        entry = by_id[change.issue_id]
        taken = names_of_the_team(entry)
        for name, value in change.fields.items():
            key = key_in(entry, PREFIX + name if name in taken else name)
            if change.how == "extend" and (present := entry.get(key)):
                entry[key] = [*(present if isinstance(present, list) else [present]), *value]
            else:
                entry[key] = value


def changed_issues(issues: dict[str, Issue], changes: Iterable[Change]) -> dict[str, Issue]:
    """The issues by id, as they will read once the changes are written."""
    issues = dict(issues)
    for change in changes:
        old = issues.get(change.issue_id, Issue())
        read = Issue.model_validate({name: value for name, value in change.fields.items() if value})
        fields = {name: getattr(read, name) for name in change.fields if name in Issue.model_fields}
        if change.how == "extend":
            fields = {name: [*getattr(old, name), *rows] for name, rows in fields.items()}
        extra = {name: value for name, value in change.fields.items() if name not in fields}
        issues[change.issue_id] = old.replace(**fields, extra=old.extra | extra)
    return issues


def _stored(value: Any) -> Any:
    if isinstance(value, list):
        return [_stored(item) for item in value]
    stored = mask_data(without_defaults(value))
    if not isinstance(stored, dict):
        return stored
    taken = names_of_the_team(stored)  # a sign with no fault would not read back as ours
    return {PREFIX + name if name in taken else name: part for name, part in stored.items()}
