import pytest

from tests.support.sources import SourcedSuite


@pytest.fixture
def sourced(pytester, serve, monkeypatch):
    return SourcedSuite(pytester.path, serve, monkeypatch)
