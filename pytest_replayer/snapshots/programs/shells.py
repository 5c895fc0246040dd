"""Keeping the stand-ins first on PATH in a login shell, whose profile sets PATH anew."""

import os
import shlex
from pathlib import Path

from pytest_replayer.snapshots.programs.stand_in import INSIDE_VARIABLE

SHELL_VARIABLES = ("BASH_ENV", "ZDOTDIR")
_MEND = """\
case $PATH in {first}*) ;; *) [ -n "${{{inside}-}}" ] || export PATH={first}"$PATH" ;; esac
"""
# For each of its start-up files, zsh looks in ZDOTDIR anew, and the user's own file may change that.
_ZSH = """\
_replayer_folder=$ZDOTDIR
ZDOTDIR=${{_replayer_users-{users}}}
[ -r "${{ZDOTDIR:=$HOME}}/{name}" ] && . "$ZDOTDIR/{name}"
_replayer_users=$ZDOTDIR
ZDOTDIR=$_replayer_folder
"""


def shell_environment(program_folders: list[str]) -> dict[str, str]:
    """Variables with which bash and zsh read the user's start-up files, and then one of ours."""
    folder = Path(program_folders[0]).parent
    first = shlex.quote(os.pathsep.join(program_folders) + os.pathsep)
    mend = _MEND.format(inside=INSIDE_VARIABLE, first=first)
    users = shlex.quote(os.environ.get("BASH_ENV", ""))
    (folder / "bash_env").write_bytes(os.fsencode(f"if [ -r {users} ]; then . {users}; fi\n{mend}"))
    for name in (".zshenv", ".zprofile", ".zshrc", ".zlogin"):
        start = _ZSH.format(name=name, users=shlex.quote(os.environ.get("ZDOTDIR", "")))
        (folder / name).write_bytes(os.fsencode(start + mend))
    return {"BASH_ENV": str(folder / "bash_env"), "ZDOTDIR": str(folder)}
