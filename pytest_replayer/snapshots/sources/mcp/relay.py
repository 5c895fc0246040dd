"""A stdio server that passes each message to a trial's address, for an agent that can only start programs."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.http import Endpoint
from pytest_replayer.snapshots.sources.mcp.protocol import INTERNAL_ERROR, error, response

MAX_AT_ONCE = 32
_WAIT_SECONDS = 24 * 3600  # the source's own `timeout` ends a call


def relay(endpoint: Endpoint, stdin: BinaryIO, stdout: BinaryIO) -> None:
    """Until `stdin` ends. The address keeps no session, so each line stands alone."""
    lock = threading.Lock()

    def pass_on(line: bytes) -> None:
        if reply := _reply(endpoint, line):
            with lock:
                stdout.write(reply + b"\n")
                stdout.flush()

    with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
        for line in filter(bytes.strip, stdin):
            pool.submit(pass_on, line)


def _reply(endpoint: Endpoint, line: bytes) -> bytes:
    headers = {"content-type": "application/json"}
    try:
        answered = endpoint.forward("POST", "", line, headers, timeout=_WAIT_SECONDS)
        if answered.is_success:
            return answered.content
        problem = endpoint.describe(answered)
    except ServiceError as fault:
        problem = str(fault)
    request_id = None
    with suppress(ValueError, RecursionError, AttributeError):
        if (request_id := json.loads(line).get("id")) is None:
            return b""  # a notification gets no reply
    return to_json(response(request_id, error(INTERNAL_ERROR, problem)))
