"""What goes on behind the routes: one thread admits comments, and one runs jobs and keeps the schedule."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.evolver.bot.mention import Mention
from pytest_replayer.evolver.service.config import ServiceConfig
from pytest_replayer.evolver.service.job import JobReply, JobRequest, StoppedError, run_child
from pytest_replayer.evolver.service.logs import event
from pytest_replayer.evolver.service.notify import notify
from pytest_replayer.evolver.service.queue import Job, JobState, Queue
from pytest_replayer.evolver.texts import render
from pytest_replayer.github.connect import require_repository
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import Repository
from pytest_replayer.settings import Settings

MAX_STARTS = 3
IDLE_SECONDS = 30.0
FIRST_RETRY_SECONDS = 1.0
MAX_RETRY_SECONDS = 300.0
TELL_AFTER_FAILURES = 6  # about a minute
MAX_DOUBTFUL = 500
REFUSAL_SECONDS = 60.0  # short, since somebody who is refused may be given permission and try again


class Service:
    def __init__(self, settings: Settings, config: ServiceConfig) -> None:
        self.settings, self.config = settings, config
        self.queue = Queue(config.state / "jobs.sqlite")
        self._refusals: dict[tuple[str, str], tuple[float, str]] = {}  # by repository and author
        self._stop, self._received, self._queued = threading.Event(), threading.Event(), threading.Event()
        self._admitter = threading.Thread(
            target=self._repeat, args=(self._admit, self._received), daemon=True
        )
        self._worker = threading.Thread(target=self._repeat, args=(self._work, self._queued), daemon=True)

    @property
    def busy(self) -> bool:
        return self.queue.count("running") > 0

    @property
    def alive(self) -> bool:
        return self._admitter.is_alive() and self._worker.is_alive()

    def start(self) -> None:
        self._admitter.start()
        self._worker.start()

    def stop(self) -> None:
        """A running job is ended, and runs again after the next start."""
        for signal in (self._stop, self._received, self._queued):
            signal.set()
        self._worker.join(10)

    def recent_refusal(self, mention: Mention) -> str:
        """Why its author was refused a moment ago, if so. A stranger's flood costs GitHub one question."""
        until, reason = self._refusals.get((mention.repository, mention.author), (0, ""))
        return reason if time.monotonic() < until else ""

    def receive(self, mention: Mention, delivery: str, *, doubtful: bool) -> bool:
        """Store a comment. The delivery's id is not signed, so the comment's id is the key.

        One that seems to be a stranger's is `doubtful`: those wait behind all others, and only so many.
        """
        if doubtful and self.queue.count("doubtful") >= MAX_DOUBTFUL:
            raise ReplayerError(f"{MAX_DOUBTFUL} comments from outside the team wait already")
        job = Job(f"comment-{mention.comment}", mention=mention)
        is_new = self.queue.add(job, "doubtful" if doubtful else "received", delivery or None)
        self._received.set()
        return is_new

    def _repeat(self, step: Callable[[], bool], wake: threading.Event) -> None:
        """Take steps while there is work. A step that fails is taken again, so an outage loses nothing."""
        failures = 0
        while not self._stop.is_set():
            wake.clear()
            try:
                worked, failures = step(), 0
            except Exception as error:
                failures += 1
                unexpected = not isinstance(error, ReplayerError)
                event("held up", logging.ERROR, traceback=unexpected, error=str(error), failures=failures)
                if failures == TELL_AFTER_FAILURES:
                    self._notify_chat(f"The Evolver is held up, and keeps trying: {error}")
                self._stop.wait(min(FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 20), MAX_RETRY_SECONDS))
                continue
            if not worked and not self._stop.is_set():
                wake.wait(IDLE_SECONDS)

    def _admit(self) -> bool:
        """A comment becomes a job only once GitHub says that its author can write."""
        job = self.queue.oldest("received") or self.queue.oldest("doubtful")
        if job is None or (mention := job.mention) is None:
            return False
        self.queue.flush()
        if refusal := self.recent_refusal(mention) or self._ask_about_author(mention):
            self.queue.remove(job)
            event("comment refused", logging.WARNING, job=job.key, author=mention.author, reason=refusal)
            return True
        # Said before the job can start, or both might create the one reply.
        if ahead := self.queue.count("queued", "running"):
            self._comment(mention, "queued", ahead=ahead)
        self.queue.move(job, "queued")
        event("job queued", job=job.key, ahead=ahead)
        self._queued.set()
        return True

    def _ask_about_author(self, mention: Mention) -> str:
        """Why GitHub's answer refuses the comment, if it does."""
        repository = self._repository()
        if not repository.is_named(mention.repository):
            reason = f"it is from another repository than {repository.name}"
        elif not repository.can_write(mention.author):
            reason = "its author has no write permission"
        else:
            return ""
        now = time.monotonic()
        recent = {who: refusal for who, refusal in self._refusals.items() if refusal[0] > now}
        recent[mention.repository, mention.author] = (now + REFUSAL_SECONDS, reason)
        self._refusals = recent
        return reason

    def _work(self) -> bool:
        self.queue.add_daily_run(self.config.hour, datetime.now(UTC))
        # One that is still `running` was cut short: by a kill, or by a fault of ours.
        if (job := self.queue.oldest("running") or self.queue.oldest("queued")) is None:
            return False
        if job.starts >= MAX_STARTS:
            text = f"It was cut short {MAX_STARTS} times, and is given up."
            self._finish(job, JobReply(ok=False, text=text), 0)
            return True
        job.starts += 1
        self.queue.move(job, "running")
        event("job started", job=job.key, start=job.starts)
        agent, judge = self.settings.agent, self.settings.judge
        request = JobRequest(job=job, agent=agent, judge=judge, dry_run=self.config.dry_run)
        began = time.monotonic()
        try:
            reply = run_child(request, self.config.state / "work", self.config.job_seconds, self._stop)
        except StoppedError:
            job.starts -= 1  # an orderly stop is not the job's fault
            self.queue.move(job, "queued")
            event("job put back", job=job.key)
        else:
            self._finish(job, reply, time.monotonic() - began)
        return True

    def _finish(self, job: Job, reply: JobReply, seconds: float) -> None:
        state: JobState = "done" if reply.ok else "failed"
        if not reply.ok:
            if job.mention:
                self._comment(job.mention, "failed", reason=reply.text)
            self._notify_chat(f"Evolver job {job.key} failed.\n{reply.text}")
        elif not job.mention:
            self._notify_chat(f"Evolver job {job.key} is done.\n{reply.text}")
        self.queue.end(job, state, reply.text)
        level = logging.INFO if reply.ok else logging.ERROR
        event(f"job {state}", level, job=job.key, seconds=round(seconds, 1), result=reply.text)

    def _comment(self, mention: Mention, template: str, **values: object) -> None:
        """Answer a mention, but never in place of the job's own answer. The template names the stamp."""
        try:
            repository = self._repository()
            if not mention.is_answered(repository):
                language = self.settings.language_for(_sample_of_thread(repository, mention))
                text = render(template, language, repository=repository, **values)
                repository.keep_comment(mention.issue, mention.marker(template), text)
        except ReplayerError as error:
            event("reply failed", logging.ERROR, issue=mention.issue, error=str(error))

    def _notify_chat(self, text: str) -> None:
        if not self.config.dry_run:
            notify(text)

    def _repository(self) -> Repository:
        """A fresh repository each time, since tokens, permissions and visibility all change."""
        return require_repository(self.settings, dry_run=self.config.dry_run)


def _sample_of_thread(repository: Repository, mention: Mention) -> str:
    """Text in the language of the thread's case. Only a job sees the case, but our own posts follow it."""
    if told := repository.find_comment(mention.issue, Marker("report")):
        return told.body or ""
    item = repository.issue(mention.issue)
    return item.title if item.claimed_marker else f"{item.title}\n{mention.words}"
