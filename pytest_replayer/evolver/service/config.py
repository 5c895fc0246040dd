"""What the service takes from its environment, where a deployment keeps it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.settings import Settings


@dataclass(frozen=True, kw_only=True)
class ServiceConfig:
    secret: str = field(repr=False)
    hour: int
    job_seconds: int
    state: Path
    dry_run: bool


def read_config(settings: Settings, *, dry_run: bool) -> ServiceConfig:
    # A secret made with `echo … | base64` ends in a line break, which GitHub's form cannot hold.
    if not (secret := os.environ.get("EVOLVER_WEBHOOK_SECRET", "").strip()):
        raise SettingsError(
            "EVOLVER_WEBHOOK_SECRET is not set, and without it anybody could start a job. "
            "Set it to the secret of the repository's webhook."
        )
    masking.remember(secret)
    state = Path(os.environ.get("EVOLVER_STATE_DIR") or settings.cache_dir / "evolver").absolute()
    return ServiceConfig(
        secret=secret,
        hour=_number("EVOLVER_CRON_HOUR_UTC", 2, range(24)),
        job_seconds=_number("EVOLVER_JOB_SECONDS", 3600, range(1, 86_401)),
        state=state / "dry-run" if dry_run else state,  # a rehearsal must not use up real jobs
        dry_run=dry_run,
    )


def _number(name: str, default: int, allowed: range) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not value.isdecimal() or len(value) > 9 or int(value) not in allowed:
        raise SettingsError(f"{name} is `{value}`. Set it to a number from {allowed[0]} to {allowed[-1]}.")
    return int(value)
