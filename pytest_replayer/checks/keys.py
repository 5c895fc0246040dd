"""The key of a line below a checkbox, however it is spelt."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from pytest_replayer.base.text import fold
from pytest_replayer.checks.check import Check

OTHER_KEYS = ("hint", "withhold", "issue")  # of the lines that are no checks
KIND_NAME = re.compile(r"[^\W\d_][^\W_]*+(?:[ _-]+[^\W_]++){0,3}")

_KEY_LINE = re.compile(rf"([*_`]*)((?i:never[ _-]+)?{KIND_NAME.pattern})(?:\1\s*[:：]|[:：]\1)\s*(.*)")
_MODAL = re.compile(r"(?:(?:must|should|shall|does|do) )?(?:(never|not|no) )?(.*)")


def plain_spelling(key: str) -> str:
    """`Never_Says` is `never says`."""
    return " ".join(re.split(r"[ _-]+", fold(key)))


def written_key(text: str) -> str:
    """What stands before a line's colon, if it could be a key."""
    return found[2] if (found := _KEY_LINE.match(text)) else ""


class Keys:
    """The keys that a suite's rubrics may use. They are looked up, and given, in their plain spelling."""

    def __init__(self, kinds: Iterable[type[Check]], *, has_team_checks: bool = False) -> None:
        self.has_team_checks = has_team_checks
        self.checks: dict[str, tuple[type[Check], bool]] = {}  # each key's kind, and whether it is a `never`
        self._spelt = {key: key for key in OTHER_KEYS}  # as messages show them
        for kind in kinds:
            key = plain_spelling(kind.kind)
            self.checks[key], self._spelt[key] = (kind, False), kind.kind
            if not kind.forbidden_as:
                self.checks[f"never {key}"], self._spelt[f"never {key}"] = (kind, True), f"never {kind.kind}"

    def split(self, text: str) -> tuple[str, str] | None:
        """The key and value of a line, or None for prose. A near miss of a key is a ValueError."""
        key = ""
        if found := _KEY_LINE.match(text):
            key = plain_spelling(found[2])
            if key in self._spelt:
                return key, found[3]
            if meant := self._nearest(key):
                raise ValueError(f"`{found[2]}:` is not a check. Did you mean `{self._spelt[meant]}:`?")
        if not key or _has_digit(key):  # `says 1:1:1` has a colon, but not behind its key
            start = " ".join(text.split()[:-1])
            if start.lower() in map(str.lower, self._spelt.values()) and not self._starts_prose(start):
                raise ValueError(f"put a colon after `{start}`.")
        return None

    def refuse_without_colon(self, text: str) -> None:
        """Raises ValueError for a bullet such as `at most 30 calls`, a check in all but its colon."""
        for key in filter(self._starts_prose, self.checks):
            if plain_spelling(text[: len(key)]) != key:
                continue
            try:
                self.read_check(key, text[len(key) :].strip())
            except ValueError:
                continue
            raise ValueError(f"put a colon after `{key}`, or start a remark with `Note:`.")

    def _starts_prose(self, written: str) -> bool:
        key = plain_spelling(written)
        return key in self.checks and self.checks[key][0].starts_prose

    def read_check(self, key: str, written: str, line: int = 0) -> Check:
        """The check for one of `checks` and its value. Raises ValueError with what is wrong."""
        kind, never = self.checks[key]
        return kind.read(written, never, line)

    def has_check_as_spelt(self, written: str) -> bool:
        """Whether it is a check's very key, letter case aside."""
        return any(self._spelt[key].lower() == written.lower() for key in self.checks)

    def is_prose(self, key: str) -> bool:
        """Whether the value of this key may wrap over lines as it likes."""
        return self.checks[key][0].by_judge if key in self.checks else key == "hint"

    def _nearest(self, key: str) -> str | None:
        found = _MODAL.match(key)
        if found and found[2] != key and (verb := self._nearest(found[2])) in self.checks:
            kind, _ = self.checks[verb]
            return f"never {plain_spelling(kind.forbidden_as or kind.kind)}" if found[1] else verb
        # "Hint 2:" and "Issue 1:" are prose.
        known = [other for other in self._spelt if _has_digit(other) or not _has_digit(key)]
        # So are "At most two:" and "At host:".
        known = [other for other in known if not self._starts_prose(other) or set(other) >= set(key)]
        shuffled = [other for other in known if sorted(other) == sorted(key)]
        return next(iter(shuffled or get_close_matches(key, known, n=1, cutoff=0.8)), None)


def _has_digit(key: str) -> bool:
    return any(map(str.isdigit, key))
