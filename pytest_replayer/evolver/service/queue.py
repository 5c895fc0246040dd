"""The jobs, in SQLite. A job is stored before its webhook is answered, and its key is never taken twice.

received | doubtful ──> queued ──> running ──> done | failed
    └──> removed                     └──> queued, when the server is stopped in good order

A comment is `received` or `doubtful`, and no job yet, until GitHub says that its author can write.
"""

import json
import sqlite3
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.validation import FORMAT, check_format, validate
from pytest_replayer.evolver.bot.mention import Mention
from pytest_replayer.results.store import now

JobState = Literal["received", "doubtful", "queued", "running", "done", "failed"]

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    delivery TEXT UNIQUE,
    state TEXT NOT NULL,
    starts INTEGER NOT NULL DEFAULT 0,
    correction BLOB,  -- the mention
    added TEXT NOT NULL,
    result TEXT NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS jobs_by_state ON jobs (state, id);
CREATE TABLE IF NOT EXISTS service (first_start TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
"""


@dataclass
class Job:
    key: str  # `comment-ID` or `daily-DATE`
    starts: int = 0
    mention: Mention | None = None  # None is the daily run


class Queue:
    """The stored jobs. Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            check_format(path, self._run("PRAGMA user_version")[0][0] or FORMAT)  # a new file has 0
            self._db.executescript(_SCHEMA)
            self._run("INSERT INTO service SELECT ? WHERE NOT EXISTS (SELECT * FROM service)", now())
        except sqlite3.Error as error:
            raise InputError(
                path, None, f"the queue cannot be opened ({error}). Restore or remove it."
            ) from None
        self.first_start: str = self._run("SELECT first_start FROM service")[0][0]

    def add(self, job: Job, state: JobState, delivery: str | None = None) -> bool:
        """False if this key or this delivery was seen before."""
        insert = "INSERT OR IGNORE INTO jobs (key, delivery, state, correction, added) VALUES (?, ?, ?, ?, ?)"
        mention = to_json(job.mention)
        return bool(self._run(f"{insert} RETURNING id", job.key, delivery, state, mention, now()))

    def add_daily_run(self, hour: int, moment: datetime) -> None:
        """Queue the latest run that fell due, unless it was queued before. Missed days thus make one run.

        A service that did not exist at that hour has missed nothing.
        """
        due = moment.replace(hour=hour, minute=0, second=0, microsecond=0)
        if due > moment:
            due -= timedelta(days=1)
        if due + timedelta(hours=1) > datetime.fromisoformat(self.first_start):
            self.add(Job(f"daily-{due:%Y-%m-%d}"), "queued")

    def oldest(self, state: JobState) -> Job | None:
        rows = self._run(
            "SELECT key, starts, correction FROM jobs WHERE state = ? ORDER BY id LIMIT 1", state
        )
        if not rows:
            return None
        key, starts, mention = rows[0]
        return validate(Job, {"key": key, "starts": starts, "mention": json.loads(mention)})

    def move(self, job: Job, state: JobState) -> None:
        """Stores the job's count of starts too."""
        self._run("UPDATE jobs SET state = ?, starts = ? WHERE key = ?", state, job.starts, job.key)

    def end(self, job: Job, state: JobState, result: str) -> None:
        """The key stays, so that a redelivery is known; the comment's text goes."""
        self._run(
            "UPDATE jobs SET state = ?, result = ?, correction = NULL WHERE key = ?", state, result, job.key
        )

    def remove(self, job: Job) -> None:
        self._run("DELETE FROM jobs WHERE key = ?", job.key)

    def flush(self) -> None:
        """What is stored survives a kill at once, and a power cut from here on.

        Waiting for the disk at every webhook made a burst's answers three times as slow.
        """
        self._run("PRAGMA wal_checkpoint(PASSIVE)")

    def count(self, *states: JobState) -> int:
        among = ", ".join("?" * len(states))
        return int(self._run(f"SELECT count(*) FROM jobs WHERE state IN ({among})", *states)[0][0])

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()
