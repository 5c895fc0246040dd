"""`patterns/<agent>/`: approved versions, reviews and drift assessments, as files for git."""

import re
from itertools import chain
from pathlib import Path
from typing import TypeVar

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB, digest, read_text
from pytest_replayer.base.validation import S, Stored, parse_record, write_record
from pytest_replayer.patterns.records import ApprovedPatterns, Assessment, Review
from pytest_replayer.results.store import find_by_start
from pytest_replayer.settings import Settings

MAX_BYTES = 200 * MB

PatternFile = TypeVar("PatternFile", ApprovedPatterns, Review, Assessment)

_VERSION = re.compile(r"v([1-9]\d*)\.json")
_RESTORE = "Restore it from git."


class _AgentsFile(Stored):
    agent: str


def stored_agents(settings: Settings) -> list[str]:
    """The agents that have a baseline or a review."""
    folders = sorted(settings.patterns_dir.glob("*/"))
    files = (next(chain(folder.glob("v*.json"), folder.glob("reviews/*.json")), None) for folder in folders)
    return [_read(path, _AgentsFile).agent for path in files if path]


class Store:
    def __init__(self, settings: Settings, agent: str) -> None:
        self.agent = agent
        safe = re.sub(r"[^\w-]", "_", agent)[:60]
        if not agent or safe != agent:
            safe += f"-{digest(agent)[:6]}"
        self.folder = settings.patterns_dir / safe

    def path(self, record: ApprovedPatterns | Review | Assessment) -> Path:
        if isinstance(record, ApprovedPatterns):
            return self._version_path(record.version)
        return self.folder / ("reviews" if isinstance(record, Review) else "drift") / f"{record.id}.json"

    def save(self, record: ApprovedPatterns | Review | Assessment) -> None:
        """A review is saved again as its attempts come in. Nothing else is ever rewritten."""
        write_record(self.path(record), record, replace=isinstance(record, Review))

    def latest_version(self) -> int:
        """The number of the latest approved version; 0 without one."""
        names = (_VERSION.fullmatch(path.name) for path in self.folder.glob("v*.json"))
        return max((int(found[1]) for found in names if found), default=0)

    def baseline(self) -> ApprovedPatterns | None:
        return self.version(number) if (number := self.latest_version()) else None

    def version(self, number: int) -> ApprovedPatterns:
        path = self._version_path(number)
        baseline = self._read_own(path, ApprovedPatterns)
        held = [each for p in baseline.patterns for each in (p.name, *(m.identity for m in p.members))]
        if len(held) != len(set(held)):
            raise InputError(path, None, f"it holds a run or a pattern twice. {_RESTORE}")
        if not all(pattern.members for pattern in baseline.patterns):
            raise InputError(path, None, f"the file is damaged (a pattern has no runs). {_RESTORE}")
        return baseline

    def review(self, start: str = "") -> Review | None:
        """A review by its id or a start of it; by default the latest, if there is one."""
        paths = sorted(self.folder.glob("reviews/*.json"))
        if start:
            return self._read_own(find_by_start(start, paths, "review", self.folder / "reviews"), Review)
        return self._read_own(paths[-1], Review) if paths else None

    def assessments(self) -> list[Assessment]:
        """The assessments that have a finding, oldest first."""
        found = (self._read_own(path, Assessment) for path in sorted(self.folder.glob("drift/*.json")))
        return [assessment for assessment in found if assessment.finding]

    def _version_path(self, number: int) -> Path:
        return self.folder / f"v{number}.json"

    def _read_own(self, path: Path, kind: type[PatternFile]) -> PatternFile:
        record = _read(path, kind)
        if record.agent != self.agent:
            raise InputError(path, None, f"it belongs to the agent `{record.agent}`. Move it back.")
        if self.path(record) != path:
            raise InputError(path, None, f"its content is that of {self.path(record).name}. {_RESTORE}")
        return record


def _read(path: Path, kind: type[S]) -> S:
    return parse_record(read_text(path, MAX_BYTES), path, kind, _RESTORE)
