"""GitHub's REST API on its own terms: paged by Link, one write at a time, and patient when limited."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, TypeVar
from urllib.parse import urljoin

from pydantic import ValidationError

from pytest_replayer.base import http
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.text import duration
from pytest_replayer.base.validation import first_problem, validate_json
from pytest_replayer.github.locks import machine_lock

T = TypeVar("T")

WRITE_GAP_SECONDS = 1.0
SECONDARY_WAIT_SECONDS = 60.0
MAX_WAIT_SECONDS = 900.0
MAX_REDIRECTS = 5
MAX_PAGES = 2_000

_NEXT_PAGE = re.compile(r'<([^<>]+)>\s*;\s*rel="next"')
log = logging.getLogger(__name__)


class RateLimitError(ServiceError):
    """GitHub wants a longer pause than a run should sit through. Nothing was acted on."""


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url.rstrip("/"), token
        # No X-GitHub-Api-Version: a server refuses one it does not know, and all have the fields we read.
        headers = {
            "accept": "application/vnd.github+json",
            "authorization": f"Bearer {token}",
            "user-agent": "pytest-replayer",
        }
        self._endpoint = http.Endpoint("GitHub", self.url, headers)

    def get(self, path: str, kind: type[T]) -> T:
        return _decode(self._request("GET", path), kind)

    def pages(self, path: str, kind: type[T]) -> Iterator[T]:
        """Every item of a list. A page is fetched only when its first item is wanted."""
        address = f"{path}{'&' if '?' in path else '?'}per_page=100"
        for _ in range(MAX_PAGES):
            response = self._request("GET", address)
            yield from _decode(response, list[kind])  # type: ignore[valid-type]
            if not (following := _NEXT_PAGE.search(response.headers.get("link", ""))):
                return
            address = following[1]
        raise ServiceError(f"GitHub's list at {path} has over {MAX_PAGES:,} pages, which is the limit.")

    def write(self, method: str, path: str, body: Any, kind: type[T], *, repeatable: bool) -> T:
        """If a write that is not `repeatable` fails with `maybe_arrived`, look before sending it again."""
        return _decode(self._request(method, path, body, repeatable=repeatable, paced=True), kind)

    def query(self, graphql: str, kind: type[T]) -> T:
        address = f"{self.url.removesuffix('/v3')}/graphql"  # Enterprise Server keeps it beside /api/v3
        return _decode(self._request("POST", address, {"query": graphql}), kind)

    def _request(
        self, method: str, path: str, body: Any = None, *, repeatable: bool = True, paced: bool = False
    ) -> http.Response:
        attempt = 0
        while True:
            wait: float | None = None
            try:
                with machine_lock(self.url, "write") if paced else nullcontext():
                    response = self._send(method, path, body, paced)
            except ServiceError as broken:
                error, passing = broken, broken.maybe_arrived or isinstance(broken, http.UnreachableError)
            else:
                if 200 <= response.status < 300:
                    return response
                if (wait := _limit_wait(response, attempt)) is not None:
                    error, passing = _limit_error(wait), wait <= MAX_WAIT_SECONDS
                else:
                    error, passing = self._endpoint.refusal(method, path, response), response.status >= 500
            attempt += 1
            if not passing or attempt == http.ATTEMPTS or (error.maybe_arrived and not repeatable):
                raise error
            if wait is not None:
                log.warning("GitHub's rate limit is reached. Waiting %s.", duration(wait))
            pause(http.FIRST_WAIT_SECONDS * 2**attempt if wait is None else wait)

    def _send(self, method: str, path: str, body: Any, paced: bool) -> http.Response:
        """Follows the redirects of a renamed repository. The endpoint refuses any other origin."""
        for _ in range(MAX_REDIRECTS):
            if paced:
                pause(WRITE_GAP_SECONDS)  # under the lock, so the gap holds between processes too
            response = self._endpoint.send(method, path, body)
            if response.status not in (301, 302, 307, 308) or "location" not in response.headers:
                return response
            path = urljoin(self._endpoint.url(path), response.headers["location"])
        raise ServiceError(f"GitHub redirected {method} {path} over {MAX_REDIRECTS} times.")


def pause(seconds: float) -> None:
    time.sleep(seconds)


def _limit_wait(response: http.Response, attempt: int) -> float | None:
    """How long a rate limit asks us to wait, in the order of GitHub's guide; None for any other refusal."""
    if response.status not in (403, 429):
        return None
    if (asked := http.retry_after(response)) is not None:
        return asked
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if response.status == 429 or "rate limit" in response.text.lower():
        return SECONDARY_WAIT_SECONDS * 2.0**attempt
    return None


def _limit_error(wait: float) -> RateLimitError:
    return RateLimitError(f"GitHub's rate limit is reached. Run this again in {duration(wait)}.", status=429)


def _decode(response: http.Response, kind: type[T]) -> T:
    try:
        return validate_json(kind, response.text)
    except ValidationError as error:
        problem = f"GitHub's reply cannot be read: {first_problem(error)}. Check GITHUB_API_URL."
        raise ServiceError(problem, maybe_arrived=True) from None
