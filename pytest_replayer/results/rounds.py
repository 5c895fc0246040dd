"""How a checkbox did, in the words that the gate and every report use."""

from collections import Counter
from collections.abc import Sequence


def round_in_words(met_in: int | None) -> str:
    if met_in is None:
        return "missed"
    return f"met after follow-up {met_in}" if met_in else "met unaided"


def rounds_in_words(rounds: Sequence[int | None]) -> str:
    """`met unaided in 4 and missed in 1 of 5 trials`; for one trial, without numbers."""
    if len(rounds) == 1:
        return round_in_words(rounds[0])
    parts = (f"{round_in_words(met_in)} in {times}" for met_in, times in Counter(rounds).most_common())
    return f"{' and '.join(parts)} of {len(rounds)} trials"
