"""Starting and stopping the Evolver."""

import logging
import signal
import socket
from contextlib import ExitStack

import uvicorn
from filelock import FileLock, Timeout

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.evolver.service.config import ServiceConfig
from pytest_replayer.evolver.service.logs import event, start_logging
from pytest_replayer.evolver.service.web import build_app
from pytest_replayer.evolver.service.worker import Service
from pytest_replayer.github.connect import NO_TOKEN, open_repository
from pytest_replayer.settings import Settings

BACKLOG = 1024
RECEIVE_BYTES = 65_536


def serve(settings: Settings, host: str, port: int, *, dry_run: bool) -> None:
    """Until SIGTERM or Ctrl-C."""
    config = ServiceConfig(settings, dry_run=dry_run)
    has_token = open_repository(settings) is not None
    with ExitStack() as stack:
        try:
            config.state.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not (ignore := config.state / ".gitignore").exists():  # it may lie in a checkout
                ignore.write_text("*\n")
            stack.enter_context(FileLock(config.state / "server.lock", timeout=0))
        except Timeout:
            raise ReplayerError(f"another Evolver is using {place(config.state)}. Stop it first.") from None
        except OSError as error:
            problem = f"cannot keep the queue in {place(config.state)}: {error.strerror}"
            raise ReplayerError(
                f"{problem}. Set EVOLVER_STATE_DIR to a folder that can be written."
            ) from None
        listener = stack.enter_context(_listen(host, port))
        service = Service(settings, config)
        start_logging()
        if not has_token:
            event("no GitHub token", logging.WARNING, note=NO_TOKEN)
        options = uvicorn.Config(
            build_app(service),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            backlog=BACKLOG,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(options)
        # uvicorn raises the signal again once it has stopped; by default that would end us before the job.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        event("listening", host=host, port=listener.getsockname()[1], daily_hour_utc=config.hour)
        service.start()
        stack.callback(service.stop)
        server.run([listener])
    event("stopped")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise ReplayerError(f"cannot listen: {error.strerror}. Choose another --host or --port.") from None
    # Connections inherit it. It bounds one read, and so the memory that a burst of long bodies takes.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BYTES)
    # Else a reply's body waits 40 ms behind its head. asyncio sets this only on a socket of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
