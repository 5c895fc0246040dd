"""The names in a root cause that cannot be put in other words, and so can be checked by code."""

import re

from pytest_replayer.base.masking import MASK
from pytest_replayer.base.text import plain

MAX_IDENTIFIERS = 10

_TOKEN = re.compile(r"#\d{4,}|[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*")
# By their shape alone. No acronym or ordinary word has one of them, and hardly a product.
_NAME = re.compile(
    r"""(?:[A-Z][a-z]+){3,}                            # ScaleResourcePool
    | [a-z]{2,}(?:[A-Z][a-z]+)+                        # maxConnections
    | (?!x86_)[A-Za-z][\w.-]*_[\w.-]+                  # max_connections, orders.customer_ref
    | [a-z]{2,}(?:\.[a-z]{2,})+(?:-[a-z]+)+[a-z.-]*    # raftstore.apply-pool-size
    | (?=.*\d.*\d)(?=.*[a-f].*[a-f])[0-9a-f]{8,}       # a digest or a commit
    | \#\d+                                            # a bug's number
    """,
    re.VERBOSE,
)
_TABLE = re.compile(r"(?ai)(?:\bindex on |\btable |表 ?)\w+\b(?!\.\w)|\b\w+(?: table\b| ?表)")
# These need the data's word for it: `ScaleIn` looks like `ClickHouse`, and `wal.size` like a missing space.
_TWO_WORDS = re.compile(r"[A-Z]+[a-z]*(?:[A-Z][a-z]+)+")
_DOTTED = re.compile(r"[a-z]{2,}(?:\.[a-z][a-z\d]{2,})+")
_FIELD_OF_EVENT = r"(?i:operation|op|action|event|reason|state|status|error|exception|plan)\W{1,6}"


def identifiers_in(cause: str, data: str) -> list[str]:
    """The cause's identifiers, best first: those in `data`, the tools' output.

    The name of a host or a table is none: an answer that blames something else in that place has it too.
    """
    tokens = dict.fromkeys(_TOKEN.findall(_TABLE.sub(" ", plain(cause.replace(MASK, " ")))))
    found = [token.lstrip("#") for token in tokens if len(token) <= 100 and _is_identifier(token, data)]
    found.sort(key=lambda name: name not in data)
    return found[:MAX_IDENTIFIERS]


def _is_identifier(token: str, data: str) -> bool:
    if _NAME.fullmatch(token):
        return True
    if token not in data:
        return False
    if _TWO_WORDS.fullmatch(token):
        return bool(re.search(rf"(?<![A-Za-z]){_FIELD_OF_EVENT}{token}\b", data))
    return bool(_DOTTED.fullmatch(token))
