"""What the registry means for a checkbox that names issues: excused from a miss, or held to a fix."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from pytest_replayer.issues.model import UNSOLVED

EXCUSING = (*UNSOLVED, "wontfix")


@dataclass(frozen=True)
class IssueStanding:
    statuses: Mapping[str, str] = field(default_factory=dict)
    verified_by: Mapping[str, Collection[str]] = field(default_factory=dict)  # the cases that showed a fix
    found_in: Mapping[str, Collection[str]] = field(default_factory=dict)  # only of reopened issues

    @property
    def has_fixes(self) -> bool:
        return "fixed" in self.statuses.values() or any(self.verified_by.values())

    def verified(self, case_id: str, issues: Iterable[str]) -> list[str]:
        """Those of a checkbox's issues whose fix this case showed, whatever has become of them since."""
        return [issue for issue in issues if case_id in self.verified_by.get(issue, ())]

    def excusing(self, case_id: str, issues: Collection[str]) -> list[str]:
        """Those that explain a miss. None does where the checkbox has shown a fix, since it was met then."""
        if self.verified(case_id, issues):
            return []
        return [issue for issue in issues if self.statuses.get(issue) in EXCUSING]

    def protected(self, case_id: str, issues: Collection[str]) -> list[str]:
        """Those for whose sake the checkbox must be met unaided."""
        if self.excusing(case_id, issues):
            return []
        verified = self.verified(case_id, issues)
        return [issue for issue in issues if issue in verified or self.statuses.get(issue) == "fixed"]

    def lost_cases(self, case_id: str, issue: str, exists: Callable[[str], bool]) -> list[str]:
        """The cases that showed a reopened issue's fix and are gone, if this may be one of them renamed."""
        if issue not in self.found_in or case_id in self.found_in[issue]:
            return []
        return sorted(case for case in self.verified_by[issue] if not exists(case))
