"""The `prometheus` process that answers one case's queries from its kept series."""

import socket
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.masking import excerpt
from pytest_replayer.base.programs import run_process
from pytest_replayer.snapshots.sources.listener import HttpReply, HttpRequest
from pytest_replayer.snapshots.sources.prometheus import remote_write
from pytest_replayer.snapshots.sources.prometheus.kept import Engine, Series, by_series, joined
from pytest_replayer.snapshots.sources.prometheus.promql import with_longer_subqueries
from pytest_replayer.snapshots.sources.prometheus.questions import Question
from pytest_replayer.snapshots.sources.prometheus.reader import Reader

PROGRAM = "prometheus"
START_SECONDS = 60

_SERVICE = "the snapshot's `prometheus`"
_READY = "Server is ready"
_LOOK_SECONDS = 0.01
_PORT_ATTEMPTS = 3
_OPTIONS = (
    "--config.file=config.yml",
    "--storage.tsdb.path=data",
    "--web.enable-remote-write-receiver",
    # With one block for all time, series can be written one after another, and none is ever too old.
    "--storage.tsdb.min-block-duration=100y",
    "--storage.tsdb.max-block-duration=100y",
    "--storage.tsdb.retention.time=100y",
)


class _NoLongerNeededError(Exception):
    pass


class Server:
    def __init__(self, address: str, recorded: Engine) -> None:
        self.endpoint = Endpoint(_SERVICE, address)
        includes_start = Reader(self.endpoint, {}, START_SECONDS).includes_start()
        self._lacking = int(recorded.includes_start) - int(includes_start)  # milliseconds, of each range
        # Only then is a query that ours finds malformed one that the real system would have refused too.
        self.has_same_grammar = recorded.is_prometheus and not self._lacking

    def ask(self, question: Question, method: str, timeout: float) -> HttpReply:
        """Only a question's path and parameters ever reach the process."""
        if self._lacking:  # the steps of a subquery are round times, and so often fall on its very start
            parameters = [
                (name, with_longer_subqueries(value, self._lacking) if name == "query" else value)
                for name, value in question.parameters
            ]
            question = Question(question.path, parameters)
        sent = question.sent_as(HttpRequest(method, "", {}, b"", ""), method)
        response = self.endpoint.forward(method, sent.target, sent.body, sent.headers, timeout=timeout)
        if response.is_server_error:  # our own fault, which the agent must not be left to work around
            raise self.endpoint.refusal(response)
        return HttpReply(response.status_code, response.content, [("content-type", "application/json")])


@contextmanager
def serving(series: Iterable[Series], engine: Engine) -> Iterator[Server]:
    """Raises ServiceError if the program fails, and ValueError if the series are damaged."""
    command = [PROGRAM, *_OPTIONS, f"--query.lookback-delta={engine.lookback}ms"]
    with TemporaryFolder("prometheus-") as folder:
        (folder / "config.yml").write_text(f"global: {{evaluation_interval: {engine.subquery_step}ms}}\n")
        with _listening(command, folder) as address:
            server = Server(address, engine)
            _load(server.endpoint, series)
            yield server


def _load(server: Endpoint, series: Iterable[Series]) -> None:
    pieces = dict(sorted(by_series(series).items()))  # as a block has them, which decides ties of `topk`
    for body in remote_write.write_requests((name, joined(each)) for name, each in pieces.items()):
        response = server.forward("POST", "/api/v1/write", body, remote_write.HEADERS, timeout=START_SECONDS)
        if not response.is_success:
            raise server.refusal(response)
    # Some versions skip in silence a series whose name they do not allow.
    status = server.attempt("GET", "/api/v1/status/tsdb", timeout=START_SECONDS).json()
    if (count := status["data"]["headStats"]["numSeries"]) != len(pieces):
        raise ServiceError(
            f"{_SERVICE} took {count:,} of {len(pieces):,} series. Install the version that was recorded."
        )


@contextmanager
def _listening(command: list[str], folder: Path) -> Iterator[str]:
    """Gives the address, once the program is ready. Another may take a free port before it does."""
    for _ in range(_PORT_ATTEMPTS):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        with _running([*command, f"--web.listen-address={address}"], folder) as said:
            if _READY in said:
                yield f"http://{address}"
                return
        if "address already in use" not in said:
            break
    problem = f"{_SERVICE} did not start. It must be 2.33 or later."
    raise ServiceError(f"{problem} It said: {excerpt(said[-300:]) or 'nothing'}")


@contextmanager
def _running(command: list[str], folder: Path) -> Iterator[str]:
    """Gives what the program has printed, once it is ready or has given up."""
    log, is_done = folder / "log", threading.Event()

    def watch() -> None:
        if is_done.is_set():
            raise _NoLongerNeededError

    def run() -> None:
        with log.open("ab") as out, suppress(_NoLongerNeededError):
            try:
                run_process(
                    _SERVICE,
                    command,
                    watch=watch,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=out,
                )
            except ServiceError as error:
                out.write(str(error).encode())

    log.write_bytes(b"")
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        deadline = time.monotonic() + START_SECONDS
        while thread.is_alive() and time.monotonic() < deadline and _READY.encode() not in log.read_bytes():
            time.sleep(_LOOK_SECONDS)
        yield log.read_text("utf-8", "replace")
    finally:
        is_done.set()
        thread.join()
