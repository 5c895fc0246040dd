"""From the settings to a repository."""

import os
import re
from pathlib import Path

from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.shell import output_of
from pytest_replayer.base.tokens import read_token
from pytest_replayer.github.client import Client
from pytest_replayer.github.git import hosted_name, origin_of
from pytest_replayer.github.repository import Repository
from pytest_replayer.settings import Settings

DEFAULT_API_URL = "https://api.github.com"
NO_TOKEN = (
    "Skipped: there is no GitHub token. Set GITHUB_TOKEN, or `token_file` or `token_command` in "
    "[tool.replayer.github]. `replayer postmortem` works without one."
)


def open_repository(settings: Settings, *, dry_run: bool = False) -> Repository | None:
    """None without a token. Nothing is sent yet."""
    if not (token := _token(settings)):
        return None
    api = Client(os.environ.get("GITHUB_API_URL") or DEFAULT_API_URL, token)
    return Repository(api, _name(settings), settings.github, dry_run=dry_run)


def _token(settings: Settings) -> str:
    """The file if it is there, so that one settings file serves a laptop and CI; a variable; the command."""
    github, root = settings.github, settings.root
    if github.token_file and (root / Path(github.token_file).expanduser()).exists():
        return read_token(file=github.token_file, root=root)
    for variable in ("GITHUB_TOKEN", "GH_TOKEN"):
        if os.environ.get(variable, "").strip():
            return read_token(env=variable)
    # Run anew each time: an app's token lasts an hour, and the Evolver lasts longer.
    return github.token_command and output_of("token_command", github.token_command, root)


def _name(settings: Settings) -> str:
    name = settings.github.repository.strip() or os.environ.get("GITHUB_REPOSITORY", "")
    name = hosted_name(name or origin_of(settings.root)) or name
    if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", name, re.ASCII):
        problem = f"`{name}` is not the name of a repository" if name else "no GitHub repository is named"
        raise SettingsError(f'{problem}. Set `repository = "owner/name"` in [tool.replayer.github].')
    return name
