"""What pytest loads. Until a suite is met it imports nothing heavy, and touches no file or socket."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_replayer.plugin import hookspec, options, reimport

if TYPE_CHECKING:
    from pytest_replayer.cases.model import Case


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspec)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    reimport.repair()
    config.add_cleanup(reimport.remember)
    options.apply_to_inner_run(config)
    if config.getoption("htmlpath", None) and _expects_cases(config):
        config.option.self_contained_html = True
    if config.getoption("replayer_concurrency"):
        options.refuse_clashes_with_concurrency(config)


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if path.name != "cases":
        return None
    from pytest_replayer.cases.layout import is_suite

    if not is_suite(path):
        return None
    from pytest_replayer.plugin.collect import SuiteFolder
    from pytest_replayer.plugin.selection import CaseSelection

    if not parent.config.pluginmanager.has_plugin("replayer-selection"):
        parent.config.pluginmanager.register(CaseSelection(parent.config), "replayer-selection")
    return SuiteFolder.from_parent(parent, path=path)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    from pytest_replayer.plugin.channels import WorkerChannels

    WorkerChannels.of(node.config).connect(node)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> Any:
    if config.getoption("dist") != "load" or not options.longest_first(config) or not _expects_cases(config):
        return None
    from pytest_replayer.plugin.scheduling import CaseScheduling

    return CaseScheduling(config, log)


def _expects_cases(config: pytest.Config) -> bool:
    """A guess from the arguments, for what must be set before collection. A miss changes no result."""
    paths = [config.invocation_params.dir / argument.partition("::")[0] for argument in config.args]
    return any("cases" in path.parts[-3:] or (path / "cases").is_dir() for path in paths)


@pytest.fixture
def replayer_case(request: pytest.FixtureRequest) -> Case | None:
    """The case about to be replayed; None in other tests. Override it to prepare data or to skip."""
    return getattr(request.node, "case", None)


@pytest.fixture(scope="session")
def replayer_agent(_replayer_agent_from_settings: None) -> object:
    """Override this to test a Python function or object instead of an agent from the settings."""
    return None


@pytest.fixture(scope="session")
def _replayer_agent_from_settings() -> None:
    """Its presence among a case's fixtures tells, at collection, that nobody overrode `replayer_agent`."""
