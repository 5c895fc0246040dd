"""The data sources that a diagnosis needed, and those of them that its first answer did without."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.text import fold, is_cjk
from pytest_replayer.base.words import stem
from pytest_replayer.checks.gaps import gap_reason
from pytest_replayer.postmortem.facts import calls_of, data_calls_of, is_empty
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.postmortem.root_cause import sentences
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.tool_names import is_tool

MAX_SKIPPED = 5  # a long session's later work is no part of the diagnosis

_CHECKABLE_NAME = re.compile(r"\w[\w.:/-]{0,99}")
_SENDS_THERE = re.compile(
    r"(?:(?:but|just|please) )*(?:check|look|read|query|see|try)\b|[请先去要再直接应该]*[看查]"
)
_TELLS_OF_ABSENCE = re.compile(r"\b(?:no|not|none|nothing|empty|clean|quiet|zero|absen\w+)\b|n't\b|没|无|空")


@dataclass
class NeededSources:
    sources: list[str] = field(default_factory=list)  # a person named them, or the agent then turned to them
    skipped: list[str] = field(default_factory=list)  # those that get a checkbox and a finding
    notes: list[str] = field(default_factory=list)


def needed_sources(
    transcript: Transcript, said: Sequence[str], settings: Settings, language: Language
) -> NeededSources:
    """`said` is all that people wrote about the diagnosis."""
    say = Phrases("postmortem", language)
    named = _named_sources(_statements(said), settings)
    needed = NeededSources(_each_once([*named, *_turned_to(transcript, settings)]))
    if gaps := transcript.gaps:
        needed.notes.append(say("needed_note_gap", reason=gap_reason(gaps)))
    if not transcript.shows_all_calls:
        return needed
    first = transcript.rounds()[0]
    # One that was tried, even in vain, is not skipped.
    skipped = [name for name in needed.sources if not calls_of(name, first)]
    needed.skipped = [name for name in skipped if _CHECKABLE_NAME.fullmatch(name)][:MAX_SKIPPED]
    if left := len(skipped) - len(needed.skipped):
        needed.notes.append(say("needed_note_left", n=left))
    return needed


def empty_sources(
    transcript: Transcript, said: Sequence[str], settings: Settings
) -> tuple[list[str], list[str]]:
    """The sources that gave the first answer nothing: those where that is a fault, and the others.

    It is one if the source had data after all, or if a person points to it. Where nobody does, or the person
    speaks of an absence ("no slow queries, so it is the network"), the empty result may be the evidence.
    """
    first = transcript.rounds()[0]
    if not transcript.shows_all_calls or not first.answer:
        return [], []
    pointing = (each for each in _statements(said) if not _TELLS_OF_ABSENCE.search(_without_opening(each)))
    needed = _each_once([*_turned_to(transcript, settings), *_named_sources(pointing, settings)])

    def gave_nothing(source: str) -> bool:
        return any(map(is_empty, calls_of(source, first))) and not data_calls_of(source, first)

    faulty = list(filter(gave_nothing, needed))
    return faulty, [
        source for source in settings.source_names if source not in faulty and gave_nothing(source)
    ]


def _without_opening(statement: str) -> str:
    """ "No, check the logs" tells of no absence."""
    return re.sub(r"^\W*no\s*[,:-]", "", statement)


def _turned_to(transcript: Transcript, settings: Settings) -> list[str]:
    """The sources in which the agent found data once it had been corrected."""
    names, correcting = [], True
    for message in transcript.messages[len(transcript.rounds()[0].messages) :]:
        if message.is_user and not message.follow_up:
            correcting = not phrased("moves_on", message.text) or phrased("differs", message.text)
        names += [call.name for call in message.calls if correcting and call.succeeded and not is_empty(call)]
    if not settings.data_sources:
        return names
    return [source for name in names for source in settings.source_names if is_tool(name, source)]


def _statements(said: Sequence[str]) -> Iterator[str]:
    """What people said, folded. Of a sentence that dismisses something, only a plain request counts."""
    for sentence in (fold(sentence) for text in said for sentence in sentences(text)):
        if not phrased("dismisses", sentence):
            yield sentence
            continue
        for clause in map(str.strip, re.split(r"[,;]|(?=\binstead of\b)", sentence)):
            if _SENDS_THERE.match(clause) and not phrased("dismisses", clause):
                yield clause


def _named_sources(statements: Iterable[str], settings: Settings) -> list[str]:
    """The data sources that the statements call by a name or an alias."""
    text, named = " . ".join(statements), []
    names = [(fold(name), source) for source, names in settings.source_names.items() for name in names]
    # Longest first, and each is taken out: "the slow query log" and "慢查询日志" do not name the logs too.
    for name, source in sorted(names, key=lambda pair: len(pair[0].encode()), reverse=True):
        text, found = re.subn(_name_pattern(name), " ", text)
        if found:
            named.append(source)
    return named


def _name_pattern(name: str) -> str:
    # A plural in "s" must be said as such, since "log in" names nothing.
    start, ending = (stem(name), "(?:y|ies)") if name.endswith("ies") else (name, "s?")
    letters = list(filter(str.isalnum, start))
    if not letters:
        return re.escape(name)
    # Chinese marks no word ends, so a name may touch anything on a side where it is Chinese.
    before = "" if is_cjk(letters[0]) else "(?<![a-z0-9_])"
    after = "" if is_cjk(letters[-1]) else f"{ending}(?![a-z0-9_])"
    return rf"{before}{'[ _-]?'.join(letters)}{after}(?: ?logs?(?![a-z0-9_])|的?日志)?"


def _each_once(names: Iterable[str]) -> list[str]:
    return list({name.lower(): name for name in names}.values())
