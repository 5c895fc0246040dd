"""How quickly the Evolver answers webhooks while a job runs, and in how much memory. Linux only.

From the repository's root: python -m benchmarks.webhooks
"""

import os
import socket
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from tests.support.github import NAME, TOKEN, GitHub, signed
from tests.support.github_evolver import SECRET, Evolver, until
from tests.support.servers import Server

WEBHOOKS = 200
MAX_SECONDS = 1.0
GITHUB_SECONDS = 10.0  # how long GitHub waits; the bound for the worst burst that it could send
MAX_MEGABYTES = 150


def main() -> int:
    print(f"{WEBHOOKS} webhooks at once, each on its own connection, while a job runs")
    usual = measure("short comments", 100, MAX_SECONDS)
    worst = measure("comments of the longest kind", 65_000, GITHUB_SECONDS)
    return int(not (usual and worst))


def measure(name: str, characters: int, max_seconds: float) -> bool:
    github, release = GitHub(), threading.Event()
    github.url = (api := Server(github)).url
    github.fail("GET", "/issues", lambda: release.wait() and None)  # the daily run hangs on its first request
    number = github.add_report("ws-1: wrong diagnosis", "诊" * characters)
    comments = [github.add_comment(number, "@evolver-bot " + "因" * characters) for _ in range(WEBHOOKS)]
    bodies = [github.comment_event(comment) for comment in comments]
    github.comments.clear()
    with tempfile.TemporaryDirectory() as name_of_folder:
        folder = Path(name_of_folder)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": name_of_folder,
            "TMPDIR": name_of_folder,
            "GITHUB_API_URL": api.url,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_REPOSITORY": NAME,
            "EVOLVER_CRON_HOUR_UTC": str(time.gmtime().tm_hour),
            "EVOLVER_STATE_DIR": name_of_folder,
        }
        evolver = Evolver(folder, environment, folder / "log")
        try:
            until(lambda: api.requests and evolver.health()["session_busy"])
            answers = burst(evolver.address, bodies)
            refusal = oversize(evolver.address)
            busy, megabytes = evolver.health()["session_busy"], peak_megabytes(evolver.process.pid)
        finally:
            evolver.process.kill()  # so that only what was on disk is counted
            evolver.stop()
            release.set()
        count = "SELECT count(*) FROM jobs WHERE correction IS NOT NULL AND key LIKE 'comment-%'"
        stored = sqlite3.connect(folder / "jobs.sqlite").execute(count).fetchone()[0]
    seconds = [took for _, took in answers]
    accepted = sum(status == 202 for status, _ in answers)
    print(
        f"{name} ({len(bodies[0]) // 1000} kB each): {accepted} accepted, {stored} on disk after SIGKILL; "
        f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s; "
        f"server's peak {megabytes:.0f} MB; an unsent body of 1 GB got {refusal}"
    )
    whole = busy and accepted == stored == WEBHOOKS and refusal == 413
    return whole and max(seconds) < max_seconds and megabytes < MAX_MEGABYTES


def burst(address: tuple[str, int], bodies: list[bytes]) -> list[tuple[int, float]]:
    together = threading.Barrier(len(bodies))

    def deliver(index: int, body: bytes) -> tuple[int, float]:
        headers, connection = signed(body, SECRET, f"delivery-{index}"), HTTPConnection(*address)
        together.wait()
        began = time.perf_counter()
        connection.request("POST", "/evolver/webhook/github", body, headers)
        response = connection.getresponse()
        response.read()
        connection.close()
        return response.status, time.perf_counter() - began

    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(deliver, range(len(bodies)), bodies))


def oversize(address: tuple[str, int]) -> int:
    with socket.create_connection(address, timeout=5) as connection:
        connection.sendall(
            b"POST /evolver/webhook/github HTTP/1.1\r\nhost: x\r\ncontent-length: 1000000000\r\n\r\n"
        )
        return int(connection.recv(100).split()[1])


def peak_megabytes(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    sys.exit(main())
