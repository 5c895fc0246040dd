"""The bot in this process, and `replayer serve` in one of its own, on a free loopback port."""

import itertools
import json
import subprocess
import sys
import time

import httpx

from pytest_replayer.evolver.bot.answer import answer_mention
from pytest_replayer.evolver.bot.mention import read_mention
from pytest_replayer.github.connect import open_repository
from pytest_replayer.github.model import Comment, User
from pytest_replayer.settings import load_settings
from tests.support.github import NAME, signed

SECRET = "webhook-secret-5c1d"
COMMAND = [sys.executable, "-c", "from pytest_replayer.cli.main import main; main()"]


def until(condition, seconds=60):
    """Wait for something that must come, and give it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return value


def answer(comment):
    """Run the job for one of the stand-in's comments, as the service would. Gives its result."""
    settings = load_settings()
    sent = Comment(id=comment["id"], body=comment["body"], user=User(login=comment["author"]))
    mention = read_mention(NAME, comment["number"], sent, settings.github.bot_name)
    return answer_mention(settings, open_repository(settings), mention)


def reply_to(github, comment):
    marker = f"<!-- replayer reply {comment['id']} done -->\n"
    [reply] = (said for said in github.said_on(comment["number"]) if said.startswith(marker))
    return reply.removeprefix(marker)


def tell_bot(github, number, text, author="maintainer"):
    """Mention the bot in a new comment, and give its reply."""
    comment = github.add_comment(number, f"@evolver-bot {text}", author)
    result = answer(comment)
    assert not result.problems, result.lines()
    return reply_to(github, comment)


class Evolver:
    _deliveries = itertools.count(1)

    def __init__(self, folder, environment, log, *options):
        self._log = log
        # The hour that has just gone by, or the one before: no daily run falls due, unless a test says so.
        idle = {
            "EVOLVER_CRON_HOUR_UTC": str((time.gmtime().tm_hour - 2) % 24),
            "EVOLVER_WEBHOOK_SECRET": SECRET,
        }
        with log.open("w") as stream:
            command = [*COMMAND, "serve", "--port", "0", *options]
            self.process = subprocess.Popen(command, cwd=folder, env=idle | environment, stderr=stream)
        until(lambda: self.process.poll() is not None or self.events("listening"))
        assert self.process.poll() is None, log.read_text()
        self.address = tuple(self.events("listening")[0][key] for key in ("host", "port"))
        self.http = httpx.Client(
            base_url="http://{}:{}".format(*self.address), verify=False, trust_env=False, timeout=30
        )

    def events(self, *names):
        """The log's lines with one of these events. Every line must be JSON."""
        lines = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] in names]

    def ended(self, jobs=1):
        """Wait until so many jobs have ended, and give the last."""
        return until(lambda: self.events("job done", "job failed")[jobs - 1 :])[0]

    def health(self):
        return self.http.get("/healthz").json()

    def deliver(self, body, *, delivery=None, secret=SECRET, event="issue_comment"):
        headers = signed(body, secret, delivery or f"delivery-{next(self._deliveries)}", event)
        return self.http.post("/evolver/webhook/github", content=body, headers=headers)

    def stop(self):
        self.http.close()
        self.process.terminate()
        return self.process.wait(20)
