"""Whether a report needs its conversation read. A broken button does not."""

import re
import tomllib
from functools import cache
from typing import Literal

from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import one_line, plain

Route = Literal["title", "postmortem", "both"]

_CLAUSE_END = re.compile(r"[,;、。+&]|\. | - |\b(?:and|but|also|plus)\b|而且|并且|但是|同时|另外", re.ASCII)


def route(feedback: str) -> Route:
    """`title` only when every clause is plainly about the interface: a skipped postmortem is a lost case."""
    clauses = [clause for clause in _CLAUSE_END.split(one_line(plain(feedback)).lower()) if clause.strip()]
    interface = [_is_about("interface", clause) for clause in clauses]
    if not any(_is_about("diagnosis", clause) for clause in clauses):
        return "title" if clauses and all(interface) else "both"
    return "both" if any(interface) else "postmortem"


def _is_about(topic: str, clause: str) -> bool:
    return bool(_patterns()[topic].search(clause))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    topics = tomllib.loads(packaged_text("evolver/routes.toml"))
    # ASCII word ends, so that `UI` is found in "打开UI很卡".
    return {topic: re.compile("|".join(patterns), re.ASCII) for topic, patterns in topics.items()}
