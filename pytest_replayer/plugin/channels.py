"""xdist's controller collects nothing, so it learns of a suite from its workers. Light until then."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_replayer.plugin.controller import Controller
    from pytest_replayer.run.ledger import Ledger

_KEY = pytest.StashKey["WorkerChannels"]()


class WorkerChannels:
    def __init__(self) -> None:
        self.controller: Controller | None = None
        self._collected = b""  # a CollectedSuite as JSON, which is each worker's first message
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
        server = None

        def receive(message: Any) -> None:
            nonlocal server
            if server is not None:
                server.receive(message)
            elif message is not None:
                from pytest_replayer.plugin.remote_ledger import LedgerServer

                self._collected, server = message, LedgerServer(channel, self._ledger)

        channel.setcallback(receive, endmarker=None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_xdist_node_collection_finished(self) -> None:
        if self._collected and self.controller is None:
            from pytest_replayer.plugin.controller import Controller
            from pytest_replayer.plugin.starting import CollectedSuite

            suite = CollectedSuite.model_validate_json(self._collected)
            self.controller = Controller(self._session, suite, slots=self._nodes)

    def _ledger(self) -> Ledger:
        from pytest_replayer.base.errors import ReplayerError

        if self.controller is None:
            raise ReplayerError("the run has not started.")
        return self.controller.ledger
