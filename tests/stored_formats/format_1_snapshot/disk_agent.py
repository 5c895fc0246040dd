"""An agent that repeats what each kind of source told it."""

import os
import subprocess

import httpx

from pytest_replayer import recorded, sources


@recorded
def quota(volume: str) -> dict[str, str]:
    return {volume: os.environ["REAL_QUOTA"]}


def answer(messages):
    at = sources()
    with httpx.Client(trust_env=False) as client:
        found = [
            client.get(f"{at['logs']}/search", params={"pod": "db-0", "level": "error"}).text,
            client.post(f"{at['logs']}/events", json={"pod": "db-0"}).text,
            call_tool(client, at["ops"]),
            subprocess.run([at["podctl"], "get", "pods"], input="", capture_output=True, text=True).stdout,
            str(quota("data")),
        ]
        if "metrics" in messages[0]["content"]:
            query = {"query": os.environ.get("QUERY", 'disk_used_percent{pod="db-0"}')}
            found.append(client.get(f"{at['metrics']}/api/v1/query", params=query).text)
    return "\n".join(found)


def call_tool(client, url):
    headers = {"accept": "application/json, text/event-stream"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    call = {"name": "volumes", "arguments": {"pod": "db-0"}}
    for id, (method, params) in enumerate([("initialize", hello), ("tools/call", call)]):
        reply = client.post(
            url, json={"jsonrpc": "2.0", "id": id, "method": method, "params": params}, headers=headers
        )
    return reply.text
