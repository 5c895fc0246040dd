"""A message to a Slack or Lark chat, if one is configured. A chat that is down fails no job."""

import logging
import os
from urllib.parse import urlsplit

from pytest_replayer.base import masking
from pytest_replayer.base.errors import ReplayerError, ServiceError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.text import printable
from pytest_replayer.evolver.service.logs import event

MAX_CHARS = 3_000


def notify(text: str) -> None:
    text = printable(masking.mask(text))
    if len(text) > MAX_CHARS:
        text = f"{text[:MAX_CHARS]}…\nThe log has the rest."
    for variable, send in (("EVOLVER_SLACK_WEBHOOK", _to_slack), ("EVOLVER_LARK_WEBHOOK", _to_lark)):
        if url := os.environ.get(variable, "").strip():
            try:
                masking.remember(url)
                masking.remember(urlsplit(url).path)  # the path is the credential
                send(Endpoint(variable, url), text)
            except (ReplayerError, ValueError) as error:
                event("notification failed", logging.ERROR, error=str(error))


def _to_slack(chat: Endpoint, text: str) -> None:
    inert = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")  # as in <!channel>
    chat.request("POST", "", {"text": inert, "mrkdwn": False}, repeatable=False, timeout=10)


def _to_lark(chat: Endpoint, text: str) -> None:
    inert = text.replace("<", "‹").replace("](", "] (")  # as in <at user_id="all">; Lark has no escape
    body = {"msg_type": "text", "content": {"text": inert}}
    response = chat.request("POST", "", body, repeatable=False, timeout=10)
    if isinstance(reply := response.json(), dict) and reply.get("code"):  # Lark refuses with a 200
        raise ServiceError(f"Lark refused the message: {response.excerpt}")
