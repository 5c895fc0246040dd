"""From the settings to a repository."""

import os
import re
from pathlib import Path

from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.programs import shell_output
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
    """The configured repository, or None without a token. Nothing is sent yet."""
    if not (token := _find_token(settings)):
        return None
    api = Client(os.environ.get("GITHUB_API_URL") or DEFAULT_API_URL, token)
    return Repository(api, _repository_name(settings), settings.github, dry_run=dry_run)


def require_repository(settings: Settings, *, dry_run: bool) -> Repository:
    """The configured repository, for work that cannot be skipped for want of a token."""
    if (repository := open_repository(settings, dry_run=dry_run)) is None:
        raise SettingsError(NO_TOKEN)
    return repository


def _find_token(settings: Settings) -> str:
    """The token from the file, a variable or the command. The file may be missing, as it is in CI."""
    github, root = settings.github, settings.root
    if github.token_file and (root / Path(github.token_file).expanduser()).exists():
        return read_token(file=github.token_file, root=root)
    for variable in ("GITHUB_TOKEN", "GH_TOKEN"):
        if os.environ.get(variable, "").strip():
            return read_token(env=variable)
    if not github.token_command:
        return ""
    # Run anew each time: an app's token lasts an hour, and the Evolver lasts longer.
    return shell_output("token_command", github.token_command, root)


def _repository_name(settings: Settings) -> str:
    name = settings.github.repository.strip() or os.environ.get("GITHUB_REPOSITORY", "")
    name = hosted_name(name or origin_of(settings.root)) or name
    if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", name, re.ASCII):
        problem = f"`{name}` is not the name of a repository" if name else "no GitHub repository is named"
        raise SettingsError(f'{problem}. Set `repository = "owner/name"` in [tool.replayer.github].')
    return name
