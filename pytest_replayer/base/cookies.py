"""The cookies of one conversation, by which a balancer finds the same server again."""

from http.cookiejar import Cookie
from typing import Any

import httpx

from pytest_replayer.base.masking import MASK

SECRET_CHARS = 8  # a shorter value, such as `en`, would garble a message


class ConversationCookies(httpx.Cookies):
    def add_to(self, request: httpx.Request) -> None:
        """httpx adds nothing to a Cookie header that is there. A configured cookie wins over its namesake."""
        request.headers.encoding = "utf-8"  # a server may put any letters in a cookie
        configured = _pairs(request.headers.pop("cookie", ""))
        taken = {pair.partition("=")[0] for pair in configured}
        self.set_cookie_header(request)
        kept = [p for p in _pairs(request.headers.pop("cookie", "")) if p.partition("=")[0] not in taken]
        if header := "; ".join([*configured, *kept]):
            request.headers["cookie"] = header

    def __reduce__(self) -> tuple[Any, ...]:
        """A cleanup is pickled with its cookies, and the jar's lock cannot be."""
        return _holding, (list(self.jar),)


def mask_cookies(text: str, request: httpx.Request) -> str:
    """A reply's text without the request's cookies. `masking.remember` would keep every conversation's."""
    for pair in _pairs(request.headers.get("cookie", "")):
        if len(value := pair.partition("=")[2].strip('"')) >= SECRET_CHARS:
            text = text.replace(value, MASK)
    return text


def _pairs(header: str) -> list[str]:
    return [pair.strip() for pair in header.split(";") if pair.strip()]


def _holding(cookies: list[Cookie]) -> ConversationCookies:
    held = ConversationCookies()
    for cookie in cookies:
        held.jar.set_cookie(cookie)
    return held
