"""Users' regular expressions: blind to case, and within limits of size and time.

The `regex` package decides what they mean, since its time limit works in any thread. It is slow to compile,
so where a timer's signal can interrupt the standard engine, that one has a short try first.
"""

import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from math import prod
from typing import TYPE_CHECKING, Any

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import lower_case

if TYPE_CHECKING:
    import regex

SECONDS = 1.0  # for each MB searched, and at least
QUICK_TRY_SECONDS = 0.02
MAX_CHARS = 2_000
MAX_REPEATS = 100_000

# What the two engines read alike, and what keeps its meaning when pattern and text are put in lower case.
_ESCAPE = r"\\[bBdDsSwWnt\W]"
_SET = rf"\[\^?+-?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|{_ESCAPE}|[^\[\]&~|\\-])++-?\]"
_PLAIN_SYNTAX = re.compile(rf"(?:[^\\\[{{(]|\((?!\?[-a-zA-Z])|{_ESCAPE}|{_SET}|\{{[\d,]++\}})*+")
_CAPITALS = re.compile(r"(\\.)|[^\\]+", re.DOTALL)
_COUNT = re.compile(r"(?<!\w)\{(\d+)|\{(\d{4,})")


class BadPatternError(ReplayerError):
    def __init__(self, pattern: str, fault: str) -> None:
        super().__init__(f"/{pattern[:200]}/ is not a usable pattern: {fault}.")


def search(pattern: str, text: str) -> tuple[int, int] | None:
    """Where the first match starts and ends."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and _can_interrupt() and (quick := _quick(pattern)):
        with suppress(_InterruptedError):
            signal.setitimer(signal.ITIMER_VIRTUAL, QUICK_TRY_SECONDS, QUICK_TRY_SECONDS)
            try:
                return _standard_search(quick, lower_case(text))
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    with _time_limit(pattern, text) as seconds:
        return found.span() if (found := _compiled(pattern).search(text, timeout=seconds)) else None


def replace(pattern: str, replacement: Callable[[Any], str], text: str) -> str:
    with _time_limit(pattern, text) as seconds:
        return _compiled(pattern).sub(replacement, text, timeout=seconds)


@contextmanager
def _time_limit(pattern: str, text: str) -> Iterator[float]:
    seconds = SECONDS * max(1, len(text) / 1e6)
    try:
        yield seconds
    except TimeoutError:
        raise BadPatternError(
            pattern, f"it ran for over {seconds:g} s. Remove its nested repetition"
        ) from None


@lru_cache(maxsize=512)
def _quick(pattern: str) -> re.Pattern[str] | None:
    _unrolled_size(pattern)
    if _PLAIN_SYNTAX.fullmatch(pattern):
        with suppress(re.error, OverflowError, RecursionError):
            # With IGNORECASE this engine cannot skip ahead to a pattern's first letters.
            return re.compile(
                _CAPITALS.sub(lambda part: part[1] or lower_case(part[0]), pattern), re.MULTILINE
            )
    return None


def _compiled(pattern: str) -> "regex.Pattern[str]":
    return _small(pattern) or _large(pattern)


@lru_cache(maxsize=512)
def _small(pattern: str) -> "regex.Pattern[str] | None":
    return _compile(pattern) if _unrolled_size(pattern) <= MAX_CHARS else None


@lru_cache(maxsize=8)  # each may take tens of MB
def _large(pattern: str) -> "regex.Pattern[str]":
    return _compile(pattern)


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE, cache_pattern=False)
    except (regex.error, RecursionError, KeyError, ValueError) as error:
        raise BadPatternError(pattern, str(error)) from None


def _unrolled_size(pattern: str) -> int:
    """About how many nodes the engine makes of it. Raises if that is too many."""
    if len(pattern) > MAX_CHARS:
        raise BadPatternError(pattern, f"it is longer than {MAX_CHARS:,} characters")
    repeats = 1
    for of_group, of_one in _COUNT.findall(pattern):
        repeats *= max(int(of_group or of_one), 1)
    if "){" in pattern:
        repeats = max(repeats, len(pattern) * prod(max(int(n), 1) for n in re.findall(r"\)\{(\d+)", pattern)))
    if repeats > MAX_REPEATS:  # the engine unrolls them, in memory, before any time limit applies
        raise BadPatternError(pattern, f"its counted repeats multiply to over {MAX_REPEATS:,}")
    return repeats


class _InterruptedError(Exception):
    pass


def _standard_search(pattern: re.Pattern[str], text: str) -> tuple[int, int] | None:
    return found.span() if (found := pattern.search(text)) else None


def _interrupt(number: int, frame: Any) -> None:
    if frame is not None and frame.f_code is _standard_search.__code__:  # and not just after it
        raise _InterruptedError


@cache
def _can_interrupt() -> bool:
    """Takes the signal, unless somebody else has it."""
    free = hasattr(signal, "SIGVTALRM") and signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL
    if free:
        signal.signal(signal.SIGVTALRM, _interrupt)
    return free
