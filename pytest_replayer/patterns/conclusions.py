"""What the agent concluded in a failed run. Two runs may lack the same fact and blame different things."""

from pytest_replayer.base import masking
from pytest_replayer.base.text import one_line, printable
from pytest_replayer.patterns.signature import is_dialogue
from pytest_replayer.results.records import Trial
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Transcript

KEPT_CHARS = 900
BRIEF_CHARS = 240

_CUT = " […] "


def conclusions_of(trial: Trial) -> tuple[str, str]:
    """The first answer, and the last if it is another. Both are masked before they are cut."""
    with masking.conversation():
        whole = Transcript(masked(trial.transcript.messages))
    # In a dialogue, the first thing that the agent said is a question.
    first = whole.answer if is_dialogue(whole) else whole.first_round().answer
    return abridged(first), "" if whole.answer == first else abridged(whole.answer)


def abridged(answer: str, limit: int = KEPT_CHARS) -> str:
    """One line without the answer's middle, since some agents open with their verdict and some end on it."""
    line = printable(one_line(answer))
    if len(line) <= limit:
        return line
    half = (limit - len(_CUT)) // 2
    return f"{line[:half]}{_CUT}{line[-half:]}"
