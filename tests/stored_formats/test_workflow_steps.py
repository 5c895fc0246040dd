"""The Python steps of the workflow that release 0.1.0 wrote into users' repositories. Never edit them."""

import json
from pathlib import Path

import pytest

READ_THE_SETTINGS = r"""
import os
from pytest_replayer.settings import load_settings

settings = load_settings()
show = os.environ["PRIVATE"] == "true" or settings.github.publish_conversations
if not show:
    print("::notice::The log, the report and the cache are held back, as this repository is public. "
          "`publish_conversations = true` in [tool.replayer.github] allows them.")
with open(os.environ["GITHUB_OUTPUT"], "a") as output:
    print(f"show={str(show).lower()}", f"cases={settings.cases_dir}", sep="\n", file=output)
    print(f"results={settings.results_dir}", f"cache={settings.cache_dir}", sep="\n", file=output)
"""
REQUIRE_THIS_COMMIT = r"""
from pytest_replayer.results.store import Results
from pytest_replayer.settings import load_settings

if not Results(load_settings().results_dir).find().info().agent.verified:
    raise SystemExit("::error::Nothing shows that the agent runs this commit. Start it with "
                     "`pytest_replayer_start_agent`, or give its profile a `revision_command`.")
"""


pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize("private", ["true", "false"])
def test_the_settings_are_read(pytester, monkeypatch, private):
    monkeypatch.setenv("PRIVATE", private)
    monkeypatch.setenv("GITHUB_OUTPUT", "output")
    assert pytester.runpython_c(READ_THE_SETTINGS).ret == 0
    assert Path("output").read_text().splitlines() == [
        f"show={private}",
        f"cases={pytester.path / 'cases'}",
        f"results={pytester.path / 'results'}",
        f"cache={pytester.path / '.replayer_cache'}",
    ]


@pytest.mark.parametrize("verified", [True, False])
def test_the_agents_revision_is_required(pytester, verified):
    for path in pytester.path.glob("results/*/run.json"):
        run = json.loads(path.read_bytes())
        run["agent"]["verified"] = verified
        path.write_text(json.dumps(run))
    ran = pytester.runpython_c(REQUIRE_THIS_COMMIT)
    assert (ran.ret == 0, "::error::Nothing shows" not in ran.stderr.str()) == (verified, verified)
