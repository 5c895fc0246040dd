"""A comment that is addressed to the bot."""

import re
import time

from pytest_replayer.base.masking import mask
from pytest_replayer.base.validation import Validated
from pytest_replayer.evolver.bot.own_words import own_lines
from pytest_replayer.github.model import Comment, Marker
from pytest_replayer.github.repository import Repository

_TO_ANOTHER = re.compile(r"\s*(?:(?:/?cc\b|抄送)[:：\s]*)?[@＠][A-Za-z0-9]", re.IGNORECASE)


class Mention(Validated):
    """The job queue stores it under these keys."""

    repository: str
    issue: int
    comment: int
    author: str
    text: str  # what is said to the bot, without its name
    aside: str = ""  # what is said before that, or to other people
    received: float | None = None  # in seconds since 1970

    @property
    def words(self) -> str:
        return f"{self.aside}\n{self.text}".strip()

    def marker(self, stamp: str = "-") -> Marker:
        """The marker of the one reply, which first says `queued` and then what was done."""
        return Marker("reply", str(self.comment), stamp)

    def is_answered(self, repository: Repository) -> bool:
        reply = repository.find_comment(self.issue, self.marker())
        return reply is not None and reply.claimed_marker == self.marker("done")


def read_mention(repository: str, issue: int, comment: Comment, bot_name: str) -> Mention | None:
    """None unless a person addresses the bot in their own words: not in a quotation, not in code."""
    name, user = bot_name.removeprefix("@").removesuffix("[bot]"), comment.user
    if user is None or user.type == "Bot" or user.login.casefold() == name.casefold():
        return None
    if comment.claimed_marker:  # ours, sent with a person's token
        return None
    address = re.compile(
        rf"(`[^`\n]*`)|(?<![\w/.-])[@＠]{re.escape(name)}(?![\w/-])(?:\[bot\])?[:：,，]? ?", re.I | re.ASCII
    )
    to_bot: list[str] = []
    aside: list[str] = []
    listener = aside
    # Masked as a whole, since one line may show that a word of another is a secret.
    for line, is_code in own_lines(mask(comment.body or "")):
        without_address = address.sub(lambda found: found[1] or "", line)  # a code span stays
        if not is_code and without_address != line:
            line, listener = without_address, to_bot
        elif not is_code and _TO_ANOTHER.match(line):
            listener = aside
        listener.append(line)
    if not to_bot:
        return None
    text, others = "\n".join(to_bot).strip(), "\n".join(aside).strip()
    if not text:  # the bot's name closes the comment
        text, others = others, ""
    return Mention(
        repository=repository,
        issue=issue,
        comment=comment.id,
        author=user.login,
        text=text,
        aside=others,
        received=time.time(),
    )
