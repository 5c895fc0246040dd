"""When the daily run is due."""

from datetime import datetime, timedelta

from pytest_replayer.evolver.service.queue import Job, Queue


def add_daily_run(queue: Queue, hour: int, now: datetime) -> None:
    """Queue the latest run that fell due, unless it was queued before. Missed days thus make one run.

    A service that did not exist at that hour has missed nothing.
    """
    due = now.replace(hour=hour, minute=0, second=0, microsecond=0)
    if due > now:
        due -= timedelta(days=1)
    if due + timedelta(hours=1) > datetime.fromisoformat(queue.first_start):
        queue.add(Job(f"daily-{due:%Y-%m-%d}"), "queued")
