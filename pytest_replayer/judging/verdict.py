"""The decision on one check."""

from dataclasses import dataclass, field
from typing import Literal

from pytest_replayer.transcripts.model import Usage

Status = Literal["met", "not_met", "unknown", "error"]


@dataclass
class Verdict:
    status: Status
    evidence: str = ""  # the agent's own words, or its call
    reason: str = ""
    hint: str = ""  # from the judge: which data to look at
    final: bool = False  # no follow-up can mend this miss
    instead: str = ""  # from code, on a miss: what the agent did, in words that many runs can share
    note: str = ""  # for example, that the judge saw shortened tool output
    usage: Usage = field(default_factory=Usage)
