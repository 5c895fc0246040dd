"""Running a one-liner from the settings for what it prints."""

import subprocess
from pathlib import Path

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.text import printable, shorten

TIMEOUT_SECONDS = 60.0


def output_of(setting: str, command: str, root: Path | None) -> str:
    """What the command prints. No error repeats the command or its output, since either may hold a secret."""
    try:
        done = subprocess.run(
            command,
            shell=True,
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8-sig",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SettingsError(
            f"`{setting}` did not end within {TIMEOUT_SECONDS:g} s. Does it wait for a login?"
        ) from None
    except OSError as error:
        raise SettingsError(f"cannot run `{setting}`: {error.strerror}.") from None
    if done.returncode:
        said = shorten(printable(masking.mask(done.stderr)), 400) or "it gave no reason"
        raise SettingsError(f"`{setting}` failed with exit status {done.returncode}: {said}")
    return done.stdout.strip()
