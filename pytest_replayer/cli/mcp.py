"""`replayer mcp`."""

import os
import sys
from typing import Annotated

import typer

from pytest_replayer.base.http import Endpoint
from pytest_replayer.settings import LISTEN_TOKEN_VARIABLE
from pytest_replayer.snapshots.sources.mcp.relay import relay

app = typer.Typer()


@app.command()
def mcp(
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="The trial's, of an `mcp` source.")],
) -> None:
    """Offer an MCP source over stdio, to an agent that cannot use an address."""
    token = os.environ.get(LISTEN_TOKEN_VARIABLE, "").strip()
    endpoint = Endpoint("the source", address, {"authorization": f"Bearer {token}"} if token else {})
    relay(endpoint, sys.stdin.buffer, sys.stdout.buffer)
