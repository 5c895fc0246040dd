"""The proxy that the environment names for an address, for our own requests and for git's."""

import base64
import ipaddress
import os
import re
from contextlib import suppress
from urllib.parse import SplitResult, quote, unquote, urlsplit

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError

# With `socks5h` the proxy looks up the host's name. httpx always lets it, so git must too.
_SCHEMES = {"http": "http", "https": "https", "socks": "socks5h", "socks5": "socks5h", "socks5h": "socks5h"}
# A password is often pasted as it is, with `#`, `/` or `@` in it. So the host is what follows the last `@`.
_PROXY = re.compile(r"(?s)(?:(?P<scheme>\w+)://)?(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?(?P<host>[^@]*)")
_HOST = re.compile(r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[\da-fA-F:.]+\])(?::\d{1,5})?", re.ASCII)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")  # no proxy can reach ours


def proxy_for(origin: str) -> str:
    """The well-formed address of an origin's proxy, or nothing. Raises SettingsError if it is unusable."""
    from urllib.request import getproxies, proxy_bypass  # which know the system's settings too

    target = urlsplit(origin)
    if target.hostname in _LOOPBACK:
        return ""
    proxies = getproxies()
    name = target.scheme if target.scheme in proxies else "all"
    exceptions = re.findall(r"[^\s,;]+", proxies.get("no", "").lower())
    if name not in proxies or any(_covers(entry, target) for entry in exceptions):
        return ""
    if proxy_bypass(target.netloc):
        return ""
    scheme, user, password, host = _parts(proxies[name])
    if scheme not in _SCHEMES or not _is_host(host):
        raise SettingsError(  # its value is not shown, since it may hold a password
            f"{name.upper()}_PROXY is not the address of an HTTP or SOCKS5 proxy. Write it as "
            "http://host:port or socks5://host:port, or name the service's host in NO_PROXY."
        )
    user, password = (quote(part, safe="", errors="replace") for part in (user, password))
    credentials = f"{user}:{password}@" if user or password else ""
    return f"{_SCHEMES[scheme]}://{credentials}{host}"


def through(origin: str) -> str:
    """Words for a message, which name the origin's proxy if it has one."""
    proxy = urlsplit(proxy_for(origin)).netloc.rpartition("@")[2]
    return f" through the proxy {proxy}" if proxy else ""


def remember_passwords() -> None:
    """Mask each proxy's password, also where no request of ours uses it: an agent may print its variables."""
    for name, value in os.environ.items():
        if name.lower().endswith("_proxy"):
            _parts(value)


def _parts(proxy: str) -> tuple[str, str, str, str]:
    """A proxy's scheme, user, password and host. The password is masked from now on, in each spelling."""
    found = _PROXY.fullmatch(proxy.strip())
    assert found  # any text fits
    user, password = _unescaped(found["user"] or ""), _unescaped(found["password"] or "")
    if password:
        header = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
        for spelling in (found["password"], password, header):
            masking.remember(spelling)
    return (found["scheme"] or "http").lower(), user, password, found["host"].partition("/")[0]


def _unescaped(text: str) -> str:
    """Text with its `%XX` undone, unless it shows that nobody escaped it."""
    if not re.search(r"[#/?]|%(?![\da-fA-F]{2})", text):
        with suppress(UnicodeError):
            return unquote(text, errors="strict")
    return text


def _is_host(text: str) -> bool:
    try:
        return bool(_HOST.fullmatch(text)) and urlsplit(f"//{text}").port != 0
    except ValueError:
        return False


def _covers(entry: str, target: SplitResult) -> bool:
    """Whether an entry of NO_PROXY names the target: as a network, an address, a host or a domain above."""
    host = target.hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    with suppress(ValueError):
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        domain = (named.hostname or "").strip("*.")
        is_within = named.hostname == "*" or f".{host.rstrip('.')}".endswith(f".{domain}")
        return is_within and named.port in (None, target.port)
    return False
