import pytest

from pytest_replayer.agents.connect import connect
from pytest_replayer.settings import load_settings


@pytest.fixture
def settings_from(tmp_path):
    """`settings_from(toml, agent=...)` loads what a pyproject.toml with this text says."""

    def load(toml="", **options):
        (tmp_path / "pyproject.toml").write_text(f"[tool.replayer]\n{toml}", encoding="utf-8")
        return load_settings(tmp_path / "cases", **options)

    return load


@pytest.fixture
def agent_at(settings_from):
    """`agent_at(url, toml)` connects through a profile with these further lines."""

    def connected(url, toml=""):
        profile = f'[tool.replayer.profiles.dev]\nurl = "{url}"\n{toml}'
        return connect(settings_from(profile, agent="dev")).adapter

    return connected
