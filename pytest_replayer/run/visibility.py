"""Whether the repository around the suite is public, as far as we can know."""

import json
import os
from contextlib import suppress
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.settings import Settings


def is_private_by_event() -> bool | None:
    """By the event that started a job of GitHub Actions. None if there is none, or it does not say."""
    try:
        private = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["repository"]["private"]
    except (OSError, LookupError, TypeError, ValueError):
        return None
    return private if isinstance(private, bool) else None


def public_warning(settings: Settings) -> str:
    """For whoever has just written a snapshot. Nothing, unless the repository is known to be public."""
    from pytest_replayer.github.connect import open_repository
    from pytest_replayer.github.repository import PUBLISH_SETTING

    if settings.github.publish_conversations:
        return ""
    private = is_private_by_event()
    with suppress(ReplayerError):  # a snapshot needs no GitHub
        if private is None and (repository := open_repository(settings)):
            private = repository.info.private
    if private is not False:
        return ""
    return (
        "This repository is public, and a snapshot holds what your sources answered. "
        f"Do not commit it unless that may be published, which {PUBLISH_SETTING} declares."
    )
