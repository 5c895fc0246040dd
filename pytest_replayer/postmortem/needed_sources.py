"""The data sources that a diagnosis needed, and those of them that its first answer did without."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_replayer.base.language import Language
from pytest_replayer.base.text import fold
from pytest_replayer.base.words import stem
from pytest_replayer.checks.gaps import gap_reason
from pytest_replayer.postmortem.facts import calls_of
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.postmortem.root_cause import sentences
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.tool_names import is_tool

MAX_SKIPPED = 5  # a long session's later work is no part of the diagnosis

_CHECKABLE_NAME = re.compile(r"\w[\w.:/-]{0,99}")


@dataclass
class NeededSources:
    sources: list[str] = field(default_factory=list)  # a person named them, or the agent then turned to them
    skipped: list[str] = field(default_factory=list)  # those that get a checkbox and a finding
    notes: list[str] = field(default_factory=list)


def needed_sources(
    transcript: Transcript, said: Sequence[str], settings: Settings, language: Language
) -> NeededSources:
    """`said` is all that people wrote about the diagnosis."""
    needed = NeededSources()
    if gaps := transcript.gaps:
        needed.notes.append(f"No data source is reported as skipped, since {gap_reason(gaps)}")
    if not transcript.shows_all_calls:
        return needed
    first = transcript.rounds()[0]
    later, correcting = [], True
    for message in transcript.messages[len(first.messages) :]:
        if message.is_user and not message.follow_up:
            correcting = not phrased("moves_on", message.text) or phrased("differs", message.text)
        later += [call.name for call in message.calls if correcting and call.succeeded]
    if settings.data_sources:
        later = [source for name in later for source in settings.source_names if is_tool(name, source)]
    needed.sources = list({name.lower(): name for name in (*_named_sources(said, settings), *later)}.values())
    # One that was tried, even in vain, is not skipped.
    skipped = [name for name in needed.sources if not calls_of(name, first)]
    needed.skipped = [name for name in skipped if _CHECKABLE_NAME.fullmatch(name)][:MAX_SKIPPED]
    if left := len(skipped) - len(needed.skipped):
        needed.notes.append(
            f"Of the tools used only after help, {left} got no checkbox. Add any that matter."
        )
    return needed


def _named_sources(said: Sequence[str], settings: Settings) -> Iterator[str]:
    """The data sources that people named, unless only to dismiss them."""
    text = fold(" . ".join(s for each in said for s in sentences(each) if not phrased("dismisses", s)))
    # Longest first, and each is taken out: "the slow query log" does not name the logs too.
    for source in sorted(settings.source_names, key=len, reverse=True):
        # A plural in "s" must be said as such, since "log in" names nothing.
        name, ending = (stem(source), "(?:y|ies)") if source.lower().endswith("ies") else (source, "s?")
        spelt = "[ _-]?".join(filter(str.isalnum, name.lower()))
        text, found = re.subn(rf"(?<![a-z0-9_]){spelt}{ending}(?: logs?)?(?![a-z0-9_])", " ", text)
        if found:
            yield source
