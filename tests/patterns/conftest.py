import pytest

from tests.patterns.world import World, match
from tests.support.stand_ins import ScriptedModel


@pytest.fixture
def world(pytester):
    return World(pytester.path)


@pytest.fixture
def model(serve, monkeypatch):
    """The configured model. Set its `script`; at first it finds each pack to be one problem."""
    scripted = ScriptedModel(match)
    monkeypatch.setenv("OPENAI_BASE_URL", serve(scripted).url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-123456")
    monkeypatch.setenv("REPLAYER_JUDGE", "openai:m")
    return scripted


@pytest.fixture
def patterns(replayer):
    return lambda *arguments: replayer("patterns", *arguments)


@pytest.fixture
def approve(patterns):
    return lambda *arguments: patterns("approve", "--by", "on-call", "--reason", "read them", *arguments)
