"""A comment that tells the bot what it got wrong."""

import re

from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import printable
from pytest_replayer.base.validation import Validated
from pytest_replayer.github.model import Comment, Marker

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


class Correction(Validated):
    repository: str
    issue: int
    comment: int
    author: str
    text: str  # without the mention, and without the quotations of a reply

    def marker(self, stamp: str = "-") -> Marker:
        """The marker of the one reply, which first says `queued` and then what was done."""
        return Marker("reply", str(self.comment), stamp)


def read_correction(repository: str, issue: int, comment: Comment, bot_name: str) -> Correction | None:
    """None unless a person addresses the bot in their own words: not in a quotation, not in code."""
    name, user = bot_name.removeprefix("@").removesuffix("[bot]"), comment.user
    if user is None or user.type == "Bot" or user.login.casefold() == name.casefold():
        return None
    if comment.claimed_marker:  # ours, sent with a person's token
        return None
    mention = re.compile(
        rf"(`[^`\n]*`)|(?<![\w/.-])[@＠]{re.escape(name)}(?![\w/-])(?:\[bot\])?[:：,，]? ?", re.I | re.ASCII
    )
    kept, fence, addressed = [], "", False
    for line in printable(comment.body or "").split("\n"):
        if (edge := _FENCE.match(line)) and edge[1].startswith(fence):
            fence = "" if fence else edge[1]
        elif not fence:
            if line.lstrip().startswith(">"):
                continue
            without_mention = mention.sub(lambda found: found[1] or "", line)  # a code span stays
            if without_mention != line:
                line, addressed = without_mention, True
        kept.append(line)
    if not addressed:
        return None
    text = mask("\n".join(kept).strip())
    return Correction(repository=repository, issue=issue, comment=comment.id, author=user.login, text=text)
