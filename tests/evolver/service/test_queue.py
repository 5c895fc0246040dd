import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError
from pytest_replayer.evolver.bot.mention import Mention
from pytest_replayer.evolver.service.queue import Job, Queue


@given(st.lists(st.tuples(st.integers(0, 5), st.text(max_size=9)), max_size=8))
def test_jobs_come_back_once_each_and_in_order(sent):
    queue, first = Queue(":memory:"), {}
    for number, text in sent:
        mention = Mention(repository="a/b", issue=1, comment=number, author="a", text=text)
        assert queue.add(Job(f"comment-{number}", mention=mention), "queued") == (number not in first)
        first.setdefault(number, mention)
    for mention in first.values():
        job = queue.oldest("queued")
        assert job.mention == mention
        queue.end(job, "done", "")
        assert not queue.add(job, "queued")
    assert queue.oldest("queued") is None


def test_a_damaged_or_newer_queue_is_named(tmp_path):
    (tmp_path / "damaged").write_text("not a database" * 99)
    with pytest.raises(InputError, match="Restore or remove it"):
        Queue(tmp_path / "damaged")
    sqlite3.connect(tmp_path / "newer").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(InputError, match="format 2"):
        Queue(tmp_path / "newer")


def daily_runs(queue, moments):
    """The moments at which a daily run starts."""
    started = []
    for moment in moments:
        queue.add_daily_run(2, moment)
        while job := queue.oldest("queued"):
            queue.end(job, "done", "")
            started.append(f"{moment:%d %H:%M}")
    return started


@pytest.mark.parametrize(
    ("first_start", "hours_awake", "runs"),
    [
        (9, range(9, 60), ["02 02:00", "03 02:00"]),
        (2.5, [2.5, 3, 25], ["01 02:30"]),
        (9, [9, 24 * 5 + 11, 24 * 5 + 12, 24 * 6 + 2], ["06 11:00", "07 02:00"]),
    ],
    ids=["every day", "first started within the hour", "missed days are made up once"],
)
def test_the_daily_run(first_start, hours_awake, runs):
    midnight, queue = datetime(2027, 1, 1, tzinfo=UTC), Queue(":memory:")
    queue.first_start = (midnight + timedelta(hours=first_start)).isoformat()
    assert daily_runs(queue, (midnight + timedelta(hours=hours) for hours in hours_awake)) == runs
