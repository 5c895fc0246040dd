"""What a snapshot stores. Keys are only ever added, with a default, so that snapshots keep opening."""

from dataclasses import dataclass, field
from typing import Any

from pytest_replayer.base.validation import Stored

# A request or a reply. Its keys depend on the kind of source.
Json = dict[str, Any]


@dataclass
class Exchange:
    """One request, with its replies in the order in which they came. The last one repeats."""

    source: str
    request: Json
    replies: list[Json]
    # Which of the prompt's masked values the request named, counted from 0. Their masks look alike.
    from_prompt: list[int] = field(default_factory=list)


class Recording(Stored):
    """`cases/ID/snapshot/recording-….json.gz`: what one `replayer snapshot` added. It is never rewritten."""

    recorded: str  # ISO 8601, UTC
    kinds: dict[str, str] = {}  # of its sources, by their names. `recorded` functions have none
    exchanges: list[Exchange] = []
    data: dict[str, Json] = {}  # by source: what is kept as data for any query, and not as replies
