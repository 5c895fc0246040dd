"""The agent's five tools, which read the telemetry over HTTP."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote, urlsplit

Row = dict[str, Any]

SOURCES = ("metrics", "topsql", "slow_queries", "logs", "activity_hub")


def query(telemetry: str, source: str, cluster: str, hours: int) -> dict[str, Any]:
    """Ask the API at the address `telemetry` for one source's `rows`. It may give an `error` instead."""
    address = urlsplit(telemetry)
    with closing(HTTPConnection(address.netloc, timeout=30)) as connection:
        connection.request("GET", f"{address.path}/{quote(cluster)}/{source}?hours={hours}")
        result: dict[str, Any] = json.load(connection.getresponse())
    return result
