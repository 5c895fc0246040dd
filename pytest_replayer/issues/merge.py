"""A person's decision that two issues are one."""

from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.locks import locked
from pytest_replayer.issues.model import SEVERITIES, Issue
from pytest_replayer.issues.registry import Registry


def merge(registry: Registry, keep_id: str, duplicate_id: str) -> Issue:
    """The duplicate's entry and plan stay, marked `merged_into`, so nothing is lost and its id works."""
    with locked(registry.folder):
        keep, duplicate = registry.get(keep_id), registry.get(duplicate_id)
        if keep.id == duplicate.id:
            raise ReplayerError(f"`{keep_id}` and `{duplicate_id}` are one issue already, {keep.id}.")
        sources = [replace(s, finding=s.finding or duplicate.title) for s in duplicate.found_in]
        with registry.changing() as change:
            change.set(duplicate.id, merged_into=keep.id)
            change.extend(keep.id, "found_in", [s for s in sources if s not in keep.found_in])
            change.extend(keep.id, "affects", [a for a in duplicate.affects if a not in keep.affects])
            change.set(keep.id, **_taken_over(keep, duplicate))
        return registry.get(keep.id)


def _taken_over(keep: Issue, duplicate: Issue) -> dict[str, str]:
    fields = {
        name: getattr(duplicate, name)
        for name in ("type", "severity", "github_issue", "description", "fix_plan")
        if getattr(duplicate, name) and not getattr(keep, name)
    }
    if keep.severity and duplicate.severity in SEVERITIES[: SEVERITIES.index(keep.severity)]:
        fields["severity"] = duplicate.severity
    if keep.status == "fixed" and duplicate.status != "fixed":
        fields["status"] = duplicate.status  # a merge must not close what nobody has verified
    return fields
