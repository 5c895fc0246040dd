"""What the service takes from its environment, where a deployment keeps it."""

import os
from pathlib import Path

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.settings import Settings


class ServiceConfig:
    def __init__(self, settings: Settings, *, dry_run: bool) -> None:
        # A secret made with `echo … | base64` ends in a line break, which GitHub's form cannot hold.
        self.secret = os.environ.get("EVOLVER_WEBHOOK_SECRET", "").strip()
        if not self.secret:
            raise SettingsError(
                "EVOLVER_WEBHOOK_SECRET is not set, and without it anybody could start a job. "
                "Set it to the secret of the repository's webhook."
            )
        masking.remember(self.secret)
        self.hour = _number("EVOLVER_CRON_HOUR_UTC", 2, range(24))
        self.job_seconds = _number("EVOLVER_JOB_SECONDS", 3600, range(1, 86_401))
        self.dry_run = dry_run
        state = Path(os.environ.get("EVOLVER_STATE_DIR") or settings.cache_dir / "evolver").absolute()
        self.state = state / "dry-run" if dry_run else state  # a rehearsal must not use up real jobs


def _number(name: str, default: int, allowed: range) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not value.isdecimal() or len(value) > 9 or int(value) not in allowed:
        raise SettingsError(f"{name} is `{value}`. Set it to a number from {allowed[0]} to {allowed[-1]}.")
    return int(value)
