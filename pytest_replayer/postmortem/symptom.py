"""What code can tell of an incident's kind: the symptom in the request, and what the agent put it down to."""

import re
import tomllib
from functools import cache

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.masking import MASK
from pytest_replayer.base.text import CJK, is_chinese, one_line, plain, shorten
from pytest_replayer.issues.faults import telling_words
from pytest_replayer.postmortem.root_cause import sentences

MAX_SYMPTOM_CHARS = 70  # it stands in a title. A Chinese character counts twice
MAX_BLAME_CHARS = 120
READ_CHARS = 6_000  # of a request or an answer

_CLAUSE_END = re.compile(r"[,;](?!\d)|:\s| [-–—]+ |\s\|\s")
_SPACE_AMID_CHINESE = re.compile(rf"(?<=[{CJK}]) (?=[{CJK}])")
_EDGES = " .,:;!?-–—#>*•\"'。、"


def symptom_in(request: str) -> str:
    """Its first telling sentence, without ids, times and courtesy. Empty if it only says "have a look"."""
    for sentence in sentences(request[:READ_CHARS].replace(MASK, " ")):
        if _pattern("sets_up").search(plain(sentence)):
            continue
        clauses = map(_without_request, _CLAUSE_END.split(_without_particulars(sentence)))
        if telling := [clause for clause in clauses if _is_telling(clause)]:
            return _fitted(telling, MAX_SYMPTOM_CHARS)
    return ""


def blame_in(answer: str) -> str:
    """The sentence of the answer that is worded as its conclusion, or else its first."""
    text = _pattern("heading").sub(r"\1: ", plain(answer[:READ_CHARS]).replace("\r\n", "\n"))
    said = [sentence.strip(_EDGES) for sentence in sentences(text) if _is_telling(sentence)]
    concluding = [
        each for cue in ("labels_a_cause", "gives_a_cause") for each in filter(_pattern(cue).search, said)
    ]
    sentence = _pattern("label").sub("", next(iter(concluding or said), ""))
    return _fitted(re.split(r",(?!\d)", sentence), MAX_BLAME_CHARS)


def _without_particulars(text: str) -> str:
    """The text without what differs between two incidents of one kind: addresses, times and ids."""
    text = plain(text)
    for name in ("address", "time", "cluster", "id"):
        text = _pattern(name).sub(lambda found: f" {found.groupdict().get('kept') or ''} ", text)
    text = _pattern("left_over").sub(" ", text)
    return _SPACE_AMID_CHINESE.sub("", one_line(text))


def _without_request(clause: str) -> str:
    clause = _pattern("request_before").sub("", clause.strip(_EDGES))
    return _pattern("request_after").sub("", clause).strip(_EDGES)


def _is_telling(text: str) -> bool:
    return any(not word.isdigit() for word in telling_words(text))


def _fitted(clauses: list[str], room: int) -> str:
    """As many clauses as there is room for, and of the first as much."""
    chinese = is_chinese("".join(clauses))
    comma, room = ("，", room // 2 + 5) if chinese else (", ", room)
    text, *later = (clause.strip(_EDGES) for clause in clauses)
    for clause in later:
        if len(text) + len(comma) + len(clause) > room:
            break
        text += comma + clause
    if len(text) > room and not chinese:
        return f"{text[:room].rsplit(' ', 1)[0]}…"
    return shorten(text, room)


@cache
def _pattern(name: str) -> re.Pattern[str]:
    patterns = tomllib.loads(packaged_text("postmortem/symptom.toml"))
    # In ASCII mode a word ends where Chinese begins.
    return re.compile(patterns[name], re.IGNORECASE | re.VERBOSE | re.ASCII)
