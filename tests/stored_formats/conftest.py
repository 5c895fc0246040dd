import shutil
from pathlib import Path

import pytest

from tests.stored_formats.sample import SAMPLE
from tests.support.github_fixtures import github, pauses  # noqa: F401

collect_ignore_glob = ["format_*"]  # samples, whose cases are not tests of this project


@pytest.fixture
def project(pytester):
    """A copy of the sample, as the working folder."""
    shutil.copytree(SAMPLE, pytester.path, dirs_exist_ok=True)
    Path("replayer_cache").rename(".replayer_cache")
    return pytester.path
