"""Running blocking jobs side by side."""

import threading
from collections import deque
from collections.abc import Callable, Sequence


def together(jobs: Sequence[Callable[[], None]], limit: int = 64) -> None:
    """Run the jobs, `limit` at a time. After a failure none is started, and the failure is raised.

    The threads are daemons: a pool's would hold up Ctrl-C until every request had been answered.
    """
    waiting = deque(jobs)
    failures: list[BaseException] = []

    def work() -> None:
        while not failures:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            try:
                job()
            except BaseException as error:
                failures.append(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(len(jobs), limit))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        waiting.clear()
    if failures:
        raise failures[0]
