"""The two routes. Answering a webhook asks nothing of GitHub, so it is quick whatever else goes on."""

import asyncio
import hashlib
import hmac
import logging
import sqlite3
from tempfile import SpooledTemporaryFile
from urllib.parse import unquote_to_bytes

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import MB
from pytest_replayer.base.validation import Validated, first_problem, validate_json
from pytest_replayer.evolver.bot.mention import read_mention
from pytest_replayer.evolver.service.logs import event
from pytest_replayer.evolver.service.worker import Service
from pytest_replayer.github.model import Comment, GitHubIssue, RepositoryInfo

MAX_BODY_BYTES = 2 * MB  # an issue and a comment of the longest kind, with every character escaped, fit
MEMORY_BYTES = 64_000  # a longer body waits on disk until its signature is known to be good
READ_SECONDS = 10  # GitHub itself gives up after as long


class _CommentEvent(Validated):
    action: str
    repository: RepositoryInfo
    issue: GitHubIssue
    comment: Comment


def build_app(service: Service) -> Starlette:
    async def health(request: Request) -> JSONResponse:
        waiting, unconfirmed = service.queue.count("queued"), service.queue.count("received", "doubtful")
        state = {"session_busy": service.busy, "waiting": waiting, "unconfirmed": unconfirmed}
        alive = service.alive
        return JSONResponse({"status": "ok" if alive else "broken", **state}, 200 if alive else 503)

    async def webhook(request: Request) -> JSONResponse:
        delivery = request.headers.get("x-github-delivery", "")[:100]
        try:
            body = await _signed_body(request, service.config.secret)
            status, reply = _receive(service, request.headers.get("x-github-event", ""), delivery, body)
        except HTTPException as refusal:
            event("webhook refused", logging.WARNING, delivery=delivery, reason=refusal.detail)
            # Closing spares us the rest of the body.
            refused = {"status": "refused", "reason": refusal.detail}
            return JSONResponse(refused, refusal.status_code, {"connection": "close"})
        event("webhook", delivery=delivery, status=reply["status"], reason=reply["reason"])
        return JSONResponse(reply, status)

    return Starlette(
        routes=[Route("/healthz", health), Route("/evolver/webhook/github", webhook, methods=["POST"])]
    )


async def _signed_body(request: Request, secret: str) -> bytes:
    too_long = HTTPException(413, f"the body is over {MAX_BODY_BYTES // MB} MB")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_long
    if not (claimed := request.headers.get("x-hub-signature-256")):
        raise HTTPException(401, "there is no signature: give the webhook a secret")
    signature = hmac.new(secret.encode(), digestmod=hashlib.sha256)
    with SpooledTemporaryFile(MEMORY_BYTES) as body:
        try:
            async with asyncio.timeout(READ_SECONDS):
                async for chunk in request.stream():
                    if body.tell() + len(chunk) > MAX_BODY_BYTES:
                        raise too_long
                    signature.update(chunk)
                    body.write(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the body did not arrive in time") from None
        if not hmac.compare_digest(claimed.encode(), f"sha256={signature.hexdigest()}".encode()):
            raise HTTPException(401, "the signature is wrong: the webhook has another secret")
        body.seek(0)
        return body.read()


def _receive(service: Service, kind: str, delivery: str, body: bytes) -> tuple[int, dict[str, str]]:
    if kind != "issue_comment":
        return 200, {"status": "ignored", "reason": "only issue_comment events are read"}
    if body.startswith(b"payload="):  # the content type that GitHub's form suggests
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    try:
        sent = validate_json(_CommentEvent, body)
    except ValidationError as error:
        raise HTTPException(400, f"this is no issue_comment payload: {first_problem(error)}") from None
    bot = service.settings.github.bot_name
    mention = read_mention(sent.repository.full_name, sent.issue.number, sent.comment, bot)
    if sent.action != "created" or mention is None:
        return 200, {"status": "ignored", "reason": f"this is no new comment by a person to @{bot}"}
    if refusal := service.recent_refusal(mention):
        return 200, {"status": "ignored", "reason": refusal}
    busy = service.busy
    try:
        is_new = service.receive(mention, delivery, doubtful=sent.comment.is_from_outside)
    except (sqlite3.Error, ReplayerError) as error:
        raise HTTPException(503, f"the job cannot be stored ({error}): deliver it again") from None
    if not is_new:
        return 200, {"status": "duplicate", "reason": "this comment was received before"}
    reason = "it runs once GitHub confirms that its author can write"
    if busy:
        return 202, {"status": "queued", "reason": f"{reason} and the running job ends"}
    return 202, {"status": "accepted", "reason": reason}
