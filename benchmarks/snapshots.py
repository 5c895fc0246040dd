"""What a snapshot of an HTTP API costs: `python -m benchmarks.snapshots`.

A Python agent reads N replies of 12 kB. Each size is recorded by `replayer snapshot` and replayed by pytest.
"""

import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AGENT = """
import http.client, json, os, pathlib, statistics, time
import pytest_replayer

def answer(messages):
    connection = http.client.HTTPConnection(pytest_replayer.sources()["logs"].removeprefix("http://"))
    times = []
    for number in range(int(os.environ["REQUESTS"])):
        started = time.perf_counter()
        connection.request("GET", f"/search?page={number}&q=level%3Derror")
        reply = connection.getresponse()
        assert reply.status == 200 and len(reply.read()) > 10_000
        times.append(1000 * (time.perf_counter() - started))
    figures = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    pathlib.Path("times.json").write_text(json.dumps(figures))
    return "disk full"
"""
SETTINGS = """
[tool.replayer]
agent = "python:agent:answer"
sources.logs = {{ kind = "http", url = "http://127.0.0.1:{port}" }}
"""


class Logs(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        chance = random.Random(self.path)
        lines = [
            {"at": 1776589920 + n, "pod": f"tikv-{n % 7}", "line": f"region {chance.getrandbits(40)} is slow"}
            for n in range(160)
        ]
        body = json.dumps(lines).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def timed(root, requests, program, *arguments):
    command, started = [Path(sys.executable).with_name(program), *arguments], time.perf_counter()
    subprocess.run(command, cwd=root, env={"REQUESTS": str(requests)}, check=True, capture_output=True)
    median, slow = json.loads((root / "times.json").read_text())
    return f"{time.perf_counter() - started:5.2f} s, a request {median:.2f} ms (99%: {slow:.2f} ms)"


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Logs)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for requests in (100, 1_000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (case := root / "cases/A").mkdir(parents=True)
            (case / "expected.md").write_text("---\nprompt: Why?\n---\n- [ ] Cause\n  - says: disk full\n")
            (root / "agent.py").write_text(AGENT)
            (root / "pyproject.toml").write_text(SETTINGS.format(port=server.server_port))
            print(f"{requests:,} requests")
            print("  record", timed(root, requests, "replayer", "snapshot", "--trials", "1"))
            print("  replay", timed(root, requests, "pytest", "cases/"))
            print(f"  {sum(path.stat().st_size for path in case.glob('snapshot/*')) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
