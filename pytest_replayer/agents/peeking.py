"""Noticing, in an agent's tool calls, that it looked at the suite's answers."""

import os
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from pytest_replayer.base.errors import RecurringError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.cases.suite import Suite
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import ToolCall

_WORD = re.compile(r"[^\s\"'`;|&<>(),=:]+")
# A word as a shell reads it.
_SPACED = re.compile(r"""(?>(?:"[^"\n]*+"|'[^'\n]*+'|\\ |[^\s"'`;|&<>(),=:])+)""")
_SHORTEST_TELLING_LINE = 25
_LONGEST_PATH = 4096


class SuiteAnswers:
    """Where the suite's answers are, and what they look like in a tool's result."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        registries = (settings.cases_dir.parent / name for name in ("cases.yaml", "cases.yml"))
        as_set = (settings.cases_dir, settings.issues_dir, settings.results_dir)
        self.paths = [path.resolve() for path in (*as_set, settings.cache_dir, *registries)]
        self.parents = {parent for path in self.paths for parent in path.parents}
        whole = "|".join(re.escape(str(path.absolute())) for path in {*self.paths, *as_set})
        self.absolute = re.compile(rf"(?:{whole})/[^\s\"':]+")
        # As a search prints a hit: a path at the start of a line. A document that mentions one is no hit.
        names = "|".join(re.escape(path.name) for path in self.paths)
        self.relative = re.compile(rf"^(?:[^\s:/]+/){{0,12}}?((?:{names})/[^\s:]+)(?=:|$)", re.MULTILINE)

    @cached_property
    def lines(self) -> list[str]:
        cases = Suite(self._settings).cases()
        causes = [line.strip() for case in cases for line in case.root_cause.splitlines()]
        boxes = [f"] {box.text}" for case in cases for box in case.checkboxes]
        return [line for line in {*causes, *boxes} if len(line) >= _SHORTEST_TELLING_LINE]


class PeekingWatch:
    """Watches one whole conversation, since a shell tool stays in the folder that an earlier call went to."""

    def __init__(self, answers: SuiteAnswers, folder: Path) -> None:
        self._answers, self._folder = answers, folder
        self._visited: set[Path] = set()  # folders above the answers that a call has named

    def check(self, calls: list[ToolCall]) -> None:
        for call in calls:
            if seen := self._named(call) or self._shown(call.result or ""):
                raise RecurringError(
                    f"the agent looked at the suite's answers: its call of `{excerpt(call.name)}` reached "
                    f"{excerpt(seen)}. This trial measures nothing. Keep its tools away from the suite."
                )

    def _named(self, call: ToolCall) -> str:
        texts = call.argument_strings
        words = dict.fromkeys(word for text in texts for word in _words(text))
        paths = [w for w in words if ("/" in w or w == "..") and len(w) < _LONGEST_PATH and w.isprintable()]
        for word in paths:
            if (path := _resolved(self._folder, word)) in self._answers.parents:
                self._visited.add(path)
        for word in paths:
            for base in (self._folder, *self._visited):
                # A path that works in the agent's own folder is about that folder.
                own = base != self._folder and os.path.exists(self._folder / word)  # noqa: PTH110
                if not own and self._is_answer(_resolved(base, word)):
                    return word
        return next((found[0] for text in texts if (found := self._answers.absolute.search(text))), "")

    def _is_answer(self, path: Path) -> bool:
        """A glob counts if it spells part of the name: `/*/*/*` is judged by what it finds."""
        for answer in self._answers.paths:
            head = path.parts[: len(answer.parts)]
            if head == answer.parts or (
                len(head) == len(answer.parts)
                and head[-1].strip("*")
                and all(map(fnmatchcase, answer.parts, head))
            ):
                return True
        return False

    def _shown(self, result: str) -> str:
        if found := self._answers.absolute.search(result):
            return found[0]
        for hit in self._answers.relative.finditer(result):
            places = [path.parent / hit[1] for path in self._answers.paths if hit[1].startswith(path.name)]
            if any(map(os.path.exists, places)) and not os.path.exists(self._folder / hit[0]):  # noqa: PTH110
                return hit[1]
        if self._visited and any(line in result for line in self._answers.lines):
            return "the text of a case"
        return ""


def _words(text: str) -> list[str]:
    """A path with spaces in it is a whole text, or is quoted, or has them escaped."""
    spaced = (re.sub(r"[\"']|\\(?= )", "", word) for word in _SPACED.findall(text) if " " in word)
    return [text, *_WORD.findall(text), *spaced]


def _resolved(base: Path, word: str) -> Path:
    home = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(Path.home()), word)
    return Path(os.path.realpath(base / home))
