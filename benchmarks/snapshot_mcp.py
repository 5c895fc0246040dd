"""What a replayed MCP request adds to an agent's time, and what a replay loads. Exits 1 at a missed goal.

From the repository's root: python -m benchmarks.snapshot_mcp
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from pytest_replayer.cases.suite import Suite
from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.records import Exchange, Recording
from pytest_replayer.snapshots.store import Snapshot
from tests.support.suites import write_case

CALLS = 500
MAX_MILLISECONDS = 5.0  # for 95 of 100 requests
TOOLS = [
    {"name": f"tool_{n}", "description": "word " * 60, "inputSchema": {"type": "object"}} for n in range(50)
]


def main() -> int:
    print(f"{CALLS} requests of each kind; the goal for a round trip is {MAX_MILLISECONDS:g} ms")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "pyproject.toml").write_text('[tool.replayer.sources.ops]\nkind = "mcp"\ncommand = "gone"\n')
        write_snapshot(write_case(root, "disk", "- [ ] Names the cause\n").parent)
        settings = load_settings(root / "cases")
        case, started = Suite(settings).load("disk"), time.perf_counter()
        with CaseSources(settings, "replay", case) as sources, sources.trial() as trial:
            print(f"ready in {time.perf_counter() - started:.2f} s, with {CALLS} calls in the snapshot")
            address = trial.addresses["ops"]
            are_met = [
                measure("a call of 20 kB", address, "tools/call", map(call, range(CALLS)), b"line 99 of"),
                measure(
                    "a call not recorded", address, "tools/call", map(call, range(-CALLS, 0)), b"isError"
                ),
                measure("a list of 50 tools", address, "tools/list", [{}] * CALLS, b"tool_49"),
            ]
    has_sdk = "mcp" in sys.modules
    print(f"the SDK was {'imported' if has_sdk else 'not imported'}")
    return int(has_sdk or not all(are_met))


def call(number: int) -> dict:
    return {"name": "tool_0", "arguments": {"service": f"db-{number}", "limit": 100}}


def write_snapshot(folder: Path) -> None:
    exchanges = []
    for number in range(CALLS):
        rows = [
            {"at": n, "level": "warn", "message": f"line {n} of db-{number}: " + "slow " * 7}
            for n in range(100)
        ]
        result = {
            "content": [{"type": "text", "text": json.dumps(rows)}],
            "structuredContent": {"rows": rows},
        }
        request = {"tool": "tool_0", "arguments": call(number)["arguments"]}
        exchanges.append(Exchange("ops", request, [{"result": result}]))
    data = {"ops": {"tools": TOOLS}}
    Snapshot(folder).add(
        Recording(recorded="2026-04-19", kinds={"ops": "mcp"}, exchanges=exchanges, data=data)
    )


def measure(name: str, address: str, method: str, all_params, expected: bytes) -> bool:
    url, times, cpu_before = urlsplit(address), [], time.process_time()
    with closing(HTTPConnection(url.netloc)) as connection:
        for params in all_params:
            body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
            started = time.perf_counter()
            connection.request("POST", url.path, body, {"content-type": "application/json"})
            reply = connection.getresponse().read()
            times.append(1000 * (time.perf_counter() - started))
            if expected not in reply:
                raise SystemExit(f"{name}: wrong reply: {reply[:200]!r}")
    slow = statistics.quantiles(times, n=20)[-1]
    cpu = 1000 * (time.process_time() - cpu_before) / len(times)  # the client's too
    print(f"{name}: median {statistics.median(times):.2f} ms, 95% within {slow:.2f} ms; CPU {cpu:.2f} ms")
    return slow <= MAX_MILLISECONDS


if __name__ == "__main__":
    sys.exit(main())
