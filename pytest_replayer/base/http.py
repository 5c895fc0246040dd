"""HTTP with bounded retries. A request that may have been acted on is repeated only if that is harmless.

It stands on httpcore, the engine of httpx. Redirects, cookies and logged URLs are all unwanted here, and the
layer that adds them would double the cost of a request and of the import.
"""

import base64
import json
import random
import string
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

import httpcore
import tenacity

from pytest_replayer.base import masking
from pytest_replayer.base.errors import AuthError, ServiceError, SettingsError
from pytest_replayer.base.files import MB

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.25
MAX_WAIT_SECONDS = 120.0
MAX_IDLE_CONNECTIONS = 64
MAX_REPLY_BYTES = 100 * MB

# A body from the settings may hold one of TOML's dates.
_JSON = json.JSONEncoder(ensure_ascii=False, default=lambda moment: moment.isoformat())


@dataclass(frozen=True)
class Response:
    service: str
    status: int
    headers: Mapping[str, str]  # names in lower case
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", errors="replace")

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            raise ServiceError(f"{self.service} did not answer in JSON: {self.excerpt}") from None

    @property
    def excerpt(self) -> str:
        """The start of the body, fit for a message."""
        return masking.excerpt(self.text) or "(an empty body)"


class _TransientError(Exception):
    def __init__(self, error: ServiceError, wait: float | None = None) -> None:
        self.error, self.wait = error, wait


class Endpoint:
    """One service at one origin. Its headers go nowhere else, and redirects are not followed."""

    def __init__(self, service: str, url: str, headers: Mapping[str, str] | None = None) -> None:
        """`service` names it in messages: "the agent", "the judge"."""
        self.service = service
        self.origin = origin(url)
        masking.remember_url(url)
        self._base = urlsplit(url)
        self._headers = {
            "host": self._base.netloc.rpartition("@")[2],
            "user-agent": "pytest-replayer",
            "accept": "*/*",
            "accept-encoding": "identity",
        }
        if credentials := _credentials(self._base):
            self._headers["authorization"] = f"Basic {base64.b64encode(b':'.join(credentials)).decode()}"
        self._headers |= {name.lower(): value for name, value in (headers or {}).items()}
        for name, value in self._headers.items():
            if masking.is_secret_name(name):
                masking.remember(value.rpartition(" ")[2])
            if not (value.isascii() and value.isprintable()):
                raise SettingsError(f"the `{name}` header for {service} has a line break or non-ASCII text.")

    def url(self, path: str) -> str:
        """A path below the base address, which keeps the base's query, or a whole URL of the same origin."""
        if path.startswith(("http://", "https://")):
            if origin(path) != self.origin:
                raise ServiceError(f"{masking.mask(path)} is not at the address of {self.service}.")
            return path
        path, _, query = path.partition("?")
        return self._base._replace(
            path=f"{self._base.path.rstrip('/')}/{path.lstrip('/')}" if path else self._base.path,
            query="&".join(filter(None, (self._base.query, query))),
        ).geturl()

    def request(
        self, method: str, path: str, body: Any = None, *, repeatable: bool, timeout: float = 60
    ) -> Response:
        """A 2xx response to a JSON request, or ServiceError.

        A refused connection, a 429 and a 503 with Retry-After were not acted on, and are always tried again.
        Resets, cut bodies and other 5xx are tried again only when the request is `repeatable`.
        """
        try:
            return _RETRYING(self._attempt, method, path, body, repeatable, timeout)
        except _TransientError as last:
            last.error.args = (f"{last.error} (tried {ATTEMPTS} times)",)
            raise last.error from None

    def send(self, method: str, path: str, body: Any = None, *, timeout: float = 60) -> Response:
        """One attempt, whatever its status. Raises ServiceError when no whole response came in time."""
        url, deadline = quote(self.url(path), safe=string.punctuation), time.monotonic() + timeout
        content = None if body is None else _JSON.encode(body).encode(errors="replace")
        headers = self._headers if body is None else {"content-type": "application/json", **self._headers}
        limits = {"timeout": {"connect": min(timeout, 15), "read": timeout, "write": timeout}}
        try:
            with (
                _connection(self.origin) as connection,
                connection.stream(
                    method, url, content=content, headers=list(headers.items()), extensions=limits
                ) as reply,
            ):
                received = bytearray()
                for chunk in reply.iter_stream():
                    received += chunk
                    if len(received) > MAX_REPLY_BYTES:
                        raise ServiceError(
                            f"{self.service} sent over {MAX_REPLY_BYTES // MB} MB in one reply."
                        )
                    if time.monotonic() > deadline:
                        raise httpcore.ReadTimeout
        except (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError) as error:
            problem = f"cannot reach {self.service} at {self.origin}: {error}. Is it running?"
            raise UnreachableError(masking.mask(problem)) from None
        except httpcore.TimeoutException:
            problem = f"{self.service} did not answer within {timeout:g} s."
            raise ServiceError(problem, maybe_arrived=True) from None
        except (httpcore.NetworkError, httpcore.ProtocolError) as error:
            problem = f"the connection to {self.service} broke: {error or type(error).__name__}"
            raise BrokenConnectionError(masking.mask(problem), maybe_arrived=True) from None
        told = {name.decode().lower(): value.decode("latin-1") for name, value in reply.headers}
        return Response(self.service, reply.status, told, bytes(received))

    def refusal(self, method: str, path: str, response: Response) -> ServiceError:
        """The error that a response other than 2xx stands for."""
        status = response.status
        said = response.headers.get("location") or response.excerpt
        message = masking.mask(
            f"{self.service} answered {status} to {method} {urlsplit(self.url(path)).path}: {said}"
        )
        if status in (401, 403):
            return AuthError(f"{message} Check its token.", status=status, body=response.excerpt)
        return ServiceError(message, status=status, body=response.excerpt, maybe_arrived=status >= 500)

    def _attempt(self, method: str, path: str, body: Any, repeatable: bool, timeout: float) -> Response:
        try:
            response = self.send(method, path, body, timeout=timeout)
        except (UnreachableError, BrokenConnectionError) as error:
            if repeatable or not error.maybe_arrived:
                raise _TransientError(error) from None
            raise
        if 200 <= response.status < 300:
            return response
        refusal, wait = self.refusal(method, path, response), retry_after(response)
        turned_away = response.status == 429 or (response.status == 503 and wait is not None)
        if turned_away:
            refusal.maybe_arrived = False
        passing = turned_away or (repeatable and (response.status >= 500 or response.status == 408))
        if passing and (wait or 0) <= MAX_WAIT_SECONDS:
            raise _TransientError(refusal, wait)
        raise refusal


class UnreachableError(ServiceError):
    """No connection was made, so nothing was sent."""


class BrokenConnectionError(ServiceError):
    """The connection ended before the whole response had come."""


def origin(url: str) -> str:
    """Scheme, host and port."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        if parts.hostname and parts.scheme in ("http", "https"):
            parts.hostname.encode("idna")  # as a look-up does, which fails on an empty label
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
            return f"{parts.scheme}://{host}:{port}"
    except (ValueError, KeyError):
        pass
    raise SettingsError(f"`{masking.mask(url)}` is not an address. Write it as http://host:port/path.")


def retry_after(response: Response) -> float | None:
    """The seconds that a Retry-After header asks for."""
    from email.utils import parsedate_to_datetime

    value = response.headers.get("retry-after", "")
    try:
        return max(
            0.0,
            float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time(),
        )
    except ValueError:
        return None


def _wait(state: tenacity.RetryCallState) -> float:
    failure = state.outcome.exception() if state.outcome else None
    if isinstance(failure, _TransientError) and failure.wait is not None:
        return failure.wait
    # A rate limit lifts in seconds, not at once.
    limited = isinstance(failure, _TransientError) and failure.error.status == 429
    return (
        FIRST_WAIT_SECONDS
        * (4 if limited else 1)
        * 2.0 ** (state.attempt_number - 1)
        * random.uniform(0.6, 1)
    )


_RETRYING = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type(_TransientError),
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    wait=_wait,
    reraise=True,
)


_idle: dict[str, list[httpcore.ConnectionPool]] = {}


@contextmanager
def _connection(origin: str) -> Iterator[httpcore.ConnectionPool]:
    """A pool of one, for this thread alone: a shared pool now and then closes a connection that is in use."""
    idle = _idle.setdefault(origin, [])
    try:
        pool = idle.pop()
    except IndexError:
        pool = httpcore.ConnectionPool(
            ssl_context=_trusted() if origin.startswith("https") else None,
            proxy=_proxy(urlsplit(origin)),
            keepalive_expiry=2,  # a connection that has been idle for long may have been dropped unannounced
        )
    try:
        yield pool
    finally:
        if len(idle) < MAX_IDLE_CONNECTIONS:
            idle.append(pool)
        else:
            pool.close()


# Loading the trusted certificates takes 20 ms, which plain HTTP is spared.
_trusted = cache(httpcore.default_ssl_context)


def _proxy(origin: SplitResult) -> httpcore.Proxy | None:
    """By HTTP_PROXY, HTTPS_PROXY and NO_PROXY. No proxy can reach this machine's own loopback."""
    if origin.hostname in ("localhost", "127.0.0.1", "::1"):
        return None
    from urllib.request import getproxies, proxy_bypass

    if not (url := getproxies().get(origin.scheme)) or proxy_bypass(origin.netloc):
        return None
    proxy = urlsplit(url if "://" in url else f"http://{url}")
    return httpcore.Proxy(proxy.geturl(), auth=_credentials(proxy))


def _credentials(url: SplitResult) -> tuple[bytes, bytes] | None:
    return (unquote_to_bytes(url.username), unquote_to_bytes(url.password or "")) if url.username else None
