"""A run's summary as the one comment on a pull request."""

import os
import re

from pytest_replayer.base.errors import ReplayerError, SettingsError, suppress_status
from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.markdown import SafeMarkdown, template_environment
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import PUBLISH_SETTING, ROOM_CHARS, Repository
from pytest_replayer.reports.markdown import render_summary
from pytest_replayer.results.records import Summary


def summary_text(summary: Summary, report_url: str, *, quotes: bool) -> str:
    link = report_url or _workflow_run_url()
    if link and not re.fullmatch(r"https?://[^\s<>]{1,2000}", link):
        raise SettingsError(f"`{link}` is not an address. Give --report-url as https://host/path.")
    template = template_environment().from_string(packaged_text("run/templates/summary.md"))
    return template.render(
        summary=SafeMarkdown(render_summary(summary, ROOM_CHARS, quotes=quotes)),
        link=SafeMarkdown(link),
        publish_setting=SafeMarkdown(PUBLISH_SETTING),
        quotes=quotes,
    ).strip()


def keep_summary(repository: Repository, number: int, text: str) -> str:
    """Create or update the comment, and give its address."""
    with suppress_status(403, 404):  # a token for pull requests alone need not see issues
        if repository.issue(number).pull_request is None:
            raise ReplayerError(
                f"#{number} of {repository.name} is an issue. Give --pr a pull request's number."
            )
    return repository.keep_comment(number, Marker("summary"), text).html_url


def _workflow_run_url() -> str:
    """Inside GitHub Actions, the page that lists the run's artifacts."""
    server, name, run = (os.environ.get(f"GITHUB_{part}") for part in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
    return f"{server}/{name}/actions/runs/{run}" if server and name and run else ""
