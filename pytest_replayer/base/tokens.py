"""A token from a variable, a file or a command."""

import os
import threading
from functools import cache
from pathlib import Path

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError, place
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.programs import shell_output

_ONE_COMMAND_AT_A_TIME = threading.Lock()
_shell_output_once = cache(shell_output)


def read_token(*, env: str = "", file: str = "", command: str = "", root: Path | None = None) -> str:
    """The variable if it is set, else the file, else the command's output; "" when no source is named.

    The token is masked from here on. A command runs once in a process.
    """
    if token := os.environ.get(env, "").strip():
        source = f"the variable {env}"
    elif file:
        path = (root or Path.cwd()) / Path(file).expanduser()
        token, source = read_text(path, MB).strip(), f"the token file {place(path)}"
    elif command:
        with _ONE_COMMAND_AT_A_TIME:
            token = _shell_output_once("token_command", command, root)
        source = "the output of `token_command`"
    elif env:
        raise SettingsError(f"the variable {env} is not set. Export the token in it.")
    else:
        return ""
    if not token:
        raise SettingsError(f"{source} is empty. It must hold the token.")
    if "\n" in token:
        raise SettingsError(f"{source} has several lines. It must hold the token alone.")
    masking.remember(token.rpartition(" ")[2])  # without a scheme, such as `Basic`
    return token
