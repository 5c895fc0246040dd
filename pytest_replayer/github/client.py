"""GitHub's REST API on its own terms: paged by Link, one write at a time, and patient when limited."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import ValidationError

from pytest_replayer.base import http
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.files import digest
from pytest_replayer.base.text import duration
from pytest_replayer.base.validation import first_problem, validate_json

T = TypeVar("T")

WRITE_GAP_SECONDS = 1.0
SECONDARY_WAIT_SECONDS = 60.0
MAX_REDIRECTS = 5
MAX_PAGES = 2_000

log = logging.getLogger(__name__)


class RateLimitError(http.TransientError):
    """GitHub wants a pause."""


class Client(http.Endpoint):
    max_wait_seconds = 900.0
    repeats_timeouts = True

    def __init__(self, url: str, token: str) -> None:
        self.base_url, self.token = url.rstrip("/"), token
        self._graphql = f"{self.base_url.removesuffix('/v3')}/graphql"  # Enterprise has it beside /api/v3
        # No X-GitHub-Api-Version: a server refuses one it does not know, and all have the fields we read.
        headers = {"accept": "application/vnd.github+json", "authorization": f"Bearer {token}"}
        super().__init__("GitHub", self.base_url, headers)

    def get(self, path: str, kind: type[T]) -> T:
        return _decode(self.request("GET", path, repeatable=True), kind)

    def pages(self, path: str, kind: type[T]) -> Iterator[T]:
        """Every item of a list. A page is fetched only when its first item is wanted."""
        address = f"{path}{'&' if '?' in path else '?'}per_page=100"
        for _ in range(MAX_PAGES):
            response = self.request("GET", address, repeatable=True)
            yield from _decode(response, list[kind])  # type: ignore[valid-type]
            if "next" not in response.links:
                return
            address = response.links["next"]["url"]
        raise ServiceError(f"GitHub's list at {path} has over {MAX_PAGES:,} pages, which is the limit.")

    def change(self, method: str, path: str, body: Any) -> None:
        """A write that does no harm when it is repeated."""
        _decode(self.request(method, path, body, repeatable=True), object)

    def create(self, path: str, body: Any, kind: type[T], find: Callable[[], T | None]) -> T:
        """The new post. If this fails with `maybe_arrived`, look before sending it again."""
        made = self.deliver(lambda: ("POST", path, body), find)
        return _decode(made, kind) if isinstance(made, http.Response) else made

    def query(self, graphql: str, kind: type[T]) -> T:
        return _decode(self.request("POST", self._graphql, {"query": graphql}, repeatable=True), kind)

    def machine_lock(self, *name: str) -> BaseFileLock:
        """A lock between the processes of one user on one machine. It lives outside any checkout."""
        owner = str(Path("~").expanduser())
        return FileLock(Path(tempfile.gettempdir()) / f"replayer-{digest(owner, self.base_url, *name)}.lock")

    def send(
        self, method: str, path: str, body: Any = None, *, timeout: float = 60, fresh: bool = False
    ) -> http.Response:
        """Paces writes, and follows a renamed repository's redirects. httpx would turn a POST into a GET."""
        is_read = method == "GET" or path == self._graphql
        for _ in range(MAX_REDIRECTS):
            if is_read:
                response = super().send(method, path, body, timeout=timeout, fresh=fresh)
            else:
                with self.machine_lock("write"):
                    http.pause(WRITE_GAP_SECONDS)  # under the lock, so the gap holds between processes too
                    response = super().send(method, path, body, timeout=timeout, fresh=fresh)
            if response.status_code not in (301, 302, 307, 308) or "location" not in response.headers:
                return response
            path = str(response.url.join(response.headers["location"]))  # any other origin is refused
        raise ServiceError(f"GitHub redirected {method} {path} over {MAX_REDIRECTS} times.")

    def refusal(self, response: http.Response) -> ServiceError:
        error = super().refusal(response)
        if response.is_server_error:
            error.maybe_arrived = True  # even with Retry-After: a look costs less than an issue filed twice
        if response.status_code not in (403, 429):
            return error
        wait = _asked_wait(response)
        if wait is None and response.status_code == 403 and "rate limit" not in response.text.lower():
            return error
        when = "later" if wait is None else f"in {duration(wait)}"
        limit = RateLimitError(f"GitHub's rate limit is reached. Run this again {when}.", status=429)
        limit.asked_wait = wait
        return limit

    def seconds_to_wait(self, error: http.TransientError, failures: int) -> float:
        if not isinstance(error, RateLimitError):
            return super().seconds_to_wait(error, failures)
        seconds = error.asked_wait
        if seconds is None:
            seconds = SECONDARY_WAIT_SECONDS * 2.0 ** (failures - 1)
        log.warning("GitHub's rate limit is reached. Waiting %s.", duration(seconds))
        return seconds


def _asked_wait(response: http.Response) -> float | None:
    """The seconds until a rate limit lifts, if the headers tell, in the order of GitHub's guide."""
    if response.retry_after is not None:
        return response.retry_after
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return None


def _decode(response: http.Response, kind: type[T]) -> T:
    try:
        return validate_json(kind, response.text)
    except ValidationError as error:
        problem = f"GitHub's reply cannot be read: {first_problem(error)}. Check GITHUB_API_URL."
        raise ServiceError(problem, maybe_arrived=True) from None
