"""The real server on a socket, with its jobs in child processes."""

import json
import os
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from urllib.parse import urlencode

import pytest

from pytest_replayer.evolver.service.queue import Job, Queue
from pytest_replayer.evolver.service.web import MAX_BODY_BYTES
from pytest_replayer.evolver.service.worker import MAX_DOUBTFUL
from tests.support.github import TOKEN, signed
from tests.support.github_evolver import SECRET, Evolver, until
from tests.support.servers import Reply

WEBHOOK = "/evolver/webhook/github"


def daily_is_due():
    if time.gmtime()[4:6] > (59, 50):  # the server must start within this same hour
        time.sleep(11)
    return {"EVOLVER_CRON_HOUR_UTC": str(time.gmtime().tm_hour)}


@pytest.fixture
def start(github, team, tmp_path):
    started = []

    def start(*options, **environment):
        environment = os.environ | {"EVOLVER_STATE_DIR": str(tmp_path / "state")} | environment
        started.append(Evolver(team.folder, environment, tmp_path / f"log-{len(started)}", *options))
        return started[-1]

    yield start
    for evolver in started:
        evolver.stop()


@pytest.fixture
def hang(github):
    """`hang(path)` holds the next GET of that path. Gives two events: it has arrived, and free it."""
    releases = []

    def hold(path):
        arrived, release = threading.Event(), threading.Event()
        releases.append(release)

        def wait():
            arrived.set()
            release.wait(60)

        github.fail("GET", path, wait, after=True)
        return arrived, release

    yield hold
    for release in releases:
        release.set()


@pytest.fixture
def chat(serve):
    return serve(lambda request: Reply("ok"))


def mention(github, number, author="maintainer", text="it was OOM"):
    return github.comment_event(github.add_comment(number, f"@evolver-bot {text}", author))


def test_the_daily_run_and_a_correction_end_to_end(github, team, start, hang, chat, tmp_path):
    report = github.add_report("[Agent] TCOC-5140: wrong diagnosis", team.conversation("ws-1"))
    arrived, release = hang("/issues")
    evolver = start(**daily_is_due(), EVOLVER_SLACK_WEBHOOK=f"{chat.url}/hook")
    assert evolver.address[0] == "127.0.0.1"
    assert arrived.wait(60)
    assert evolver.health()["session_busy"] is True
    answer = evolver.deliver(mention(github, report, text="The root cause is a failed disk on tikv-3."))
    assert (answer.status_code, answer.json()["status"]) == (202, "queued")
    assert "queued behind 1 job" in until(lambda: github.said_on(report))[0]
    release.set()

    assert [evolver.ended(n)["event"] for n in (1, 2)] == ["job done"] * 2
    assert evolver.health() == {"status": "ok", "session_busy": False, "waiting": 0, "unconfirmed": 0}
    [branch], [pull] = team.branches, github.pulls
    assert "failed disk" in team.read(branch, "cases/TCOC-5140/expected.md")
    reply, comment = github.said_on(report)
    assert f"/pull/{pull['number']}" in reply
    assert all(f"/issues/{issue['number']}" in reply + comment for issue in github.filed)
    [summary] = chat.requests
    assert f"/pull/{pull['number']}" in summary.json["text"]
    times = [moment for moment, _, _ in github.writes]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 1
    assert evolver.stop() == 0
    assert not (tmp_path / "state/work").exists()
    assert not any(secret in (tmp_path / "log-0").read_text() for secret in (TOKEN, SECRET))


def test_what_starts_no_job(github, start):
    evolver, number = start(), github.add_issue("Release notes")
    body = mention(github, number)
    unsigned = {name: value for name, value in signed(body, SECRET, "1").items() if "signature" not in name}
    assert evolver.http.post(WEBHOOK, content=body, headers=unsigned).status_code == 401
    assert (
        evolver.http.post(
            WEBHOOK, content=body, headers=unsigned | {"x-hub-signature-256": b"\xff"}
        ).status_code
        == 401
    )
    assert evolver.deliver(body, secret="another").status_code == 401
    assert [evolver.deliver(bad).status_code for bad in (b"", b"[]", b'{"action": 1}', b"[" * 99_999)] == [
        400
    ] * 4
    github.permissions[github.login] = "write"
    ignored = [
        evolver.deliver(b'{"zen": "x"}', event="ping"),
        evolver.deliver(github.comment_event(github.comments[0], action="edited")),
        evolver.deliver(github.comment_event(github.add_comment(number, "No mention"))),
        evolver.deliver(mention(github, number, github.login)),
        evolver.deliver(mention(github, number, "github-actions[bot]")),
    ]
    assert {(answer.status_code, answer.json()["status"]) for answer in ignored} == {(200, "ignored")}
    claims_to_own = json.loads(mention(github, number, "stranger"))
    claims_to_own["comment"]["author_association"] = "OWNER"
    evolver.deliver(json.dumps(claims_to_own).encode())
    evolver.deliver(mention(github, number, "reader"))
    evolver.deliver(
        github.comment_event(github.add_comment(number, "@evolver-bot x"), repository="acme/other")
    )
    until(lambda: len(evolver.events("comment refused")) == 3)
    assert (evolver.events("job queued", "job started"), github.writes) == ([], [])

    # The same comment, properly sent, does start one; but only one.
    assert evolver.deliver(body, delivery="1").status_code == 202
    assert evolver.deliver(body, delivery="1").json()["status"] == "duplicate"
    evolver.ended()
    as_form = urlencode({"payload": body}).encode()
    assert evolver.deliver(as_form, delivery="another").json()["status"] == "duplicate"
    assert (len(evolver.events("job started")), evolver.health()["waiting"]) == (1, 0)


def test_strangers_cannot_crowd_out_a_writer(github, start, hang, tmp_path):
    number, (asked, release), evolver = github.add_issue("Release notes"), hang("/permission"), start()
    flood = json.loads(mention(github, number, "stranger"))

    def deliver(comment):
        flood["comment"]["id"] = comment
        return evolver.deliver(json.dumps(flood).encode())

    assert [deliver(n).status_code for n in range(MAX_DOUBTFUL + 1)] == [202] * MAX_DOUBTFUL + [503]
    assert asked.wait(60)
    assert evolver.health() == {
        "status": "ok",
        "session_busy": False,
        "waiting": 0,
        "unconfirmed": MAX_DOUBTFUL,
    }
    assert evolver.deliver(mention(github, number)).status_code == 202
    release.set()
    evolver.ended()
    until(lambda: not evolver.health()["unconfirmed"])
    assert evolver.events("comment refused", "job queued")[1]["event"] == "job queued"
    assert deliver(999).json()["status"] == "ignored"
    assert sum("/stranger/" in request.path for request in github.requests) == 1
    with closing(sqlite3.connect(tmp_path / "state/jobs.sqlite")) as stored:
        assert stored.execute("SELECT state FROM jobs").fetchall() == [("done",)]


def test_a_private_member_who_looks_like_a_stranger_is_heard(github, start):
    body = mention(github, github.add_issue("Release notes"), "private-member")
    github.permissions["private-member"] = "write"
    evolver = start()
    evolver.deliver(body)
    assert evolver.ended()["event"] == "job done"


def test_jobs_accepted_before_sigkill_run_after_the_restart(github, start, hang):
    first, second = github.add_issue("Release notes"), github.add_issue("Roadmap")
    (running, _), evolver = hang(f"/issues/{first}"), start()
    evolver.deliver(mention(github, first))
    assert running.wait(60)
    unconfirmed, _ = hang("/permission")
    assert evolver.deliver(mention(github, second)).status_code == 202
    assert unconfirmed.wait(60)
    evolver.process.kill()
    evolver.process.wait()
    restarted = start()
    restarted.ended(2)
    assert [event["start"] for event in restarted.events("job started")] == [2, 1]
    assert all("Comment on the report" in "".join(github.said_on(number)) for number in (first, second))


def test_a_job_and_its_clone_do_not_outlive_the_server(github, team, start, hang, tmp_path):
    def clones():
        return list(tmp_path.glob("state/work/replayer-*"))

    github.add_report("[Agent] TCOC-5140: wrong diagnosis", team.conversation("ws-1"))
    hang("/issues")[1].set()  # the reports are listed before there is a clone
    arrived, _ = hang("/issues")
    evolver = start(**daily_is_due())
    assert arrived.wait(60)
    assert clones()
    evolver.process.kill()
    until(lambda: not clones(), 30)  # the job waits for GitHub, so only its end removes the clone


def test_a_job_that_keeps_being_cut_short_is_given_up(github, start, chat, tmp_path):
    (tmp_path / "state").mkdir()
    queue, job = Queue(tmp_path / "state/jobs.sqlite"), Job("daily-2027-01-01", starts=3)
    queue.add(job, "queued")
    queue.move(job, "running")
    evolver = start(EVOLVER_SLACK_WEBHOOK=f"{chat.url}/hook")
    assert (evolver.ended()["event"], evolver.events("job started")) == ("job failed", [])
    assert "given up" in chat.requests[0].json["text"]


def test_a_job_past_the_time_limit_is_killed_and_told(github, start, hang, chat):
    number = github.add_issue("Release notes")
    github.add_comment(number, "<!-- replayer report - - -->\n已根据这条反馈生成用例草稿。", github.login)
    hang(f"/issues/{number}")
    evolver = start(EVOLVER_JOB_SECONDS="1", EVOLVER_LARK_WEBHOOK=f"{chat.url}/hook")
    evolver.deliver(mention(github, number))
    assert evolver.ended()["event"] == "job failed"
    assert "这个请求未能完成。 It was stopped at the time limit" in github.said_on(number)[1]
    assert "time limit" in chat.requests[0].json["content"]["text"]
    assert evolver.health()["session_busy"] is False


def test_a_burst_during_a_job_is_all_stored_and_a_long_body_is_refused_unread(github, start, hang, tmp_path):
    number, (arrived, _) = github.add_issue("Release notes"), hang("/issues")
    evolver = start(**daily_is_due())
    assert arrived.wait(60)
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(evolver.deliver, [mention(github, number) for _ in range(200)]))
    assert {answer.json()["status"] for answer in answers} == {"queued"}

    head = f"POST {WEBHOOK} HTTP/1.1\r\nhost: x\r\nx-hub-signature-256: x\r\n"
    over = MAX_BODY_BYTES + 1
    for rest in (
        f"content-length: {over}\r\n\r\n",
        f"transfer-encoding: chunked\r\n\r\n{over * 9:x}\r\n{'x' * over}",
    ):
        with socket.create_connection(evolver.address, timeout=30) as connection:
            connection.sendall((head + rest).encode())
            assert connection.recv(12) == b"HTTP/1.1 413"

    assert evolver.stop() == 0
    stored = sqlite3.connect(tmp_path / "state/jobs.sqlite")
    assert stored.execute(
        "SELECT count(*), sum(starts) FROM jobs WHERE state IN ('received', 'queued')"
    ).fetchone() == (201, 0)
    stored.close()


def test_a_comment_waits_out_an_outage_and_a_dry_run_posts_nothing(
    github, start, replayer, monkeypatch, tmp_path
):
    github.fail("GET", "/permission", Reply("", 401))
    evolver = start("--dry-run")
    evolver.deliver(mention(github, github.add_issue("Release notes")))
    assert evolver.ended()["result"].endswith("Would comment on #1")
    assert (len(evolver.events("held up")), github.writes) == (1, [])
    monkeypatch.setenv("EVOLVER_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("EVOLVER_STATE_DIR", str(tmp_path / "state"))
    assert "another Evolver is using" in replayer("serve", "--port", "0", "--dry-run").err
    assert "cannot listen" in replayer("serve", "--port", evolver.address[1]).err


@pytest.mark.parametrize(
    ("name", "value"),
    [("EVOLVER_WEBHOOK_SECRET", " "), ("EVOLVER_CRON_HOUR_UTC", "24"), ("EVOLVER_JOB_SECONDS", "1h")],
)
def test_it_does_not_start_with_a_bad_variable(github, replayer, monkeypatch, name, value):
    monkeypatch.setenv("EVOLVER_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv(name, value)
    ran = replayer("serve", "--port", "0")
    assert ran.status == 2
    assert name in ran.err
