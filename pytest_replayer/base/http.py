"""HTTP with bounded retries. A request that may have been acted on is repeated only if that is harmless."""

import base64
import copy
import json
import random
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import httpx
import tenacity

from pytest_replayer.base import compression, masking
from pytest_replayer.base.connections import borrow_client, origin
from pytest_replayer.base.cookies import ConversationCookies, mask_cookies
from pytest_replayer.base.errors import AuthError, OverdueReplyError, ServiceError, SettingsError
from pytest_replayer.base.files import MB
from pytest_replayer.base.proxies import through

T = TypeVar("T")
Call = tuple[str, str, Any]  # a method, a path and a body

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.25
MAX_REPLY_BYTES = 100 * MB

# Servers name these charsets and send characters of the larger one, as browsers allow.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030"}
# Frameworks name these by default, whatever the body is. Their own letters almost never spell valid UTF-8.
_UNMEANT = ("iso-8859-1", "latin-1", "latin1", "windows-1252")
_SHOULD_RETRY = {"true": True, "false": False}  # a model service's own word, which overrules its status
# httpx's own encoder refuses TOML's dates, which a body from the settings may hold.
_JSON = json.JSONEncoder(ensure_ascii=False, default=lambda moment: moment.isoformat())


class TransientError(ServiceError):
    """A fault that may pass, so that another attempt is worth making."""

    asked_wait: float | None = None  # in seconds, if the service named a time


class UnreadableReplyError(ServiceError):
    """A body that was cut short or is no JSON, such as a gateway's own page."""


class Response(httpx.Response):
    """A whole reply, whose faults are told in the name of the service that sent it."""

    service = "the server"
    packed_as = ""  # an encoding that we cannot unpack, which matters only if the body does

    @property
    def text(self) -> str:
        """The body in its declared charset, or else in UTF-8. A damaged text would be graded as it stands."""
        try:
            return self.decoded("strict")
        except UnicodeError as error:
            if self.packed_as:
                raise ServiceError(
                    f"{self.service} sent a reply with `Content-Encoding: {self.packed_as}`, which was not "
                    "asked for and cannot be read. Have it or its gateway send gzip or plain text."
                ) from None
            is_cut = isinstance(error, UnicodeDecodeError) and error.end == len(error.object)
            raise (UnreadableReplyError if is_cut else ServiceError)(
                f"the reply of {self.service} is not valid {self.charset_encoding or 'UTF-8'}. Have it send "
                f"UTF-8, or name its charset in Content-Type. It sent: {self.excerpt}",
                body=self.excerpt,
            ) from None

    @property
    def excerpt(self) -> str:
        """The start of the body, fit for a message."""
        if self.packed_as:
            return f"(a body packed as {self.packed_as})"
        return masking.excerpt(mask_cookies(self.decoded("replace"), self.request)) or "(an empty body)"

    @property
    def retry_after(self) -> float | None:
        """The seconds that a Retry-After header asks for, or the finer one of OpenAI and Azure."""
        value, milliseconds = self.headers.get("retry-after", ""), self.headers.get("retry-after-ms", "")
        try:
            if milliseconds[:1].isdigit():
                return float(milliseconds) / 1000
            if value[:1].isdigit():
                return float(value)
            return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
        except ValueError:
            return None

    def json(self, **options: Any) -> Any:
        try:
            return json.loads(self.text, **options)
        except (ValueError, RecursionError):
            problem = f"{self.service} did not answer in JSON: {self.excerpt}"
            raise UnreadableReplyError(problem, body=self.excerpt) from None

    def decoded(self, errors: str) -> str:
        charset = self.charset_encoding or "utf-8"
        if charset in _UNMEANT:
            with suppress(UnicodeDecodeError):
                return self.content.decode("utf-8-sig")
        try:
            return self.content.decode(_SUPERSETS.get(charset, charset), errors).removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise
        except (LookupError, ValueError):  # a name that is no charset, such as `binary` or `base64`
            return self.content.decode("utf-8-sig", errors)


class _Received:
    """A reply's body, as far as it has come."""

    def __init__(self) -> None:
        self.packed = bytearray()
        self.encodings: list[str] = []

    def kept_in(self, error: ServiceError) -> ServiceError:
        with suppress(ValueError):
            packed = bytes(self.packed)
            error.received = compression.unpack(packed, self.encodings, MAX_REPLY_BYTES, is_whole=False)
        return error


class Endpoint:
    """One service at one origin. Its headers go nowhere else, and redirects are not followed."""

    max_wait_seconds = 120.0
    repeats_timeouts = False  # a model that was too slow would be so again, and would be paid again
    cookies: ConversationCookies | None = None  # only a conversation keeps any

    def __init__(self, service: str, url: str, headers: Mapping[str, str] | None = None) -> None:
        """`service` names it in messages: "the agent", "the judge"."""
        self.service = service
        self.origin = origin(url)
        masking.remember_url(url)
        self._base = urlsplit(url)
        self._headers = {"user-agent": "pytest-replayer", "accept-encoding": compression.ACCEPTED}
        # As a header, so that it is masked, and so that a configured token takes its place.
        if (address := httpx.URL(url)).username:
            credentials = base64.b64encode(f"{address.username}:{address.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {credentials}"
        self._headers |= {name.lower(): value for name, value in (headers or {}).items()}
        for name, value in self._headers.items():
            masking.remember_setting(name, value)
            if not (value.isascii() and value.isprintable()):
                raise SettingsError(f"the `{name}` header for {service} has a line break or non-ASCII text.")

    @property
    def headers(self) -> dict[str, str]:
        """What goes with each request, for a library that makes its own."""
        return dict(self._headers)

    def for_conversation(self, fill: Callable[[dict[str, str]], dict[str, str]] = dict) -> Self:
        """A copy that keeps cookies of its own, and whose headers have gone through `fill`."""
        endpoint = copy.copy(self)
        endpoint.cookies, endpoint._headers = ConversationCookies(), fill(self._headers)
        return endpoint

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

        A refused connection, a 429 and a 503 with Retry-After claim that nothing was done, and are always
        tried again. Resets, cut bodies and other 5xx are tried again only when the request is `repeatable`.
        """
        return self._repeat(lambda: (method, path, body), repeatable, timeout)

    def deliver(
        self, call: Callable[[], Call], find: Callable[[], T | None], timeout: float = 60
    ) -> Response | T:
        """Like a `request` that is not repeatable, where `find` looks for what the request makes.

        A server may act and still answer 429 or 503. So `find` looks before each further attempt: what it
        finds is the result, and it raises ServiceError if it cannot tell. `call` gives each request anew.
        """
        return self._repeat(call, False, timeout, find)

    def _repeat(
        self,
        call: Callable[[], Call],
        repeatable: bool,
        timeout: float,
        find: Callable[[], T | None] | None = None,
    ) -> Response | T:
        failures: list[TransientError] = []

        def is_worth_repeating(error: BaseException) -> bool:
            if not isinstance(error, TransientError):
                return False
            failures.append(error)
            is_harmless = repeatable or not error.maybe_arrived
            return is_harmless and (error.asked_wait or 0) <= self.max_wait_seconds

        def wait(_: tenacity.RetryCallState) -> float:
            """tenacity also asks after the last attempt, and then does not wait."""
            return self.seconds_to_wait(failures[-1], len(failures)) if len(failures) < ATTEMPTS else 0

        def look() -> T | None:
            if not (find and failures and failures[-1].status):
                return None
            try:
                return find()
            except ServiceError as error:
                error.args = (f"{failures[-1]}\n{error}",)
                raise

        with suppress(tenacity.RetryError):
            for trying in tenacity.Retrying(
                retry=tenacity.retry_if_exception(is_worth_repeating),
                stop=tenacity.stop_after_attempt(ATTEMPTS),
                wait=wait,
                sleep=pause,
            ):
                if (found := look()) is not None:
                    return found
                with trying:
                    return self.attempt(*call(), timeout=timeout, fresh=bool(failures) or not repeatable)
        if (found := look()) is not None:
            return found
        failures[-1].args = (f"{failures[-1]} (tried {ATTEMPTS} times)",)
        raise failures[-1]

    def attempt(
        self, method: str, path: str, body: Any = None, *, timeout: float, fresh: bool = False
    ) -> Response:
        """A 2xx response at the first try, or ServiceError. `fresh` asks for a new connection."""
        response = self.send(method, path, body, timeout=timeout, fresh=fresh)
        if not response.is_success:
            raise self.refusal(response)
        return response

    def send(
        self, method: str, path: str, body: Any = None, *, timeout: float = 60, fresh: bool = False
    ) -> Response:
        """One attempt, whatever its status. Raises ServiceError when no whole response came in time."""
        if body is None:
            return self.forward(method, path, b"", {}, timeout=timeout, fresh=fresh)
        content, headers = _JSON.encode(body).encode(errors="replace"), {"content-type": "application/json"}
        return self.forward(method, path, content, headers, timeout=timeout, fresh=fresh)

    def forward(
        self,
        method: str,
        path: str,
        content: bytes,
        headers: dict[str, str],
        *,
        timeout: float,
        fresh: bool = False,
    ) -> Response:
        """Like `send`, for a body that is ready. Our own headers take the place of those given."""
        url, sent = self.url(path), httpx.Headers(headers | self._headers, encoding="latin-1")
        received = _Received()
        try:
            with borrow_client(self.origin, timeout, fresh=fresh) as client:
                request = client.build_request(method, url, content=content or None, headers=sent)
                if self.cookies:
                    self.cookies.add_to(request)
                with closing(client.send(request, stream=True)) as streamed:
                    if self.cookies is not None:
                        self.cookies.extract_cookies(streamed)
                    return self._read(streamed, received)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            remedy = (
                "Check the proxy's variable." if isinstance(error, httpx.ProxyError) else "Is it running?"
            )
            problem = f"cannot reach {self.service} at {self.origin}{through(self.origin)}: {error}. {remedy}"
            raise TransientError(masking.mask(problem)) from None
        except httpx.TimeoutException:
            kind = TransientError if self.repeats_timeouts else OverdueReplyError
            overdue = kind(f"{self.service} did not answer within {timeout:g} s.", maybe_arrived=True)
            raise received.kept_in(overdue) from None
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            problem = f"the connection to {self.service}{through(self.origin)} broke: {cause}"
            raise received.kept_in(TransientError(masking.mask(problem), maybe_arrived=True)) from None
        except (httpx.InvalidURL, UnicodeError) as error:  # in the path, or in the reply's Location
            problem = f"an address of {self.service} cannot be used: {masking.excerpt(str(error))}"
            raise ServiceError(problem, maybe_arrived=True) from None

    def refusal(self, response: Response) -> ServiceError:
        """The error that a response other than 2xx stands for."""
        status, message = response.status_code, self.describe(response)
        if status in (401, 403):
            return AuthError(f"{message} Check its token.", status=status, body=response.excerpt)
        may_pass = status >= 500 or status in (408, 429)
        if not _SHOULD_RETRY.get(response.headers.get("x-should-retry", "").lower(), may_pass):
            return ServiceError(message, status=status, body=response.excerpt, maybe_arrived=status >= 500)
        turned_away = status == 429 or (status == 503 and response.retry_after is not None)
        error = TransientError(message, status=status, body=response.excerpt, maybe_arrived=not turned_away)
        error.asked_wait = response.retry_after
        return error

    def describe(self, response: Response) -> str:
        """A refusal in a sentence, masked."""
        request, said = response.request, response.headers.get("location") or response.excerpt
        asked = f"{request.method} {urlsplit(str(request.url)).path}"
        return masking.mask(f"{self.service} answered {response.status_code} to {asked}: {said}")

    def seconds_to_wait(self, error: TransientError, failures: int) -> float:
        """The pause before the next attempt: what the service asked for, or else one that doubles."""
        if error.asked_wait is not None:
            return error.asked_wait
        seconds = FIRST_WAIT_SECONDS * 2.0 ** (failures - 1) * random.uniform(0.6, 1)
        return 4 * seconds if error.status == 429 else seconds  # a rate limit lifts in seconds, not at once

    def _read(self, streamed: httpx.Response, received: _Received) -> Response:
        """httpx has no limit on a reply's size."""
        headers = streamed.headers.copy()
        received.encodings = encodings = headers.pop("content-encoding", "").lower().replace(",", " ").split()
        for chunk in streamed.iter_raw():
            received.packed += chunk
            if len(received.packed) > MAX_REPLY_BYTES:
                break
        try:
            content = compression.unpack(bytes(received.packed), encodings, MAX_REPLY_BYTES)
        except ValueError as error:
            raise httpx.DecodingError(str(error)) from None
        if len(content) > MAX_REPLY_BYTES:
            raise ServiceError(f"{self.service} sent over {MAX_REPLY_BYTES // MB} MB in one reply.")
        whole = Response(streamed.status_code, headers=headers, content=content, request=streamed.request)
        whole.service = self.service
        whole.packed_as = next((name for name in encodings if content and name in compression.UNREAD), "")
        return whole


def pause(seconds: float) -> None:
    """Every wait for a service's sake goes through here, so that a test can skip it."""
    time.sleep(seconds)
