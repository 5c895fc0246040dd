"""What a command agent is given: its folder, its command line and its environment."""

import os
import shlex
import shutil
from pathlib import Path

from pytest_replayer.agents.profiles import TOKEN_VARIABLE
from pytest_replayer.base import masking
from pytest_replayer.base.errors import ServiceError, SettingsError, place
from pytest_replayer.base.tokens import read_token
from pytest_replayer.settings import Profile, Settings

_WITHHELD = (
    *(name for name in masking.SECRET_VARIABLES if name != TOKEN_VARIABLE),
    *("CLAUDE_CODE_OAUTH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
    # These say which case is running, and where the suite is.
    *("PYTEST_CURRENT_TEST", "PWD", "OLDPWD", "GITHUB_WORKSPACE"),
)
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>", "2>&1", "2>/dev/null"}


def answer_paths(settings: Settings) -> list[Path]:
    """Everything of the suite's that holds answers, with links resolved."""
    registries = (settings.cases_dir.parent / name for name in ("cases.yaml", "cases.yml"))
    folders = (settings.cases_dir, settings.issues_dir, settings.results_dir, settings.cache_dir)
    return [path.resolve() for path in (*folders, *registries)]


class AgentFiles:
    """The files that a command agent is given. Checked once, so that a wrong profile stops the run early."""

    def __init__(self, profile: Profile, settings: Settings) -> None:
        self._root, self._answers = settings.root.absolute(), answer_paths(settings)
        self._copies = [self._source(name) for name in profile.copies]

    def fill(self, folder: Path) -> None:
        try:
            for source in self._copies:
                inside = source.is_relative_to(self._root)
                target = folder / (source.relative_to(self._root) if inside else source.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    shutil.copytree(source, target, ignore=self._left_out, dirs_exist_ok=True)
                else:
                    shutil.copy2(source, target)
        except OSError as error:
            raise ServiceError(f"cannot copy the agent's files: {error.strerror or error}.") from None

    def command(self, line: str) -> list[str]:
        """The words of a command line, with the project's paths made to work from another folder."""
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise SettingsError(f"cannot read the agent's command line: {error}.") from None
        if not words:
            raise SettingsError(
                "the agent has no command. Set `command` in its profile, or write command:LINE."
            )
        if operators := _SHELL_WORDS.intersection(words):
            raise SettingsError(
                f"the agent's command has `{min(operators)}`, but no shell runs it. Put the line in a script."
            )
        program = self._located(words[0]) if "/" in words[0] else words[0]
        if not (found := shutil.which(str(self._root / program) if "/" in program else program)):
            raise SettingsError(
                f"the agent's program `{masking.mask(words[0])}` is not on PATH, or not executable. "
                f"A path such as ./agent starts at {self._root}."
            )
        return [program if "/" in program else str(Path(found).absolute()), *map(self._argument, words[1:])]

    def _argument(self, word: str) -> str:
        option, sign, value = word.partition("=") if word.startswith("-") else ("", "", word)
        return option + sign + self._located(value)

    def _located(self, word: str) -> str:
        if word.startswith("~/"):
            word = str(Path(word).expanduser())
        path = self._root / word
        # A bare word such as `run` is a path only if it names a file. Unlike pathlib, os.path takes any text.
        if not (os.path.isfile(path) or ("/" in word and os.path.exists(path))):  # noqa: PTH110, PTH113
            return word
        self._refuse_answers(path, "the agent's command line")
        whole = Path(os.path.normpath(path))
        copied = any(whole.is_relative_to(c) and c.is_relative_to(self._root) for c in self._copies)
        return word if copied or whole == self._root else str(path)

    def _source(self, name: str) -> Path:
        path = Path(os.path.normpath(self._root / Path(name).expanduser()))
        if not path.exists():
            raise SettingsError(f"the profile's `copy` names {place(path)}, which does not exist.")
        self._refuse_answers(path, "the profile's `copy`")
        return path

    def _refuse_answers(self, path: Path, setting: str) -> None:
        if self._holds_answers(path):
            raise SettingsError(f"{setting} names {place(path)}, which holds the suite's answers. Remove it.")

    def _holds_answers(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self._answers))

    def _left_out(self, folder: str, names: list[str]) -> list[str]:
        """The answers; git's history, which has them too; and links that lead nowhere or in a circle."""
        here = Path(folder)
        return [
            name
            for name in names
            if name == ".git"
            or not (path := here / name).exists()
            or self._holds_answers(path)
            or (path.is_symlink() and any(p.resolve().is_relative_to(path.resolve()) for p in path.parents))
        ]


def environment(profile: Profile, settings: Settings) -> dict[str, str]:
    others = {other.token_env for other in settings.profiles.values()} - {profile.token_env}
    withheld = {*_WITHHELD, *others} - {*profile.pass_env}
    given = {name: value for name, value in os.environ.items() if name not in withheld}
    for name in filter(masking.is_secret_name, profile.pass_env):
        masking.remember(given.get(name, ""))
    if token := read_token(
        env=profile.token_env, file=profile.token_file, command=profile.token_command, root=settings.root
    ):
        given[TOKEN_VARIABLE] = token
    return given
