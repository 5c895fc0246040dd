"""xdist's controller collects nothing, so it learns of a suite from its workers. Light until then."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_replayer.plugin.collected import CollectedSuite
    from pytest_replayer.plugin.controller import Controller
    from pytest_replayer.plugin.remote_ledger import LedgerServer
    from pytest_replayer.run.ledger import Ledger

_KEY = pytest.StashKey["WorkerChannels"]()


class WorkerChannels:
    def __init__(self) -> None:
        self.controller: Controller | None = None
        self._suite: CollectedSuite | None = None
        self._nodes = 0

    @staticmethod
    def of(config: pytest.Config) -> WorkerChannels:
        if _KEY not in config.stash:
            config.stash[_KEY] = WorkerChannels()
            config.pluginmanager.register(config.stash[_KEY])
        return config.stash[_KEY]

    def connect(self, node: Any) -> None:
        """Hand a worker a channel of our own, beside xdist's."""
        self._nodes += 1
        channel = node.workerinput["replayer"] = node.gateway.newchannel()
        server: LedgerServer | None = None

        def receive(message: Any) -> None:
            nonlocal server
            if server is None and message is not None:
                from pytest_replayer.plugin.remote_ledger import LedgerServer

                server = LedgerServer(channel, self._ledger, self._take_suite)
            if server is not None:
                server.receive(message)

        channel.setcallback(receive, endmarker=None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_xdist_node_collection_finished(self) -> None:
        if self._suite is not None and self.controller is None:
            from pytest_replayer.plugin.controller import Controller

            self.controller = Controller(self._session, self._suite, slots=self._nodes)

    def _take_suite(self, collected: CollectedSuite) -> None:
        self._suite = collected

    def _ledger(self) -> Ledger:
        assert self.controller is not None
        return self.controller.ledger
