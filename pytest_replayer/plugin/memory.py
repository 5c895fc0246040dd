"""Sparing the garbage collector a suite's many long-lived objects.

Scanning them again and again, and twice more as pytest exits, is an eighth of the time of a large run.
"""

import gc
from collections.abc import Generator
from contextlib import contextmanager

MANY_CASES = 100


@contextmanager
def long_lived(cases: int) -> Generator[None]:
    """What exists when the block ends is never scanned. Reference counting frees it as usual."""
    if cases < MANY_CASES or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
