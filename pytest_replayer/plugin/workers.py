"""xdist's controller collects nothing, so it learns of a suite from its workers. Light until then."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import pytest

if TYPE_CHECKING:
    from pytest_replayer.plugin.controller import Controller
    from pytest_replayer.plugin.link import LedgerServer
    from pytest_replayer.plugin.manifest import Manifest
    from pytest_replayer.run.ledger import Ledger

NAME = "replayer-workers"


class Workers:
    def __init__(self) -> None:
        self.controller: Controller | None = None
        self._manifest: Manifest | None = None
        self._nodes = 0

    @staticmethod
    def of(config: pytest.Config) -> Workers:
        if not config.pluginmanager.has_plugin(NAME):
            config.pluginmanager.register(Workers(), NAME)
        return cast(Workers, config.pluginmanager.get_plugin(NAME))

    def connect(self, node: Any) -> None:
        """Hand a worker a channel of our own, beside xdist's."""
        self._nodes += 1
        channel = node.workerinput["replayer"] = node.gateway.newchannel()
        server: LedgerServer | None = None

        def receive(message: Any) -> None:
            nonlocal server
            if server is None and message is not None:
                from pytest_replayer.plugin.link import LedgerServer

                server = LedgerServer(channel, self._ledger, self._collected)
            if server is not None:
                server.receive(message)

        channel.setcallback(receive, endmarker=None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_xdist_node_collection_finished(self) -> None:
        if self._manifest is not None and self.controller is None:
            from pytest_replayer.plugin.controller import Controller

            self.controller = Controller(self._session, self._manifest, slots=self._nodes)

    def _collected(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def _ledger(self) -> Ledger:
        assert self.controller is not None
        return self.controller.ledger
