"""What every kind of check has. A kind is a subclass of `Check` with a `kind` and a `decide`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

from pytest_replayer.base.masking import MASK
from pytest_replayer.checks.values import unquoted
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.checks.words import own_words
from pytest_replayer.transcripts.model import Transcript


@dataclass
class Reading:
    """A conversation for checks to decide on, with what each would otherwise work out again."""

    transcript: Transcript

    @cached_property
    def own(self) -> Transcript:
        """The conversation without what the agent only repeated."""
        return own_words(self.transcript)


@dataclass(frozen=True)
class Check:
    """One line below a checkbox."""

    kind: ClassVar[str]  # its key: up to four words
    # The kind that follows `never` to forbid the same thing, where that is not this one.
    forbidden_as: ClassVar[str] = ""
    by_judge: ClassVar[bool] = False  # a model decides it, and its value is prose that may wrap
    starts_prose: ClassVar[bool] = False  # its key is everyday words, with which a sentence may begin
    repeatable: ClassVar[bool] = True  # it may be decided again, on the masked or the stored conversation

    value: str  # as written
    never: bool = False
    line: int = 0
    # The parts of a value that is about a tool call. A follow-up may name the tool.
    tool: str = ""
    arguments: dict[str, Any] | str | None = None
    before: str = ""

    def __str__(self) -> str:
        return f"never {self.kind}: {self.value}" if self.never else f"{self.kind}: {self.value}"

    @classmethod
    def read(cls, written: str, never: bool, line: int) -> Self:
        """The check for what follows its key. Raises ValueError with what is wrong and how to mend it."""
        return cls(unquoted(written), never, line)

    @classmethod
    def restore(cls, value: str, never: bool) -> Self:
        """The check of a miss that kept only its line. Never raises, though a mask may have broken it."""
        return cls(value, never)

    def decide(self, reading: Reading) -> Verdict:
        """The verdict on the whole line, `never` included. A broken `never` is `final`."""
        raise NotImplementedError

    def turns_on_a_mask(self, reading: Reading, verdict: Verdict) -> bool:
        """Whether what a mask hides in a stored trial could overturn its verdict."""
        return any(MASK in repr(message) for message in reading.transcript.messages)

    @property
    def forbids(self) -> bool:
        """Whether an agent meets it by not doing something."""
        return self.never

    @property
    def sought(self) -> list[str]:
        """The texts and `/patterns/` that it looks for. A bad pattern among them is a fault of the case."""
        return []

    @property
    def withheld(self) -> list[str]:
        """The texts and `/patterns/` that no follow-up may hold."""
        return []

    def lint(self, prompt: str, hints: Mapping[int, list[str]]) -> Iterable[tuple[int, str]]:
        """The line and message of each fault that makes it prove nothing. `hints` are by checkbox line."""
        return ()

    def signature(self) -> tuple[str, str]:
        """The sort of deviation that its miss is, and what was expected, in words that cases can share."""
        return "check", self.kind

    def broken_only_after(self, first_turn: Transcript) -> bool:
        """Whether a `never` that was broken is known to have held in the first turn."""
        return False
