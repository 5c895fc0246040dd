"""The httpx clients behind every `Endpoint`: their connections, proxies and certificates."""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.proxies import proxy_for
from pytest_replayer.base.secrets.names import may_name_a_secret

MAX_IDLE_CLIENTS = 64
CONNECT_SECONDS = 15
KEEP_ALIVE_SECONDS = 2  # a connection that has been idle for long may have been dropped unannounced

_idle: dict[str, list[httpx.Client]] = {}  # by origin
_lock = threading.Lock()

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)  # of our request under way
# These log URLs, cookies and a proxy's password. What a team's own code requests is logged as ever.
for _name in ("httpx", "httpcore.http11", "httpcore.socks"):
    logging.getLogger(_name).addFilter(lambda record: _deadline.get() is None)


def origin(url: str) -> str:
    """An address's scheme, host and port, in one spelling. Raises SettingsError if it is no address."""
    with suppress(ValueError, KeyError, httpx.InvalidURL):
        parts = httpx.URL(url)
        default_port = {"http": 80, "https": 443}[parts.scheme]
        port = urlsplit(url).port or default_port  # httpx would take any number
        if host := parts.host:
            parts.raw_host.decode().encode("idna")  # as a look-up does, which fails on an empty label
            return f"{parts.scheme}://[{host}]:{port}" if ":" in host else f"{parts.scheme}://{host}:{port}"
    raise SettingsError(f"`{masking.mask(url)}` is not an address. Write it as http://host:port/path.")


def public_address(url: str) -> str:
    """An address in one spelling, without the credentials that it may carry."""
    server, parts = origin(url), urlsplit(url)
    query = urlencode([pair for pair in parse_qsl(parts.query) if not may_name_a_secret(pair[0])])
    return masking.mask(f"{server}{parts.path.rstrip('/')}?{query}".removesuffix("?"))


@contextmanager
def borrow_client(address: str, timeout: float = 60, *, fresh: bool = False) -> Iterator[httpx.Client]:
    """A client for one request alone: a shared one now and then closes a connection that is in use.

    The whole request has `timeout` seconds. A `fresh` client has no connection that the server may be
    closing just now, after which nobody could tell whether the request was read.
    """
    with _lock:
        idle = _idle.setdefault(address, [])
        if idle and fresh:
            idle.pop().close()  # the new one takes its place
        client = idle.pop() if idle and not fresh else _new_client(address)
    client.timeout = httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
    before = _deadline.set(time.monotonic() + timeout)
    try:
        yield client
    finally:
        _deadline.reset(before)
        client.cookies.clear()  # its next request may belong to another conversation
        if len(idle) < MAX_IDLE_CLIENTS:
            idle.append(client)
        else:
            client.close()


def _new_client(address: str) -> httpx.Client:
    proxy = None
    if url := proxy_for(address):
        trusted = _tls_context(load_certificates=True) if url.startswith("https") else None
        proxy = httpx.Proxy(url, ssl_context=trusted)
    transport = httpx.HTTPTransport(
        verify=_tls_context(load_certificates=address.startswith("https")),
        proxy=proxy,
        limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
    )
    return httpx.Client(
        transport=transport,
        auth=httpx.Auth(),  # so only headers authenticate
        event_hooks={"request": [lambda request: request.extensions.update(trace=_watch)]},
    )


def _watch(event: str, details: dict[str, Any]) -> None:
    """Follows a connection's making, through httpcore's `trace` extension.

    httpx times each read alone, so a `102 Processing` or a byte now and then would hold a request for ever.
    """
    if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
        stream = details["return_value"]
        stream.read, stream.write = partial(_by_deadline, stream.read), partial(_by_deadline, stream.write)
    elif event.endswith(".setup_socks5_connection.failed"):  # httpx would let socksio's own errors through
        raise httpx.ProxyError(f"the SOCKS5 handshake failed ({details['exception']})")


def _by_deadline(transfer: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    left = (_deadline.get() or 0) - time.monotonic()
    if left <= 0:
        raise httpx.ReadTimeout("the deadline has passed")
    own_limit = options.pop("timeout", None) or CONNECT_SECONDS  # httpcore gives a SOCKS handshake none
    return transfer(*arguments, **options, timeout=min(left, own_limit))


@cache
def _tls_context(*, load_certificates: bool) -> ssl.SSLContext:
    """Loading takes 20 ms or more, which plain HTTP is spared with a context that trusts nobody."""
    if not load_certificates:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()  # the system's and SSL_CERT_FILE's too, where a company's own are
    return context
