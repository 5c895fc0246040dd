"""A comment that is addressed to the bot."""

import re
from collections.abc import Iterator

from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import printable
from pytest_replayer.base.validation import Validated
from pytest_replayer.github.model import Comment, Marker
from pytest_replayer.github.repository import Repository

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


class Mention(Validated):
    """The job queue stores it under these keys."""

    repository: str
    issue: int
    comment: int
    author: str
    text: str  # without the bot's name, and without the quotations of a reply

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
    kept, addressed = [], False
    for line, is_code in lines_of(printable(comment.body or "")):
        if not is_code:
            if line.lstrip().startswith(">"):
                continue
            without_address = address.sub(lambda found: found[1] or "", line)  # a code span stays
            if without_address != line:
                line, addressed = without_address, True
        kept.append(line)
    if not addressed:
        return None
    text = mask("\n".join(kept).strip())
    return Mention(repository=repository, issue=issue, comment=comment.id, author=user.login, text=text)


def lines_of(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced block."""
    fence = ""
    for line in text.split("\n"):
        edge = _FENCE.match(line)
        if edge and edge[1].startswith(fence):
            fence = "" if fence else edge[1]
            yield line, True
        else:
            yield line, bool(fence)
