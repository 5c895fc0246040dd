"""A draft's evidence chain: what people pointed to, and what the tools gave there. Nothing is inferred."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from pytest_replayer.base.language import Phrases
from pytest_replayer.base.markdown import SafeMarkdown, code
from pytest_replayer.base.text import CJK, fold, shorten
from pytest_replayer.base.words import common_words
from pytest_replayer.judging.shared_words import SharedWords
from pytest_replayer.postmortem.facts import calls_of, is_empty
from pytest_replayer.postmortem.root_cause import Cause, Remark, sentences
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.bookkeeping import is_closing
from pytest_replayer.transcripts.model import ToolCall, Transcript

MAX_RECORDS = 2_000  # of one tool, among which the telling one is sought
MAX_CALLS = 50
MAX_FIELDS = 6
MAX_TOOLS = 6
MAX_POINTERS = 4

_WORD = re.compile(rf"[a-z]{{3,}}|[{CJK}]{{2}}")

_Record = dict[str, str] | str  # an object's plain fields, or a line


def readings(
    transcript: Transcript, needed: Sequence[str], cause: str, identifiers: Sequence[str], say: Phrases
) -> dict[str, str]:
    """The record nearest to the cause, of each tool that was needed or whose data speaks of the cause."""
    found = {}
    asked = {source: calls_of(source, transcript) for source in needed}
    for source, calls in asked.items():
        texts = _in_words_each(calls, say)
        # Among many records, one that was taken at random would pass for evidence.
        nearest = _nearest(texts, cause) or _nearest(texts, transcript.answer)
        if nearest or len(texts) == 1:
            found[source] = nearest or texts[0]
    taken = {id(call) for calls in asked.values() for call in calls}
    others: dict[str, list[ToolCall]] = {}
    for call in transcript.calls[-MAX_CALLS:] if cause else ():
        if id(call) not in taken and not is_closing(call.name, ""):  # a to-do list is no data
            others.setdefault(call.name, []).append(call)
    for tool, calls in others.items():
        nearest = _nearest(_in_words_each(calls, say), cause)
        if any(name in nearest for name in identifiers) or _has_half_of(cause, nearest):
            found[tool] = nearest
    return dict(islice(found.items(), MAX_TOOLS))


def pointers(remarks: Sequence[Remark], needed: Sequence[str], cause: str, settings: Settings) -> list[str]:
    """People's sentences about the sources that were needed, apart from the cause itself."""
    names = [fold(name) for source in needed for name in settings.source_names.get(source, [source])]
    names += [name.replace("_", " ") for name in names]
    said = dict.fromkeys(sentence for remark in remarks for sentence in sentences(remark.text))
    about = [s for s in said if any(name in fold(s) for name in names) and not _overlaps(s, cause)]
    return [shorten(sentence, 300) for sentence in about[:MAX_POINTERS]]


def chain_text(pointed: Sequence[str], read: dict[str, str], cause: Cause | None, say: Phrases) -> str:
    """The chain as a numbered list in Markdown."""
    steps = [say.markdown("draft_chain_pointer", sentence=sentence) for sentence in pointed]
    for tool, reading in read.items():
        steps.append(say.markdown("draft_chain_reading", tool=SafeMarkdown(code(tool)), reading=reading))
    if cause:
        steps.append(
            say.markdown("draft_chain_cause" if read else "draft_chain_word_only", where=cause.where)
        )
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def _nearest(texts: list[str], sought: str) -> str:
    numbers = SharedWords(texts).nearest(sought)
    return texts[numbers[0] - 1] if numbers else ""


def _has_half_of(cause: str, text: str) -> bool:
    """Whether the text has half of the cause's words, and two at least."""
    words, index = set(_WORD.findall(cause[:2_000].lower())) - set(common_words()), SharedWords([text])
    return sum(bool(index.nearest(word)) for word in words) >= max(2, len(words) / 2)


def _in_words_each(calls: Sequence[ToolCall], say: Phrases) -> list[str]:
    return [_in_words(record, say) for record in _records_of(calls)]


def _overlaps(sentence: str, cause: str) -> bool:
    return bool(cause) and (fold(sentence) in fold(cause) or fold(cause) in fold(sentence))


def _records_of(calls: Sequence[ToolCall]) -> list[_Record]:
    records: list[_Record] = []
    for call in reversed(calls):  # later calls followed the correction
        if len(records) >= MAX_RECORDS:
            break
        if not call.result or call.failed or is_empty(call):
            continue
        try:
            records += list(_records_in(json.loads(call.result)))
        except (ValueError, RecursionError):
            records += _lines(call.result)
    return records[:MAX_RECORDS]


def _records_in(data: Any) -> Iterator[_Record]:
    if isinstance(data, dict):
        nested = [record for value in data.values() if _holds_records(value) for record in _records_in(value)]
        fields = {key: str(v) for key, v in data.items() if v not in (None, "") and not _holds_records(v)}
        # Beside rows, the other fields are mostly a status or an echo of the query.
        if fields and not (nested and any(isinstance(value, list) for value in data.values())):
            yield fields
        yield from nested
    elif isinstance(data, list):
        for item in data:
            yield from _records_in(item)
    elif data is not None:
        yield from _lines(str(data))


def _holds_records(value: Any) -> bool:
    return isinstance(value, dict | list) or (isinstance(value, str) and "\n" in value)


def _lines(text: str) -> list[_Record]:
    return [line for line in text.splitlines() if any(map(str.isalnum, line))]


def _in_words(record: _Record, say: Phrases) -> str:
    """A line in quotes; an object as its message, if it has one, and its other fields."""
    if isinstance(record, str):
        return say("draft_quoted", text=shorten(record, 240))
    prose = max(record, key=lambda key: record[key].count(" "))
    has_message = record[prose].count(" ") >= 2
    others = [(key, value) for key, value in record.items() if not (has_message and key == prose)]
    fields = say("draft_comma").join(
        say("draft_field", name=shorten(key, 40), value=shorten(value, 80))
        for key, value in others[:MAX_FIELDS]
    )
    if not has_message:
        return fields
    message = _in_words(record[prose], say)
    return say("draft_message_with_fields", message=message, fields=fields) if fields else message
