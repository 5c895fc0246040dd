"""Where an agent runs a program, and with which variables, in words that hold on another machine too."""

import os
import re
import tempfile
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from pytest_replayer.base.secrets.names import may_name_a_secret
from pytest_replayer.snapshots.current import own_trial

FOLDER = "<folder>"  # among the variables, and so in `ignore`. As `PWD` it would be masked
# The names that an agent's folder, `mktemp` and Python's `tempfile` get.
_RANDOM_NAME = r"(?:agent-\w{8}|tmp\.?\w{8,10})\b"
# Not every variable can count, since harnesses and shells set many that differ with each run.
_CHOOSES_A_SYSTEM = re.compile(
    r"(?:CONFIG|CONTEXT|PROFILE|REGION|ZONE|NAMESPACE|CLUSTER|PROJECT|ACCOUNT|TENANT|ORG|HOST|ADDR|DATABASE)"
    r"(?:_ID|_NAME|_FILE)?$|^PG(?:PORT|SERVICE|USER)$|^TZ$"
)


class Surroundings:
    def __init__(self, program: str, root: Path) -> None:
        self._prefix = re.sub(r"\W", "_", program.upper()) + "_"
        temporary = _spellings("/tmp") | _spellings(tempfile.gettempdir())
        named = dict.fromkeys(_spellings(Path.home()), "{home}") | dict.fromkeys(_spellings(root), "{root}")
        self._named = dict(sorted(named.items(), reverse=True))  # a folder comes before those that hold it
        self.own_folders = {*temporary, *named}
        self._random = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(temporary)))})/{_RANDOM_NAME}")
        self._starts = _spellings(root) | {os.path.realpath(os.curdir)}

    def aliases(self, words: list[str]) -> dict[str, str]:
        """Another name for each word, or part of one, that is a path here and would differ elsewhere."""
        # In `kubectl exec db -- ls /app`, it is by chance that the project has the same place.
        local = filter(os.path.exists, takewhile(lambda word: word != "--", words))
        named = {path: name for path in local if (name := self._named_folder(path)) != path}
        found = (start for word in words if word not in named for start in self._random.findall(word))
        temporary = dict.fromkeys(filter(os.path.exists, found))
        return named | {path: f"{{temporary-{number}}}" for number, path in enumerate(temporary, 1)}

    def variables(self, environment: Mapping[str, str], folder: str) -> dict[str, str]:
        """What the agent has set for the program, as in `cd app; AWS_REGION=eu-west-1 aws …`."""
        given = os.environ | own_trial().environment
        changed = {
            name: value
            for name, value in environment.items()
            if given.get(name) != value and self._may_steer(name)
        }
        if folder not in self._starts and not self._random.fullmatch(folder):
            changed[FOLDER] = folder
        return {name: self._portable(value) for name, value in changed.items()}

    def _may_steer(self, name: str) -> bool:
        is_credential = may_name_a_secret(name) or name.endswith(("PWD", "PASS"))
        return not is_credential and bool(name.startswith(self._prefix) or _CHOOSES_A_SYSTEM.search(name))

    def _portable(self, value: str) -> str:
        parts = (self._random.sub("{temporary}", self._named_folder(part)) for part in value.split(":"))
        return os.fsencode(":".join(parts)).decode(errors="backslashreplace")

    def _named_folder(self, path: str) -> str:
        random = self._random.match(path)  # TMPDIR may lie in the project, and the project in TMPDIR
        for folder, name in self._named.items():
            if f"{path}/".startswith(f"{folder}/") and not (random and random.end() > len(folder)):
                return name + path.removeprefix(folder)
        return path


def _spellings(folder: str | Path) -> set[str]:
    return {os.path.abspath(folder), os.path.realpath(folder)} - {"/"}
